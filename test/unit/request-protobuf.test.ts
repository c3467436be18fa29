import * as fc from "fast-check";
import { expect, test } from "vitest";
import { protobuf } from "../../src/formats/protobuf/index.ts";
import { MAX_DEPTH, MAX_REQUEST_FIELDS, MAX_REQUEST_KEYS } from "../../src/limits.ts";
import { compileRequestBodies } from "../../src/request-body/index.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { formatTimestamp } from "../../src/schema/time.ts";
import { decodeProtobuf, reflectRootType } from "../formats/decoders/protobuf.ts";
import { createProto3Source, createTypedEncoder } from "../formats/typed-suite.ts";
import { createRandomSchema } from "../support/random-schema.ts";

const fromHex = (text) => Buffer.from(text.replaceAll(" ", ""), "hex");

function createConverter(source) {
  const convert = compileRequestBodies(loadSchema(source))(new Headers({ "content-type": "application/protobuf" }));
  return async (bytes) => Buffer.from(await convert([bytes])).toString();
}

test("the JSON for generated messages holds the same values", async () => {
  for (let seed = 0; seed < 30; seed++) {
    const { source, document } = createRandomSchema(seed, { recursive: true });
    const [convert, encode] = [createConverter(source), createTypedEncoder(protobuf, source)];
    for (let round = 0; round < 5; round++) {
      const { text, value } = document();
      expect(decodeProtobuf(await encode(await convert(await encode(text))), source), `seed ${seed}`).toEqual(value);
    }
  }
});

test("a corrupted message gives valid JSON or a 400, and nothing else", async () => {
  const outcomes = new Set();
  for (let seed = 0; seed < 30; seed++) {
    const { source, document } = createRandomSchema(seed, { recursive: true });
    const [convert, bytes] = [createConverter(source), await createTypedEncoder(protobuf, source)(document().text)];
    for (const [position, byte] of await fc.sample(fc.tuple(fc.nat(), fc.nat(255)), { seed, numRuns: 100 })) {
      const corrupted = Buffer.from(bytes);
      corrupted[position % bytes.length] = byte;
      outcomes.add(
        await convert(corrupted).then(
          (json) => typeof JSON.parse(json),
          (error) => error.code,
        ),
      );
    }
  }
  expect(outcomes).toEqual(new Set(["object", "bad-request"]));
});

test("writes what protobufjs encoded under the origin's keys, with zeros and without absent fields", async () => {
  const source =
    createProto3Source(`enum E { A = 0; B = 1; } message N { map<string, int32> all = 1 [(wireshift.inline) = true]; }
    message M { uint64 dock_id = 1; sint64 low = 2; float f = 3; bytes b = 4; E e = 5; E other = 6; optional int32 no = 7;
      string s = 8 [json_name = "é-s"]; repeated bool flags = 9; map<int32, E> by = 10; N n = 11; }`);
  const type = reflectRootType(source);
  const message = { dock_id: "18446744073709551615", low: "-9007199254740993", f: 0.1, b: "AAH/", e: 1, other: 9 };
  const bytes = type.encode(type.fromObject({ ...message, by: { "-1": 0 }, n: { all: { k: 2 } } })).finish();
  expect(await createConverter(source)(bytes)).toBe(
    '{"dock_id":18446744073709551615,"low":-9007199254740993,"f":0.1,"b":"AAH/","e":"B","other":9,"é-s":"","flags":[],"by":{"-1":"A"},"n":{"k":2}}',
  );
});

test.each([
  ["Timestamp", '"0001-01-01T00:00:00Z"'],
  ["Timestamp", '"2024-02-29T23:59:59.000000001Z"'],
  ["Duration", '"-0.500s"'],
  ["FieldMask", '"dockId,a.b"'],
  ["FieldMask", '""'],
  ["Struct", '{"a":[null,1.5,"x",true,{}],"":[]}'],
  ["Value", "null"],
  ["BoolValue", "false"],
  ["Any", "{}"],
  ["Any", '{"@type":"x/N","n":1}'],
  ["Any", '{"@type":"x/google.protobuf.Duration","value":"1s"}'],
])("writes the %s %s", async (type, json) => {
  const source = createProto3Source(`message M { google.protobuf.${type} v = 1; } message N { int32 n = 1; }`);
  expect(await createConverter(source)(await createTypedEncoder(protobuf, source)(`{"v":${json}}`))).toBe(
    `{"v":${json}}`,
  );
});

const MERGING = "message M { repeated int32 r = 1; optional int32 s = 2; M m = 3; oneof o { bool a = 4; M b = 5; } }";
const createProto2Source = (body) => ({ proto: `syntax = "proto2"; ${body}`, message: "M" });

test.each([
  ["no bytes", createProto3Source(MERGING), "", '{"r":[]}'],
  [
    "interleaved items, packed or not",
    createProto3Source(MERGING),
    "0801 1005 0a020203 1006 0804",
    '{"r":[1,2,3,4],"s":6}',
  ],
  [
    "occurrences of one message",
    createProto3Source(MERGING),
    "1a04 0801 1005 1001 1a02 0802",
    '{"r":[],"s":1,"m":{"r":[1,2],"s":5}}',
  ],
  ["several members of a oneof", createProto3Source(MERGING), "2a02 0801 2001 2a02 0802", '{"r":[],"b":{"r":[2]}}'],
  ["a short negative int32", createProto3Source(MERGING), "10 ffffffff0f", '{"r":[],"s":-1}'],
  [
    "groups",
    createProto2Source("message M { repeated group G = 1 { required int32 n = 2; } }"),
    "0b10010c 0b10020c",
    '{"g":[{"n":1},{"n":2}]}',
  ],
])("reads %s", async (_, source, bytes, json) => expect(await createConverter(source)(fromHex(bytes))).toBe(json));

