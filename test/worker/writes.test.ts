// Responses to writes, request bodies, exports and views.

import { request } from "node:http";
import { decode, encode } from "@msgpack/msgpack";
import { decode as decodeCbor, encode as encodeCbor } from "cbor2";
import protobuf from "protobufjs";
import { describe, expect, test } from "vitest";
import { MAX_REQUEST_BYTES } from "../../src/limits.ts";
import { MSGPACK, PROTOBUF } from "../support/fixture.ts";
import { createFleet } from "../support/fleet.ts";
import { waitUntil } from "../support/waiting.ts";

const proto = `syntax = "proto3";
  message Order { int64 id = 1; string item = 2; }
  message Orders { repeated Order orders = 1; }`;
const { root } = protobuf.parse(proto);
const decodeMessage = (message, { bytes }) =>
  root.lookupType(message).toObject(root.lookupType(message).decode(bytes), { longs: Number });
const lossy = { proto, message: "Orders", unknownFields: "drop" };

const fixture = createFleet([
  { path: "/orders", schema: lossy, ttl: 60, requestBodies: { message: "Order" } },
  { path: "/split", methods: ["post"], schema: { ...lossy, message: "Order" }, cors: { origin: "*" } },
  { path: "/split", methods: ["GET"], schema: lossy, ttl: 60 },
  { path: "/strict", schema: { proto, message: "Orders" } },
  { path: "/bodies/*", requestBodies: true, timeout: 5 },
  { path: "/exports/*", ttl: 60, views: { ids: { keep: ["$[*].id"] } } },
  {
    path: "/points/*",
    ttl: 60,
    warm: ["/points/warm", "/points/warm?_view=map"],
    views: { map: { drop: ["$[*][0]"], round: { "$[*][1]": 1 } }, typo: { drop: ["$.nothing"] } },
  },
]);
const { read, write } = fixture;
const createTypeHeaders = (type) => ({ "content-type": `application/${type}` });

describe("the response to a write", () => {
  const respondCreated = () => ({ status: 201, body: { id: 1, item: "tea", secret: 7 } });

  test("goes out as JSON if the schema of reads would drop a part of it, and status stays healthy", async () => {
    fixture.origin.handler = respondCreated;
    const { status, json, headers } = await write("/orders", PROTOBUF);
    expect([status, json, headers["wireshift-fallback"]]).toEqual([
      201,
      respondCreated().body,
      expect.stringMatching(/unknown key/),
    ]);
    expect(decode((await write("/orders", MSGPACK)).bytes)).toEqual(respondCreated().body);
    expect(fixture.origin.requests).toHaveLength(2);
    expect((await write("/strict", PROTOBUF)).json).toEqual(respondCreated().body);
    expect((await fixture.proxy.admin("GET", "/status")).json.problems).toEqual([]);
  });

  test("follows the schema of a route that lists its method, and still invalidates the other route's cache entry", async () => {
    await read("/split");
    fixture.origin.handler = respondCreated;
    expect(decodeMessage("Order", await write("/split", PROTOBUF))).toEqual({ id: 1, item: "tea" });
    fixture.origin.handler = () => ({ body: { orders: [{ id: 1, item: "tea" }] } });
    expect(decodeMessage("Orders", await read("/split", PROTOBUF))).toEqual({ orders: [{ id: 1, item: "tea" }] });
  });

  test("is passed through if no route lists its method, and a preflight goes to the route that it names", async () => {
    expect((await fixture.proxy.get("/split", PROTOBUF, { method: "PUT", body: "{}" })).json).toEqual({ v: 1 });
    const sendPreflight = (method) =>
      fixture.proxy.get(
        "/split",
        { origin: "https://app.test", "access-control-request-method": method },
        { method: "OPTIONS" },
      );
    expect([(await sendPreflight("POST")).status, (await sendPreflight("PUT")).status]).toEqual([204, 200]);
  });
});

