import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { load, watch } from "../../src/client/index.ts";
import { parseWideJson } from "../../src/client/wide-json.ts";
import { createRandom } from "../../src/demo/workloads.ts";
import { DELTA_QUEUE, MAX_HISTORY_SECONDS, MAX_PATCH_COLUMNS } from "../../src/limits.ts";
import { createStations, startFeeds } from "../support/feeds.ts";
import { NO_EDGE } from "../support/fixture.ts";
import { createArray, createRandomValue, editRandomly } from "../support/random-edits.ts";
import { createPayload } from "../support/workloads.ts";
import { stringifyExact } from "../unit/patches.ts";

const PATCH = "application/vnd.wireshift.patch";
const POINTS = JSON.parse(createPayload("geo", 1000));
const views = { counts: { drop: ["$.stations[*].id"] } };
const common = { ttl: 600, deltas: true, views };
const getTenant = (request) => ({ partition: request.headers.get("authorization").split(":")[0] });
const routes = [
  { ...common, path: "/warm/*", warm: createArray(20, (index) => `/warm/${index}`), warmFormats: ["msgpack"] },
  { ...common, path: "/cold/*" },
  { ...common, path: "/user/*", share: "user" },
  { ...common, path: "/tenant/*", share: getTenant },
  { ...common, path: "/json/*", formats: [] },
  { path: "/asks/*", deltas: true },
  { path: "/off/*", ttl: 600 },
];

let feeds;
const used = {};
/** A path that no test has used. */
function createUniquePath(kind) {
  used[kind] = (used[kind] ?? -1) + 1;
  return `/${kind}/${used[kind]}`;
}
const createAuthHeaders = (user) => ({ authorization: user });
const createPatchHeaders = (base, headers = {}) => ({
  accept: `${PATCH};v=1;base=${base}, application/json`,
  ...headers,
});
const getResultKind = ({ format, notModified }) => (notModified ? 304 : format === "patch" ? "patch" : "whole");

/** Records each cache write, each read of an earlier version and each call to a Durable Object. /work lists them. */
const WATCHED = `const work = [], noting = (object, method, only = /./) => {
    const real = object[method];
    if (real) object[method] = function (name, ...rest) { if (only.test(name)) work.push(name); return real.call(this, name, ...rest); };
  };
  noting(Cache.prototype, "put");
  noting(Cache.prototype, "match", /versions/);
  noting(Object.getPrototypeOf(env.WARM_STORE ?? {}), "getByName");
  return (worker) => ({ ...worker, async fetch(request, ...rest) {
    const { pathname, search } = new URL(request.url);
    if (pathname === "/evict") {
      const remove = async () => (await caches.open("wireshift")).delete(search.slice(1));
      return Response.json(await remove().catch(remove));
    }
    if (pathname !== "/work") return worker.fetch(request, ...rest);
    return Response.json(work.splice(0).filter((name) => !/journal|probe/.test(name)));
  } });`;
const takeWorkLog = () => feeds.proxy.idle().then(async () => (await feeds.proxy.get("/work")).json);

beforeAll(async () => {
  feeds = await startFeeds(routes, { setup: WATCHED });
});
afterAll(() => feeds.close());

/** A result for the first version, and a proxy whose origin has moved on to the second. */
async function loadThenChange(kind, { query = "", headers = {}, originResponse = {}, using = feeds } = {}) {
  const path = createUniquePath(kind);
  const url = using.publish(path, { ...originResponse, body: createStations(1) }) + query;
  const since = await load(url, { headers });
  await using.write(path, { ...originResponse, body: createStations(2) }, headers);
  return { path, url, since };
}

