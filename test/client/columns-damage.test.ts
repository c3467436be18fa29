// The columns reader on truncated, corrupt and malicious bodies. COLUMNS_SEEDS makes the fuzzing longer.

import { expect, test } from "vitest";
import { createDocumentReader, readColumns } from "../../src/client/columns/document.ts";
import { decode, numbers, ReplyError } from "../../src/client/index.ts";
import { createRandom } from "../../src/demo/workloads.ts";
import { generateEncodedTable, parseGroups, serializeGroups } from "../formats/columns-tables.ts";
import { splitIntoChunks } from "../support/random-json.ts";

const SEEDS = Number(process.env.COLUMNS_SEEDS ?? 25);
const headers = { "content-type": "application/vnd.wireshift.columns" };
const decodeBytes = (bytes, options?, decoder?) =>
  decode(new Response(bytes, { headers }), decoder, undefined, options);
/** A body whose document is the array of the last column's values. */
const createArrayBody = (entries, data?) =>
  serializeGroups([{ entries, data, instructions: [["open", []], ["add", entries.length - 1], ["close"], ["close"]] }]);

const { bytes: smallBody } = await generateEncodedTable(2, 20);

test("a body truncated at any offset is reported as truncated", () => {
  expect(parseGroups(smallBody).length).toBeGreaterThan(2);
  for (let length = 0; length < smallBody.length; length++)
    expect(() => readColumns(smallBody.subarray(0, length))).toThrow("truncated");
});

test("a change to any byte is detected", () => {
  for (let index = 0; index < smallBody.length; index++)
    expect(() =>
      readColumns(Buffer.from(smallBody).fill(smallBody[index] ^ (1 << (index % 8)), index, index + 1), 1e7),
    ).toThrow();
});

const firstGroupBytes = 16 + smallBody.readUint32LE(8) + smallBody.readUint32LE(12);

test("corruption is reported as a checksum error, though columns are decoded before the checksum is verified", () => {
  for (let index = 16; index < firstGroupBytes; index++) {
    const reader = createDocumentReader(1e7);
    const chunks = splitIntoChunks(
      Buffer.from(smallBody).fill(smallBody[index] ^ (1 << (index % 8)), index, index + 1),
      9,
    );
    expect(() => [...chunks].flatMap((chunk) => [...reader.write(chunk)])).toThrow("expected checksum");
  }
});

test.each([
  ["that is truncated", smallBody.subarray(0, firstGroupBytes), "malformed", "truncated"],
  ["that is corrupt", Buffer.from(smallBody).fill(0, 20, 21), "malformed", "expected checksum"],
  ["without its first group", smallBody.subarray(firstGroupBytes), "malformed", "expected checksum"],
  [
    "with a group twice",
    Buffer.concat([smallBody.subarray(0, firstGroupBytes), smallBody]),
    "malformed",
    "expected checksum",
  ],
  ["with trailing bytes", Buffer.concat([smallBody, Buffer.of(0)]), "malformed", "extra bytes"],
  ["of a later version", Buffer.from(smallBody).fill(2, 3, 4), "unsupported", "expected version 1, found 2"],
  ["that is JSON", Buffer.from(JSON.stringify(Array(20).fill(1))), "malformed", "expected WSC"],
])("a body %s is a ReplyError with that cause", async (_, bytes, code, cause) => {
  const error = await decodeBytes(bytes).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ReplyError);
  expect(error).toMatchObject({ code, message: expect.stringContaining(cause) });
});

const createIntColumn = (count, value) => ["int", count, 0, value, 1];
const text = ["same", 2, 0, "private"];
const arrays = ["row", 2, 0, []];

