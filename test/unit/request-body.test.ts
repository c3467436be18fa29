import { encode as encodeMsgpack } from "@msgpack/msgpack";
import { encode as encodeCbor } from "cbor2";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseWideJson } from "../../src/client/wide-json.ts";
import { MAX_DEPTH, MAX_REQUEST_BYTES, MAX_REQUEST_KEYS } from "../../src/limits.ts";
import { compileRequestBodies } from "../../src/request-body/index.ts";
import { documents, splitIntoChunks } from "../support/random-json.ts";

const bodies = compileRequestBodies();
const fromHex = (text) => Buffer.from(text.replaceAll(" ", ""), "hex");
const getConverter = (format, headers = {}) =>
  bodies(new Headers({ "content-type": `application/${format}`, ...headers }));
const convert = async (format, bytes) =>
  Buffer.from(await getConverter(format)(splitIntoChunks(bytes, 65_536))).toString();
const matchError = (code, message) => ({ name: "WireshiftError", code, message: expect.stringContaining(message) });

describe.each([
  [
    "msgpack",
    (value) => encodeMsgpack(value, { useBigInt64: true }),
    { nest: "91", list: "dd", map: "df", text: "db" },
  ],
  ["cbor", (value) => encodeCbor(value), { nest: "81", list: "9a", map: "ba", text: "7a" }],
])("%s", (format, encode, typeBytes) => {
  test("gives JSON for what the stock encoder wrote, and rejects any shorter or longer body", () =>
    fc.assert(
      fc.asyncProperty(documents, fc.nat(), async ({ value }, position) => {
        const bytes = encode(value);
        expect(parseWideJson(await getConverter(format)(splitIntoChunks(bytes, 1 + (position % 9))))).toEqual(value);
        await expect(convert(format, bytes.subarray(0, position % bytes.length))).rejects.toThrow(/cut short|is empty/);
        await expect(convert(format, Buffer.concat([bytes, fromHex("00")]))).rejects.toThrow("bytes follow the value");
      }),
      { seed: 1, numRuns: 400 },
    ));

  test("a corrupted body gives valid JSON or a 400, and nothing else", async () => {
    const outcomes = new Set();
    await fc.assert(
      fc.asyncProperty(documents, fc.nat(), fc.nat(255), async ({ value }, position, byte) => {
        const bytes = Buffer.from(encode(value));
        bytes[position % bytes.length] = byte;
        const outcome = await getConverter(format)([bytes]).then(
          (json) => (parseWideJson(json) === undefined ? "" : "json"),
          (error) => error.code,
        );
        outcomes.add(outcome);
      }),
      { seed: 2, numRuns: 1500 },
    );
    expect(outcomes).toEqual(new Set(["json", "bad-request"]));
  });

  test("writes integers of every length, and escapes as JSON.stringify does", async () => {
    const powers = Array.from({ length: 16 }, (_, power) => 10 ** power);
    const integers = [...powers, 9_007_199e9].flatMap((n) => [n - 1, n, -n, -n - 1]);
    const texts = Array.from(
      { length: 130 },
      (_, code) => `${"abcdefg".slice(code % 7)}${String.fromCharCode(code)}é😀xyz`,
    );
    expect(await convert(format, encode([integers, texts]))).toBe(JSON.stringify([integers, texts]));
  });

  test("writes a fraction with the digits that JavaScript does", () =>
    fc.assert(
      fc.asyncProperty(
        fc.maxSafeInteger(),
        fc.integer({ min: 1, max: 17 }),
        fc.nat(20),
        async (digits, length, places) => {
          const value = Number(`${String(digits).slice(0, length + 1)}e-${places}`);
          expect(await convert(format, encode(value))).toBe(String(value));
        },
      ),
      { seed: 3, numRuns: 2000 },
    ));

  test("finds a repeated key among many, and none between objects", async () => {
    const object = Object.fromEntries(Array.from({ length: 5000 }, (_, id) => [`k${id}`, { [`k${id}`]: 1 }]));
    expect(await convert(format, encode([object, object]))).toBe(JSON.stringify([object, object]));
    const bytes = Buffer.from(encode(object));
    bytes.write("k1234", bytes.indexOf("k4999"));
    await expect(convert(format, bytes)).rejects.toMatchObject(matchError("bad-request", "a repeated key"));
  });

  test("accepts nesting up to the limit", async () => {
    expect(await convert(format, fromHex(`${typeBytes.nest.repeat(MAX_DEPTH)}00`))).toHaveLength(2 * MAX_DEPTH + 1);
    const deeper = fromHex(`${typeBytes.nest.repeat(MAX_DEPTH + 1)}00`);
    await expect(convert(format, deeper)).rejects.toMatchObject(matchError("bad-request", "levels of nesting"));
  });

  test.each(["list", "map", "text"])("a %s that declares a length of four billion is truncated", (kind) =>
    expect(convert(format, fromHex(`${typeBytes[kind]}ffffffff`))).rejects.toMatchObject(
      matchError("bad-request", "cut short"),
    ),
  );

  test("rejects a body that would be too large as JSON", async () => {
    const controls = encode("\u0001".repeat(MAX_REQUEST_BYTES - 5));
    await expect(convert(format, controls)).rejects.toMatchObject(matchError("request-too-large", "bytes as JSON"));
  });
});