describe.each([
  ["warm", {}],
  ["cold", {}],
  ["user", createAuthHeaders("ann")],
  ["tenant", createAuthHeaders("acme:ann")],
])("on a %s URL", (kind, headers) => {
  const isPrivate = "authorization" in headers;

  test("every earlier version is patched across writes, and the current one is confirmed", async () => {
    const { path, url, since } = await loadThenChange(kind, { headers });
    const previousResults = [since];
    for (const count of [2, 3, 4, 1]) {
      await feeds.write(path, { body: createStations(count) }, headers);
      const results = [];
      for (const since of previousResults) results.push(await load(url, { since, headers }));
      expect(results.map(getResultKind)).toEqual(
        previousResults.map(({ data }) => (data.updated === count ? 304 : "patch")),
      );
      for (const { data, version, response } of results) {
        expect([data, version]).toEqual([createStations(count), results[0].version]);
        expect(response.headers.get("cache-control")).toBe(`${isPrivate ? "private, " : ""}no-transform, no-store`);
        expect(response.headers.get("etag")).toContain(`"${version}.`);
      }
      expect(results[0].data.stations[9]).toBe(since.data.stations[9]);
      previousResults.push(results[0]);
    }
  });

  test("a view has versions and patches of its own, the same in columns and JSON", async () => {
    const { path, url, since } = await loadThenChange(kind, { headers, query: "?_view=counts" });
    const patched = await load(url, { since, headers });
    expect([patched.format, patched.data.stations[0]]).toEqual(["patch", { name: "Station 0", count: 2 }]);
    const get = (query, more = {}) => feeds.proxy.get(path + query, { ...headers, ...more });
    for (const query of ["?_view=counts", "?_view=counts&_format=columns"])
      expect((await get(query)).headers["wireshift-version"]).toBe(patched.version);
    expect(patched.data).toEqual((await get("?_view=counts")).json);
    for (const { version } of [since, patched])
      expect((await get("", createPatchHeaders(version))).json).toEqual(createStations(2));
  });

  test.each(["url", "prefix", "tag"])("a purge by %s drops earlier versions and their patches", async (by) => {
    const response = { headers: { "wireshift-tag": `all,${kind}-${by}` } };
    const { path, url, since } = await loadThenChange(kind, { headers, originResponse: response });
    expect((await load(url, { since, headers })).format).toBe("patch");
    await feeds.proxy.idle();
    await feeds.proxy.admin("POST", `/purge?${by}=${by === "tag" ? `${kind}-tag` : path}`);
    const whole = await load(url, { since, headers });
    await feeds.write(path, { ...response, body: createStations(3) }, headers);
    const later = [await load(url, { since, headers }), await load(url, { since: whole, headers })];
    expect([whole, ...later].map(getResultKind)).toEqual(["whole", "whole", "patch"]);
  });

  test("a patch is made once, and unknown versions and no-cache cause no work at all", async () => {
    const { path, since } = await loadThenChange(kind, { headers });
    const get = (base) => feeds.proxy.get(path, createPatchHeaders(base, { ...headers, "cache-control": "no-cache" }));
    const first = await Promise.all(createArray(5, () => get(since.version)));
    expect(first.map((response) => response.headers["content-type"])).toEqual(createArray(5, () => PATCH));
    expect((await takeWorkLog()).filter((name) => name.includes("/patch.identity/"))).toHaveLength(1);
    const { length } = feeds.origin.requests;
    expect(feeds.origin.requests.at(-1).headers["cache-control"]).toBe("max-age=0");

    expect((await get(since.version)).raw).toEqual(first[0].raw);
    for (const base of [...createArray(20, (index) => `v${index}`), "", "../json", '"a b"', "x".repeat(23)])
      expect((await get(base)).json).toEqual(createStations(2));
    expect([await takeWorkLog(), feeds.origin.requests.length]).toEqual([[], length]);
  });
});

