// Which format, coding and validators a client gets.

import { gzipSync } from "node:zlib";
import { unpack } from "msgpackr";
import { describe, expect, test } from "vitest";
import { MSGPACK, PROTOBUF } from "../support/fixture.ts";
import { send } from "../support/http.ts";
import { createUniquePath, origin, proxy, TOKEN } from "../support/shared-fixture.ts";

describe("formats", () => {
  test.each([
    [undefined, "application/json"],
    ["application/json, text/plain, */*", "application/json"],
    ["text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", "application/json"],
    ["application/*", "application/json"],
    ["application/cbor;q=0, */*", "application/json"],
    ["application/json; charset=utf-8", "application/json"],
    ["application/json;q=0.2, application/cbor", "application/cbor"],
    ["*/*, application/x-msgpack", "application/x-msgpack"],
    ["APPLICATION/X-PROTOBUF; proto=a.B", "application/x-protobuf"],
    ['application/vnd.msgpack;x="a,b";Q=0.9, application/json;q=0.8', "application/vnd.msgpack"],
  ])("Accept: %s gets %s", async (accept, type) => {
    expect((await proxy.get("/typed/a", accept ? { accept } : {})).headers["content-type"]).toBe(type);
  });

  test("JSON clients get the origin's bytes and its media type", async () => {
    origin.handler = () => ({
      headers: { "content-type": "application/geo+json; charset=utf-8" },
      body: '\uFEFF{ "v" :1.0}\r\n',
    });
    const { raw, headers } = await proxy.get(createUniquePath());
    expect([raw.toString(), headers["content-type"]]).toEqual([
      '\uFEFF{ "v" :1.0}\r\n',
      "application/geo+json; charset=utf-8",
    ]);
  });

  test("a format that the route cannot make gets 406 with those it can, and JSON if that is allowed", async () => {
    const refused = await proxy.get("/plain/a", PROTOBUF);
    expect([refused.status, refused.headers["content-type"]]).toEqual([406, "application/problem+json"]);
    expect(refused.json.detail).toMatch(/needs a schema.*application\/json.*msgpack.*cbor/);
    expect((await proxy.get("/few/a", MSGPACK)).status).toBe(406);
    expect(origin.requests).toEqual([]);
    expect((await proxy.get("/plain/a", { accept: "application/protobuf, application/json;q=0.5" })).json).toEqual({
      v: 1,
    });
  });

  test("_format and _encoding override the headers and are not forwarded", async () => {
    for (const headers of [{}, TOKEN]) {
      const response = await proxy.get(`${createUniquePath()}?a=%20+&_format=protobuf&_encoding=br&b`, headers);
      expect([response.headers["content-encoding"], response.bytes.toString("hex")]).toEqual(["br", "0801"]);
      expect(origin.requests.at(-1).url).toMatch(/^\/base\/typed\/\d+\?a=%20\+&b$/);
    }
  });

  test("an API version in Accept reaches the origin, and its response is not shared", async () => {
    origin.handler = ({ headers }) => ({ body: { accept: headers.accept } });
    const path = createUniquePath("plain");
    await proxy.get(path);
    expect((await proxy.get(path, { accept: "application/vnd.shop.v2+json, */*" })).json).toEqual({
      accept: "application/vnd.shop.v2+json",
    });
  });

  test("an empty protobuf message is a cacheable 200", async () => {
    origin.handler = () => ({ body: { v: 0 } });
    const path = createUniquePath();
    for (const _ of [1, 2, 3])
      expect(await proxy.get(path, PROTOBUF)).toMatchObject({ status: 200, raw: Buffer.alloc(0) });
    expect(origin.requests).toHaveLength(1);
  });

  test("a published schema is linked, and an unknown one is not found", async () => {
    const { headers } = await proxy.get("/typed/a", { accept: "application/avro" });
    const [, url, fingerprint] = /^<(.+fingerprint=(\w+))>; rel="describedby"$/.exec(headers.link);
    expect(headers["wireshift-schema"]).toBe(`M; fingerprint="${fingerprint}"`);
    expect((await proxy.get(url)).json.fields[0].name).toBe("v");
    const listed = (await proxy.get("/_wireshift/schemas")).json;
    expect(listed.map(({ format }) => format).sort()).toEqual(["avro", "bebop", "capnp", "flatbuffers", "protobuf"]);
    expect((await proxy.get("/_wireshift/schemas/M.proto?fingerprint=0")).status).toBe(404);
  });
});

