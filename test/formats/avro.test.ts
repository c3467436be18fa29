import avsc from "avsc";
import { expect, test } from "vitest";
import { BLOCK_SIZE } from "../../src/formats/avro/container.ts";
import { avro } from "../../src/formats/avro/index.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { createAvroType, decodeAvro, readRecords } from "./decoders/avro.ts";
import { createProto3Source, createTypedEncoder, defineTypedSuite } from "./typed-suite.ts";

defineTypedSuite(avro, decodeAvro);

const deriveSchema = (source) => JSON.parse(avro.derived.print(loadSchema(source)));
const createListSchema = (type, rest = "") => createProto3Source(`message M { repeated ${type} v = 1; } ${rest}`);

const HEADER = avsc.Type.forSchema({
  type: "record",
  fields: [
    { name: "magic", type: { type: "fixed", size: 4 } },
    { name: "meta", type: { type: "map", values: "string" } },
    { name: "sync", type: { type: "fixed", size: 16 } },
  ],
});
const BLOCK = avsc.Type.forSchema({
  type: "record",
  fields: [
    { name: "count", type: "long" },
    { name: "data", type: "bytes" },
    { name: "sync", type: { type: "fixed", size: 16 } },
  ],
});

function parseContainer(bytes) {
  const header = HEADER.decode(bytes);
  const blocks = [];
  for (let { offset } = header; offset < bytes.length;) {
    const block = BLOCK.decode(bytes, offset);
    blocks.push(block.value);
    offset = block.offset;
  }
  return { meta: header.value.meta, blocks };
}

test.each(Object.keys(schemas))("writes the records of %s as avsc's own types do", async (name) => {
  const { meta, blocks } = parseContainer(await createTypedEncoder(avro, schemas[name])(createPayload(name, 300)));
  expect(meta["avro.codec"]).toBe("null");
  expect(JSON.parse(meta["avro.schema"])).toEqual(deriveSchema(schemas[name]));
  const type = createAvroType(deriveSchema(schemas[name]));
  const data = Buffer.concat(blocks.map((block) => block.data));
  const reencoded = [];
  for (let offset = 0; offset < data.length;) {
    const record = type.decode(data, offset);
    reencoded.push(type.toBuffer(record.value));
    offset = record.offset;
  }
  expect(reencoded.length).toBe(name === "products" ? 301 : 300);
  expect(Buffer.concat(reencoded).equals(data)).toBe(true);
});

test("writes a top-level array's items as the records, and an envelope as the last record", async () => {
  expect(deriveSchema(schemas.geo)).toMatchObject({ type: "record", name: "geo_points.GeoPoint" });
  const encode = createTypedEncoder(avro, createProto3Source("message M { repeated string v = 1; int32 total = 2; }"));
  expect(await readRecords(await encode('{"v":["a","b"],"total":2}'))).toEqual(["a", "b", { v: [], total: 2 }]);
});

test("ends blocks by size and by count, and accepts a record larger than a block", async () => {
  const texts = [..."abcdef"].map((letter, index) => letter.repeat(index === 1 ? 10 * BLOCK_SIZE : BLOCK_SIZE / 2));
  const bytes = await createTypedEncoder(avro, createListSchema("string"))(JSON.stringify(texts));
  expect(parseContainer(bytes).blocks.map((block) => block.count)).toEqual([2, 2, 2]);
  expect(await readRecords(bytes)).toEqual(texts);
  const empty = await createTypedEncoder(
    avro,
    createListSchema("N", "message N {}"),
  )(JSON.stringify(Array(BLOCK_SIZE + 1).fill({})));
  expect(parseContainer(empty).blocks.map((block) => block.count)).toEqual([BLOCK_SIZE, 1]);
});

test("round-trips longs around 2^52, where zigzag encoding of a double becomes inexact", async () => {
  const longs = [2n ** 30n, 2n ** 52n - 1n, 2n ** 52n + 1n, 2n ** 53n - 1n].flatMap((long) => [long, -long]);
  expect(await readRecords(await createTypedEncoder(avro, createListSchema("int64"))(`[${longs}]`))).toEqual(longs);
});

test("round-trips microseconds from year 1 to 9999", async () => {
  const json = '["0001-01-01T00:00:00.000001Z","9999-12-31T23:59:59.999999Z","1969-12-31T23:59:59.999999Z"]';
  const records = await readRecords(
    await createTypedEncoder(avro, createListSchema("google.protobuf.Timestamp"))(json),
  );
  expect(records).toEqual([-62_135_596_799_999_999n, 253_402_300_799_999_999n, -1n]);
});

test.each([
  ["google.protobuf.Timestamp v = 1", '"2020-01-01T00:00:00.000000001Z"', "whole microseconds"],
  ["E v = 1", "7", "a number with no name"],
  ["string v = 1 [(wireshift.uuid) = true]", '"123E4567-E89B-12D3-A456-426614174000"', "lower-case UUID"],
])("reports a mismatch for a value that `%s` cannot represent", async (field, json, cause) => {
  const source = createProto3Source(
    `message M { repeated R rows = 1; } message R { optional ${field}; } enum E { Z = 0; }`,
  );
  await expect(createTypedEncoder(avro, source)(`{"rows":[{},{"v":${json}}]}`, 4)).rejects.toMatchObject({
    code: "mismatch",
    mismatch: { path: "$.rows[1].v" },
    message: expect.stringContaining(cause),
  });
});

test("names types that are Avro keywords, that collide once flattened, or that have aliases", async () => {
  const source = createProto3Source(`message M { long a = 1; A.B b = 2; A_B c = 3; E e = 4; } message long { M m = 1; }
    message A { message B { int32 x = 1; } } message A_B { bool y = 1; }
    enum E { option allow_alias = true; Z = 0; ONE = 1; UNO = 1; TWO = 2; }`);
  const json = '{"a":{"m":{"e":"UNO"}},"b":{"x":1},"c":{"y":true},"e":"TWO"}';
  expect(await decodeAvro(await createTypedEncoder(avro, source)(json), source)).toEqual({
    a: { m: { e: 1 } },
    b: { x: 1 },
    c: { y: true },
    e: 2,
  });
});

test("resolves between an older and a newer schema, both ways", async () => {
  const createVersion = (fields, values) =>
    createProto3Source(`message M { string id = 1; E e = 2; ${fields} } enum E { Z = 0; ${values} }`);
  const older = createVersion("", "");
  const newer = createVersion(
    "int32 n = 3; optional bool b = 4; map<int32, E> m = 5; uint64 u = 6; M next = 7;",
    "A = 1;",
  );
  async function readResolved(reader, writer, json) {
    const [readerType, writerType] = [reader, writer].map((source) => avsc.Type.forSchema(deriveSchema(source)));
    const { blocks } = parseContainer(await createTypedEncoder(avro, writer)(json));
    return { ...readerType.fromBuffer(blocks[0].data, readerType.createResolver(writerType)) };
  }
  expect(await readResolved(older, newer, '{"id":"x","e":"A","n":1,"u":2,"m":{"1":"A"}}')).toEqual({
    id: "x",
    e: "UNRECOGNIZED",
  });
  const added = { n: 0, b: null, m: {}, u: Buffer.of(0), next: null };
  expect(await readResolved(newer, older, '{"id":"x","e":"Z"}')).toEqual({ id: "x", e: "Z", ...added });
});