test.each(["warm", "cold"])("base plus patch is the new document, for random edits on a %s URL", async (kind) => {
  const rng = createRandom(7);
  const path = createUniquePath(kind);
  const kinds = [];
  const previousResults = [];
  let value = createArray(8, () => createRandomValue(rng));
  for (let step = 0; step < 24; step++) {
    value = value.map((each) => editRandomly(each, rng, rng.pick([0, 0.02, 0.2])));
    const body = stringifyExact({ ballast: createStations(0), value });
    const url = await feeds.write(path, { body });
    const result = await load(url, {
      since: rng.pick(previousResults),
      headers: { "accept-encoding": rng.pick(["br", "gzip"]) },
    });
    expect(stringifyExact(result.data)).toBe(stringifyExact(parseWideJson(Buffer.from(body))));
    previousResults.push(result);
    kinds.push(getResultKind(result));
  }
  expect(kinds.filter((each) => each === "patch").length).toBeGreaterThan(16);
});

test.each([
  ["user", createAuthHeaders("ann"), createAuthHeaders("bob")],
  ["user", createAuthHeaders("ann"), {}],
  ["user", {}, createAuthHeaders("ann")],
  ["tenant", createAuthHeaders("acme:ann"), createAuthHeaders("zenith:bob")],
  ["cold", { "accept-language": "en" }, { "accept-language": "fr" }],
])("on a %s URL, the versions of %o are no base for %o", async (kind, one, other) => {
  const path = createUniquePath(kind);
  const getOwner = (headers) => headers.authorization ?? (kind === "cold" && headers["accept-language"]) ?? "";
  const createVersion = (count) => (request) => ({
    headers: { vary: "Accept-Language" },
    body: createStations(count, getOwner(request.headers)),
  });
  const url = feeds.publish(path, createVersion(1));
  const [firstResult, secondResult] = [await load(url, { headers: one }), await load(url, { headers: other })];
  for (const headers of [one, other]) await feeds.write(path, createVersion(2), headers);
  const results = [
    await load(url, { since: firstResult, headers: one }),
    await load(url, { since: firstResult, headers: other }),
    await load(url, { since: secondResult, headers: other }),
  ];
  expect(results.map(getResultKind)).toEqual(["patch", "whole", "patch"]);
  expect(results.map(({ data }) => data)).toEqual(
    [one, other, other].map((headers) => createStations(2, getOwner(headers))),
  );
});

test.each(["warm", "cold"])("on a %s URL, concurrent requests for many versions block no other", async (kind) => {
  const [path, other] = [createUniquePath(kind), createUniquePath("off")];
  const createVersion = (count) => ({ body: { count, points: POINTS } });
  const versions = [];
  for (let count = 0; count <= 2 * DELTA_QUEUE.length; count++) {
    await feeds.write(path, createVersion(count));
    versions.push(await load(feeds.proxy.url + path));
  }
  const { data } = versions.pop();
  await load(feeds.publish(other, { body: [1] }));
  await load(feeds.proxy.url + path, { since: versions[0] });
  const order = [];
  const concurrentRequests = versions.map((since) => load(since.url, { since }).finally(() => order.push("crowd")));
  await Promise.race(concurrentRequests);
  await feeds.proxy.get(other).then(() => order.push("other"));
  for (const result of await Promise.all(concurrentRequests))
    expect(JSON.stringify(result.data)).toBe(JSON.stringify(data));
  expect(order.at(-1)).toBe("crowd");
  // A request that found the queue full gets a patch later.
  for (const since of versions.slice(-3)) expect((await load(since.url, { since })).format).toBe("patch");
});

test("a version that the cache has dropped gives the whole document", async () => {
  await takeWorkLog();
  const { url, since } = await loadThenChange("cold");
  const stored = (await takeWorkLog()).find((name) => name.endsWith(since.version));
  expect((await feeds.proxy.get(`/evict?${stored}`)).json).toBe(true);
  const result = await load(url, { since });
  expect([getResultKind(result), result.data]).toEqual(["whole", createStations(2)]);
});

