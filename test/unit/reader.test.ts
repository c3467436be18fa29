import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { json } from "../../src/formats/json.ts";
import { msgpack } from "../../src/formats/msgpack.ts";
import { DistinctKeys } from "../../src/json/distinct-keys.ts";
import { JsonReader } from "../../src/json/reader.ts";
import { MAX_CHECKED_DEPTH } from "../../src/json/syntax.ts";
import { BATCH_BYTES, MAX_DEPTH, MAX_OPEN_KEYS, MAX_RECORD_BYTES } from "../../src/limits.ts";
import { ViewSink } from "../../src/views/sink.ts";
import { compileView } from "../../src/views/view.ts";
import { createPlainEncoder } from "../formats/plain-suite.ts";
import { documents, splitIntoChunks } from "../support/random-json.ts";

const noopSink = { open() {}, batch() {}, close() {}, end() {} };
const encode = createPlainEncoder(msgpack);

function getOutcome(text, sink, chunkBytes, batchBytes) {
  const reader = new JsonReader(sink, batchBytes);
  try {
    for (const chunk of splitIntoChunks(text, chunkBytes)) reader.write(chunk);
    reader.end();
    return "accepted";
  } catch (error) {
    return error.code;
  }
}

function getNativeOutcome(text) {
  try {
    JSON.parse(text.replace(/^\uFEFF/, ""));
    return "accepted";
  } catch {
    return "malformed";
  }
}

const fragments = fc.constantFrom(
  "",
  ",",
  "[",
  "]",
  "{",
  "}",
  '"',
  ":",
  "\\",
  " ",
  "0",
  "-",
  ".",
  "e",
  "x",
  "+",
  "\n",
  "\u001f",
  "\\u00e",
  "/",
  "tru",
  ".0",
  "1e3",
  "\uFEFF",
  "12345678901234567890",
);
const corruptedDocuments = fc
  .tuple(documents, fc.array(fc.tuple(fc.nat(), fc.nat(2), fragments), { minLength: 1, maxLength: 2 }))
  .map(([{ text }, edits]) =>
    edits.reduce((current, [position, removed, added]) => {
      const offset = position % (current.length + 1);
      return (current.slice(0, offset) + added + current.slice(offset + removed)).toWellFormed();
    }, text),
  );

describe.each([
  ["checking syntax", undefined],
  ["with a sink", noopSink],
  ["with a sink that keeps floats", { ...noopSink, keepsFloats: true }],
])("%s", (_, sink) => {
  test("rejects corrupted JSON exactly when JSON.parse does", async () => {
    const seen = new Set();
    await fc.assert(
      fc.property(
        corruptedDocuments,
        fc.integer({ min: 1, max: 50 }),
        fc.integer({ min: 1, max: 80 }),
        (text, chunkBytes, batchBytes) => {
          const result = getOutcome(text, sink, chunkBytes, batchBytes);
          seen.add(result);
          // Corruption can repeat the key of a streamed value, which is a mismatch whatever follows.
          if (result !== "mismatch") expect(result).toBe(getNativeOutcome(text));
        },
      ),
      { seed: 2, numRuns: 6000 },
    );
    expect([...seen]).toEqual(expect.arrayContaining(["accepted", "malformed"]));
  });

  test.each([
    "",
    " ",
    "[",
    "[1,]",
    "[,1]",
    "[1,,2]",
    "[1}",
    '{"a":1]',
    "1,2",
    "[] []",
    '{"a"[1]}',
    '{"a":1[2]}',
    "[1 [2]]",
    '{"a":[1],}',
    "{[1]:2}",
    "[9007199254740993,{9007199254740993:1}]",
    "[9007199254740993,09007199254740993]",
    "\uFEFF\uFEFF1",
    "[NaN]",
    "[02.0]",
    "[1.2.0]",
    "[1-2.0]",
    "[1e2e3]",
    "[true2.0]",
    '{"a":1, 2.0 }',
    '["a long string\\u12"]',
    '["a long string\\',
    '{"a"::"a long string"}',
    '{1 "a":"a long string"}',
    "// no\n1",
  ])("rejects %j at any batch size", (text) => {
    for (let batchBytes = 1; batchBytes <= 45; batchBytes++)
      expect(getOutcome(text, sink, 3, batchBytes)).toBe("malformed");
  });
});

