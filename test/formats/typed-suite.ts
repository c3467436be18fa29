// Tests for every typed format. Each format's test file calls this with a decoder.

import { expect, test } from "vitest";
import { createRandom } from "../../src/demo/workloads.ts";
import { protobuf } from "../../src/formats/protobuf/index.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { compileTranscoders, transcode } from "../../src/variant/transcode.ts";
import { createRandomSchema, SCALARS } from "../support/random-schema.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { decodeProtobuf } from "./decoders/protobuf.ts";

/** A field called `constructor` must not decide the comparison, as it would with `toStrictEqual`. */
const expectSame = (actual, expected, label?) => expect(actual, label).toEqual(expected);

/** Compiles `format` for the schema `source`, and returns `encode(json, batchBytes?)`. */
export function createTypedEncoder(format, source) {
  const { available, unavailable } = compileTranscoders(loadSchema(source), source, [format]);
  if (!available.has(format.name)) throw new Error(unavailable.get(format.name));
  return async (json, batchBytes?) =>
    Buffer.concat(await Array.fromAsync(transcode([Buffer.from(json)], available.get(format.name), { batchBytes })));
}

/** A proto3 schema whose root is `M`. */
export const createProto3Source = (body) => ({
  proto: `syntax = "proto3"; import "wireshift/options.proto";
    ${["timestamp", "duration", "struct", "wrappers", "any", "field_mask", "empty"].map((name) => `import "google/protobuf/${name}.proto";`).join(" ")}
    ${body}`,
  message: "M",
});

/**
 * `decode(bytes, source)` reads the output with the format's own library and returns the form that
 * support/random-schema.ts describes. `recursion: false` is for a format that must reject recursive schemas.
 */