describe("codings", () => {
  test.each([
    ["identity, *;q=0", undefined],
    ["GZIP", "gzip"],
    ["foo", undefined],
    ["gzip, identity;q=0", "gzip"],
    ["gzip, deflate, br", "br"],
    ["gzip, deflate, br, zstd, dcz", "br"],
    ["br;q=0.9, zstd", "zstd"],
    ["gzip, zstd;q=0.5", "gzip"],
    ["*", "br"],
  ])("Accept-Encoding: %s gets %s, decompressing once on a miss and on a hit", async (accepted, coding) => {
    const path = createUniquePath();
    origin.handler = () => ({
      headers: { "content-encoding": "gzip", "access-control-allow-origin": "*" },
      body: gzipSync('{"v":1}'),
    });
    for (const base of [proxy.url, proxy.url, proxy.frontUrl]) {
      const response = await send(base, path, {
        headers: { ...MSGPACK, "accept-encoding": accepted, origin: "https://app.example" },
      });
      expect([response.headers["content-encoding"], unpack(response.bytes)]).toEqual([coding, { v: 1 }]);
      expect(response.headers["access-control-allow-origin"]).toBe("*");
    }
    // One fill for each of the two hosts, and never in a coding that `fetch` cannot decode.
    expect(origin.requests.map(({ headers }) => headers["accept-encoding"])).toEqual(
      Array(2).fill(expect.stringMatching(/^gzip(, br)?$/)),
    );
  });

  test.each(["GZIP", "x-gzip"])("an origin that calls gzip %s is transcoded", async (coding) => {
    origin.handler = () => ({ headers: { "content-encoding": coding }, body: gzipSync('{"v":3}') });
    const path = createUniquePath("plain");
    expect(unpack((await proxy.get(path, MSGPACK)).raw)).toEqual({ v: 3 });
    expect((await proxy.get(path)).raw.toString()).toBe('{"v":3}');
  });
});

describe("validators", () => {
  test("304 for a variant's own tag, weak or strong, with the merged Vary; 200 for another format's", async () => {
    origin.handler = () => ({ headers: { vary: "Accept-Language" }, body: { v: 1 } });
    const path = createUniquePath();
    const { etag, vary } = (await proxy.get(path, MSGPACK)).headers;
    expect(vary).toMatch(/Accept-Language.*Accept, Accept-Encoding/);
    for (const tag of [etag, `W/${etag}`, `"other", ${etag}`]) {
      expect(await proxy.get(path, { ...MSGPACK, "if-none-match": tag })).toMatchObject({
        status: 304,
        headers: { etag, vary },
      });
    }
    expect((await proxy.get(path, { ...PROTOBUF, "if-none-match": etag })).status).toBe(200);
  });

  test("the origin sees its own tag in If-None-Match and If-Match", async () => {
    origin.handler = ({ headers }) => ({
      status: headers["if-none-match"] === '"v7"' ? 304 : 200,
      headers: { etag: '"v7"' },
      body: { v: 1 },
    });
    const { etag } = (await proxy.get("/typed/e", { ...MSGPACK, ...TOKEN })).headers;
    expect(await proxy.get("/typed/e", { ...MSGPACK, ...TOKEN, "if-none-match": etag })).toMatchObject({
      status: 304,
      headers: { etag },
    });
    expect((await proxy.get("/typed/e", { ...PROTOBUF, ...TOKEN, "if-none-match": etag })).status).toBe(200);
    await proxy.get("/typed/e", { "if-match": etag }, { method: "PUT", body: "{}" });
    expect(origin.requests.map(({ headers }) => headers["if-none-match"] ?? headers["if-match"])).toEqual([
      undefined,
      '"v7"',
      undefined,
      '"v7"',
    ]);
  });

  test("HEAD has the headers of GET", async () => {
    for (const extra of [{}, TOKEN]) {
      const path = createUniquePath();
      const head = await proxy.get(path, { ...MSGPACK, ...extra }, { method: "HEAD" });
      const whole = await proxy.get(path, { ...MSGPACK, ...extra });
      expect([whole.status, unpack(whole.raw), head.raw.length]).toEqual([200, { v: 1 }, 0]);
      expect(head.headers).toMatchObject({ etag: whole.headers.etag, "content-length": `${whole.raw.length}` });
    }
  });
});
