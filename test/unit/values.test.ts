// Conforming JSON to a schema, verified through the protobuf bytes.

import protojson from "protobufjs/ext/protojson.js";
import { expect, test } from "vitest";
import { protobuf } from "../../src/formats/protobuf/index.ts";
import { MAX_RECORD_BYTES } from "../../src/limits.ts";
import { decodeProtobuf, reflectRootType } from "../formats/decoders/protobuf.ts";
import { createProto3Source, createTypedEncoder } from "../formats/typed-suite.ts";

const TIME = "google.protobuf.Timestamp";
const createSingleFieldSchema = (type, name = "v") =>
  createProto3Source(
    `enum State { NONE = 0; OPEN = 1; } message P { int32 n = 1; } message M { ${type} ${name} = 1; }`,
  );
const encodeToHex = async (source, json, batchBytes?) =>
  (await createTypedEncoder(protobuf, source)(json, batchBytes)).toString("hex");
const roundTrip = async (source, json, batchBytes?) =>
  decodeProtobuf(await createTypedEncoder(protobuf, source)(json, batchBytes), source);

test.each([
  ["int64", "9007199254740993", "08 81 80 80 80 80 80 80 10"],
  ["int64", '"9007199254740993"', "08 81 80 80 80 80 80 80 10"],
  ["int64", "1e2", "08 64"],
  ["int32", "-0", ""],
  ["float", "3.4028235e38", "0d ff ff 7f 7f"],
  ["double", "18446744073709551616", "09 00 00 00 00 00 00 f0 43"],
  ["double", '"1.5"', "09 00 00 00 00 00 00 f8 3f"],
  ["int32", "0", ""],
  ["optional int32", "0", "08 00"],
  ["google.protobuf.Int32Value", "0", "0a 00"],
  ["repeated int32", "null", ""],
  ["map<int32,string>", '{"7":"x"}', "0a 05 08 07 12 01 78"],
  ["State", '"OPEN"', "08 01"],
  ["State", "1", "08 01"],
  ["State", "7", "08 07"],
  [TIME, '"1970-01-01T01:00:02.000000003+01:00"', "0a 04 08 02 10 03"],
  [TIME, '"1970-01-01 01:00:02.000000003+01:00"', "0a 04 08 02 10 03"],
  [TIME, '"1970-01-01T05:30:02.000000003+0530"', "0a 04 08 02 10 03"],
  [TIME, '"1969-12-31 19:00:02-05"', "0a 02 08 02"],
  ["google.protobuf.Struct", '{"k":null}', "0a 09 0a 07 0a 01 6b 12 02 08 00"],
  ["string", '"\uFEFF"', "0a 03 ef bb bf"],
  ["string", '"\\u00e9"', "0a 02 c3 a9"],
])("%s accepts %s", async (type, value, hex) => {
  expect(await encodeToHex(createSingleFieldSchema(type), `\uFEFF{\r\n  "v": ${value}\r\n}`)).toBe(
    hex.replaceAll(" ", ""),
  );
});

