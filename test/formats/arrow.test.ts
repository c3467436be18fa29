import { brotliCompressSync, constants, gzipSync, zstdCompressSync } from "node:zlib";
import { Type, tableFromIPC } from "@uwdata/flechette";
import { expect, test } from "vitest";
import { RECORD_BATCH_BYTES } from "../../src/formats/arrow/buffers.ts";
import { arrow, MAX_ENVELOPE_BYTES } from "../../src/formats/arrow/index.ts";
import { protobuf } from "../../src/formats/protobuf/index.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { decodeWithApache, decodeWithFlechette } from "./decoders/arrow.ts";
import { createProto3Source, createTypedEncoder, defineTypedSuite } from "./typed-suite.ts";

function decode(bytes, source) {
  const value = decodeWithApache(bytes, source);
  expect(decodeWithFlechette(bytes, source)).toEqual(value);
  return value;
}

defineTypedSuite(arrow, decode, { recursion: false });

const encodeTable = async (source, json) => tableFromIPC(new Uint8Array(await createTypedEncoder(arrow, source)(json)));
const createArray = (length, createItem) => Array.from({ length }, (_, index) => createItem(index));
const getDictionaryColumns = (table) =>
  table.schema.fields.filter(({ type }) => type.typeId === Type.Dictionary).map(({ name }) => name);

test("exposes geo's coordinates as a view of the response buffer, and its ids as UUIDs", async () => {
  const json = createPayload("geo");
  const bytes = new Uint8Array(await createTypedEncoder(arrow, schemas.geo)(json));
  const table = tableFromIPC(bytes);
  const longitudes = table.getChild("longitude").toArray();
  expect(longitudes.buffer).toBe(bytes.buffer);
  expect(longitudes).toEqual(Float64Array.from(JSON.parse(json), (row) => row[2]));
  expect(table.schema.fields[0].type).toMatchObject({ typeId: Type.FixedSizeBinary, stride: 16 });
  expect(table.schema.fields[0].metadata.get("ARROW:extension:name")).toBe("arrow.uuid");
});

test("compresses geo to at most 0.78 of gzipped protobuf", async () => {
  const json = createPayload("geo");
  const limit = 0.78 * gzipSync(await createTypedEncoder(protobuf, schemas.geo)(json)).length;
  const bytes = await createTypedEncoder(arrow, schemas.geo)(json);
  expect(gzipSync(bytes, { level: 9 }).length).toBeLessThan(limit);
  expect(brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 6 } }).length).toBeLessThan(limit);
  expect(zstdCompressSync(bytes, { params: { [constants.ZSTD_c_compressionLevel]: 9 } }).length).toBeLessThan(limit);
});

test("uses dictionaries for enums and for strings that repeat, and for no others", async () => {
  const stations = ["start_station_name", "start_station_id", "end_station_name", "end_station_id"];
  expect(getDictionaryColumns(await encodeTable(schemas.trips, createPayload("trips", 10_000)))).toEqual([
    "rideable_type",
    ...stations,
    "member_casual",
  ]);
});

test("bounds batches and dictionaries when a column stops repeating, wherever the input's batches end", async () => {
  const source = createProto3Source(
    "message M { repeated R rows = 1; uint64 next = 2; } message R { optional string s = 1; }",
  );
  const rows = createArray(40_000, (index) => (index % 7 ? { s: index < 9000 ? "é" : `${index}`.padEnd(300) } : {}));
  const json = JSON.stringify({ rows, next: "18446744073709551615" });
  const bytes = await createTypedEncoder(arrow, source)(json);
  const batches = tableFromIPC(new Uint8Array(bytes)).getChild("s").data;
  expect(batches.length).toBe(3);
  for (const { dictionary } of batches) expect(dictionary.data[0].values.length).toBeLessThan(RECORD_BATCH_BYTES);
  expect(decode(bytes, source)).toEqual({ rows, next: 2n ** 64n - 1n });
  expect((await createTypedEncoder(arrow, source)(json, 1000)).equals(bytes)).toBe(true);
});

test("resets lists, maps and bitmaps in each batch of very large records", async () => {
  const source = createProto3Source(`message M { repeated R rows = 1; }
    message R { string s = 1; repeated bool b = 2; map<int32, string> m = 3; optional int32 n = 4; }`);
  const rows = createArray(5, (index) => ({
    s: "x".repeat(index === 2 ? 3 * RECORD_BATCH_BYTES : RECORD_BATCH_BYTES / 2),
    b: createArray(index + 7, (position) => position % 3 === index % 3),
    m: { [index]: "v" },
    ...(index % 2 ? {} : { n: index }),
  }));
  const bytes = await createTypedEncoder(arrow, source)(JSON.stringify(rows));
  expect(tableFromIPC(new Uint8Array(bytes)).children[0].data.map(({ length }) => length)).toEqual([2, 1, 2]);
  expect(decode(bytes, source)).toEqual({ rows: rows.map((row) => ({ ...row, m: new Map(Object.entries(row.m)) })) });
});

