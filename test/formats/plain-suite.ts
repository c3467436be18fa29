// Tests for every schemaless format. Each format's test file calls this with a decoder.

import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compileTranscoders, transcode } from "../../src/variant/transcode.ts";
import { documents, splitIntoChunks } from "../support/random-json.ts";
import { createPayload, schemas } from "../support/workloads.ts";

/** Returns `encode(text or chunks, batchBytes?)`. */
export function createPlainEncoder(format) {
  const transcoder = compileTranscoders(undefined, {}, [format]).available.get(format.name);
  return async (json, batchBytes?) =>
    Buffer.concat(
      await Array.fromAsync(transcode(Array.isArray(json) ? json : [Buffer.from(json)], transcoder, { batchBytes })),
    );
}

/** `decode(bytes)` returns plain objects and arrays, with a bigint for each integer beyond 2^53 and only for those. */
export function definePlainSuite(format, decode) {
  const encode = createPlainEncoder(format);

  test("round-trips generated documents, with the same bytes for any chunk and batch boundaries", () =>
    fc.assert(
      fc.asyncProperty(
        documents,
        fc.integer({ min: 1, max: 40 }),
        fc.integer({ min: 1, max: 120 }),
        async ({ text, value }, chunkBytes, batchBytes) => {
          const bytes = await encode(splitIntoChunks(text, chunkBytes), batchBytes);
          expect(decode(bytes)).toEqual(value);
          expect(bytes.equals(await encode(text))).toBe(true);
        },
      ),
      { seed: 1, numRuns: 600 },
    ));

  test("round-trips integers at every width boundary", async () => {
    const boundaries = [0, 5, 7, 8, 15, 16, 31, 32, 40, 53, 63].flatMap((bits) => [
      2n ** BigInt(bits),
      2n ** BigInt(bits) - 1n,
    ]);
    const integers = [...boundaries, ...boundaries.map((boundary) => -boundary), 2n ** 64n - 1n, 2n ** 53n + 1n];
    const expected = integers.map((integer) => (Number.isSafeInteger(Number(integer)) ? Number(integer) : integer));
    expect(decode(await encode(`[${integers}]`))).toEqual(expected);
  });

  test.each([0, 15, 16, 23, 24, 255, 256, 65_535, 65_536])(
    "round-trips arrays, objects and strings of length %i",
    async (length) => {
      const list = Array.from({ length }, (_, index) => index);
      const value = {
        list,
        object: Object.fromEntries(list.map((index) => [`k${index}`, index])),
        text: "é".repeat(length),
        ascii: "a".repeat(length),
      };
      expect(JSON.stringify(decode(await encode(JSON.stringify(value), 64)))).toBe(JSON.stringify(value));
    },
  );

  test.each(Object.keys(schemas))("round-trips the %s workload at its default size", async (name) => {
    const json = createPayload(name);
    expect(JSON.stringify(decode(await encode(json))) === json.toString()).toBe(true);
  });

  test.each([
    ["18446744073709551616", "$", "at most 64 bits"],
    ['{"a":[1,-9223372036854775809]}', "$.a[1]", "at most 64 bits"],
    ['{"a b":1e999}', '$["a b"]', "overflows"],
    ['["a\\ud83d"]', "$[0]", "lone surrogate"],
    [`[0,"${"a".repeat(300)}\\uD83D"]`, "$[1]", "lone surrogate"],
  ])("reports a mismatch for %s", async (json, path, cause) => {
    for (const batchBytes of [undefined, 4]) {
      const error = await encode(json, batchBytes).catch((thrown) => thrown);
      expect(error).toMatchObject({ code: "mismatch", mismatch: { path }, message: expect.stringContaining(cause) });
    }
  });
}

/** Additional tests for MessagePack and CBOR. `floatByte` is the type byte that precedes a big-endian double. */
export function defineCountedSuite(format, floatByte) {
  const encode = createPlainEncoder(format);
  const digits = (maxLength) => fc.string({ unit: fc.constantFrom(..."0123456789"), minLength: 1, maxLength });
  const run = fc.tuple(fc.constantFrom("0", "9"), fc.nat(18)).map(([digit, count]) => digit.repeat(count));
  const floats = fc
    .tuple(
      fc.constantFrom("", "-"),
      fc.integer({ min: 1, max: 18 }).chain((length) => fc.bigInt(0n, 10n ** BigInt(length) / 2n)),
      fc.oneof(
        fc.constant(""),
        fc.tuple(run, fc.oneof(fc.constant("0"), digits(3))).map((parts) => `.${parts.join("")}`),
      ),
      fc.oneof({ weight: 3, arbitrary: fc.constant("") }, fc.constantFrom("e0", "E3", "e+02", "e-1", "e-400", "E+30")),
    )
    .map((parts) => parts.join(""))
    .filter((text) => /[.eE]/.test(text));

  test("a number with a fraction or an exponent is encoded as a float, at any position outside a string", () =>
    fc.assert(
      fc.asyncProperty(floats, fc.integer({ min: 1, max: 150 }), async (number, batchBytes) => {
        const encodeFloat = (value) => {
          const bytes = Buffer.alloc(9, floatByte);
          bytes.writeDoubleBE(value, 1);
          return bytes.toString("latin1");
        };
        expect((await encode(number, batchBytes)).toString("latin1")).toBe(encodeFloat(Number(number)));
        const text = `"${batchBytes % 2 ? "é餐" : ""}a\\":${number}, ${number}]"`;
        const embedInDocument = (literal) =>
          `[${literal},7,${text},{${text}:${literal},"id":${literal}\r\n,"b": [ ${literal} ]},${literal}]`;
        const expected = (await encode(embedInDocument("0.5"))).toString("latin1").split(encodeFloat(0.5));
        expect(expected).toHaveLength(6);
        expect((await encode(embedInDocument(number), batchBytes)).toString("latin1")).toBe(
          expected.join(encodeFloat(Number(number))),
        );
      }),
      {
        seed: 3,
        numRuns: 1500,
        examples: [
          ["100.00", 9],
          ["1e3", 9],
          ["-0.0", 9],
          ["4503599627370497.5", 99],
        ],
      },
    ));

  test("a duplicate key in another batch is a mismatch, and in the same batch is written once", async () => {
    const manyMembers = Array.from({ length: 300_000 }, (_, id) => `"k${id}":0`).join();
    const long = `"${"x".repeat(70_000)}"`;
    for (const members of [`${manyMembers},"k7":1`, `"a":1,"a":[${long}]`, `"a":${long},"\\u0061":1`]) {
      await expect(encode(`{"ids":{${members}}}`)).rejects.toMatchObject({
        code: "mismatch",
        mismatch: { path: "$.ids" },
      });
    }
    expect((await encode(`{"k0":1,${manyMembers}}`)).equals(await encode(`{${manyMembers}}`))).toBe(true);
  });
}