test.each([
  ["int64", '"b"', "$.v", "a string"],
  ["int64", "1.5", "$.v", "floating-point"],
  ["int64", "9007199254740993.0", "$.v", "floating-point"],
  ["int64", "9223372036854775808", "$.v", "out of range"],
  ["int64", '""', "$.v", "a string"],
  ["uint64", "-1", "$.v", "out of range"],
  ["int32", "2147483648", "$.v", "out of range"],
  ["float", "3.5e38", "$.v", "overflows"],
  ["double", "1e999", "$.v", "overflows"],
  ["double", "null", "$.v", "declare it optional"],
  ["bool", '"true"', "$.v", "a string"],
  ["string", "5", "$.v", "an integer"],
  ["string", '"a\\ud83d"', "$.v", "lone surrogate"],
  ["repeated string", '["a","\\n\\uDC00"]', "$.v[1]", "lone surrogate"],
  ["map<int32,string>", '{"7":"\\ud83d"}', '$.v["7"]', "lone surrogate"],
  ["string", `"${"a".repeat(500)}\\ud83d"`, "$.v", "lone surrogate"],
  ["bytes", '"a b"', "$.v", "other text"],
  ["repeated int32", "[4,null]", "$.v[1]", "null"],
  ["repeated P", '[{"n":1},{"n":1,"x y":2}]', '$.v[1]["x y"]', "an unknown key"],
  ["repeated P", '[{"n":1},{}]', "$.v[1].n", "nothing"],
  ["repeated P", "[[1],[1,2]]", "$.v[1][1]", "an extra item"],
  ["map<int32,string>", '{"07":"x"}', '$.v["07"]', "other text"],
  ["State", '"SHUT"', "$.v", "an undeclared name"],
  [TIME, '"2024-01-01T00:00:00"', "$.v", "zone is missing"],
  [TIME, '"2023-02-29T00:00:00Z"', "$.v", "out of range"],
  [TIME, '"2023-01-01T00:00:00.0000000001Z"', "$.v", "other text"],
  ["google.protobuf.Struct", '{"id":9007199254740993}', "$.v.id", "beyond 2^53"],
  ["google.protobuf.Any", '{"@type":"x/Nope"}', '$.v["@type"]', "a string"],
])("%s rejects %s", async (type, value, path, found) => {
  for (const batchBytes of [undefined, 3]) {
    const mismatch = { path, found: expect.stringContaining(found) };
    await expect(encodeToHex(createSingleFieldSchema(type), `{"v":${value}}`, batchBytes)).rejects.toMatchObject({
      code: "mismatch",
      mismatch,
    });
  }
});

test.each([
  [TIME, '"0001-01-01T00:00:00Z"'],
  [TIME, '"9999-12-31T23:59:59.999999999Z"'],
  [TIME, '"2024-02-29T23:30:00.5-05:30"'],
  ["google.protobuf.Duration", '"-0.5s"'],
  ["google.protobuf.FieldMask", '"user.displayName,photo"'],
  ["google.protobuf.Empty", "{}"],
  ["google.protobuf.Value", "null"],
  ["google.protobuf.ListValue", '[1,"a",[true],{"b":null}]'],
  ["google.protobuf.BytesValue", '"-_8"'],
  ["google.protobuf.Any", '{"@type":"type.googleapis.com/P","n":5}'],
  ["google.protobuf.Any", '{"@type":"type.googleapis.com/google.protobuf.Duration","value":"2s"}'],
])("%s reads %s as protobufjs's ProtoJSON does", async (type, value) => {
  const source = createSingleFieldSchema(type);
  const reflected = reflectRootType(source);
  const expected = reflected.encode(protojson.fromJsonString(reflected, `{"v":${value}}`)).finish();
  expect(await roundTrip(source, `{"v":${value}}`)).toEqual(decodeProtobuf(expected, source));
});

test("a field accepts its proto name or its JSON name, but not both", async () => {
  const source = createSingleFieldSchema("string", "dock_id");
  expect([await encodeToHex(source, '{"dock_id":"a"}'), await encodeToHex(source, '{"dockId":"a"}')]).toEqual([
    "0a0161",
    "0a0161",
  ]);
  await expect(encodeToHex(source, '{"dock_id":"a","dockId":"a"}')).rejects.toThrow("both");
});

test("keys are text: __proto__, constructor and quotes are ordinary names", async () => {
  const source = createProto3Source(
    `message M { optional int32 a = 1 [json_name = "__proto__"]; optional int32 constructor = 2; int32 c = 3 [json_name = '"];throw 1;//']; }`,
  );
  for (const batchBytes of [undefined, 2])
    expect(await encodeToHex(source, '{"__proto__":7,"\\"];throw 1;//":1}', batchBytes)).toBe("08071801");
});

