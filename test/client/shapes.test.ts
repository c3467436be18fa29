import * as fc from "fast-check";
import { expect, test } from "vitest";
import { arrow } from "../../src/client/arrow.ts";
import { cbor } from "../../src/client/cbor.ts";
import { decode, json } from "../../src/client/index.ts";
import { msgpack } from "../../src/client/msgpack.ts";
import { protobuf } from "../../src/client/protobuf.ts";
import { printProto } from "../../src/formats/protobuf/print.ts";
import { formats } from "../../src/formats/registry.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { createProto3Source } from "../formats/typed-suite.ts";
import { documents } from "../support/random-json.ts";
import { createRandomSchema } from "../support/random-schema.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { createJsonResponse, transcodeToResponse } from "./replies.ts";

const decodeData = async (response, decoder) => (await decode(await response, decoder)).data;
const materializeTable = (table) => ({
  length: table.length,
  columns: table.names.map((name) => [name, table.column(name)]),
  rows: table.rows(),
  document: table.document(),
});

/** Checks that protobuf, Arrow and the JSON fallback of each agree, and returns the document. */
async function expectSameShape(source, text) {
  const document = await decodeData(transcodeToResponse("protobuf", text, source), protobuf(source));
  expect(await decodeData(createJsonResponse(text), protobuf(source))).toEqual(document);
  const asArrow = await transcodeToResponse("arrow", text, source);
  if (!asArrow) return document;
  const table = materializeTable(await decodeData(asArrow, arrow()));
  expect(table.document).toEqual(document);
  expect(materializeTable(await decodeData(createJsonResponse(text), arrow(source)))).toEqual(table);
  return document;
}

test("each decoder knows the media types that the proxy has for its format", () => {
  for (const { name, mediaTypes } of [json(), msgpack(), cbor(), protobuf(), arrow()])
    expect(mediaTypes).toEqual(formats.find((format) => format.name === name).mediaTypes);
});

test.each(Object.keys(schemas))("%s has one shape as protobuf, Arrow and JSON", async (name) => {
  const document = await expectSameShape(schemas[name], createPayload(name, 200).toString());
  expect(Object.values(document).find(Array.isArray)).toHaveLength(200);
});

test("random schemas have one shape as protobuf, Arrow and JSON", async () => {
  for (let seed = 1; seed <= 150; seed++) {
    const { source, document } = createRandomSchema(seed, { recursive: seed % 5 === 0 });
    await expectSameShape(source, document().text);
  }
});

test("values take their documented form", async () => {
  const source = createProto3Source(`enum E { ZERO = 0; OPEN = 1; }
    message M { string next_page = 1; repeated R rows = 2; }
    message R { uint64 big_id = 1; int64 small = 2; E state = 3; E other = 4; google.protobuf.Timestamp at = 5;
      google.protobuf.Duration took = 6; optional string note = 7; bytes blob = 8; map<int32, float> by_key = 9;
      google.protobuf.Int32Value boxed = 10; repeated int32 none = 11; google.protobuf.FieldMask mask = 12; }`);
  const row = `{"bigId":18446744073709551615,"small":"-5","state":1,"other":7,"at":"1970-01-01 00:59:59.000250+01:00",
    "took":"-0.5s","blob":"_-8","byKey":{"7":0.1},"boxed":0,"mask":"a.bC"}`;
  expect(await expectSameShape(source, `{"nextPage":"b","rows":[${row}]}`)).toEqual({
    next_page: "b",
    rows: [
      {
        big_id: 18446744073709551615n,
        small: -5n,
        state: "OPEN",
        other: "7",
        at: "1969-12-31T23:59:59.000250Z",
        took: "-0.500s",
        note: null,
        blob: Uint8Array.of(255, 239),
        by_key: { 7: Math.fround(0.1) },
        boxed: 0,
        none: [],
        mask: { paths: ["a.b_c"] },
      },
    ],
  });
});

test("a Struct is plain JSON, and `__proto__` an ordinary key", async () => {
  const text = '{"v":{"__proto__":{"a":[1,null,false,"",{}]}}}';
  const document = await expectSameShape(createProto3Source("message M { google.protobuf.Struct v = 1; }"), text);
  expect(JSON.stringify(document)).toBe(text);
});

/** Adds the headers of a route with `publish` to `response`, and decodes it with a `fetch` that serves the schema. */
function withPublishedSchema(source, response) {
  const schema = loadSchema(source);
  response.headers.set("link", `</_wireshift/schemas/M.proto?fingerprint=${schema.fingerprint}>; rel="describedby"`);
  response.headers.set("wireshift-schema", "M");
  return (decoder) => decode(response, decoder, async () => new Response(printProto(schema))).then(({ data }) => data);
}

const MAIN = "(wireshift.main) = true";
const INLINE = "(wireshift.inline) = true";

