// Where Cloudflare's network differs from local workerd. Each test puts that difference in by hand.

import { createHash, randomBytes } from "node:crypto";
import { decode } from "cbor2";
import { unpack } from "msgpackr";
import { describe, expect, test } from "vitest";
import { unstable_readConfig } from "wrangler";
import { root } from "../support/bundle.ts";
import { createFixture, MSGPACK } from "../support/fixture.ts";
import { createSharedWorker } from "../support/shared-worker.ts";
import { waitUntil } from "../support/waiting.ts";
import { CANCELLABLE, cancelAfter } from "../support/worker.ts";
import { createPayload } from "../support/workloads.ts";

/** The zone's cache, as a Worker's fetch meets it: it keeps responses by file extension unless told not to. */
const ZONE_CACHE = `const send = globalThis.fetch, kept = new Map();
  globalThis.fetch = async (request) => {
    if (request.cache === "no-store" || !request.url.endsWith(".csv")) return send(request);
    if (!kept.has(request.url)) kept.set(request.url, await (await send(request)).text());
    return Response.json(JSON.parse(kept.get(request.url)));
  };`;

test("the zone's cache never gives one user's response to another, or old data to a refresh", async () => {
  let serial = 0;
  const { origin, proxy } = await createFixture(
    [{ path: "/routed/*", ttl: 60, warm: ["/routed/warm.csv"] }],
    ({ headers }) => ({ body: [headers.cookie ?? serial++] }),
    { setup: ZONE_CACHE },
  );
  for (const path of ["/routed/export.csv", "/unrouted/export.csv"])
    for (const accept of ["application/json", "text/csv"])
      for (const cookie of ["user=a", "user=b"])
        expect((await proxy.get(path, { accept, cookie })).json).toEqual([cookie]);
  for (const _ of [1, 2]) await proxy.cron();
  expect((await proxy.get("/routed/warm.csv")).json).toEqual([1]);
  // Express answers no 304 to a request that says `no-cache`.
  expect(new Set(origin.requests.map(({ headers }) => headers["cache-control"]))).toEqual(new Set(["max-age=0"]));
});

describe("background work that is cancelled, and never runs its finally", () => {
  const routeTest = createSharedWorker();
  const neverRespond = () => {};
  const sendPartialBody = (_, response) =>
    void response.writeHead(200, { "content-type": "application/json" }).write('{"v":');
  const readValue = async (response) => unpack((await response).raw).v;

  for (const [when, stall] of Object.entries({ "before the headers": neverRespond, "in mid-body": sendPartialBody })) {
    routeTest(
      `a refresh that is cancelled ${when} blocks neither its waiters nor later requests`,
      { ttl: 60, staleWhileRevalidate: 60 },
      async ({ path, get, origin, proxy }) => {
        await get(MSGPACK);
        await proxy.idle();
        await proxy.advance(61);
        origin.handler = stall;
        expect(await readValue(get({ ...MSGPACK, ...CANCELLABLE }))).toBe(1);
        await waitUntil(() => origin.requests.length === 2);
        origin.handler = () => ({ body: { v: 2 } });
        // Another format has no stale cache entry, so it waits for the fetch that is about to be cancelled.
        const waiters = Promise.all(
          [1, 2, 3].map(async () => decode((await get({ accept: "application/cbor" })).raw).v),
        );
        await proxy.arrived(path, 5);
        await proxy.cancel();
        expect(await waiters).toEqual([2, 2, 2]);
        await proxy.idle();
        await proxy.advance(30);
        await get(MSGPACK);
        await proxy.idle();
        const later = await get(MSGPACK);
        expect([await readValue(later), later.headers["cache-status"]]).toEqual([2, "Wireshift; hit"]);
      },
    );

    routeTest(
      `a first fill whose client disconnects, and which is cancelled ${when}, hands over to its waiters`,
      { ttl: 60 },
      async ({ path, get, origin, proxy }) => {
        origin.handler = stall;
        get({ ...MSGPACK, ...CANCELLABLE });
        await waitUntil(() => origin.requests.length === 1);
        origin.handler = () => ({ body: { v: 2 } });
        const waiters = Promise.all([1, 2, 3].map(() => readValue(get(MSGPACK))));
        await proxy.arrived(path, 4);
        await proxy.cancel();
        expect(await waiters).toEqual([2, 2, 2]);
        await readValue(get(MSGPACK));
        await proxy.idle();
        expect((await get(MSGPACK)).headers["cache-status"]).toBe("Wireshift; hit");
      },
    );
  }

  routeTest("the memory of cancelled requests comes back", { ttl: 600 }, async ({ prefix, origin, proxy }) => {
    // It does not compress, and all of them together are more than the pool.
    const body = JSON.stringify(randomBytes(6e6).toString("base64"));
    origin.handler = () => ({ body });
    for (let index = 0; index < 5; index++) await proxy.get(`${prefix}/${index}`, { ...MSGPACK, ...cancelAfter(0) });
    await proxy.advance(30);
    // A response that is fully buffered has a length, and one that streams under pressure has none.
    expect((await proxy.get(`${prefix}/last`, MSGPACK)).headers).toHaveProperty("content-length");
  });
});

