import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseWideJson } from "../../src/client/wide-json.ts";
import { decodeJson } from "../../src/variant/decode.ts";
import { isJsonLines } from "../../src/variant/json-lines.ts";
import { documents, splitIntoChunks } from "../support/random-json.ts";

const decodeLines = (chunks) => decodeJson(chunks, "application/jsonl");

const convertLines = async (text, size = 1000) =>
  Buffer.concat(await Array.fromAsync(decodeLines(splitIntoChunks(text, size))));

test("yields an array of the lines' values, in the same bytes wherever chunks end", () => {
  const line = fc.record({ document: documents, end: fc.constantFrom("\n", "\r\n", "\n\n", " \r\n\t\r\n  ") });
  return fc.assert(
    fc.asyncProperty(
      fc.array(line),
      fc.boolean(),
      fc.boolean(),
      fc.integer({ min: 1, max: 30 }),
      async (lines, hasBom, trim, size) => {
        const body = lines.map(({ document, end }) => document.text.replace(/^\uFEFF|[\r\n]/g, "") + end).join("");
        const text = `${hasBom ? "\uFEFF" : ""}${trim ? body.trimEnd() : body}`;
        const bytes = await convertLines(text, size);
        expect(parseWideJson(bytes)).toEqual(lines.map(({ document }) => document.value));
        expect(bytes.equals(await convertLines(text))).toBe(true);
      },
    ),
    { seed: 1, numRuns: 200 },
  );
});

test("names the first line that JSON.parse rejects", async () => {
  const outcomes = new Set();
  const pieces = fc.array(fc.constantFrom(...'\n\n\n\n111[],"\r ', "{}", "true"), { maxLength: 9 });
  const isMalformed = (line) => {
    try {
      return line.trim() !== "" && JSON.parse(line) === undefined;
    } catch {
      return true;
    }
  };
  await fc.assert(
    fc.asyncProperty(pieces, fc.integer({ min: 1, max: 5 }), async (parts, size) => {
      const malformedIndex = parts.join("").split("\n").findIndex(isMalformed);
      const outcome = await convertLines(parts.join(""), size).then(
        () => "",
        ({ code, message }) => `${code} ${message.split(" is ")[0]}`,
      );
      expect(outcome).toBe(malformedIndex < 0 ? "" : `malformed line ${malformedIndex + 1}`);
      outcomes.add(malformedIndex);
    }),
    { seed: 2, numRuns: 3000 },
  );
  expect(outcomes.size).toBeGreaterThan(3);
});

test.each([
  ["1\n\n1,2\n", "line 3 is not one JSON value: text after the document (at or after byte 4)"],
  ["1],[2", "line 1 is not one JSON value: text after the document"],
  ['{"a":\n1}', "line 1 is not one JSON value: it ends early"],
  ['1\n{"a":"cut', "line 2 is not one JSON value: it ends early"],
  ['{"v":NaN}', "line 1"],
  ["1\n\uFEFF2", "line 2"],
  [Buffer.of(0xef, 0xbb), "line 1"],
  [Buffer.of(0xef, 0x0a, 0x31), "line 1"],
])("rejects %j", async (text, message) => {
  for (const size of [1, 2, 100]) await expect(convertLines(text, size)).rejects.toThrow(message);
});

test("yields each chunk of a long line as it arrives", async () => {
  const chunks = await Array.fromAsync(decodeLines(splitIntoChunks(`"${"x".repeat(998)}"`, 250)));
  expect(chunks.map(({ length }) => length)).toEqual([251, 250, 250, 250, 1]);
});

test("recognizes JSON Lines by its media type", () => {
  expect(["application/x-ndjson", "Application/JSONL; charset=utf-8"].every(isJsonLines)).toBe(true);
  expect(["application/json", "application/json-seq", null].some(isJsonLines)).toBe(false);
});
