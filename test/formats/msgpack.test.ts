import { Encoder, encode as stockEncode } from "@msgpack/msgpack";
import { Unpackr } from "msgpackr";
import { expect, test } from "vitest";
import { cbor } from "../../src/formats/cbor.ts";
import { msgpack } from "../../src/formats/msgpack.ts";
import { MAX_BUFFERED_OUTPUT_BYTES } from "../../src/limits.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { createPlainEncoder, defineCountedSuite, definePlainSuite } from "./plain-suite.ts";

const narrowIntegers = (value) => {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (typeof value !== "object" || value === null) return value;
  return Array.isArray(value)
    ? value.map(narrowIntegers)
    : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, narrowIntegers(item)]));
};
const encode = createPlainEncoder(msgpack);

definePlainSuite(msgpack, (bytes) =>
  narrowIntegers(new Unpackr({ useRecords: false, int64AsType: "bigint" }).unpack(bytes)),
);
defineCountedSuite(msgpack, 0xcb);

test.each(Object.keys(schemas))("writes %s byte for byte as the library's own encode does", async (name) => {
  const json = createPayload(name, 500);
  expect((await encode(json)).equals(stockEncode(JSON.parse(json)))).toBe(true);
});

test("writes repeated keys of every length, in any order and beyond the key cache's capacity, as the library does", async () => {
  const keys = Array.from({ length: 400 }, (_, index) => (index % 3 ? "k" : "é餐").repeat(index % 140) + (index || ""));
  const createRecord = (names) => Object.fromEntries(names.map((key) => [key, { [key]: null }]));
  const json = JSON.stringify([keys, keys, keys.toReversed(), keys.slice(0, 9), keys.slice(4, 9)].map(createRecord));
  for (const batchBytes of [undefined, 500])
    expect((await encode(json, batchBytes)).equals(stockEncode(JSON.parse(json)))).toBe(true);
});

test("copies cached keys exactly, whatever double their bytes form", async () => {
  const suffixes = ["\x7f", "\0", "\u{10ffff}\x7f", "\uffff\x7f", "\u0080"];
  const keys = suffixes.flatMap((suffix) => Array.from({ length: 17 }, (_, length) => "\0".repeat(length) + suffix));
  const records = Array(2).fill(Object.fromEntries(keys.map((key) => [key, key])));
  expect((await encode(JSON.stringify(records))).equals(stockEncode(records))).toBe(true);
});

test.each([
  ["9007199254740993", "cf0020000000000001"],
  ["0.1", "cb3fb999999999999a"],
  ["5000000000", "cf000000012a05f200"],
  ["[2.0,2,2.5]", "93cb400000000000000002cb4004000000000000"],
  ["-0.0", "cb8000000000000000"],
  ['{"a":[],"b":{}}', "82a16190a16280"],
  ['{"__proto__":7}', "81a95f5f70726f746f5f5f07"],
  ['{"a":1,"a":2}', "81a16102"],
  ['\uFEFF"\uFEFF"', "a3efbbbf"],
])("writes %s as %s", async (json, hex) => {
  expect((await encode(json)).toString("hex")).toBe(hex);
});

test("past its limit, names a format that accepts the same document", async () => {
  const item = Buffer.from(`"${"x".repeat(2 ** 20)}",`);
  const json = [Buffer.from("["), ...Array(MAX_BUFFERED_OUTPUT_BYTES / 2 ** 20).fill(item), Buffer.from("0]")];
  await expect(encode(json)).rejects.toThrow(/cannot stream.*cbor/);
  expect((await createPlainEncoder(cbor)(json)).length).toBeGreaterThan(MAX_BUFFERED_OUTPUT_BYTES);
});

test("the library still has the private members that the encoder uses or replaces", () => {
  const encoder = new Encoder();
  const methods = `doEncode ensureBufferSizeToWrite resizeBuffer writeStringHeader writeU8 writeU16 writeU32 writeU8a
    encodeNil encodeBoolean encodeNumber encodeNumberAsFloat encodeBigInt64`.split(/\s+/);
  expect(methods.filter((name) => typeof encoder[name] !== "function")).toEqual([]);
  encoder.writeU16(0x0102);
  expect([encoder.pos, encoder.bytes[0], encoder.view.getUint8(1)]).toEqual([2, 1, 2]);
});