describe("an origin under the Worker's own host name", () => {
  /** A fetch enters the Worker again if it has fewer marks than this. Cloudflare sends on those of a request's handler. */
  const createReentrySetup = (marks) => `const send = globalThis.fetch;
    globalThis.fetch = (request) => request.headers.get("wireshift-loop").split(",").length < ${marks} ? env.SELF.fetch(request) : send(request);`;
  const startFixture = (marks, handler) =>
    createFixture([{ path: "/a", ttl: 600, warm: ["/a"] }], handler, {
      setup: createReentrySetup(marks),
      worker: { serviceBindings: { SELF: "proxy" } },
    });

  test("a refresh that enters the Worker again gets the origin's data, not its own cache entry", async () => {
    let v = 0;
    const { origin, proxy } = await startFixture(2, () => ({ body: [v] }));
    while (v++ < 3) {
      await proxy.admin("POST", "/warm");
      expect(unpack((await proxy.get("/a", MSGPACK)).raw)).toEqual([v]);
      await proxy.idle();
    }
    expect(origin.requests.map(({ headers }) => headers["wireshift-loop"].split(",").length)).toEqual([2, 2, 2]);
  });

  test("with no origin behind the name, the loop ends at once and is reported", async () => {
    const { origin, proxy } = await startFixture(100, () => ({ body: [1] }));
    await proxy.cron();
    expect((await proxy.status())[0]).toMatchObject({
      healthy: false,
      lastError: { message: "the origin answered 508" },
    });
    for (const path of ["/a", "/unmatched"])
      expect((await proxy.get(path)).json).toMatchObject({
        status: 508,
        detail: expect.stringContaining("host name of its own"),
      });
    expect(origin.requests).toEqual([]);
  });
});

describe("the client's codings as Cloudflare reports them", () => {
  // The header is always rewritten. `cf` has what the test puts in `test-cf`.
  const setup = `return (worker) => ({ fetch(request, ...rest) {
    const headers = new Headers(request.headers), cf = JSON.parse(headers.get("test-cf") ?? "{}");
    headers.delete("test-cf");
    headers.set("accept-encoding", "gzip, br");
    return worker.fetch(new Request(request, { headers, cf }), ...rest);
  } });`;
  const routeTest = createSharedWorker({ setup });
  const createCfHeaders = (clientAcceptEncoding) => ({
    "test-cf": JSON.stringify({ colo: "AKL", clientAcceptEncoding }),
  });
  const warmed = { ttl: 600, share: "public", warm: ["/a"], warmFormats: ["json"], deltas: true };

  routeTest(
    "without clientAcceptEncoding the response is compressed, and Cloudflare is left free to decode it",
    { ttl: 60 },
    async ({ get, proxy }) => {
      for (const [declared, coding, final] of [
        ["gzip", "gzip", true],
        [undefined, "br", false],
        [null, "br", false],
        ["", undefined, true],
        ["gzip, br", "br", true],
      ]) {
        const { headers, json } = await get(createCfHeaders(declared));
        expect(
          [json, headers["content-encoding"], /no-transform/.test(headers["cache-control"])],
          String(declared),
        ).toEqual([{ v: 1 }, coding, final]);
        await proxy.idle();
      }
    },
  );

  routeTest(
    "a client that names a dictionary gets a delta though dcz was dropped from its codings",
    warmed,
    async ({ path, get, origin, proxy }) => {
      const old = createPayload("geo", 2000);
      for (const body of [old, Buffer.concat([old, Buffer.from(" ")])]) {
        origin.handler = () => ({ body });
        await proxy.admin("POST", `/warm?url=${path}`);
      }
      const dictionaryHeaders = { "available-dictionary": `:${createHash("sha256").update(old).digest("base64")}:` };
      const getCoding = async (declared) =>
        (await get({ ...dictionaryHeaders, ...createCfHeaders(declared) })).headers["content-encoding"];
      expect([
        await getCoding("gzip, br"),
        await getCoding("gzip, br, dcb, dcz"),
        await getCoding("gzip, br, dcb"),
      ]).toEqual(["dcz", "dcz", "br"]);
      expect(await getCoding(undefined)).toBe("dcz");
    },
  );

  routeTest("Vary: * goes to Chromium alone", warmed, async ({ get, proxy }) => {
    for (const [headers, hasWildcard] of [
      [{ "user-agent": "okhttp/5" }, false],
      [{ "sec-ch-ua": '"Chromium";v="140"' }, true],
      [{ "sec-fetch-mode": "cors" }, false],
    ]) {
      const response = (await get({ ...headers, ...createCfHeaders("gzip, br") })).headers;
      expect([response.vary.includes("*"), response["cache-control"].includes("max-age=600")]).toEqual([
        hasWildcard,
        !hasWildcard,
      ]);
      await proxy.idle();
    }
  });
});