test.each([
  ["msgpack", "cf ffffffffffffffff", "18446744073709551615"],
  ["msgpack", "d3 8000000000000000", "-9223372036854775808"],
  ["msgpack", "93 cb8000000000000000 ca40000000 cb4415af1d78b58c40", "[-0.0,2.0,1e+20]"],
  ["msgpack", "cb 4278bcfe56800000", "1700000000000"],
  ["msgpack", "81 a9 5f5f70726f746f5f5f a3efbbbf", '{"__proto__":"\uFEFF"}'],
  ["cbor", "3b ffffffffffffffff", "-18446744073709551616"],
  ["cbor", "85 f98000 f93e00 f90001 f97bff fa47c35000", "[-0.0,1.5,5.960464477539063e-8,65504.0,100000.0]"],
  ["cbor", "bf 7f 6161 60 6162 ff 9f 01 9fff ff ff", '{"ab":[1,[]]}'],
])("%s %s is %s", async (format, bytes, json) => expect(await convert(format, fromHex(bytes))).toBe(json));

test.each([
  ["msgpack", "c4 01 00", "binary data"],
  ["msgpack", "d6 ff 00000000", "an extension type"],
  ["msgpack", "c7 00 01", "an extension type"],
  ["msgpack", "cb 7ff8000000000000", "NaN"],
  ["msgpack", "ca 7f800000", "an infinity"],
  ["msgpack", "81 01 01", "a key that is not a string"],
  ["msgpack", "82 a161 01 d90161 02", "a repeated key"],
  ["msgpack", "a3 eda080", "not UTF-8"],
  ["msgpack", "92 a1c3 a1a9", "not UTF-8"],
  ["msgpack", "91 c1", "never used (near byte 2)"],
  ["cbor", "41 00", "binary data"],
  ["cbor", "c1 00", "the tag 1"],
  ["cbor", "f7", "undefined"],
  ["cbor", "f8 ff", "the simple value 255"],
  ["cbor", "f9 7e00", "NaN"],
  ["cbor", "a1 01 01", "a key that is not a string"],
  ["cbor", "a2 6161 01 7f6161ff 02", "a repeated key"],
  ["cbor", "61 ff", "not UTF-8"],
  ["cbor", "7f 4100 ff", "not text"],
  ["cbor", "81 ff", "the byte 0xff"],
  ["cbor", "1c", "the byte 0x1c"],
  ["cbor", "9b ffffffffffffffff", "cut short"],
])("%s %s is rejected for %s", (format, bytes, cause) =>
  expect(convert(format, fromHex(bytes))).rejects.toMatchObject(matchError("bad-request", cause)),
);

test("rejects a map of too many keys", async () => {
  const members = Array.from({ length: MAX_REQUEST_KEYS + 1 }, (_, id) => `\xa7${1e6 + id}\0`);
  const bytes = Buffer.concat([fromHex("df ffffffff"), Buffer.from(members.join(""), "latin1")]);
  await expect(convert("msgpack", bytes)).rejects.toMatchObject(matchError("request-too-large", "keys"));
});

test("stops reading at the limit, and does not start if the length is known to be past it", async () => {
  let sentBytes = 0;
  function* generateEndlessBody() {
    for (; ; sentBytes += 2 ** 20) yield new Uint8Array(2 ** 20);
  }
  await expect(getConverter("cbor")(generateEndlessBody())).rejects.toMatchObject(
    matchError("request-too-large", `${MAX_REQUEST_BYTES}`),
  );
  expect(sentBytes).toBe(MAX_REQUEST_BYTES);
  expect(() => getConverter("cbor", { "content-length": `${MAX_REQUEST_BYTES + 1}` })).toThrow("is over");
});

test("chooses by Content-Type", async () => {
  expect(Buffer.from(await getConverter("X-MsgPack ; v=1")([fromHex("c3")])).toString()).toBe("true");
  expect([getConverter("json"), getConverter("octet-stream"), bodies(new Headers())]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
  const matchUnsupportedError = (message) => expect.objectContaining(matchError("unsupported-media-type", message));
  expect(() => getConverter("x-protobuf")).toThrow(matchUnsupportedError("names no message"));
  expect(() => getConverter("cbor", { "content-encoding": "gzip" })).toThrow(matchUnsupportedError("Content-Encoding"));
});
