import { expect, test } from "vitest";
import { capnp } from "../../src/formats/capnp/index.ts";
import { computeLayout, createRetiredOption } from "../../src/formats/capnp/layout.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { createRandomSchema } from "../support/random-schema.ts";
import { defineBufferedSuite } from "./buffered-suite.ts";
import { decodeCapnp } from "./decoders/capnp.ts";
import { createProto3Source, createTypedEncoder, defineTypedSuite } from "./typed-suite.ts";

defineTypedSuite(capnp, decodeCapnp);
defineBufferedSuite(capnp, decodeCapnp);

test("accepts the maximum field number", async () => {
  const source = createProto3Source(`message M { bool a = 536870911;
    reserved 1 to 536870910; option (wireshift.retired) = "1 to 536870910: nothing"; }`);
  expect(decodeCapnp(await createTypedEncoder(capnp, source)('{"a":true}'), source)).toEqual({ a: true });
});

test.each([
  ["", [0, 65_535], [-1, 65_536]],
  ["B = -1;", [-32_768, 32_767], [-32_769, 32_768]],
  ["B = 40000;", [-(2 ** 31), 2 ** 31 - 1], []],
])(
  "accepts the undeclared numbers that fit enum { A = 0; %s }, and rejects others",
  async (declaration, accepted, rejected) => {
    const source = createProto3Source(
      `message M { repeated E v = 1; map<string, E> m = 2; } enum E { A = 0; ${declaration} }`,
    );
    const encode = createTypedEncoder(capnp, source);
    expect(decodeCapnp(await encode(JSON.stringify({ v: accepted })), source).v).toEqual(accepted);
    for (const number of rejected) {
      await expect(encode(`{"m":{"k":${number}}}`)).rejects.toThrow(/\$\.m\.k: expected an enum number/);
      await expect(encode(`{"v":[0,${number}]}`)).rejects.toThrow(/\$\.v\[1\]: expected an enum number/);
    }
  },
);

test("rejects a record whose encoding exceeds the buffer limit", async () => {
  const fields = Array.from({ length: 100 }, (_, index) => `optional double f${index} = ${index + 1};`);
  const schema = loadSchema(createProto3Source(`message M { map<int32, R> v = 1; } message R { ${fields.join(" ")} }`));
  const entries = Array.from({ length: 50_000 }, (_, key) => [key, []]);
  const encoder = capnp.compile(schema).createEncoder(() => {});
  expect(() => encoder.end([entries])).toThrow(/which cannot stream/);
});

test.each([
  ["", /M skips 2, .*wireshift.retired/],
  ["reserved 2;", /M skips 2, .*wireshift.retired/],
  ['option (wireshift.retired) = "2: bool";', /needs its numbers reserved/],
  ['reserved 2; option (wireshift.retired) = "2: int";', /must be like "2: optional int32"/],
])("reports the error for a skipped field number with `%s`", (extraDeclarations, reason) => {
  expect(() =>
    createTypedEncoder(capnp, createProto3Source(`message M { bool a = 1; bool c = 3; ${extraDeclarations} }`)),
  ).toThrow(reason);
});

test("moves no field when another is retired", () => {
  const getLocations = (message) =>
    computeLayout(message).declaredSlots.map(({ ordinal, offset, union }) => [
      ordinal,
      offset,
      union?.allocator.tagOffset,
    ]);
  for (let seed = 1; seed <= 100; seed++) {
    const { root } = loadSchema(createRandomSchema(seed).source);
    for (const field of root.fields) {
      const retired = [...(root.retired ?? []), createRetiredOption(field)];
      const fields = root.fields.filter((other) => other !== field);
      expect(getLocations({ ...root, fields, retired }), `seed ${seed}`).toEqual(getLocations(root));
    }
  }
});
