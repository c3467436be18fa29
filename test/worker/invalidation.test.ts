// After a write, a purge or an origin's refusal, no isolate of the data centre serves the older data.

import { beforeEach, describe, expect, test } from "vitest";
import { createFixture, MSGPACK } from "../support/fixture.ts";
import { createFleet, selectIsolate } from "../support/fleet.ts";
import { createGatedHandler, waitUntil } from "../support/waiting.ts";

const WARMED = ["race", "status", "unknown", "401", "403", "404", "410", "s?q=red+fox&n=1"].map(
  (name) => `/warm/${name}`,
);
const fixture = createFleet([
  { path: "/warm/*", ttl: 600, warm: WARMED },
  { path: "/me/*", share: "user", ttl: 600 },
  { path: "/*", ttl: 600, views: { a: { keep: ["$.version"] }, b: { drop: ["$.x"] } } },
]);
const { read, write, purge } = fixture;
const [A, B] = [selectIsolate("ams", 1), selectIsolate("ams", 2)];

let version = 0;
const handleApiRequest = ({ method }) => ({ body: { version: method === "GET" ? version : ++version } });
const isCurrent = async (path, headers) => (await read(path, headers)).json.version === version;
beforeEach(() => {
  fixture.origin.handler = handleApiRequest;
});

describe.each(["/cold", "/warm"])("under %s", (prefix) => {
  test("a fetch that began in one isolate before a write in another is never served after it", async () => {
    const path = `${prefix}/race`;
    const old = version;
    const slow = createGatedHandler(() => ({ body: { version: old } }));
    fixture.origin.handler = slow;
    const before = fixture.proxy.get(path, B);
    await waitUntil(() => fixture.origin.requests.length === 1);
    fixture.origin.handler = handleApiRequest;
    await fixture.proxy.get(path, A, { method: "PUT" });
    slow.open();
    await before;
    await fixture.proxy.idle();
    for (const isolate of [B, A, selectIsolate("ams", 3)]) expect(await isCurrent(path, isolate)).toBe(true);
  });

  test("after a write of unknown outcome, every isolate uses the entry only in place of an error", async () => {
    const path = `${prefix}/unknown`;
    for (const isolate of [A, B, B]) await read(path, isolate);
    fixture.origin.handler = () => ({ status: 502 });
    await write(path, A);
    expect((await read(path, B)).headers["cache-status"]).toContain("stale");
    fixture.origin.handler = handleApiRequest;
    await write(path, A);
    fixture.origin.handler = () => ({ status: 502 });
    await write(path, A);
    expect((await read(path, B)).status).toBe(502);
  });

  test.each([401, 403, 404, 410])("a refresh that gets %i evicts every variant", async (status) => {
    const path = `${prefix}/${status}`;
    for (const format of [{}, MSGPACK]) await read(path, { ...A, ...format });
    await fixture.proxy.advance(601);
    fixture.origin.handler = () => ({ status });
    if (prefix === "/warm") await fixture.proxy.admin("POST", `/warm?url=${path}`);
    await read(path, A);
    expect((await read(path, { ...B, ...MSGPACK })).status).toBe(status);
    fixture.origin.handler = () => ({ status: 503 });
    expect((await read(path, B)).status).toBe(503);
  });

  test.each(["purge", "write"])("a %s reaches every spelling of the query", async (operation) => {
    const spellings = ["q=red+fox&n=1", "n=1&q=red%20fox", "n=%31&&q=red+fox"].map((query) => `${prefix}/s?${query}`);
    const other = `${prefix}/s?q=red%2Bfox&n=1&${operation}`;
    await fixture.proxy.advance(10);
    for (const path of [...spellings, other]) await read(path, B);
    version++;
    await (operation === "purge"
      ? purge("url", `${prefix}/s?q=red%20fox&n=1`)
      : write(`${prefix}/s?q=red%20fox&n=1`, A));
    if (operation === "purge") await fixture.proxy.advance(9);
    for (const path of spellings) expect(await isCurrent(path, B), path).toBe(true);
    expect(await isCurrent(other, B)).toBe(false);
  });
});

test.each([
  ["a shared URL", "/often", {}],
  ["a partition", "/me/often", { authorization: "Bearer ann" }],
])("in %s, a writer reads their own writes although every second cache.delete throws", async (_, path, user) => {
  for (let round = 0; round < 4; round++) {
    for (const isolate of [A, B, B]) await read(path, { ...isolate, ...user });
    await write(path, { ...A, ...user });
    expect(await isCurrent(path, { ...B, ...user })).toBe(true);
  }
});