test.each([
  [[["json", 512, 0, Array(511).fill(0)]], "column 0 (json): expected 512 values, found 511"],
  [[["numeral", 2, 0, 0]], "column 0 (numeral): expected an earlier column, found 0"],
  [[createIntColumn(1, 0), ["numeral", 2, 0, 0]], "column 1 (numeral): expected 2 values in column 0, found 1"],
  [[text, ["numeral", 2, 0, 0]], "column 1 (numeral): expected numbers in column 0, found same"],
  [[arrays, ["row", 2, 0, [0, 0]]], "column 1 (row): expected 1 use of column 0, found 2"],
  [[["same", 2, 0, []]], "column 0 (same): expected a scalar, found object"],
  [[["int", 2, 3, 0, 1]], "column 0 (int): expected 0 to 7 bytes per value, found 1.5"],
  [[["other", 2, 0]], "expected the kind, count and size of column 0, found other,2,0"],
  [[text, createIntColumn(1, 0), ["mixed", 1, 0, 1, [0]]], "column 2 (mixed): expected 1 values in column 0, found 2"],
  [[text, createIntColumn(1, 3), ["list", 1, 0, 1, 0]], "column 2 (list): expected a length from 0 to 2, found 3"],
  [[text, createIntColumn(1, 1), ["list", 1, 0, 1, 0]], "column 2 (list): expected 1 values, found 2"],
  [[createIntColumn(1, 1), ["map", 1, 0, 0, 0, 0]], "column 1 (map): expected a string key, found number"],
  [[text, createIntColumn(2, 9), ["dict", 2, 0, 0, 0, 1]], "column 2 (dict): expected a code from 0 to 0, found 9"],
  [[text, createIntColumn(3, 0), ["dict", 2, 0, 0, 0, 1]], "column 2 (dict): expected 2 codes, found 3"],
  [[arrays, createIntColumn(2, 0), ["dict", 2, 0, 0, 0, 1]], "column 2 (dict): expected scalars, found containers"],
  [
    [text, createIntColumn(2, 0), ["dict", 2, 0, 0, 0, 1, 1, 1]],
    "column 2 (dict): expected 2 codes in column 1, found 0",
  ],
  [
    [text, createIntColumn(3, 0), ["record", 3, 0, ["a"], [0], [[0]], 1]],
    "column 2 (record): expected 3 values, found 2",
  ],
])("an invalid column is reported with its index, kind and cause (%#)", (entries, message) => {
  expect(() => readColumns(createArrayBody(entries, Buffer.alloc(4)))).toThrow(message);
});

const LARGE_COUNT = 20_000;
const zeros = ["int", LARGE_COUNT, 0, 0, 1];
const wideShape = [Array(LARGE_COUNT).fill(0)];
const doubling = Array.from({ length: 40 }, (_, id) => ["splice", 1, 0, id, id, id]);

test.each([
  ["four billion values", [["same", 4e9, 0, 1]]],
  ["strings that double", [["same", 1, 0, "ab"], ...doubling]],
  ["long alphabets", [zeros, ["pattern", LARGE_COUNT, 0, [[0, Array(2).fill("ab".repeat(LARGE_COUNT))]]]]],
  ["long patterns", [zeros, ["pattern", LARGE_COUNT, 0, [[0, Array(LARGE_COUNT).fill("a")]]]]],
  ["one column in every position of a row", [zeros, ["row", LARGE_COUNT, 0, wideShape[0]]]],
  ["long keys that cannot be copied", [zeros, ["record", LARGE_COUNT, 0, ["1".repeat(LARGE_COUNT)], [0], [[0]], 0]]],
  [
    "one column under every key",
    [zeros, ["record", LARGE_COUNT, 0, Array(LARGE_COUNT).fill("a"), wideShape[0], [[0]], 0]],
  ],
])("%s are rejected before the memory is allocated", async (_, entries) => {
  await expect(decodeBytes(createArrayBody(entries), { maxBytes: 5e7 })).rejects.toMatchObject({ code: "too-large" });
});

test("the limit holds by default, and for a length that the body declares but never sends", async () => {
  await expect(decodeBytes(createArrayBody([["same", 2e8, 0, 1]]))).rejects.toThrow("maxBytes, 1073741824");
  await expect(decodeBytes(Buffer.from(smallBody).fill(0xf0, 12, 16))).rejects.toMatchObject({ code: "too-large" });
});

test.each([
  ["records", [zeros, ["record", LARGE_COUNT, 0, ["1000"], [0], [[0]], 0]]],
  ["maps", [zeros, ["int", LARGE_COUNT, 0, 1, 1], ["same", LARGE_COUNT, 0, "1000"], ["map", LARGE_COUNT, 0, 1, 2, 0]]],
])("%s with a key that is an index allocate nothing for the lower indexes", (_, entries) => {
  const before = process.memoryUsage().heapUsed;
  const data = readColumns(createArrayBody(entries));
  expect(process.memoryUsage().heapUsed - before).toBeLessThan(LARGE_COUNT * 2500);
  expect(data[LARGE_COUNT - 1]).toEqual({ 1000: 0 });
});

