// Bodies and content headers that ordinary origins send, in each of READ_MODES.

import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync, zstdCompressSync } from "node:zlib";
import { decode } from "cbor2";
import { unpack } from "msgpackr";
import { describe, expect } from "vitest";
import { MSGPACK, PROTOBUF } from "../support/fixture.ts";
import { createSharedWorker, READ_MODES } from "../support/shared-worker.ts";

const routeTest = createSharedWorker();
const schema = { proto: 'syntax = "proto3"; message M { string v = 1; }', message: "M" };
const CBOR = { accept: "application/cbor" };
const EITHER = { accept: "application/msgpack, application/json;q=0.5" };
const createHandler = (type, body) => () => ({ headers: { "content-type": type }, body });

const NOT_JSON = [
  "",
  " \r\n",
  '{"v":NaN}',
  '{"v":-Infinity}',
  '{"v":1}\n{"v":2}\n',
  '{"v":1,}',
  "<html>",
  '{"v":"\t"}',
];

describe.each(READ_MODES)("%s", (mode, route, asker) => {
  routeTest(
    "a whole 200 that is not JSON goes to whoever takes JSON, and is never stored",
    route,
    async ({ get, origin, proxy }) => {
      for (const body of NOT_JSON) {
        origin.handler = () => ({ body });
        for (const headers of [{}, { "accept-encoding": "gzip" }, EITHER]) {
          const response = await get({ ...asker, ...headers });
          expect([response.status, response.headers["content-type"], String(response.bytes)]).toEqual([
            200,
            "application/json",
            body,
          ]);
          // Nor may a browser keep it.
          expect(response.headers["cache-control"], JSON.stringify([body, headers])).toMatch(/no-cache|no-store/);
        }
        expect((await get({ ...asker, ...MSGPACK })).json).toMatchObject({ status: 502, code: "malformed" });
        await proxy.idle();
      }
      origin.handler = () => ({ body: [1] });
      expect([(await get(asker)).json, unpack((await get({ ...asker, ...MSGPACK })).raw)]).toEqual([[1], [1]]);
    },
  );

  if (mode !== "private")
    routeTest(
      "the stale entry is served instead, within staleIfError",
      { ...route, staleWhileRevalidate: 0, staleIfError: 600 },
      async ({ get, origin, proxy }) => {
        await get(MSGPACK);
        await proxy.idle();
        await proxy.advance(100);
        for (const body of NOT_JSON) {
          origin.handler = () => ({ body });
          const [json, msgpack, cbor] = [await get(), await get(MSGPACK), await get(CBOR)];
          expect([json.json, unpack(msgpack.raw), decode(cbor.raw)], body).toEqual(Array(3).fill({ v: 1 }));
          expect(json.headers["cache-status"]).toContain("stale-if-error");
        }
        await proxy.advance(600);
        expect([String((await get()).raw), (await get(MSGPACK)).status]).toEqual([NOT_JSON.at(-1), 502]);
      },
    );

  for (const [type, bytes, v] of [
    ["application/json; charset=ISO-8859-1", Buffer.from('{"v":"café"}', "latin1"), "café"],
    ['Application/JSON;Charset="latin1"', Buffer.from('{"v":"café"}', "latin1"), "café"],
    ["application/json; charset=windows-1252", Buffer.from('{"v":"\x80"}', "latin1"), "€"],
    ["application/json; charset=utf-16le", Buffer.from('{"v":"café😀"}', "utf16le"), "café😀"],
    ["application/json; charset=UTF-16", Buffer.from('\ufeff{"v":"café"}', "utf16le"), "café"],
    ["application/json; charset=UTF-16BE", Buffer.from('{"v":"café"}', "utf16le").swap16(), "café"],
    ["application/json; charset=Shift_JIS", Buffer.from('{"v":"\x95\x5c"}', "latin1"), "表"],
    ["application/json; charset=utf8", Buffer.from('\ufeff{\r\n\t"v": "café"\r\n}\r\n'), "café"],
    ...[
      "text/json",
      "TEXT/JSON; charset=UTF-8",
      "application/x-json",
      "application/vnd.api+json",
      "application/octet-stream, application/json",
      'application/ld+json; profile="a,b"',
    ].map((name) => [name, Buffer.from('{"v":"é"}'), "é"]),
  ])
    routeTest(
      `${type} is read as it says, and JSON clients get the bytes and the label`,
      { ...route, schema },
      async ({ get, origin, proxy }) => {
        origin.handler = createHandler(type, bytes);
        for (const _ of ["miss", "hit"]) {
          const json = await get({ ...asker, "accept-encoding": "br" });
          expect([json.bytes, json.headers["content-type"], json.headers["content-encoding"]]).toEqual([
            bytes,
            type,
            "br",
          ]);
          expect(unpack((await get({ ...asker, ...MSGPACK })).raw)).toEqual({ v });
          expect(String((await get({ ...asker, ...PROTOBUF })).raw.subarray(2))).toBe(v);
          await proxy.idle();
        }
        expect(origin.requests).toHaveLength(mode === "private" ? 6 : 1);
      },
    );

  for (const type of ["text/plain", "Text/Plain; charset=utf-8", "application/javascript", "text/javascript"]) {
    routeTest(`${type} is JSON on a route with a schema`, { ...route, schema }, async ({ get, origin }) => {
      origin.handler = createHandler(type, '{"v":"a"}');
      expect(unpack((await get({ ...asker, ...MSGPACK })).raw)).toEqual({ v: "a" });
    });
    routeTest(`${type} without a schema is JSON only for a warmed URL`, route, async ({ get, origin }) => {
      origin.handler = createHandler(type, "[1]");
      const { raw, headers } = await get({ ...asker, ...MSGPACK });
      if (mode === "warmed") return expect(unpack(raw)).toEqual([1]);
      expect([String(raw), headers["content-type"]]).toEqual(["[1]", type]);
      expect(headers["cache-status"]).toMatch(/the origin's type is \w+\/\w+; if it is JSON/);
    });
  }

  const rows = Array.from({ length: 20_000 }, (_, index) => index);
  for (const [coding, compress] of [
    ["deflate", deflateSync],
    ["Deflate", deflateSync],
    ["gzip", gzipSync],
    ["x-gzip", gzipSync],
    ["br", brotliCompressSync],
    ["zstd", zstdCompressSync],
    ["identity", Buffer.from],
  ])
    routeTest(`Content-Encoding: ${coding} is transcoded`, route, async ({ get, origin }) => {
      origin.handler = () => ({ headers: { "content-encoding": coding }, body: compress(JSON.stringify(rows)) });
      expect(String(unpack((await get({ ...asker, ...MSGPACK })).raw))).toBe(String(rows));
      expect(String((await get(asker)).json)).toBe(String(rows));
    });

  routeTest(
    "deflate without the zlib wrapper that HTTP requires is refused by name",
    route,
    async ({ get, origin }) => {
      origin.handler = () => ({ headers: { "content-encoding": "deflate" }, body: deflateRawSync("[1]") });
      expect((await get({ ...asker, ...MSGPACK })).json).toMatchObject({
        status: 502,
        detail: expect.stringContaining("is not deflate"),
      });
    },
  );

  routeTest("a number written with a fraction or an exponent stays a float", route, async ({ get, origin }) => {
    origin.handler = () => ({ body: "[2.0,2.5,1e2,1E+2,-0.0,2]" });
    for (const [headers, read, floats] of [
      [MSGPACK, unpack, { 202: 4, 203: 8 }],
      [CBOR, decode, { 249: 2, 250: 4, 251: 8 }],
    ]) {
      const { raw } = await get({ ...asker, ...headers });
      expect(read(raw)).toEqual([2, 2.5, 100, 100, -0, 2]);
      const areFloats = [];
      for (let at = 1; at < raw.length; at += 1 + (floats[raw[at]] ?? 0)) areFloats.push(raw[at] in floats);
      expect(areFloats).toEqual([true, true, true, true, true, false]);
    }
  });
});
