// Forwarding of reads, writes and upgrades.

import { once } from "node:events";
import { get, request } from "node:http";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { unpack } from "msgpackr";
import { describe, expect, onTestFinished, test } from "vitest";
import { MSGPACK, PROTOBUF } from "../support/fixture.ts";
import { createUniquePath, origin, proxy } from "../support/shared-fixture.ts";
import { waitUntil } from "../support/waiting.ts";
import { startWorker } from "../support/worker.ts";

describe("passing through", () => {
  test.each([
    [204, "application/json", ""],
    [404, "application/json", '{"error":1}'],
    [500, "application/json", '{"error":1}'],
    [200, "text/html", "<p>hello"],
    [200, "text/csv", "1\n2\n"],
  ])("%i %s is untouched and not stored", async (status, type, body) => {
    origin.handler = () => ({ status, headers: { "content-type": type }, body });
    const path = createUniquePath();
    for (const _ of [1, 2])
      expect(await proxy.get(path, MSGPACK)).toMatchObject({
        status,
        raw: Buffer.from(body),
        headers: { "content-type": type },
      });
    expect(origin.requests).toHaveLength(2);
  });

  test("a compressed page is decoded only for a client that cannot", async () => {
    origin.handler = () => ({
      headers: { "content-type": "text/html", "content-encoding": "gzip" },
      body: gzipSync("<p>"),
    });
    for (const coding of ["gzip", undefined]) {
      const response = await proxy.get(createUniquePath(), coding ? { "accept-encoding": coding } : {});
      expect([response.headers["content-encoding"], response.bytes.toString()]).toEqual([coding, "<p>"]);
    }
  });

  test("redirects point at the proxy, unless they leave the origin", async () => {
    const locations = [
      [`${origin.url}/base/b?c=1`, `${proxy.url}/b?c=1`],
      ["/base/b", `${proxy.url}/b`],
      ["https://other.example/base/b", "https://other.example/base/b"],
    ];
    for (const [location, expected] of locations) {
      origin.handler = () => ({ status: 302, headers: { location } });
      for (const path of [createUniquePath(), "/unrouted"])
        expect(await proxy.get(path)).toMatchObject({ status: 302, headers: { location: expected } });
    }
  });

  test.each(["text/event-stream", "*/*"])("an event stream is not buffered (Accept: %s)", async (accept) => {
    origin.handler = (_, response) =>
      void response.writeHead(200, { "content-type": "text/event-stream" }).write("data: 1\n\n");
    const [incoming] = await once(get(proxy.url + createUniquePath(), { headers: { accept } }), "response");
    expect(String(await once(incoming, "data"))).toBe("data: 1\n\n");
    incoming.destroy();
  });

  test("headers about the origin's bytes are dropped, and paging headers kept", async () => {
    const dropped = {
      digest: "sha-256=x",
      "content-digest": "sha-256=:x:",
      "content-md5": "x",
      signature: "a=:x:",
      "content-range": "bytes 0-6/7",
      "x-hop": "1",
    };
    const preserved = { link: '</next>; rel="next"', "x-total-count": "9" };
    origin.handler = () => ({ headers: { ...dropped, ...preserved, connection: "x-hop" }, body: { v: 1 } });
    const { headers } = await proxy.get(createUniquePath("plain"), MSGPACK);
    expect(headers).toMatchObject(preserved);
    expect(Object.keys(dropped).filter((name) => name in headers)).toEqual([]);
  });

  test("a forwarded request loses its hop-by-hop headers and gains forwarding ones", async () => {
    await proxy.get("/unrouted", {
      connection: "x-hop",
      "x-hop": "1",
      "proxy-authorization": "p",
      "x-key": "k",
      "x-forwarded-host": "forged.example",
      "cf-connecting-ip": "192.0.2.1",
    });
    const { headers } = origin.requests[0];
    expect(headers).toMatchObject({
      "x-key": "k",
      host: new URL(origin.url).host,
      via: "1.1 wireshift",
      "x-forwarded-for": "192.0.2.1",
      "x-forwarded-host": new URL(proxy.url).host,
    });
    expect([headers["x-hop"], headers["proxy-authorization"]]).toEqual([undefined, undefined]);
  });

  test("no path leaves the origin's base path", async () => {
    for (const path of ["//other.invalid/x", "/../secret", "/a/%2e%2e/%2E%2E/secret", "/\\other.invalid/x"])
      await proxy.get(path);
    expect(origin.requests.map(({ url }) => url)).toEqual([
      "/base//other.invalid/x",
      "/base/secret",
      "/base/secret",
      "/base//other.invalid/x",
    ]);
    for (const path of ["/..%2fsecret", "/a/%2e%2e%5Csecret", "/..;/secret"])
      expect((await proxy.get(path)).status).toBe(400);
  });
});

