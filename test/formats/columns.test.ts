import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { brotliCompressSync, constants } from "node:zlib";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readColumns } from "../../src/client/columns/document.ts";
import { columns } from "../../src/formats/columns/index.ts";
import { compileTranscoders, transcode } from "../../src/variant/transcode.ts";
import { documents, splitIntoChunks } from "../support/random-json.ts";
import { createPayload } from "../support/workloads.ts";
import {
  createColumnsEncoder,
  generateEncodedTable,
  parseGroups,
  serializeGroups,
  stringifyExact,
} from "./columns-tables.ts";
import { definePlainSuite } from "./plain-suite.ts";

const encode = createColumnsEncoder();

definePlainSuite(columns, readColumns);

test("round-trips generated tables with their key order, using every column kind", async () => {
  const kinds = new Set();
  for (let seed = 1; seed <= Number(process.env.COLUMNS_SEEDS ?? 200); seed++) {
    const { text, bytes } = await generateEncodedTable(seed);
    expect(stringifyExact(readColumns(bytes)) === text, `seed ${seed}`).toBe(true);
    for (const { entries } of parseGroups(bytes)) for (const [kind] of entries) kinds.add(kind);
  }
  expect([...kinds].sort().join(" ")).toBe(
    "decimal dict double int json list map mixed numeral pattern record row same splice text wide",
  );
});

test("round-trips generated documents with any group boundaries", () =>
  fc.assert(
    fc.asyncProperty(documents, fc.integer({ min: 1, max: 400 }), async ({ text, value }, groupBytes) => {
      expect(readColumns(await createColumnsEncoder(groupBytes)(text, 12))).toEqual(value);
    }),
    { seed: 1, numRuns: 400 },
  ));

test("round-trips any finite doubles", () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.double({ noNaN: true, noDefaultInfinity: true }), { minLength: 8, maxLength: 60 }),
      async (values) => void expect(readColumns(await encode(stringifyExact(values)))).toEqual(values),
    ),
    { seed: 1, numRuns: 300 },
  ));

test.each([1, undefined])("a duplicate key keeps its first position and last value (groups of %s)", async (bytes) => {
  const text = '{"a":1,"__proto__":2,"b":3,"c":4,"a":5,"d":6,"__proto__":{"x":7},"b":[8,9,10,11,12,13,14,15,16,17]}';
  const value = readColumns(await createColumnsEncoder(bytes)(text, 20));
  expect(JSON.stringify(value)).toBe(JSON.stringify(JSON.parse(text)));
  expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
});

test("equal arrays and objects decode to distinct instances", async () => {
  const rows = readColumns(await encode(JSON.stringify(Array(50).fill({ a: [], b: [], c: {}, d: [1] }))));
  expect(new Set(rows.flatMap(Object.values)).size).toBe(200);
});

test("streams, and the output does not depend on input chunk boundaries", async () => {
  const json = createPayload("trips", 20_000);
  const chunks = splitIntoChunks(json, 50_000).values();
  const transcoder = compileTranscoders(undefined, {}, [columns]).available.get("columns");
  const output = transcode({ [Symbol.iterator]: () => chunks }, transcoder);
  await output.next();
  expect([...chunks].length).toBeGreaterThan(0.9 * (json.length / 50_000));
  expect((await encode(splitIntoChunks(json, 7001))).equals(await encode(json))).toBe(true);
});

test("a dictionary persists across groups until it exceeds its size limit", async () => {
  const getDictionarySlots = async (nameCount) => {
    const text = JSON.stringify(Array.from({ length: 150_000 }, (_, row) => `name ${(row >> 1) % nameCount}`));
    const bytes = await encode(text);
    expect(JSON.stringify(readColumns(bytes)) === text).toBe(true);
    const groups = parseGroups(bytes);
    expect(groups.length).toBeGreaterThan(2);
    return new Set(
      groups.flatMap(({ entries }) => entries.filter(([kind]) => kind === "dict").map((entry) => entry[3])),
    );
  };
  expect((await getDictionarySlots(500)).size).toBe(1);
  expect((await getDictionarySlots(1e9)).size).toBeGreaterThan(1);
});

test("long strings are not stored in the directory, even in short columns", async () => {
  const long = "a\n".repeat(50_000);
  for (const value of [long, [long, long], { a: long, b: [{ c: long }, null] }]) {
    const bytes = await encode(JSON.stringify(value));
    expect(readColumns(bytes)).toEqual(value);
    for (const { entries } of parseGroups(bytes)) expect(JSON.stringify(entries).length).toBeLessThan(1000);
  }
});

test("the branches of a tree share their columns, and a table with rare objects keeps its own", async () => {
  const createBranch = (name, depth) => ({
    about: { name, depth, owner: { team: `team ${name.length}`, active: depth > 0 } },
    ...(depth < 3 &&
      Object.fromEntries([..."abcde"].map((step) => [name + step, createBranch(name + step, depth + 1)]))),
  });
  const getDirectoryEntries = async (value) => {
    const bytes = await encode(JSON.stringify(value));
    expect(JSON.stringify(readColumns(bytes))).toBe(JSON.stringify(value));
    return parseGroups(bytes).flatMap(({ entries }) => entries);
  };
  expect(JSON.stringify(await getDirectoryEntries(createBranch("", 0))).length).toBeLessThan(4000); // the JSON has 156 branches

  const table = Array.from({ length: 500 }, (_, id) => ({ id, ...(id < 8 && { [`note${id}`]: { text: "a" } }) }));
  expect((await getDirectoryEntries(table)).map(([kind]) => kind)).not.toContain("map");
});

test.each([
  ["geo", 1.3],
  ["products", 1.35],
  ["transactions", 1.9],
  ["trips", 2.2],
])("%s is %f times smaller than its JSON under the same content coding", async (name, minRatio) => {
  const getCompressedSize = (bytes) =>
    brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 4 } }).length;
  const json = createPayload(name, name === "products" ? 200 : 12_000);
  expect(getCompressedSize(json) / getCompressedSize(await encode(json))).toBeGreaterThan(minRatio);
});

test("the specification's example decodes to its documented value", () => {
  const page = readFileSync(new URL("../../docs/columns.md", import.meta.url), "utf8");
  const [entries, instructions] = JSON.parse(/```json([^`]+)/.exec(page)[1]);
  expect(page).toContain(
    `\`${JSON.stringify(readColumns(serializeGroups([{ entries, instructions, data: [7, 8] }])))}\``,
  );
});

// Deployed clients still receive version 1 and read bodies that they stored. Never regenerate this fixture: a change of
// meaning needs a new version.
test("a stored version 1 body with every column kind decodes to the same value", () => {
  const bytes = readFileSync(new URL("columns-v1.bin", import.meta.url));
  expect(new Set(parseGroups(bytes).flatMap(({ entries }) => entries.map(([kind]) => kind))).size).toBe(16);
  expect(hash("sha1", stringifyExact(readColumns(bytes)))).toBe("9081ad371af8ed2af5af9ceb5dfed6472e137ce1");
});