test("a write and a purge make a constant few Cache API calls, whatever the formats and views", async () => {
  const setup = `let callCount = 0;
    for (const name of ["match", "put", "delete"]) {
      const call = Cache.prototype[name];
      Cache.prototype[name] = function (...args) { callCount++; return call.apply(this, args); };
    }
    return (worker) => ({ fetch: (request, ...rest) =>
      request.url.endsWith("/count") ? Response.json([callCount, (callCount = 0)][0]) : worker.fetch(request, ...rest) });`;
  const views = { a: { drop: ["$.a"] }, b: { drop: ["$.b"] } };
  const { proxy } = await createFixture([{ path: "/*", ttl: 60, views }], () => ({ body: [1] }), { setup });
  const countCalls = async () => (await proxy.idle().then(() => proxy.get("/count"))).json;
  await proxy.get("/a", MSGPACK, { method: "PUT" });
  expect(await countCalls()).toBeLessThanOrEqual(4);
  await proxy.admin("POST", "/purge?url=/a");
  expect(await countCalls()).toBeLessThanOrEqual(8);
});

describe("the Durable Object", () => {
  // A request for `?mark=retryable&times=2` makes that many calls for a warmed URL fail with those marks.
  const setup = `const namespace = Object.getPrototypeOf(env.WARM_STORE), { getByName } = namespace;
    let marks = [], times = 0, calls = 0; const hints = new Set();
    namespace.getByName = function (name, options) {
      hints.add(options?.locationHint + " " + options?.retry?.maxRetries);
      if (name === "journal" || calls++ >= times) return getByName.call(this, name, options);
      return { fetch: () => Promise.reject(Object.assign(new Error("down"), Object.fromEntries(marks.map((mark) => [mark, true])))) };
    };
    return (worker) => ({ async fetch(request, ...rest) {
      const { searchParams } = new URL(request.url);
      [marks, times, calls] = [searchParams.getAll("mark"), Number(searchParams.get("times")), 0];
      const response = await worker.fetch(request, ...rest);
      response.headers.set("calls", calls);
      response.headers.set("hints", [...hints]);
      return response;
    } });`;
  const routeTest = createSharedWorker({ setup, bindings: { WARM_STORE_LOCATION: "weur" } });

  for (const [failures, calls, isAnswered] of [
    ["mark=retryable&times=2", 3, true],
    ["mark=retryable&times=9", 3, false],
    ["mark=retryable&mark=overloaded&times=9", 1, false],
    ["times=9", 1, false],
  ])
    routeTest(
      `with errors of ${failures}, is called ${calls} times, near WARM_STORE_LOCATION and without retries by the runtime`,
      { ttl: 60, query: [], warm: ["/a"] },
      async ({ path, proxy }) => {
        const { json, headers } = await proxy.get(`${path}?${failures}`);
        expect([json, Number(headers.calls), headers.hints]).toEqual([{ v: 1 }, calls, "weur 0"]);
        expect(headers["cache-status"]).toMatch(isAnswered ? /^WarmStore; fwd=uri-miss/ : /^WarmStore; fwd=bypass/);
      },
    );
});

test("wrangler reads that logs keep no queries, and that Workers Cache is off", () => {
  expect(unstable_readConfig({ config: `${root}/wrangler.toml` })).toMatchObject({
    observability: { redact_query_string: true },
    cache: { enabled: false },
  });
});

describe("a put that was interrupted, whose first bytes the Cache API keeps", () => {
  // Writes half of each body of over 100 bytes, and fails.
  const setup = `const { put } = Cache.prototype;
    Cache.prototype.put = async function (url, response) {
      const bytes = await response.clone().bytes();
      if (bytes.length < 100 || url.endsWith("journal")) return put.call(this, url, response);
      const { readable, writable } = new FixedLengthStream(bytes.length), writer = writable.getWriter();
      writer.write(bytes.subarray(0, bytes.length / 2)).then(() => scheduler.wait(20)).then(() => writer.abort(new Error("cancelled")));
      await put.call(this, url, new Response(readable, response)).catch(() => {});
      await scheduler.wait(50);
      throw new Error("interrupted");
    };`;
  const routeTest = createSharedWorker({ setup });

  for (const rowCount of [20, 5000])
    for (const ageSeconds of [0, 61])
      routeTest(
        `is never served (${rowCount} rows, after ${ageSeconds} s)`,
        { ttl: 60 },
        async ({ get, origin, proxy }) => {
          const body = createPayload("geo", rowCount);
          origin.handler = () => ({ body });
          await get();
          await proxy.idle();
          await proxy.advance(ageSeconds);
          expect((await get()).raw.length).toBe(body.length);
        },
      );
});
