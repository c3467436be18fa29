// The Worker that this repository deploys, and the other ways to put the proxy together.

import { unpack } from "msgpackr";
import { expect, onTestFinished, test } from "vitest";
import { codings } from "../../src/compression/codings.ts";
import { formats } from "../../src/formats/registry.ts";
import { decodeProtobuf } from "../formats/decoders/protobuf.ts";
import { createFixture, MSGPACK, PROTOBUF } from "../support/fixture.ts";
import { startWorker } from "../support/worker.ts";
import { schemas } from "../support/workloads.ts";

async function startProxy(settings) {
  const proxy = await startWorker(settings);
  onTestFinished(proxy.close);
  return proxy;
}

test("the demo serves its points from one refresh, in every format and coding", async () => {
  const proxy = await startProxy({ entry: "src/index.ts", bindings: { DEV: "true" } });
  await proxy.cron();
  const [{ lastSuccess }] = await proxy.status();
  const rows = (await proxy.get("/geo_points")).json;
  expect(rows).toHaveLength(67_627);
  const { points } = decodeProtobuf((await proxy.get("/geo_points", PROTOBUF)).raw, schemas.geo);
  expect(JSON.stringify(points.map(Object.values)) === JSON.stringify(rows)).toBe(true);
  for (const { name } of formats) {
    const responses = await Promise.all(
      codings.map((coding) => proxy.get(`/geo_points?_format=${name}&_encoding=${coding}`)),
    );
    expect(responses.map(({ status, bytes }) => [status, bytes.equals(responses[3].raw)])).toEqual(
      Array(4).fill([200, true]),
    );
  }
  expect((await proxy.status())[0].lastSuccess).toBe(lastSuccess);
  expect(unpack((await proxy.get("/products", MSGPACK)).raw).items).toHaveLength(600);
});

test("a deploy that forgot its origin is an error, never the demo", async () => {
  const proxy = await startProxy({ entry: "src/index.ts" });
  const { status, json } = await proxy.get("/geo_points");
  expect([status, json.detail, (await proxy.get("/_wireshift/")).status]).toEqual([
    500,
    expect.stringContaining("ORIGIN_URL"),
    404,
  ]);
});

test("with ORIGIN_URL alone, any JSON API is served as MessagePack", async () => {
  const { proxy } = await createFixture([], ({ url }) => ({ body: { url } }), {
    entry: "src/index.ts",
    bindings: { DEV: "true" },
  });
  expect(unpack((await proxy.get("/any/thing?x=1", MSGPACK)).raw)).toEqual({ url: "/any/thing?x=1" });
});

test("a bad option stops the Worker from starting, and is named", async () => {
  await expect(startProxy({ options: { routes: [{ path: "/a", tll: 1 }] } })).rejects.toThrow("routes[0].tll");
});

test("a service binding can be the origin, for requests and for cron", async () => {
  const script = "export default { fetch: (request) => Response.json({ path: new URL(request.url).pathname }) }";
  const proxy = await startProxy({
    options: '{ origin: env.API, routes: [{ path: "/*", ttl: 60, warm: ["/warm"] }] }',
    worker: { serviceBindings: { API: "api" } },
    others: [{ name: "api", modules: true, script, compatibilityDate: "2026-12-01" }],
  });
  await proxy.cron();
  expect((await proxy.status())[0].healthy).toBe(true);
  for (const path of ["/warm", "/cold"]) expect(unpack((await proxy.get(path, MSGPACK)).raw)).toEqual({ path });
});

test("it works inside a Hono app whose middleware adds headers", async () => {
  const setup = `return (worker) => new Hono()
    .use(async (c, next) => { await next(); c.header("x-app", "yes"); })
    .get("/hello", (c) => c.text("hello"))
    .all("/api/*", (c) => worker.fetch(c.req.raw, c.env, c.executionCtx));`;
  const { proxy } = await createFixture([{ path: "/api/*", ttl: 60 }], ({ url }) => ({ body: { url } }), { setup });
  expect((await proxy.get("/hello")).raw.toString()).toBe("hello");
  for (const _ of [1, 2]) {
    const response = await proxy.get("/api/a", { ...MSGPACK, "accept-encoding": "gzip" });
    expect([unpack(response.bytes), response.headers["x-app"]]).toEqual([{ url: "/api/a" }, "yes"]);
  }
});
