// Tests for Bebop, FlatBuffers and Cap'n Proto, which buffer their output and assemble it around the main list.

import { expect, test } from "vitest";
import { MAX_BUFFERED_OUTPUT_BYTES } from "../../src/limits.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { compileTranscoders, transcode } from "../../src/variant/transcode.ts";
import { createProto3Source, createTypedEncoder } from "./typed-suite.ts";

const ITEM_GENERATORS = {
  bool: (index) => index % 3 === 0,
  int32: (index) => -index,
  double: (index) => index / 7,
  string: (index) => `é${index}`,
  E: (index) => index % 2,
  N: () => ({}),
};

export function defineBufferedSuite(format, decode) {
  test.each(Object.keys(ITEM_GENERATORS))("assembles a long main list of %s", async (type) => {
    const source = createProto3Source(`message M { string a = 1; repeated ${type} v = 2; double z = 3; }
      enum E { X = 0; Y = 1; } message N {}`);
    const value = { a: "a", v: Array.from({ length: 70_001 }, (_, index) => ITEM_GENERATORS[type](index)), z: 0.5 };
    const encode = createTypedEncoder(format, source);
    const bytes = await encode(JSON.stringify(value));
    expect(JSON.stringify(decode(bytes, source))).toBe(JSON.stringify(value));
    expect((await encode(JSON.stringify(value), 999)).equals(bytes)).toBe(true);
  });

  test("round-trips strings at the lengths where the UTF-8 encoder changes strategy", async () => {
    const source = createProto3Source("message M { repeated string v = 1; }");
    const v = [39, 40, 4096, 4097].flatMap((length) => ["x".repeat(length), "餐".repeat(length)]);
    expect(decode(await createTypedEncoder(format, source)(JSON.stringify(v)), source)).toEqual({ v });
  });

  test("interleaved encoders of one codec do not share state", () => {
    const source = createProto3Source("message M { repeated string v = 1; }");
    const codec = format.compile(loadSchema(source));
    const outputs = [[], []];
    const encoders = outputs.map((output) => codec.createEncoder((bytes) => output.push(bytes)));
    for (const round of "ab") for (const [index, encoder] of encoders.entries()) encoder.writeItems([round + index]);
    for (const encoder of encoders) encoder.end([[]]);
    const values = outputs.map((output) => decode(Buffer.concat(output), source));
    expect(values).toEqual([{ v: ["a0", "b0"] }, { v: ["a1", "b1"] }]);
  });

  test("buffers output up to MAX_HELD_BYTES, and stops reading soon after it", async () => {
    const schema = loadSchema(createProto3Source("message M { repeated string v = 1; }"));
    const transcoder = compileTranscoders(schema, {}, [format]).available.get(format.name);
    const item = Buffer.from(`"${"x".repeat(2 ** 20)}",`);
    let readCount = 0;
    function* generateJson(count) {
      yield Buffer.from("[");
      for (readCount = 0; readCount < count; readCount++) yield item;
      yield Buffer.from('""]');
    }
    const limit = MAX_BUFFERED_OUTPUT_BYTES / 2 ** 20;
    const chunks = await Array.fromAsync(transcode(generateJson(limit - 1), transcoder));
    expect(chunks.reduce((sum, chunk) => sum + chunk.length, 0)).toBeGreaterThan(MAX_BUFFERED_OUTPUT_BYTES - 2 ** 20);
    await expect(Array.fromAsync(transcode(generateJson(limit * 2), transcoder))).rejects.toThrow(
      /which cannot stream/,
    );
    expect(readCount).toBeLessThan(limit + 3);
  });
}