test.each(["warm", "cold"])("on a %s URL, a tag that only an earlier version had drops it", async (kind) => {
  const path = createUniquePath(kind);
  const url = feeds.publish(path, { headers: { "surrogate-key": "gone" }, body: createStations(1) });
  const since = await load(url);
  expect(getResultKind(await load(await feeds.write(path, { body: createStations(2) }), { since }))).toBe("patch");
  await feeds.proxy.idle();
  await feeds.proxy.admin("POST", "/purge?tag=gone");
  expect(getResultKind(await load(url, { since }))).toBe("whole");
  expect(getResultKind(await load(await feeds.write(path, { body: createStations(3) }), { since }))).toBe("whole");
});

test.each(["warm", "cold"])("other charsets, byte-order marks and lines are patched on a %s URL", async (kind) => {
  const path = createUniquePath(kind);
  const createRows = (count) => createStations(count, "é").stations;
  const responses = [
    ["application/json; charset=iso-8859-1", Buffer.from(JSON.stringify(createRows(0)), "latin1")],
    [
      "application/x-ndjson",
      createRows(1)
        .map((each) => `${JSON.stringify(each)}\r\n`)
        .join(""),
    ],
    ["application/json", `\ufeff${JSON.stringify(createRows(2), null, 2)}`],
  ];
  let since;
  for (const [count, [type, body]] of responses.entries()) {
    since = await load(await feeds.write(path, { headers: { "content-type": type }, body }), { since });
    expect([getResultKind(since), since.data]).toEqual([count ? "patch" : "whole", createRows(count)]);
  }
});

test.each(["warm", "cold"])("on a %s URL, no patch is sent that is larger, or retried that failed", async (kind) => {
  const path = createUniquePath(kind);
  const tiny = await load(await feeds.write(path, { body: [1] }));
  expect(await load(await feeds.write(path, { body: [2] }), { since: tiny })).toMatchObject({ format: "json" });

  const createWideRows = (value) =>
    createArray(2, () => Object.fromEntries(createArray(MAX_PATCH_COLUMNS + 1, (key) => [`k${key}`, value])));
  const unpatchable = `[1e999,${JSON.stringify(createWideRows(1))}]`;
  const { version } = await load(await feeds.write(path, { body: createWideRows(0) }));
  await feeds.write(path, { body: unpatchable });
  const get = () => feeds.proxy.get(path, createPatchHeaders(version));
  expect(`${(await get()).bytes}`).toBe(unpatchable);
  await takeWorkLog();
  const { headers } = await get();
  expect([headers["content-type"], await takeWorkLog()]).toEqual(["application/json", []]);
});

test("JSON that arrives slowly has its permanent version", async () => {
  const path = createUniquePath("json");
  const text = JSON.stringify(createStations(1));
  const { handler } = feeds.origin;
  feeds.origin.handler = (_, response) => {
    feeds.origin.handler = handler;
    response.writeHead(200, { "content-type": "application/json" }).write(text.slice(0, 99));
    setTimeout(() => response.end(text.slice(99)), 150);
  };
  const since = await load(feeds.proxy.url + path);
  expect(since.format).toBe("json");
  expect(getResultKind(await load(await feeds.write(path, { body: createStations(2) }), { since }))).toBe("patch");
});

test("watch follows an origin that must be revalidated each time, across web origins", async () => {
  const path = createUniquePath("asks");
  const headers = { "cache-control": "no-cache", "access-control-allow-origin": "*" };
  const url = feeds.publish(path, { headers, body: createStations(1) });
  const notifications = [];
  function onData(data, result) {
    notifications.push([getResultKind(result), data]);
    expect(result.response.headers.get("access-control-expose-headers")).toMatch(/date.*wireshift-version/);
    feeds.publish(path, { headers, body: createStations(Math.min(3, data.updated + 1)) });
  }
  const onError = vi.fn();
  onTestFinished(watch(url, { every: 0.002, onData, onError }));
  const countOriginRequests = () => feeds.origin.requests.filter((request) => request.url === path).length;
  await vi.waitUntil(() => countOriginRequests() > 6, { interval: 5, timeout: 20_000 });
  expect(notifications).toEqual(createArray(3, (index) => [index ? "patch" : "whole", createStations(index + 1)]));
  expect(onError).not.toHaveBeenCalled();
});