test.each([
  [createProto3Source(MERGING), "4801", "a field 9, which M lacks"],
  [{ ...createProto3Source(MERGING), unknownFields: "drop" }, "5b 0801 5c", "a field 11, which M lacks"],
  [createProto3Source(MERGING), "1200", "the wrong type for M.s"],
  [createProto3Source(MERGING), "1a ffffffff0f", "cut short"],
  [createProto3Source(MERGING), "1a01 10 1001", "cut short"],
  [createProto3Source(MERGING), "0a01 80 1001", "cut short"],
  [createProto3Source(MERGING), "10 8080808010", "over 32 bits"],
  [createProto3Source(MERGING), "10 ffffffffffffffffff02", "over 64 bits"],
  [createProto3Source(MERGING), "0000", "the number 0"],
  [createProto3Source(MERGING), "0c", "the wire type 4"],
  [createProto3Source(MERGING), "5b".repeat(1000), "levels of nesting"],
  [createProto3Source("message M { string s = 1; }"), "0a01 ff", "not UTF-8"],
  [createProto3Source("message M { float f = 1; }"), "0d 0000c07f", "NaN"],
  [createProto3Source("message M { map<int32, bool> m = 1; }"), "0a00 0a020800", "a repeated key"],
  [
    createProto3Source("message M { google.protobuf.Timestamp t = 1; }"),
    "0a08 08 80808080808001",
    "Timestamp that is out of range",
  ],
  [createProto3Source("message M { google.protobuf.Value v = 1; }"), "0a00", "of no kind"],
  [createProto3Source("message M { google.protobuf.Any a = 1; }"), "0a03 0a0178", "not in the schema"],
  [createProto3Source("message M { google.protobuf.FieldMask m = 1; }"), "0a03 0a0122", "snake_case"],
  [createProto2Source("message M { required int32 n = 1; }"), "", "lacks the required field M.n"],
  [createProto2Source("enum E { A = 1; } message M { optional E e = 1; }"), "0802", "no value of E"],
])("rejects case %#", (source, bytes, cause) =>
  expect(createConverter(source)(fromHex(bytes))).rejects.toMatchObject({
    code: "bad-request",
    message: expect.stringContaining(cause),
  }),
);

test("accepts messages nested up to the limit", async () => {
  const createNestedMessage = (depth) => {
    let bytes = fromHex("");
    for (let level = 1; level < depth; level++)
      bytes = Buffer.concat([Buffer.of(0x1a, (bytes.length & 0x7f) | 0x80, bytes.length >> 7), bytes]);
    return bytes;
  };
  const convert = createConverter(createProto3Source(MERGING));
  expect((await convert(createNestedMessage(MAX_DEPTH))).match(/\{/g)).toHaveLength(MAX_DEPTH);
  await expect(convert(createNestedMessage(MAX_DEPTH + 1))).rejects.toThrow("levels of nesting");
});

test("accepts a long contiguous repeated field, and rejects one in too many ranges", async () => {
  const convert = createConverter(createProto3Source(MERGING));
  expect(await convert(fromHex("0801".repeat(MAX_REQUEST_KEYS + 1)))).toHaveLength(2 * MAX_REQUEST_KEYS + 9);
  await expect(convert(fromHex("08011001".repeat(MAX_REQUEST_KEYS + 1)))).rejects.toMatchObject({
    code: "request-too-large",
  });
});

test("rejects small bodies that exceed the field limit", async () => {
  const fields = Array.from({ length: 500 }, (_, index) => `optional bool f${index} = ${index + 1};`).join("");
  const convertWide = createConverter(createProto3Source(`message M { repeated W w = 1; } message W { ${fields} }`));
  await expect(convertWide(fromHex("0a00".repeat(MAX_REQUEST_FIELDS / 500)))).rejects.toThrow(
    "fields, absent ones included",
  );
  const proto = 'edition = "2023"; message M { M m = 1 [features.message_encoding = DELIMITED]; int32 n = 2; }';
  const groups = fromHex("0b".repeat(50) + "1001".repeat(MAX_REQUEST_FIELDS / 50) + "0c".repeat(50));
  await expect(createConverter({ proto, message: "M" })(groups)).rejects.toMatchObject({ code: "request-too-large" });
});

test("writes the first and last second of months in the years 1 to 9999 as Date does", () => {
  const mismatches = [];
  for (let month = 1; month < 9999 * 12; month++) {
    const start = new Date(0).setUTCFullYear(1, month, 1);
    for (const ms of [start - 1000, start]) {
      const expected = new Date(ms).toISOString().replace(".000", "");
      if (formatTimestamp(ms / 1000, 0) !== expected) mismatches.push(expected);
    }
  }
  expect(mismatches).toEqual([]);
});
