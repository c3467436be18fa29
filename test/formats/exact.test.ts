// The typed formats reject values that they would otherwise change, and the remedy in each error message works.

import { expect, test } from "vitest";
import { arrow } from "../../src/formats/arrow/index.ts";
import { protobuf } from "../../src/formats/protobuf/index.ts";
import { MAX_RECORD_BYTES } from "../../src/limits.ts";
import { decodeWithFlechette } from "./decoders/arrow.ts";
import { decodeProtobuf } from "./decoders/protobuf.ts";
import { createProto3Source, createTypedEncoder } from "./typed-suite.ts";

const createListSchema = (type) => createProto3Source(`message M { repeated ${type} v = 1; }`);

test.each([
  ["double", "9007199254740993"],
  ["double", '"-9007199254740993"'],
  ["double", "123456789012345678901234567890"],
  ["google.protobuf.DoubleValue", "9007199254740993"],
  ["float", "16777217"],
  ["float", "9007199254740994"],
])("a %s rejects the integer %s instead of rounding it", async (type, text) => {
  await expect(createTypedEncoder(protobuf, createListSchema(type))(`[1.5,${text}]`)).rejects.toThrow(
    /\[1\]: .*would round/,
  );
});

test("a double accepts an integer beyond 2^53 that it equals or prints as", async () => {
  const json = `[9007199254740994,${2n ** 70n},${JSON.stringify(1.2345678901234568e20)}]`;
  const bytes = await createTypedEncoder(protobuf, createListSchema("double"))(json);
  expect(decodeProtobuf(bytes, createListSchema("double")).v).toEqual(JSON.parse(json));
});

test("an unknown key's message names both remedies", async () => {
  const encode = createTypedEncoder(protobuf, createProto3Source("message M {}"));
  await expect(encode('{"a":1}')).rejects.toThrow(/add the field to the \.proto, or set unknownFields: "drop"/);
});

const createMapSchema = (extraOption) =>
  createProto3Source(`message M { map<string, string> v = 1 [(wireshift.inline) = true${extraOption}]; }`);
const MAIN_OPTION = ", (wireshift.main) = true";

test("the error for an oversized object keyed by id names (wireshift.main), and that option fixes it", async () => {
  const entries = Array.from({ length: MAX_RECORD_BYTES / 1024 }, (_, id) => [`id${id}`, "x".repeat(1024)]);
  const json = JSON.stringify(Object.fromEntries(entries));
  await expect(createTypedEncoder(protobuf, createMapSchema(""))(json)).rejects.toThrow(
    "list or map with (wireshift.main)",
  );
  const { v } = decodeWithFlechette(
    await createTypedEncoder(arrow, createMapSchema(MAIN_OPTION))(json),
    createMapSchema(MAIN_OPTION),
  );
  expect([v.size, v.get("id7")]).toEqual([entries.length, entries[7][1]]);
});

test("a duplicate key in a streamed main map does not become a second row", async () => {
  const encode = createTypedEncoder(arrow, createMapSchema(MAIN_OPTION));
  const json = '{"a":"1","b":"2","c":"3","a":"4"}';
  await expect(encode(json, 12)).rejects.toThrow("a repeated key");
  expect(decodeWithFlechette(await encode(json), createMapSchema(MAIN_OPTION)).v.get("a")).toBe("4");
});