describe("a request's body", () => {
  const order = { id: 2n ** 63n - 1n, item: "thé" };
  const Order = root.lookupType("Order");

  test.each([
    ["msgpack", encode(order, { useBigInt64: true })],
    ["CBOR; charset=binary", encodeCbor(order)],
    ["x-protobuf", Order.encode(Order.fromObject({ ...order, id: String(order.id) })).finish()],
  ])("in %s reaches the origin as exact JSON, with or without a length", async (type, body) => {
    for (const framing of [{}, { "transfer-encoding": "chunked" }]) {
      await write("/orders", { ...createTypeHeaders(type), ...framing, "content-md5": "x" }, body);
      const { headers, body: actual } = fixture.origin.requests.at(-1);
      expect([`${actual}`, headers["content-type"], headers["content-length"], headers["content-md5"]]).toEqual([
        '{"id":9223372036854775807,"item":"thé"}',
        "application/json",
        String(actual.length),
        undefined,
      ]);
    }
  });

  test("is left alone in another format, on another route, or when there is none", async () => {
    await write("/bodies", createTypeHeaders("json"), '{ "a": 1 }');
    await write("/points/a", createTypeHeaders("msgpack"), "\x01");
    await fixture.proxy.get("/bodies", { ...createTypeHeaders("msgpack"), "content-length": 0 }, { method: "DELETE" });
    await fixture.proxy.get("/bodies", createTypeHeaders("msgpack"), { method: "DELETE" });
    expect(fixture.origin.requests.map(({ body }) => `${body}`)).toEqual(['{ "a": 1 }', "\x01", "", ""]);
  });

  test.each([
    [400, /cut short/, createTypeHeaders("msgpack"), encode({ a: "long text" }).subarray(0, 6)],
    [400, /NaN/, createTypeHeaders("cbor"), encodeCbor([Number.NaN])],
    [400, /100 levels/, createTypeHeaders("msgpack"), Buffer.alloc(1e5, 0x91)],
    [415, /no message for protobuf/, createTypeHeaders("protobuf"), "\x08\x01"],
    [415, /Content-Encoding/, { ...createTypeHeaders("cbor"), "content-encoding": "gzip" }, "\x01"],
  ])("gets %i for %s, and the origin sees nothing", async (status, cause, headers, body) => {
    const response = await write("/bodies", headers, body);
    expect([response.status, response.json.detail, fixture.origin.requests]).toEqual([
      status,
      expect.stringMatching(cause),
      [],
    ]);
  });

  /** Sends the start of a body, and never the rest. */
  function sendUnfinishedBody(length) {
    const headers = { ...createTypeHeaders("msgpack"), "content-length": length };
    return new Promise((resolve) => {
      const outgoing = request(
        `${fixture.proxy.url}/bodies/unfinished`,
        { method: "POST", headers, agent: false },
        (incoming) => {
          resolve(incoming.statusCode);
          outgoing.destroy();
        },
      );
      outgoing.on("error", () => {}).write("\x01");
    });
  }

  test("that is too large is refused before it has come, and one that stalls holds up no other", async () => {
    expect(await sendUnfinishedBody(MAX_REQUEST_BYTES + 1)).toBe(413);
    const stalled = Promise.all([1, 2, 3, 4].map(() => sendUnfinishedBody(MAX_REQUEST_BYTES)));
    await fixture.proxy.arrived("/bodies/unfinished", 5);
    const text = "x".repeat(3e6);
    const responses = await Promise.all(
      Array.from({ length: 8 }, () => write("/bodies", createTypeHeaders("msgpack"), encode(text))),
    );
    expect(responses.map(({ status }) => status)).toEqual(Array(8).fill(200));
    expect(fixture.origin.requests.map(({ body }) => body.length)).toEqual(Array(8).fill(text.length + 2));
    await fixture.proxy.elapse(5);
    expect(await stalled).toEqual([400, 400, 400, 400]);
  });
});

describe("an export", () => {
  const lines = '\uFEFF{"id":1,"a":[]}\r\n\r\n{"id":2}';

  test.each(["x-ndjson", "jsonl; charset=utf-8"])("in %s is a list, or the origin's bytes", async (type) => {
    fixture.origin.handler = () => ({ headers: createTypeHeaders(type), body: lines });
    const path = `/exports/${type.length}`;
    const list = [{ id: 1, a: [] }, { id: 2 }];
    expect(decode((await read(path, MSGPACK)).bytes)).toEqual(list);
    expect(decodeCbor((await read(path, { accept: "application/cbor" })).bytes)).toEqual(list);
    expect((await read(`${path}?_view=ids`)).json).toEqual([{ id: 1 }, { id: 2 }]);
    for (const target of [path, `${path}/unstored`])
      for (const accept of ["*/*", "application/json", "application/x-ndjson"]) {
        const { bytes, headers } = await read(target, { accept });
        expect([`${bytes}`, headers["content-type"]]).toEqual([lines, `application/${type}`]);
      }
  });

  test("with a broken line is an error that names the line", async () => {
    fixture.origin.handler = () => ({ headers: createTypeHeaders("x-ndjson"), body: "1\n2,3\n" });
    const { status, json } = await read("/exports/broken", MSGPACK);
    expect([status, json.detail]).toEqual([502, expect.stringMatching(/line 2/)]);
  });
});

describe("a view", () => {
  const respondWithPoints = () => ({ body: [["a", 1.26]] });

  test.each(["/points/warm", "/points/cold"])(
    "of %s comes from the document's fetch, and goes with it",
    async (path) => {
      fixture.origin.handler = respondWithPoints;
      if (path.endsWith("warm")) await fixture.proxy.cron();
      const responses = [await read(`${path}?_view=map`), await read(path), await read(`${path}?_view=map`, MSGPACK)];
      expect([responses[0].json, responses[1].json, decode(responses[2].bytes)]).toEqual([
        [[1.3]],
        respondWithPoints().body,
        [[1.3]],
      ]);
      expect(new Set(responses.map(({ headers }) => headers.etag)).size).toBe(3);
      expect(fixture.origin.requests.map(({ url }) => url)).toEqual([path]);
      fixture.origin.handler = () => ({ body: [["a", 2]] });
      await write(path);
      expect((await read(`${path}?_view=map`)).json).toEqual([[2]]);
    },
  );

  test("that is unknown gets a 400 that lists those there are, and a route without views leaves _view alone", async () => {
    for (const name of ["nope", "constructor"])
      expect((await read(`/points/a?_view=${name}`)).json).toMatchObject({
        status: 400,
        detail: "_view must be one of: map, typo",
      });
    await read("/bodies?_view=map");
    expect(fixture.origin.requests.map(({ url }) => url)).toEqual(["/bodies?_view=map"]);
  });

  test("shows in status a path that matched nothing", async () => {
    fixture.origin.handler = () => ({ body: [["a"]] });
    await fixture.proxy.admin("POST", "/warm");
    await read("/points/b?_view=typo");
    await waitUntil(async () => (await fixture.proxy.status())[0].unmatchedPaths.map?.length === 1);
    expect((await fixture.proxy.admin("GET", "/status")).json).toMatchObject({
      healthy: true,
      urls: [{ unmatchedPaths: { map: ["$[*][1]"] } }],
      problems: [{ route: "/points/*", view: "typo", unmatchedPaths: ["$.nothing"] }],
    });
  });
});