test("keeps the count of a list of empty messages", async () => {
  const source = createProto3Source("message M { repeated google.protobuf.Empty v = 1; }");
  expect(decode(await createTypedEncoder(arrow, source)("[{},{},{}]"), source)).toEqual({ v: [{}, {}, {}] });
});

test("writes enums by name, and a number without one as its digits", async () => {
  const table = await encodeTable(
    createProto3Source("message M { repeated E v = 1; } enum E { Z = 0; A = 1; }"),
    '[1,"Z",-7]',
  );
  expect(table.getChild("v").toArray()).toEqual(["A", "Z", "-7"]);
});

test("encodes durations up to the int64 nanosecond limits", async () => {
  const source = createProto3Source("message M { repeated google.protobuf.Duration v = 1; }");
  expect(
    decode(await createTypedEncoder(arrow, source)('["9223372036.854775807s","-9223372036.854775808s"]'), source).v,
  ).toEqual([
    { seconds: 9_223_372_036n, nanos: 854_775_807 },
    { seconds: -9_223_372_036n, nanos: -854_775_808 },
  ]);
});

test.each([
  ["google.protobuf.Timestamp v = 1", '"2020-01-01T00:00:00.000000001Z"', "whole microseconds"],
  ["google.protobuf.Duration v = 1", '"9223372036.854775808s"', "292 years"],
  ["string v = 1 [(wireshift.uuid) = true]", '"none"', "lower-case UUID"],
])(
  "reports a mismatch for a value that `%s` cannot represent, in a row or in the envelope",
  async (field, json, cause) => {
    const encode = createTypedEncoder(
      arrow,
      createProto3Source(`message M { repeated R rows = 1; R r = 2; } message R { optional ${field}; }`),
    );
    const expectedError = (path) => ({ code: "mismatch", mismatch: { path }, message: expect.stringContaining(cause) });
    await expect(encode(`{"rows":[{},{"v":${json}}]}`)).rejects.toMatchObject(expectedError("$.rows[1].v"));
    await expect(encode(`{"r":{"v":${json}}}`)).rejects.toMatchObject(expectedError("$.r.v"));
  },
);

test("encodes free-form values as JSON text, and JSON's null as an Arrow null", async () => {
  const source = createProto3Source(`message M { repeated R rows = 1; }
    message R { google.protobuf.Value v = 1; repeated google.protobuf.Value l = 2; google.protobuf.Struct s = 3; }`);
  const table = await encodeTable(source, '[{"v":null,"l":[]},{"v":"\\"","l":[null,-0.0,false],"s":{"k":[1.5,{}]}}]');
  expect(table.toArray()).toEqual([
    { v: null, l: [], s: null },
    { v: '"\\""', l: [null, "-0.0", "false"], s: '{"k":[1.5,{}]}' },
  ]);
  expect(table.schema.fields[0].metadata.get("ARROW:extension:name")).toBe("arrow.json");
});

test("reports the key of an unrepresentable value in a main map", async () => {
  const source = createProto3Source(
    "message M { map<string, string> v = 1 [(wireshift.main) = true, (wireshift.uuid) = true]; }",
  );
  for (const batchBytes of [undefined, 8])
    await expect(createTypedEncoder(arrow, source)('{"v":{"k":"none"}}', batchBytes)).rejects.toThrow("$.v.k: ");
});

test("rejects an envelope larger than MAX_ENVELOPE_BYTES", async () => {
  const encode = createTypedEncoder(arrow, createProto3Source("message M { repeated int32 v = 1; string s = 2; }"));
  await expect(encode(JSON.stringify({ s: "x".repeat(MAX_ENVELOPE_BYTES) }))).rejects.toThrow("outside the main list");
});

test("rejects a small record whose nulls exceed the record batch limit", async () => {
  const fields = createArray(500, (index) => `double d${index} = ${index + 1};`).join(" ");
  const source = createProto3Source(`message M { repeated R rows = 1; } message R { repeated N n = 1; }
    message N { W w = 1; } message W { ${fields} }`);
  await expect(
    createTypedEncoder(arrow, source)(JSON.stringify([{ n: Array(20_000).fill({}) }])),
  ).rejects.toMatchObject({
    code: "mismatch",
    message: expect.stringContaining("one Arrow record batch"),
  });
});

test("is unsupported for a schema that expands to too many columns", () => {
  const chain = createArray(30, (index) => `message N${index} { N${index + 1} a = 1; N${index + 1} b = 2; }`).join(" ");
  expect(() =>
    createTypedEncoder(arrow, createProto3Source(`message M { N0 n = 1; } ${chain} message N30 {}`)),
  ).toThrow("Arrow or Parquet columns");
});