test("when the Cache API refuses puts too, the writer's isolate reads the write, and others do after a retry", async () => {
  const setup = `const { put, delete: remove } = Cache.prototype; let isLimited = false;
    const limit = (call) => function (...args) { return isLimited ? Promise.reject(new Error("429")) : call.apply(this, args); };
    Object.assign(Cache.prototype, { put: limit(put), delete: limit(remove) });
    const other = createProxy({ routes: [{ path: "/*", ttl: 600 }] }).worker;
    return (worker) => ({ fetch(request, ...rest) {
      isLimited = request.method === "PUT" || (isLimited && !request.url.endsWith("/recover"));
      return (request.headers.get("user-agent") === "other" ? other : worker).fetch(request, ...rest);
    } });`;
  const { proxy } = await createFixture([{ path: "/*", ttl: 600 }], handleApiRequest, { setup });
  await proxy.get("/a");
  await proxy.idle();
  await proxy.get("/a", {}, { method: "PUT" });
  expect((await proxy.get("/a")).json.version).toBe(version);
  await proxy.get("/recover");
  await proxy.elapse(1);
  await proxy.idle();
  expect((await proxy.get("/a", { "user-agent": "other" })).json.version).toBe(version);
});

test.each([
  ["location", "/basket/1", true],
  ["content-location", "2#top", true],
  ["location", "ORIGIN/basket/3", true],
  ["location", "http://ams.test/basket/4", true],
  ["location", "https://other.example/basket/5", false],
])("a write answered with %s: %s invalidates that URL: %s", async (name, reference, expected) => {
  const path = `/basket/${/\d(?=$|#)/.exec(reference)}`;
  await read(path, B);
  const headers = { [name]: reference.replace("ORIGIN", fixture.origin.url) };
  fixture.origin.handler = (request) => ({
    ...handleApiRequest(request),
    ...(request.method === "POST" && { status: 201, headers }),
  });
  await write("/basket/", A);
  expect(await isCurrent(path, B)).toBe(expected);
});

test("a warmed URL stays healthy after a write, until its refresh is overdue", async () => {
  const getHealth = async () => (await fixture.proxy.status()).find(({ url }) => url === "/warm/status").healthy;
  await fixture.proxy.admin("POST", "/warm?url=/warm/status");
  await write("/warm/status");
  expect(await getHealth()).toBe(true);
  await fixture.proxy.advance(600);
  expect(await getHealth()).toBe(false);
});

test("POST /warm of more URLs than a request may make Cache API calls replaces them all", async () => {
  const warm = Array.from({ length: 60 }, (_, index) => `/${index}`);
  const { proxy } = await createFixture([{ path: "/*", ttl: 600, warm, warmFormats: ["json"] }], handleApiRequest);
  for (const path of ["/0", "/59"]) await proxy.get(path);
  await proxy.idle();
  version++;
  expect((await proxy.admin("POST", "/warm")).status).toBe(200);
  for (const path of ["/0", "/59"]) expect((await proxy.get(path)).json.version).toBe(version);
  await proxy.idle();
  expect((await proxy.get("/59")).headers["cache-status"]).toBe("Wireshift; hit");
});

test("a Durable Object that lags behind a deploy serves nothing, and still takes writes", async () => {
  const withView = (view) => ({ routes: [{ path: "/a", ttl: 600, warm: ["/a?_view=v"], views: { v: view } }] });
  const [before, after] = [withView({ drop: ["$.x"] }), withView({ drop: ["$.x", "$.email"] })];
  const handler = (request) => ({ body: { ...handleApiRequest(request).body, x: 1, email: "a@b" } });
  const { proxy } = await createFixture(before.routes, handler, { storeOptions: before });
  await proxy.cron();
  await proxy.redeploy({ options: after });
  const lagging = await proxy.get("/a?_view=v");
  expect([lagging.json, lagging.headers["cache-status"]]).toEqual([
    { version },
    expect.stringMatching(/^WarmStore; fwd=bypass/),
  ]);
  await proxy.get("/a", {}, { method: "PUT" });
  await proxy.redeploy({ options: before });
  expect((await proxy.get("/a?_view=v")).json).toEqual({ version, email: "a@b" });
  await proxy.redeploy({ options: after, storeOptions: after });
  expect((await proxy.get("/a?_view=v")).json).toEqual({ version });
});