export function defineTypedSuite(format, decode, { recursion = true } = {}) {
  const roundTrip = async (source, json, batchBytes?) =>
    decode(await createTypedEncoder(format, source)(json, batchBytes), source);

  test.each(Object.keys(SCALARS))("round-trips the boundary values of %s", async (type) => {
    const rng = createRandom(1);
    const samples = Array.from({ length: 80 }, () => SCALARS[type](rng));
    const source = createProto3Source(
      `message M { repeated R rows = 1; } message R { ${type} a = 1; optional ${type} b = 2; repeated ${type} c = 3; }`,
    );
    const rows = samples.map(({ json }) => ({ a: json, b: json, c: [json, json] }));
    expectSame(await roundTrip(source, JSON.stringify(rows)), {
      rows: samples.map(({ value }) => ({ a: value, b: value, c: [value, value] })),
    });
  });

  test("distinguishes an absent field from a zero", async () => {
    const source = createProto3Source(`message M { repeated R rows = 1; } enum E { Z = 0; } message N {}
      message R { optional int32 i = 1; optional string s = 2; optional bool b = 3; optional E e = 4; N n = 5; oneof o { double x = 6; bytes y = 7; } }`);
    const value = await roundTrip(source, '[{}, {"i":0,"s":"","b":false,"e":"Z","n":{},"x":0}, {"y":""}]');
    expectSame(value, { rows: [{}, { i: 0, s: "", b: false, e: 0, n: {}, x: 0 }, { y: new Uint8Array() }] });
  });

  test("round-trips NaN and the infinities", async () => {
    const value = await roundTrip(
      createProto3Source("message M { repeated double v = 1; }"),
      '["NaN","Infinity","-Infinity"]',
    );
    expectSame(value, { v: [Number.NaN, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY] });
  });

  test.each([
    ["a document with no list", "message M { string a = 1; }", '{"a":"x"}', { a: "x" }],
    ["an empty message", "message M {}", "{}", {}],
    ["an empty list", "message M { repeated string a = 1; }", "[]", { a: [] }],
    [
      "an envelope with no rows",
      "message M { int32 n = 1; repeated string a = 2; }",
      '{"a":[],"n":4}',
      { n: 4, a: [] },
    ],
    ["an absent parent of the list", "message M { D d = 1; } message D { repeated int32 a = 1; }", "{}", {}],
    [
      "fields on both sides of a nested list",
      "message M { int32 x = 1; D d = 2; int32 y = 3; } message D { string p = 1; repeated int32 a = 2; string q = 3; }",
      '{"x":1,"d":{"p":"p","a":[1,2,3,4,5,6,7,8,9],"q":"q"},"y":2}',
      { x: 1, d: { p: "p", a: [1, 2, 3, 4, 5, 6, 7, 8, 9], q: "q" }, y: 2 },
    ],
  ])("round-trips %s", async (_, body, json, value) => {
    for (const batchBytes of [undefined, 8])
      expectSame(await roundTrip(createProto3Source(body), json, batchBytes), value);
  });

  test.each([
    ["the root", "message M { map<string, R> v = 1 [(wireshift.inline) = true, (wireshift.main) = true]; }", "#"],
    ["an envelope", "message M { repeated R a = 1; map<string, R> v = 2 [(wireshift.main) = true]; }", '{"v":#}'],
  ])("streams a main map in %s", async (_, body, template) => {
    const source = createProto3Source(`${body} message R { int32 n = 1; repeated string s = 2; }`);
    const entries = ["k", "__proto__", "", "é"].map((key, n) => [key, { n, s: ["x", key] }]);
    const json = template.replace("#", JSON.stringify(Object.fromEntries(entries)));
    for (const batchBytes of [undefined, 8, 60])
      expectSame((await roundTrip(source, json, batchBytes)).v, new Map(entries));
  });

  test("round-trips a nested main map of scalars", async () => {
    const source = createProto3Source(`message M { D d = 1; }
      message D { map<sint64, string> v = 1 [(wireshift.main) = true, (wireshift.uuid) = true]; bool z = 2; }`);
    const id = "6efbec5a-6b8c-455b-bed2-8d66be6d6a4b";
    const v = new Map(["-7", "9007199254740993"].map((key) => [key, id]));
    const json = JSON.stringify({ d: { v: Object.fromEntries(v), z: true } });
    for (const batchBytes of [undefined, 50])
      expectSame(await roundTrip(source, json, batchBytes), { d: { v, z: true } });
  });

  test("round-trips generated schemas and data, with the same bytes for any batch boundaries", async () => {
    for (let seed = 1; seed <= 120; seed++) {
      const { source, document } = createRandomSchema(seed, { recursive: recursion && seed % 3 === 0 });
      const encode = createTypedEncoder(format, source);
      for (const batchBytes of [5, 40, 300]) {
        const { text, value } = document();
        const bytes = await encode(text);
        expectSame(await decode(bytes, source), value, `seed ${seed}`);
        expect((await encode(text, batchBytes)).equals(bytes), `seed ${seed}, batches of ${batchBytes}`).toBe(true);
      }
    }
  });

  test.each(Object.keys(schemas))("encodes the same values as protobuf for %s, indented or not", async (name) => {
    const source = schemas[name];
    const json = createPayload(name, name === "products" ? 100 : 3000);
    const encode = createTypedEncoder(format, source);
    const bytes = await encode(json);
    expectSame(await decode(bytes, source), decodeProtobuf(await createTypedEncoder(protobuf, source)(json), source));
    expect((await encode(JSON.stringify(JSON.parse(json), null, 2))).equals(bytes)).toBe(true);
  });

  const tree = createProto3Source(
    "message M { string name = 1; repeated M children = 2; google.protobuf.Value extra = 3; }",
  );
  if (recursion) {
    test("round-trips recursive messages and free-form values", async () => {
      const value = await roundTrip(tree, '{"name":"a","children":[{"name":"b","extra":{"k":[null,1.5]}}]}');
      const list = { list_value: { values: [{ null_value: 0 }, { number_value: 1.5 }] } };
      const extra = { struct_value: { fields: new Map([["k", list]]) } };
      expectSame(value, { name: "a", children: [{ name: "b", children: [], extra }] });
    });
  } else {
    test("reports why it is unsupported for a recursive schema", () => {
      expect(() => createTypedEncoder(format, tree)).toThrow(/recursi/);
    });
  }
}
