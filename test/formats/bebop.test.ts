import { expect, test } from "vitest";
import { bebop } from "../../src/formats/bebop/index.ts";
import { defineBufferedSuite } from "./buffered-suite.ts";
import { decodeBebop } from "./decoders/bebop.ts";
import { createProto3Source, createTypedEncoder, defineTypedSuite } from "./typed-suite.ts";

defineTypedSuite(bebop, decodeBebop);
defineBufferedSuite(bebop, decodeBebop);

const timestampSchema = createProto3Source(
  "message M { repeated R rows = 1; } message R { google.protobuf.Timestamp at = 1; }",
);

test("round-trips timestamps at 100 ns precision over the whole range", async () => {
  const json = '[["0001-01-01T00:00:00Z"],["1969-12-31T23:59:59.0000001Z"],["9999-12-31T23:59:59.9999999Z"]]';
  expect(
    decodeBebop(await createTypedEncoder(bebop, timestampSchema)(json), timestampSchema).rows.map(({ at }) => at),
  ).toEqual([
    { seconds: -62_135_596_800n, nanos: 0 },
    { seconds: -1n, nanos: 100 },
    { seconds: 253_402_300_799n, nanos: 999_999_900 },
  ]);
});

test("rejects a timestamp with a higher precision, and reports its path", async () => {
  const encode = createTypedEncoder(bebop, timestampSchema);
  await expect(encode('[{},{"at":"2020-01-01T00:00:00.000000001Z"}]')).rejects.toThrow(/\[1\]\.at: .*100 ns/);
});

test("rejects a UUID that would not round-trip", async () => {
  const encode = createTypedEncoder(
    bebop,
    createProto3Source("message M { string id = 1 [(wireshift.uuid) = true]; }"),
  );
  await expect(encode('{"id":"00000000-0000-0000-0000-00000000000A"}')).rejects.toThrow(/\$\.id: .*lower-case UUID/);
  const map = createProto3Source(
    "message M { map<string, string> v = 1 [(wireshift.main) = true, (wireshift.uuid) = true]; }",
  );
  await expect(createTypedEncoder(bebop, map)('{"v":{"k":"none"}}')).rejects.toThrow("$.v.k: ");
});

test("accepts field numbers up to 255, and reports a field with a higher one", async () => {
  const highest = createProto3Source("message M { reserved 1 to 254; bool a = 255; }");
  expect(decodeBebop(await createTypedEncoder(bebop, highest)('{"a":true}'), highest)).toEqual({ a: true });
  expect(() => createTypedEncoder(bebop, createProto3Source("message M { bool a = 256; }"))).toThrow(
    /M\.a has the number 256/,
  );
});

test("is unsupported while a skipped field number is not reserved", () => {
  const source = createProto3Source("message M { N n = 1; } message N { bool a = 1; reserved 2; bool b = 5; }");
  expect(() => createTypedEncoder(bebop, source)).toThrow(/N skips 3 to 4.*`reserved 3 to 4;`/);
});
