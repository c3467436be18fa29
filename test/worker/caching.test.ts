// Cache behaviour common to warmed and non-warmed URLs.

import { decode } from "cbor2";
import { unpack } from "msgpackr";
import { describe, expect, test } from "vitest";
import { JOURNAL } from "../../src/limits.ts";
import { decodeProtobuf } from "../formats/decoders/protobuf.ts";
import { createFixture, MSGPACK, NO_EDGE, PROTOBUF } from "../support/fixture.ts";
import { createSharedWorker } from "../support/shared-worker.ts";
import { createGatedHandler, waitUntil } from "../support/waiting.ts";
import { createPayload, schemas } from "../support/workloads.ts";

const schema = { proto: 'syntax = "proto3"; message M { int32 v = 1; }', message: "M" };
const NEVER_STALE = { staleWhileRevalidate: 0, staleIfError: 0 };

// Each response names the last entries of the Cache API that were read since the response before it.
const routeTest = createSharedWorker({
  setup: `const reads = [], { match } = Cache.prototype;
    Cache.prototype.match = function (url) { reads.push(url.split("/_wireshift/")[1]); return match.call(this, url); };
    return (worker) => ({ async fetch(...args) {
      const response = await worker.fetch(...args);
      response.headers.set("cache-reads", reads.splice(0).slice(-20).join(" "));
      return response;
    } });`,
});