test.each([
  ["nulls", "int64 a = 1; string b = 2;", { nulls: "default" }, '{"a":null}', { a: 0n, b: "" }],
  [
    "the same types with other rules",
    "int64 a = 1; string b = 2;",
    { unknownFields: "drop" },
    '{"a":1,"b":"","c":1}',
    { a: 1n, b: "" },
  ],
  [
    "an inline map that has its own name as a key",
    `map<string, int32> v = 1 [${INLINE}];`,
    {},
    '{"v":1}',
    { v: { v: 1 } },
  ],
  ["a map that is not inline", "map<string, int32> v = 1;", { unknownFields: "drop" }, '{"a":1}', { v: {} }],
  ["a main list", `repeated int32 a = 1; repeated bool b = 2 [${MAIN}];`, {}, '{"b":[true]}', { a: [], b: [true] }],
  ["no main list", "repeated int32 a = 1 [(wireshift.main) = false];", {}, '{"a":[1]}', { a: [1] }],
  [
    "a main map",
    `map<int64, bool> v = 1 [${MAIN}]; int32 n = 2;`,
    {},
    '{"v":{"7":true},"n":1}',
    { v: { 7: true }, n: 1 },
  ],
  ["a main map at the root", `map<bool, float> v = 1 [${MAIN}, ${INLINE}];`, {}, '{"false":1}', { v: { false: 1 } }],
  ["free-form items", "repeated google.protobuf.Value v = 1;", {}, '[null,1,{"a":[]}]', { v: [null, 1, { a: [] }] }],
])(
  "with %s, a fallback has the binary response's shape from the published schema alone",
  async (_, body, rules, text, value) => {
    const source = { ...createProto3Source(`message M { ${body} }`), ...rules };
    expect(await expectSameShape(source, text)).toEqual(value);
    expect(await withPublishedSchema(source, createJsonResponse(text))(protobuf())).toEqual(value);
    expect(await withPublishedSchema(source, await transcodeToResponse("protobuf", text, source))(protobuf())).toEqual(
      value,
    );
    const table = await decodeData(transcodeToResponse("arrow", text, source), arrow());
    expect(materializeTable(await withPublishedSchema(source, createJsonResponse(text))(arrow()))).toEqual(
      materializeTable(table),
    );
  },
);

test("in a fallback, what does not fit stays as the origin wrote it", async () => {
  const text = '[["a",1,2.5,null],["b",-1,"east",4,"extra"],{"uuid":"c","status":0,"longitude":1,"latitude":2,"z":3}]';
  const table = await decodeData(createJsonResponse(text), arrow(schemas.geo));
  expect(table.rows()).toEqual([
    { uuid: "a", status: 1, longitude: 2.5, latitude: null },
    { uuid: "b", status: -1, longitude: "east", latitude: 4, 4: "extra" },
    { uuid: "c", status: 0, longitude: 1, latitude: 2, z: 3 },
  ]);
  expect(table.column("status")).toEqual([1, -1, 0]);
  expect(table.column("latitude")).toEqual([null, 4, 2]);
  expect(() => table.column("z")).toThrow('there is no column "z"; there are uuid, status');
});

test("Arrow's numeric columns are typed arrays, over several batches too", async () => {
  const text = createPayload("geo", 130_000).toString();
  const table = await decodeData(transcodeToResponse("arrow", text, schemas.geo), arrow());
  const expected = Float64Array.from(JSON.parse(text), (row) => row[2]);
  expect(table.column("longitude")).toBeInstanceOf(Float64Array);
  expect(table.column("longitude").filter((value, index) => value === expected[index])).toHaveLength(130_000);
});

test("MessagePack, CBOR and JSON give the origin's document, with exact integers", async () => {
  const property = fc.asyncProperty(documents, async ({ text, value }) => {
    expect(await decodeData(createJsonResponse(text), msgpack())).toEqual(value);
    expect(await decodeData(transcodeToResponse("cbor", text), cbor())).toEqual(value);
    const unpacked = decodeData(transcodeToResponse("msgpack", text), msgpack());
    if (text.includes('"__proto__":')) await expect(unpacked).rejects.toThrow("__proto__");
    else expect(await unpacked).toEqual(value);
  });
  const value = [5000000000, 9007199254740993n, -9223372036854775808n];
  await fc.assert(property, { seed: 1, numRuns: 150, examples: [[{ text: `[${value}]`, value }]] });
});

test("JSON nested past the proxy's limit is read, and two documents are rejected", async () => {
  const deep = `${"[".repeat(150)}${"]".repeat(150)}`;
  expect(JSON.stringify(await decodeData(createJsonResponse(deep), cbor()))).toBe(deep);
  await expect(decodeData(createJsonResponse("1,2"), json())).rejects.toMatchObject({ code: "malformed" });
});

test("protobuf skips fields that an older schema lacks, and rejects a changed type or a truncated body", async () => {
  const source = createProto3Source("message M { int32 a = 1; string b = 2; }");
  const response = () => transcodeToResponse("protobuf", '{"a":1,"b":"text"}', source);
  expect(await decodeData(response(), protobuf(createProto3Source("message M { string b = 2; }")))).toEqual({
    b: "text",
  });
  await expect(decodeData(response(), protobuf(createProto3Source("message M { double a = 1; }")))).rejects.toThrow(
    "M.a has another type",
  );
  const complete = await response();
  const truncated = new Response((await complete.bytes()).slice(0, -1), complete);
  await expect(decodeData(truncated, protobuf(source))).rejects.toThrow("cannot be read as protobuf");
});

test("Arrow without a schema puts the rows back under a key that contains a dot", async () => {
  const document = { "a.b": [{ name: "x" }, { name: "y" }], next: "page 2" };
  const table = await decodeData(transcodeToResponse("arrow", JSON.stringify(document)), arrow());
  expect(table.document()).toEqual(document);
});