test.each([
  ["a route without deltas", "off", {}],
  ["a private request", "cold", createAuthHeaders("ann")],
  ["a format that takes no patch", "cold", { accept: "application/cbor" }],
])("%s names no version, not even the origin's", async (_, kind, headers) => {
  const path = createUniquePath(kind);
  feeds.publish(path, { headers: { "wireshift-version": "theirs" }, body: createStations(1) });
  const response = await feeds.proxy.get(path, createPatchHeaders("theirs", headers));
  expect([response.status, response.headers["wireshift-version"]]).toEqual([200, undefined]);
});

test.each([
  [`${PATCH}; V=1; Base="BASE"`.toUpperCase(), PATCH],
  [`application/json, ${PATCH};base=BASE`, PATCH],
  [`${PATCH};v=2;base=BASE, application/json`, "application/json"],
  [`${PATCH};v=1;base=BASE;q=0, application/json`, "application/json"],
])("Accept: %s gets %s", async (accept, type) => {
  const { path, since } = await loadThenChange("cold");
  const response = await feeds.proxy.get(path, { accept: accept.replace(/(?<=="?)BASE/, since.version) });
  expect(response.headers["content-type"]).toBe(type);
});

test.each(["warm", "cold"])("on a %s URL, a version lasts for two days after the next one came", async (kind) => {
  const { path, url, since } = await loadThenChange(kind);
  const second = await load(url, { since });
  await feeds.proxy.idle();
  await feeds.proxy.advance(MAX_HISTORY_SECONDS + 1);
  await feeds.write(path, { body: createStations(3) });
  expect([await load(url, { since }), await load(url, { since: second })].map(getResultKind)).toEqual([
    "whole",
    "patch",
  ]);
});

test("without a WarmStore, a purge drops the earlier versions of every partition", async () => {
  const using = await startFeeds(routes.slice(1), { worker: { durableObjects: {} } });
  onTestFinished(using.close);
  for (const [kind, headers] of Object.entries({ cold: {}, user: createAuthHeaders("ann") })) {
    const { path, url, since } = await loadThenChange(kind, { headers, using });
    expect(getResultKind(await load(url, { since, headers }))).toBe("patch");
    await using.proxy.idle();
    await using.proxy.admin("POST", `/purge?url=${path}`);
    await using.write(path, { body: createStations(2) }, headers);
    expect(getResultKind(await load(url, { since, headers }))).toBe("whole");
  }
});

test("with no edge cache, a warmed URL still has patches, and any other its 304s", async () => {
  const using = await startFeeds(routes, NO_EDGE);
  onTestFinished(using.close);
  for (const [kind, expected] of Object.entries({ warm: "patch", cold: "whole" })) {
    const { url, since } = await loadThenChange(kind, { using });
    const second = await load(url, { since });
    expect([getResultKind(second), second.data]).toEqual([expected, createStations(2)]);
    expect(getResultKind(await load(url, { since: second }))).toBe(304);
  }
});

test("a deploy keeps the earlier versions, unless it changes a view", async () => {
  const { port } = new URL(feeds.proxy.url);
  const worker = { unsafeDirectSockets: [{ host: "127.0.0.1", port: Number(port) }] };
  const { url, since } = await loadThenChange("warm", { query: "?_view=counts" });
  await feeds.proxy.idle();
  await feeds.proxy.redeploy({ worker });
  const second = await load(url, { since });
  await feeds.proxy.redeploy({
    worker,
    options: { routes: [{ ...routes[0], views: { counts: { keep: ["$.updated"] } } }] },
  });
  expect([second.format, (await load(url, { since: second })).data]).toEqual(["patch", { updated: 2 }]);
});