describe.each([
  ["warmed", { warm: ["/a"] }],
  ["not warmed", {}],
])("a URL that is %s", (_, kind) => {
  const startFixture = (options, handler, settings?) =>
    createFixture([{ path: "/a", schema, ...kind, ...options }], handler, settings);
  const it = (name, options, body) =>
    routeTest(name, { schema, ttl: 60, ...kind, ...options }, (site) =>
      body({ ...site, read: async () => unpack((await site.get(MSGPACK)).raw).v }),
    );

  it("answers 1,000 cold requests in mixed formats and codings from one origin fetch", { schema: schemas.geo }, async ({
    path,
    get,
    origin,
    proxy,
  }) => {
    const json = createPayload("geo", 2000);
    const rows = JSON.parse(json);
    origin.handler = createGatedHandler(() => ({ body: json }));
    const decoders = {
      json: JSON.parse,
      msgpack: unpack,
      cbor: (bytes) => decode(bytes),
      protobuf: (bytes) => decodeProtobuf(bytes, schemas.geo).points.map(Object.values),
    };
    const variants = Object.keys(decoders).flatMap((format) =>
      ["zstd", "br", "gzip", "identity"].map((coding) => [format, coding]),
    );
    const requested = Array.from({ length: 1000 }, (_, index) => variants[index % variants.length]);
    const pending = requested.map(([format, coding]) =>
      get({ accept: `application/${format}`, "accept-encoding": coding }),
    );
    await proxy.arrived(path, requested.length);
    origin.handler.open();
    const responses = await Promise.all(pending);
    for (const [index, [format, coding]] of requested.entries()) {
      const { status, headers, bytes } = responses[index];
      expect([status, headers["content-encoding"] ?? "identity"]).toEqual([200, coding]);
      if (index < variants.length) expect(decoders[format](bytes)).toEqual(rows);
      else expect(bytes.equals(responses[index % variants.length].bytes)).toBe(true);
    }
    expect(origin.requests).toHaveLength(1);
  });

  it("serves its waiters after the first caller disconnects", {}, async ({ path, get, read, origin, proxy }) => {
    origin.handler = createGatedHandler(origin.handler);
    const controller = new AbortController();
    const first = get(MSGPACK, { signal: controller.signal }).catch(() => "left");
    await waitUntil(() => origin.requests.length === 1);
    const waiters = Promise.all([read(), read()]);
    await proxy.arrived(path, 3);
    controller.abort();
    expect(await first).toBe("left");
    origin.handler.open();
    expect([await waiters, origin.requests.length]).toEqual([[1, 1], 1]);
  });

  it("counts Age from the origin's", { ttl: undefined }, async ({ get, origin, proxy }) => {
    origin.handler = () => ({ headers: { "cache-control": "max-age=900", age: "100" }, body: { v: 1 } });
    await get();
    await proxy.advance(200);
    for (const headers of [{}, MSGPACK]) expect(Math.floor((await get(headers)).headers.age / 100)).toBe(3);
  });

  it("is served stale while it is revalidated", { staleWhileRevalidate: 60 }, async ({ read, origin, proxy }) => {
    await read();
    await proxy.idle();
    await proxy.advance(61);
    origin.handler = createGatedHandler(() => ({ body: { v: 2 } }));
    expect(await Promise.all([read(), read(), read()])).toEqual([1, 1, 1]);
    await waitUntil(() => origin.requests.length === 2);
    origin.handler.open();
    await waitUntil(async () => (await read()) === 2);
  });

  it("is served stale through each kind of failure, but only within staleIfError", {
    staleWhileRevalidate: 0,
    staleIfError: 400,
  }, async ({ get, origin, proxy }) => {
    await get(PROTOBUF);
    await proxy.idle();
    await proxy.advance(61);
    const failures = [
      () => ({ status: 503 }),
      (_, response) => void response.destroy(),
      () => ({ body: "{" }),
      () => ({ body: { v: "changed" } }),
    ];
    for (const failure of failures) {
      origin.handler = failure;
      expect(await get(PROTOBUF)).toMatchObject({ status: 200, raw: Buffer.from([8, 1]) });
    }
    expect((await get({ accept: "application/protobuf, */*" })).json).toEqual({ v: "changed" });
    await proxy.advance(400);
    expect((await get(PROTOBUF)).status).toBe(502);
  });

  for (const [description, headers] of Object.entries({ "with an ETag": { etag: '"1"' }, "without one": {} }))
    it(
      `keeps its tag and is not transcoded again when the body is unchanged, ${description}`,
      NEVER_STALE,
      async ({ get, origin, proxy }) => {
        origin.handler = (request) => ({
          status: request.headers["if-none-match"] ? 304 : 200,
          headers,
          body: { v: 1 },
        });
        const first = await get(MSGPACK);
        await proxy.idle();
        await proxy.advance(61);
        const second = await get(MSGPACK);
        expect([second.headers.etag, second.headers.age < 30, second.raw]).toEqual([
          first.headers.etag,
          true,
          first.raw,
        ]);
        expect([first.headers["cache-status"], second.headers["cache-status"]]).toEqual([
          expect.stringContaining("built"),
          expect.stringContaining("unchanged"),
        ]);
        expect(origin.requests.map((request) => request.headers["if-none-match"])).toEqual([undefined, headers.etag]);
      },
    );

  it("does not store a fill that was purged in flight", {}, async ({ path, get, read, origin, proxy }) => {
    const gatedHandler = createGatedHandler(origin.handler);
    origin.handler = gatedHandler;
    const slow = read();
    await waitUntil(() => origin.requests.length === 1);
    origin.handler = () => ({ body: { v: 2 } });
    await proxy.admin("POST", `/purge?url=${path}`);
    expect(await read()).toBe(2);
    gatedHandler.open();
    await slow;
    await proxy.idle();
    expect([await read(), (await get()).json.v]).toEqual([2, 2]);
  });

  it("is invalidated by a write", {}, async ({ get, read, origin }) => {
    let v = 1;
    origin.handler = ({ method }) => ({ body: { v: method === "PUT" ? ++v : v } });
    await read();
    await get({}, { method: "PUT" });
    expect(await read()).toBe(2);
  });

  test("is not served from a cache entry made under another schema", async () => {
    const { origin, proxy } = await startFixture({ ttl: 60 }, () => ({ body: { v: 1 } }));
    const before = await proxy.get("/a", PROTOBUF);
    await proxy.idle();
    await proxy.redeploy({
      origin: origin.url,
      options: {
        routes: [{ path: "/a", ...kind, ttl: 60, schema: { ...schema, proto: schema.proto.replace("= 1", "= 2") } }],
      },
    });
    expect(await proxy.get("/a", { ...PROTOBUF, "if-none-match": before.headers.etag })).toMatchObject({
      status: 200,
      raw: Buffer.from([16, 1]),
    });
  });

  test.each([
    ["stores nothing", NO_EDGE],
    [
      "throws",
      {
        setup:
          'for (const name of ["match", "put", "delete"]) Cache.prototype[name] = async () => { throw new Error("down"); };',
      },
    ],
  ])("is still answered when the Cache API %s", async (_, settings) => {
    const json = createPayload("geo", 20_000);
    const { proxy } = await startFixture({ schema: undefined, ttl: 60 }, () => ({ body: json }), settings);
    // More than the memory budget in all, so a lease that was never returned would show.
    for (let round = 0; round < 25; round++) expect((await proxy.get("/a")).raw.equals(json)).toBe(true);
  });

  it("costs one cache read on a hit, and reads the purge journal only every few seconds", { ttl: 600 }, async ({
    get,
    read,
    origin,
    proxy,
  }) => {
    origin.handler = () => ({ headers: { vary: "Accept, Accept-Encoding" }, body: { v: 1 } });
    await read();
    await proxy.idle();
    await read();
    await proxy.idle();
    await proxy.advance(JOURNAL.maxAgeMs / 1000);
    const start = Date.now();
    const reads = [];
    for (let getHitHeaders = 0; getHitHeaders < 20; getHitHeaders++) {
      const { headers } = await get(MSGPACK);
      expect(headers["cache-status"]).toBe("Wireshift; hit");
      reads.push(...headers["cache-reads"].split(" "));
    }
    const journals = reads.filter((name) => name.startsWith("journal")).length;
    expect(reads.length - journals).toBe(20);
    expect(journals).toBeGreaterThan(0);
    // A later renewal also checks whether another isolate has begun one.
    expect(journals).toBeLessThanOrEqual(1 + 2 * Math.floor((Date.now() - start) / JOURNAL.refreshAfterMs));
  });

  it("gives each hit on one cache entry its own type, age, status and CORS answer", {}, async ({
    get,
    read,
    origin: api,
    proxy,
  }) => {
    api.handler = ({ headers: { origin } }) => ({
      headers: origin === "https://app.example" ? { "access-control-allow-origin": origin } : {},
      body: { v: 1 },
    });
    await read();
    await proxy.idle();
    const getHitHeaders = async (headers) => (await get({ ...MSGPACK, ...headers })).headers;
    const first = await getHitHeaders({ origin: "https://app.example" });
    expect(first["access-control-allow-origin"]).toBe("https://app.example");
    expect(await getHitHeaders({ "if-none-match": first.etag })).not.toHaveProperty("content-type");
    await proxy.advance(1);
    const later = await getHitHeaders({});
    expect(later).toMatchObject({ "content-type": "application/msgpack", "cache-status": "Wireshift; hit" });
    expect(later["server-timing"]).toMatch(/^edge;dur=\d+$/);
    expect(later).not.toHaveProperty("access-control-allow-origin");
    expect(Number(later.age)).toBeGreaterThan(Number(first.age));
    expect((await getHitHeaders({ accept: "application/x-msgpack" }))["content-type"]).toBe("application/x-msgpack");
  });
});

routeTest("without a lifetime nothing is stored", {}, async ({ get, origin }) => {
  for (const _ of [1, 2]) expect((await get(MSGPACK)).headers["cache-control"]).toBe("private, no-cache, no-transform");
  expect(origin.requests).toHaveLength(2);
});

routeTest(
  "a popular cache entry is compressed again, better, under the same tag",
  { ttl: 600 },
  async ({ path, origin, proxy }) => {
    const json = createPayload("trips", 3000);
    origin.handler = () => ({ body: json });
    const get = () => proxy.get(path, { "accept-encoding": "zstd" });
    const streamed = await get();
    await expect.poll(async () => (await get()).headers["content-length"]).toBeDefined();
    const first = await get();
    expect(first.raw.equals(streamed.raw)).toBe(true);
    await expect.poll(async () => (await get()).raw.length, { timeout: 20_000 }).toBeLessThan(first.raw.length * 0.98);
    const last = await get();
    expect([last.bytes.equals(json), last.headers.etag, origin.requests.length]).toEqual([true, first.headers.etag, 1]);
  },
);
