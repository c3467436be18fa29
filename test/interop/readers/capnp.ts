import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { canonicalizeValue, findKey, parseLeaf } from "../compiled-suite.ts";
import { runTool } from "../tools.ts";

const readRootName = (file) => /A response is one (\w+)/.exec(readFileSync(file, "utf8"))[1];

export function runPycapnp(jobs) {
  const input = JSON.stringify(jobs.map(({ file, documents }) => ({ file, documents, root: readRootName(file) })));
  return JSON.parse(runTool("python", [fileURLToPath(new URL("../read_capnp.py", import.meta.url))], { input }));
}

function getMember(struct, { name, oneof, presence, shape, type }) {
  const fieldValue = struct[findKey(struct, oneof ?? name)];
  // The getter of a null pointer gives "", and a client asks no further about a field that is always there.
  if (!presence && type.kind === "string" && shape === "single") return fieldValue ?? "";
  if (oneof) return fieldValue[findKey(fieldValue, name)];
  return presence && !["string", "bytes", "message"].includes(type.kind) ? fieldValue.value : fieldValue;
}

export function readCapnp(jobs) {
  for (const { file, documents } of jobs) {
    for (const path of documents)
      runTool("capnp", ["convert", "binary:canonical", file, readRootName(file)], { input: readFileSync(path) });
  }
  return runPycapnp(jobs).map(({ values }, index) =>
    values.map((value) => canonicalizeValue(jobs[index].schema.root, value, { getMember, convertLeaf: parseLeaf })),
  );
}