test.each([
  ["9007199254740992", true],
  ['{"id": -9007199254740993}', true],
  ["[1,10000000000000000,2]", true],
  [`[${"7".repeat(400)}]`, true],
  ["[0.12345678901234567,-123.45678901234567891,1e300,1e-12345678901234567]", false],
  ['{"12345678901234567890":",12345678901234567890,"}', false],
  ["[1798000000000000,999999999999999,999999999999999]", false],
])("a syntax check reports whether %s may have a wide integer, at any chunk size", (text, expected) => {
  for (let size = 1; size <= 30; size++) {
    const reader = new JsonReader();
    for (const chunk of splitIntoChunks(text, size)) reader.write(chunk);
    reader.end();
    expect(reader.hasWideIntegers).toBe(expected);
  }
});

test("a syntax check agrees with JSON.parse on every byte, at every offset of a token", () => {
  const sample = Buffer.from('{"key\\u00e9\\n": [-10234567.01234567e+12, 0, true, false, null, "some text", {}, []]}');
  for (let offset = 0; offset < sample.length; offset++) {
    for (let byte = 0; byte < 256; byte++) {
      const bytes = Buffer.from(sample).fill(byte, offset, offset + 1);
      expect(getOutcome(bytes, undefined, sample.length)).toBe(getNativeOutcome(bytes.toString("latin1")));
    }
  }
});

test("a syntax check accepts strings, numbers, spaces and nesting far past the limits of a transcode", () => {
  const length = MAX_RECORD_BYTES + 1;
  const createNestedArrays = (depth) => "[".repeat(depth) + "]".repeat(depth);
  for (const text of [
    `{"${"é".repeat(length)}"${" ".repeat(length)}:${"1".repeat(length)}}`,
    createNestedArrays(MAX_CHECKED_DEPTH),
  ]) {
    expect(getOutcome(text, undefined, 250_000)).toBe("accepted");
  }
  expect(getOutcome(createNestedArrays(MAX_CHECKED_DEPTH + 1), undefined, 250_000)).toBe("mismatch");
});

test("a syntax error gives its position and never quotes the body", async () => {
  const error = await encode('["secret", oops]').catch((thrown) => thrown);
  expect(error.message).toMatch(/not valid JSON.*byte \d+/);
  expect(error.message).not.toMatch(/secret|oops/);
});

test.each([
  ['[1, "NaN, // it\'s <b>", NaN]', "NaN or Infinity, which JSON cannot hold (at or after byte 24)"],
  ['{"é": [-Infinity]}', "NaN or Infinity, which JSON cannot hold (at or after byte 9)"],
  ['[{"a": "\\"]"},\n]', "a trailing comma"],
  ["// saved by hand\n[]", "a comment (at or after byte 0)"],
  ["{'a': 1}", "a string in single quotes (at or after byte 1)"],
  ['{"a": true, "b": None}', "text outside quotes (at or after byte 17)"],
  ["<!doctype html>", "HTML or other markup (at or after byte 0)"],
])("names the syntax error in %j", async (text, cause) => {
  for (const batchBytes of [undefined, 4]) await expect(encode([Buffer.from(text)], batchBytes)).rejects.toThrow(cause);
  await expect(createPlainEncoder(json)(text)).rejects.toThrow(cause);
});

test("emits a long array in batches no larger than the limit", () => {
  const sizes = [];
  const reader = new JsonReader({ ...noopSink, batch: ({ textBytes, count }) => sizes.push([textBytes, count]) });
  reader.write(
    Buffer.from(
      JSON.stringify({ data: { rows: Array.from({ length: 50_000 }, (_, id) => ({ id, inner: [{ id }, { id }] })) } }),
    ),
  );
  reader.end();
  expect(Math.max(...sizes.map(([bytes]) => bytes))).toBeLessThanOrEqual(BATCH_BYTES);
  expect(sizes.reduce((sum, [, count]) => sum + count, 0)).toBe(50_000);
});

describe("the heap estimate", () => {
  const RECORD_COUNT = 5000;
  const url = "https://example.test/".padEnd(300, "x");

  function estimateRecordBytes(createRecord, options?) {
    let totalBytes = 0;
    const sink = { ...noopSink, batch: ({ heapBytes }) => (totalBytes += heapBytes) };
    const reader = new JsonReader(options ? new ViewSink(compileView("test", options), sink) : sink);
    reader.write(Buffer.from(`[${Array.from({ length: RECORD_COUNT }, (_, index) => createRecord(index))}]`));
    reader.end();
    return totalBytes / RECORD_COUNT;
  }

  test.each([
    ["long", (index) => `{"${url}${index}":1}`, 380],
    ["short", (index) => `{"k${index}":1}`, 90],
    ["nested", (index) => `{"a":[{"${url}${index}":1}]}`, 450],
  ])("counts distinct %s keys", (_, createRecord, minBytes) => {
    expect(estimateRecordBytes(createRecord)).toBeGreaterThan(minBytes);
  });

  test("counts the keys of a batch that is parsed twice for its wide integers", () => {
    const estimate = (id) => estimateRecordBytes((index) => `{"k${index}":${index === 0 ? id : 1}}`);
    expect(estimate("9007199254740993")).toBeGreaterThanOrEqual(estimate("1007199254"));
  });

  test("counts a key that all records share once, at any index", () => {
    expect(estimateRecordBytes((index) => (index % 2 ? `{"${url}":1,"a":1}` : `{"a":1,"${url}":1}`))).toBeLessThan(53);
  });

  test("counts only the keys that a view retains", () => {
    const createRecord = (index) => `{"a":{"${url}${index}":1},"b":1}`;
    expect(estimateRecordBytes(createRecord, { drop: ["$[*].b"] })).toBeGreaterThan(380);
    expect(estimateRecordBytes(createRecord, { drop: ["$[*].a"] })).toBeLessThan(50);
  });
});