test("a WebSocket passes through", async () => {
  const script = `export default { fetch() {
    const { 0: client, 1: server } = new WebSocketPair();
    server.accept();
    server.addEventListener("message", ({ data }) => server.send(data + "!"));
    return new Response(null, { status: 101, webSocket: client });
  } }`;
  const relay = await startWorker({
    options:
      '{ origin: env.API, routes: [{ path: "/own", cors: { origin: ["https://a.example"] } }, { path: "/routed" }] }',
    worker: { serviceBindings: { API: "api" } },
    others: [{ name: "api", modules: true, script, compatibilityDate: "2026-12-01" }],
  });
  onTestFinished(relay.close);
  for (const path of ["/own", "/routed", "/unrouted"]) {
    const socket = new WebSocket(relay.url.replace("http", "ws") + path);
    await once(socket, "open");
    socket.send(path);
    expect((await once(socket, "message"))[0].data).toBe(`${path}!`);
    socket.close();
  }
});

describe("writes", () => {
  test("may take longer to upload than the origin's timeout", async () => {
    origin.handler = ({ body }) => ({ body });
    const upload = request(`${proxy.url}/plain/upload`, { method: "POST" });
    upload.write("[1,");
    await waitUntil(() => origin.requests.length === 1);
    await proxy.elapse(60);
    const [incoming] = await once(upload.end("2]"), "response");
    expect([incoming.statusCode, await text(incoming)]).toEqual([200, "[1,2]"]);
  });

  const post = (path, headers) =>
    proxy.get(path, { "content-type": "application/json", ...headers }, { method: "POST", body: '{"query":"{ v }"}' });

  test("are forwarded with their bodies, transcoded and never stored", async () => {
    origin.handler = () => ({
      status: 201,
      headers: { "cache-control": "max-age=60", "set-cookie": ["a=1", "b=2"] },
      body: { v: 3 },
    });
    for (const _ of [1, 2]) {
      const response = await post("/typed/w", { ...PROTOBUF, "accept-encoding": "gzip" });
      expect([response.status, response.bytes.toString("hex"), response.headers["set-cookie"]]).toEqual([
        201,
        "0803",
        ["a=1", "b=2"],
      ]);
    }
    expect(origin.requests.map(({ body, headers }) => `${headers["content-length"]} ${body}`)).toEqual(
      Array(2).fill('17 {"query":"{ v }"}'),
    );
  });

  test.each(['{"v":"x"}', '{"v":', ""])("are not repeated or turned into a 502 by the response %j", async (body) => {
    origin.handler = () => ({ status: 201, body });
    for (const headers of [PROTOBUF, {}])
      expect(await post("/typed/w", headers)).toMatchObject({ status: 201, raw: Buffer.from(body) });
    expect(origin.requests).toHaveLength(2);
  });

  test("invalidate every variant of their URL, but only if they succeed", async () => {
    let v = 1;
    origin.handler = ({ method }) =>
      method === "GET" ? { body: { v } } : { status: method === "POST" ? 200 : 403, body: { v } };
    const path = createUniquePath();
    const read = async () => [(await proxy.get(path)).json.v, unpack((await proxy.get(path, MSGPACK)).raw).v];
    await read();
    v = 2;
    await proxy.get(path, {}, { method: "DELETE" });
    expect(await read()).toEqual([1, 1]);
    await post(path);
    expect(await read()).toEqual([2, 2]);
  });
});