test("a shape that omits __proto__ cannot make its column a prototype", () => {
  const entries = [
    ["json", 1, 0, [{ polluted: true }]],
    ["int", 1, 0, 0, 1],
  ];
  for (const key of ["__proto__", ["__proto__"]])
    expect(() => readColumns(createArrayBody([...entries, ["record", 1, 0, [key], [0], [[]], 1]]))).toThrow(
      /^column 2 \(record\): expected (0 values in column 0|a string key)/,
    );
});

test("a shape's index cannot name the prototype of arrays", () => {
  const one = ["int", 1, 0, 0, 1];
  expect(() => readColumns(createArrayBody([one, ["record", 1, 0, ["a"], [0], [["__proto__"]], 0]]))).toThrow();
  expect(Object.keys(Array.prototype)).toEqual([]);
});

test("numbers() reserves memory for a column each time that the body adds it", async () => {
  const instructions = [["open", []], ...Array(1000).fill(["add", 0]), ["close"], ["close"]];
  const reading = decodeBytes(
    serializeGroups([{ entries: [zeros], instructions }]),
    { maxBytes: 5e7 },
    numbers({ all: [] }),
  );
  await expect(reading).rejects.toMatchObject({ code: "too-large" });
});

const EDGE_VALUES = [
  -1,
  0,
  1,
  2,
  0.5,
  255,
  1e4,
  2 ** 32,
  1e300,
  null,
  true,
  "",
  "__proto__",
  "length",
  "dict",
  "row",
  [],
  [0],
  {},
];

/** Changes one random element of a nested array. */
function mutateArray(array, rng) {
  const index = rng.int(array.length);
  if (Array.isArray(array[index]) && rng.unit() < 0.9) mutateArray(array[index], rng);
  else if (rng.unit() < 0.1) array.splice(index, 1);
  else if (typeof array[index] === "number" && rng.unit() < 0.6) array[index] += rng.pick([-1, 1, -2, 7]);
  else array[index] = structuredClone(rng.pick(EDGE_VALUES));
}

/** Returns why `value` is not a tree of plain JSON values, or undefined if it is one. */
function findNonJsonValue(value, seen = new Set()) {
  if (typeof value !== "object") return /^(undefined|function)$/.test(typeof value) ? typeof value : undefined;
  if (value === null) return undefined;
  if (seen.has(value)) return "an aliased object";
  seen.add(value);
  if (Object.getPrototypeOf(value) !== (Array.isArray(value) ? Array : Object).prototype) return "another prototype";
  for (const member of Array.isArray(value) ? value : Object.values(value)) {
    const violation = findNonJsonValue(member, seen);
    if (violation) return violation;
  }
}

test("a mutated body with a valid checksum gives a ReplyError or plain data, and touches no prototype", async () => {
  const outcomes = { rejected: 0, read: 0 };
  for (let seed = 1; seed <= SEEDS; seed++) {
    const rng = createRandom(seed);
    const { bytes } = await generateEncodedTable(seed * 3 + (seed % 2), 100);
    for (let round = 0; round < 40; round++) {
      const groups = parseGroups(Buffer.from(bytes));
      for (let changes = 1 + rng.int(2); changes > 0; changes--) {
        const { entries, instructions, data } = rng.pick(groups);
        if (rng.unit() < 0.2) data[rng.int(data.length)] = rng.int(256);
        else mutateArray(rng.unit() < 0.1 ? instructions : entries, rng);
      }
      const decoder = round % 8 === 0 ? numbers({ k: "k1" }) : undefined;
      const result = await decodeBytes(serializeGroups(groups), { maxBytes: 2e7 }, decoder).catch((error) => error);
      if (result instanceof Error) expect(result).toBeInstanceOf(ReplyError);
      else if (!decoder) expect(findNonJsonValue(result.data), `seed ${seed}, round ${round}`).toBeUndefined();
      outcomes[result instanceof Error ? "rejected" : "read"]++;
    }
  }
  expect(Math.min(outcomes.rejected, outcomes.read)).toBeGreaterThan(4 * SEEDS);
  expect([Object.keys(Object.prototype), Object.keys(Array.prototype)]).toEqual([[], []]);
});