test("the last value of a duplicate key wins, also across a streamed list", async () => {
  const source = createProto3Source("message M { int32 n = 1; repeated int32 list = 2; }");
  expect(await roundTrip(source, '{"n":1,"list":[1,2,3,4,5,6],"n":2}', 8)).toEqual({ n: 2, list: [1, 2, 3, 4, 5, 6] });
});

test("a positional row may be short only where the missing fields have presence", async () => {
  const source = createProto3Source(
    "message M { repeated R rows = 1; } message R { optional double z = 9; string id = 1; double x = 4; }",
  );
  expect(await roundTrip(source, '[["a",1],["b",2,3]]')).toEqual({
    rows: [
      { id: "a", x: 1 },
      { id: "b", x: 2, z: 3 },
    ],
  });
  await expect(roundTrip(source, '[["a",1],["b"]]')).rejects.toMatchObject({ mismatch: { path: "$[1][1]" } });
});

test("options drop unknown keys and default nulls", async () => {
  const source = {
    ...createProto3Source("message M { double x = 1; string s = 2; }"),
    unknownFields: "drop",
    nulls: "default",
  };
  expect(await roundTrip(source, '{"x":null,"other":["\\ud83d",1e999]}')).toEqual({ x: 0, s: "" });
});

test("two members of a oneof are a mismatch, unless one is null", async () => {
  const source = createProto3Source("message M { oneof o { int32 a = 1; string b = 2; } }");
  expect(await roundTrip(source, '{"a":null,"b":""}')).toEqual({ b: "" });
  await expect(roundTrip(source, '{"a":1,"b":""}')).rejects.toThrow("one member of the oneof o");
});

test("an inline map is the object itself", async () => {
  const source = createProto3Source("message M { map<string, int32> counts = 1 [(wireshift.inline) = true]; }");
  expect(await roundTrip(source, '{"counts":1,"b":2}')).toEqual({
    counts: new Map([
      ["counts", 1],
      ["b", 2],
    ]),
  });
});

test("editions have explicit presence by default, and their features select the wire encoding", async () => {
  const proto = `edition = "2023"; enum E { option features.enum_type = CLOSED; A = 1; } message N { int32 n = 1; }
    message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; repeated int32 c = 3 [features.repeated_field_encoding = EXPANDED];
      N d = 4 [features.message_encoding = DELIMITED]; E e = 5; }`;
  const source = { proto, message: "M" };
  expect(await encodeToHex(source, '{"a":0,"b":0,"c":[1,2],"d":{"n":1}}')).toBe("18011802080023080124");
  await expect(encodeToHex(source, '{"b":0,"e":7}')).rejects.toMatchObject({ mismatch: { path: "$.e" } });
});

test("a packed list longer than one run round-trips", async () => {
  const v = Array.from({ length: 150_000 }, (_, index) => index);
  expect((await roundTrip(createSingleFieldSchema("repeated int32"), JSON.stringify(v))).v.join()).toBe(v.join());
});

test("the error for an oversized envelope names (wireshift.main), and that option fixes it", async () => {
  const json = JSON.stringify({ first: [], second: Array(MAX_RECORD_BYTES / 1024).fill("x".repeat(1024)) });
  const createSchema = (option) =>
    createProto3Source(`message M { repeated string first = 1; repeated string second = 2 ${option}; }`);
  await expect(encodeToHex(createSchema(""), json)).rejects.toThrow("(wireshift.main)");
  expect((await roundTrip(createSchema("[(wireshift.main) = true]"), json)).second).toHaveLength(
    MAX_RECORD_BYTES / 1024,
  );
});

test("a record with millions of empty arrays is rejected before it fills the heap", async () => {
  const source = createProto3Source("message M { google.protobuf.Value v = 1; }");
  await expect(encodeToHex(source, `{"v":[${"[],".repeat(3e6)}[]]}`)).rejects.toThrow("parsed");
});
