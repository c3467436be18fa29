// msgpack() and cbor(), on what the proxy writes and on what other encoders write.

import { encode as encodeCbor } from "cbor2";
import * as fc from "fast-check";
import { Packr } from "msgpackr";
import { describe, expect, test } from "vitest";
import { cbor } from "../../src/client/cbor.ts";
import { decode } from "../../src/client/index.ts";
import { msgpack } from "../../src/client/msgpack.ts";
import { stringifyExact } from "../formats/columns-tables.ts";
import { documents } from "../support/random-json.ts";
import { createPayload } from "../support/workloads.ts";
import { transcodeToResponse } from "./replies.ts";

const packr = new Packr({ useRecords: false, variableMapSize: true });

describe.each([
  { decoder: msgpack(), foreign: (value) => packr.pack(value), longList: [0xdd, 255, 255, 255, 255], bytes: [0xc4, 0] },
  { decoder: cbor(), foreign: (value) => encodeCbor(value), longList: [0x9b, ...Array(8).fill(255)], bytes: [0x40] },
])("$decoder.name", ({ decoder, foreign, longList, bytes }) => {
  const decodeBody = async (body) =>
    (await decode(new Response(new Uint8Array(body), { headers: { "content-type": decoder.mediaTypes[0] } }), decoder))
      .data;
  const transcodeText = async (text) => (await transcodeToResponse(decoder.name, text)).bytes();

  test("reads generated documents, from the proxy and from another encoder", () =>
    fc.assert(
      fc.asyncProperty(documents, async ({ text, value }) => {
        expect(await decodeBody(await transcodeText(text))).toEqual(value);
        expect(await decodeBody(foreign(value))).toEqual(value);
      }),
      { seed: 1, numRuns: 150 },
    ));

  test("preserves numbers at every width boundary", async () => {
    const boundaries = [5, 7, 8, 15, 16, 31, 32, 52, 53, 63].flatMap((bits) =>
      [-1n, 0n].map((offset) => 2n ** BigInt(bits) + offset),
    );
    const text = `[${[...boundaries, ...boundaries.map((boundary) => -boundary)]},-9007199254740993,1.5,-0.25,0.00006103515625]`;
    const values = await decodeBody(await transcodeText(text));
    expect(stringifyExact(values)).toBe(text);
    expect(values.filter((value) => typeof value === "bigint")).toHaveLength(7);
    expect(await decodeBody(foreign([1.5, -0.25, 2 ** -24, 100000.5]))).toEqual([1.5, -0.25, 2 ** -24, 100000.5]);
  });

  test("keeps the key __proto__, and U+FEFF at the start of strings of any length", async () => {
    const stringsWithBom = [0, 40, 300, 200_000].map((length) => `\uFEFF${"a".repeat(length)}`);
    const text = `{"__proto__":{"polluted":1},"rows":${JSON.stringify(stringsWithBom.map((text) => ({ [text]: text })))}}`;
    const data = await decodeBody(await transcodeText(text));
    expect(JSON.stringify(data) === text).toBe(true);
    expect(Object.getPrototypeOf(data)).toBe(Object.prototype);
  });

  test("reads a document too large to be counted, and keys that differ in one character", async () => {
    const keyed = Object.fromEntries(Array.from({ length: 3000 }, (_, index) => [`a${1000 + index}z`, index]));
    const text = `{"keyed":${JSON.stringify(keyed)},"trips":${createPayload("trips", 16_000)}}`;
    expect(JSON.stringify(await decodeBody(await transcodeText(text))) === text).toBe(true);
  });

  test("rejects truncation, trailing bytes, a false count and a non-JSON type", async () => {
    const body = await transcodeText('{"a":[1,300,70000,5000000000,-300,1.5,"é",null],"b":"text"}');
    for (let length = 0; length < body.length; length++)
      await expect(decodeBody(body.subarray(0, length))).rejects.toThrow("truncated");
    await expect(decodeBody([...body, 0])).rejects.toThrow("extra bytes");
    await expect(decodeBody(longList)).rejects.toThrow("truncated");
    await expect(decodeBody(bytes)).rejects.toMatchObject({
      code: "malformed",
      message: expect.stringContaining("expected a JSON value at offset 0"),
    });
  });
});
