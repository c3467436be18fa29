import { expect, test } from "vitest";
import { flatbuffers } from "../../src/formats/flatbuffers/index.ts";
import { defineBufferedSuite } from "./buffered-suite.ts";
import { decodeFlatBuffers } from "./decoders/flatbuffers.ts";
import { createProto3Source, createTypedEncoder, defineTypedSuite } from "./typed-suite.ts";

defineTypedSuite(flatbuffers, decodeFlatBuffers);
defineBufferedSuite(flatbuffers, decodeFlatBuffers);

test("accepts field numbers up to 2047, and reports a field with a higher one", async () => {
  const highest = createProto3Source("message M { bool a = 2047; }");
  expect(decodeFlatBuffers(await createTypedEncoder(flatbuffers, highest)('{"a":true}'), highest)).toEqual({ a: true });
  expect(() => createTypedEncoder(flatbuffers, createProto3Source("message M { bool a = 2048; }"))).toThrow(
    /M\.a has the number 2048/,
  );
});