test("repeating the key of a streamed array is a mismatch", async () => {
  for (const text of ['{"a":[1,2,3,4,5,6],"a":1}', '{"a":[1,2,3,4,5,6],"a":[1,2,3,4,5,6]}']) {
    await expect(encode(text, 8)).rejects.toMatchObject({ code: "mismatch", mismatch: { path: "$.a" } });
  }
});

test("bytes that are not UTF-8 are a mismatch, yet still go to JSON clients", async () => {
  const latin1 = Buffer.from('["caf\xe9"]', "latin1");
  await expect(encode([latin1])).rejects.toMatchObject({ code: "mismatch", message: expect.stringContaining("UTF-8") });
  expect(await createPlainEncoder(json)([latin1])).toEqual(latin1);
});

test("UTF-16 is refused by name", async () => {
  await expect(createPlainEncoder(json)([Buffer.from("\uFEFF[1]", "utf16le")])).rejects.toThrow("UTF-16");
});

test("accepts nesting up to the limit and no further", async () => {
  const createNestedArrays = (depth) => "[".repeat(depth) + "]".repeat(depth);
  for (const batchBytes of [undefined, 1, 50]) {
    expect(await encode(createNestedArrays(MAX_DEPTH), batchBytes)).toHaveLength(MAX_DEPTH);
    await expect(encode(createNestedArrays(MAX_DEPTH + 1), batchBytes)).rejects.toThrow(`at most ${MAX_DEPTH} levels`);
  }
  await expect(encode("[".repeat(5_000_000))).rejects.toThrow(`at most ${MAX_DEPTH} levels`);
});

test("accepts a string of 16 MB and rejects one past the limit", async () => {
  expect(await encode(`["${"x".repeat(16e6)}"]`)).toHaveLength(16e6 + 6);
  await expect(encode(`["${"x".repeat(MAX_RECORD_BYTES)}"]`)).rejects.toThrow(`at most ${MAX_RECORD_BYTES} bytes`);
});

function readDocument(text, sink, batchBytes?) {
  const reader = new JsonReader({ ...noopSink, ...sink }, batchBytes);
  for (const chunk of splitIntoChunks(text, 5)) reader.write(chunk);
  reader.end();
}

test("writes a long string in well-formed chunks to a sink with `text`, and whole to any other", () => {
  const text = `{"__proto__": "${'é\\ud83d\\ude00\\\\\\"餐😀\\n\uFEFF'.repeat(20)}"}`;
  const expected = JSON.parse(text);
  for (let batchBytes = 1; batchBytes < 60; batchBytes++) {
    const [chunks, batches] = [[], []];
    readDocument(text, { text: () => ({ write: (chunk) => chunks.push(chunk), end() {} }) }, batchBytes);
    expect(chunks.join("")).toBe(Object.values(expected)[0]);
    expect(chunks.every((chunk) => chunk.isWellFormed() && chunk.length <= batchBytes + 3)).toBe(true);
    readDocument(text, { batch: ({ members }) => batches.push(Object.entries(members)) }, batchBytes);
    expect(batches).toEqual([Object.entries(expected)]);
  }
});

test("a sink without `keepsFloats` receives plain numbers", () => {
  const batches = [];
  readDocument("[2.0,1e3]", { batch: ({ members }) => batches.push(members) });
  expect(batches).toEqual([[[2, 1000]]]);
});

test("the limit on keys counts every open object", () => {
  const outer = new DistinctKeys(undefined);
  outer.add(Array(MAX_OPEN_KEYS - 1).fill(""));
  const inner = new DistinctKeys(outer);
  inner.add(["a"]);
  expect(() => inner.add(["b"])).toThrow(`at most ${MAX_OPEN_KEYS} keys`);
});
