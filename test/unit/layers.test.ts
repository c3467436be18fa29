// The structure of src/, as docs/architecture.md gives it. Type imports and dynamic imports count too.

import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";
import { root } from "../support/bundle.ts";

/** From the top down. */
const LAYERS = [
  "index.ts demo cli proxy.ts inspector admin http config cache warm history purge policy origin request-body variant",
  "client patch views formats compression schema json memory runtime env.ts errors.ts limits.ts",
].flatMap((line) => line.split(" "));

const files = readdirSync(`${root}/src`, { recursive: true }).filter((name) => /(?<!\.d|\.generated)\.ts$/.test(name));
const imports = new Map(
  files.map((file) => {
    const matches = readFileSync(`${root}/src/${file}`, "utf8").matchAll(/\b(?:from |import[ (])"(\.[^"]+\.ts)"/g);
    return [file, [...matches].map(([, path]) => posix.join(posix.dirname(file), path))];
  }),
);
const getDepth = (file) => LAYERS.indexOf(file.split("/")[0]);

test("every file is in a layer, and every import points down", () => {
  expect(files.filter((file) => getDepth(file) < 0)).toEqual([]);
  expect(imports.get("warm/protocol.ts")).toContain("policy/cache-status.ts");
  const upward = [...imports].flatMap(([file, targets]) =>
    targets.filter((target) => getDepth(target) < getDepth(file)).map((target) => `${file} > ${target}`),
  );
  expect(upward).toEqual([]);
});

test("no file imports itself through others", () => {
  const cycles = [];
  const finished = new Set();
  function visit(file, path) {
    if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(" > "));
    else if (!finished.has(file)) for (const target of imports.get(file) ?? []) visit(target, [...path, file]);
    finished.add(file);
  }
  for (const file of files) visit(file, []);
  expect(cycles).toEqual([]);
});
