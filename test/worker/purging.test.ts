// Purges by URL, prefix and tag, through the journal.

import { beforeEach, describe, expect, test } from "vitest";
import { JOURNAL } from "../../src/limits.ts";
import { MSGPACK } from "../support/fixture.ts";
import { createFleet, selectIsolate } from "../support/fleet.ts";
import { createGatedHandler, waitUntil } from "../support/waiting.ts";

const HOUR = 3600;
const routes = [
  { path: "/items/:id", ttl: HOUR, views: { v: { keep: ["$.version"] } }, query: { ignore: ["utm"] } },
  { path: "/me/*", share: "user", ttl: HOUR },
  { path: "/warm/*", ttl: HOUR, warm: ["/warm/a", "/warm/race", "/warm/written"] },
  { path: "/*", ttl: HOUR },
];
const fixture = createFleet(routes);
const { read, write, purge, updateTestState } = fixture;
const ANN = { authorization: "Bearer ann" };

let version = 0;
const handleApiRequest = ({ url }) => ({
  headers: { "wireshift-tag": `All, tag${url.split("?")[0]}` },
  body: { version },
});
beforeEach(async () => {
  fixture.origin.handler = handleApiRequest;
  // Past the second in which a cache entry counts as older than an earlier test's purge.
  await fixture.proxy.advance(10);
  version++;
});

const isNew = async (path, headers = {}) => (await read(path, headers)).json.version === version;
const LOCATIONS = [selectIsolate("ams", 1), selectIsolate("ams", 2), selectIsolate("syd"), {}];

/** Stores a cache entry in each of LOCATIONS, and then changes the origin's data. */
async function cacheEverywhere(...requests) {
  for (const location of LOCATIONS)
    for (const [path, headers] of requests) await read(path, { ...headers, ...location });
  version++;
}

describe("within 10 s a purge reaches every data centre, partition and view, and nothing else", () => {
  test.each([
    ["url", "/items/1", "/items/1?_view=v", "/items/12"],
    ["url", "/me/1", "/me/1", "/me/1?page=2"],
    ["url", "/a@b", "/a%40b", "/a@bc"],
    ["prefix", "/items/2", "/items/23?x=1", "/items/32"],
    ["prefix", "/me/café", "/me/caf%c3%a9/menu", "/me/cafe"],
    ["prefix", "/warm/", "/warm/a", "/warmer"],
    ["tag", "TAG/me/3, other", "/me/3", "/me/4"],
    ["tag", "tag/warm/a", "/warm/a", "/warm/b"],
  ])("%s=%s", async (by, text, purged, spared) => {
    const headers = purged.startsWith("/me") ? ANN : {};
    await cacheEverywhere([purged, headers], [spared, headers]);
    const { status, json } = await purge(by, text);
    expect([status, json.withinSeconds]).toEqual([200, 10]);
    expect(await isNew(purged, headers)).toBe(true);
    await fixture.proxy.advance(9);
    for (const location of LOCATIONS)
      expect([
        await isNew(purged, { ...headers, ...location }),
        await isNew(spared, { ...headers, ...location }),
      ]).toEqual([true, false]);
    const again = await read(purged, { ...headers, ...selectIsolate("syd") });
    expect(again.headers["cache-status"]).toBe("Wireshift; hit");
  });

  test("from the origin's response to a write, by Surrogate-Key too, and clients see neither header", async () => {
    fixture.origin.handler = ({ method }) => ({
      headers: method === "GET" ? { "surrogate-key": "k1 k2" } : { "wireshift-purge": "k0, k2" },
      body: { version },
    });
    await cacheEverywhere(["/keyed"]);
    for (const accept of ["application/json", "application/msgpack", "text/html"])
      expect(Object.keys((await write("/other", { accept })).headers)).not.toContain("wireshift-purge");
    await fixture.proxy.advance(9);
    for (const location of LOCATIONS) expect(await isNew("/keyed", location)).toBe(true);
    expect((await read("/keyed")).headers["surrogate-key"]).toBeUndefined();
  });

  test("but not from a client's own header, nor from the response to a read", async () => {
    await cacheEverywhere(["/kept"]);
    fixture.origin.handler = ({ method, headers }) => ({
      headers: { "wireshift-purge": method === "GET" ? "all" : (headers["wireshift-purge"] ?? "") },
      body: [],
    });
    await write("/other", { "wireshift-purge": "all" });
    expect((await read("/reader")).headers["wireshift-purge"]).toBeUndefined();
    expect(await isNew("/kept")).toBe(false);
  });
});

describe("a purge invalidates a fetch in progress", () => {
  function createGatedOldHandler() {
    const old = version++;
    return createGatedHandler((request) => ({ ...handleApiRequest(request), body: { version: old } }));
  }

  test.each([
    ["url", "/race/1", "/race/1"],
    ["tag", "tag/race/2", "/race/2"],
  ])("by %s, in another data centre, for later requests and for those that would join it", async (by, text, path) => {
    const slow = createGatedOldHandler();
    fixture.origin.handler = slow;
    const before = fixture.proxy.get(path, selectIsolate("syd"));
    await waitUntil(() => fixture.origin.requests.length === 1);
    fixture.origin.handler = handleApiRequest;
    await purge(by, text);
    await fixture.proxy.advance(10);
    const waiter = fixture.proxy.get(path, selectIsolate("syd"));
    await fixture.proxy.arrived(path, 2);
    slow.open();
    expect([(await before).status, (await waiter).json.version]).toEqual([200, version]);
    await fixture.proxy.idle();
    expect(await isNew(path, selectIsolate("syd", 2))).toBe(true);
  });

  test("in the WarmStore, which received the purge before it had anything to drop", async () => {
    const slow = createGatedOldHandler();
    fixture.origin.handler = slow;
    const refresh = fixture.proxy.admin("POST", "/warm?url=/warm/race");
    await waitUntil(() => fixture.origin.requests.length === 1);
    fixture.origin.handler = handleApiRequest;
    await purge("tag", "tag/warm/race");
    await fixture.proxy.status();
    slow.open();
    await refresh;
    expect(await isNew("/warm/race")).toBe(true);
  });
});

describe("the journal", () => {
  test("is fetched once by a data centre, however many isolates it has", async () => {
    const readAll = async () => {
      for (let isolate = 0; isolate < 8; isolate++) await read("/busy", selectIsolate("lhr", isolate));
    };
    await readAll();
    expect((await updateTestState()).journalCalls).toBe(1);
    await fixture.proxy.advance(6);
    await readAll();
    expect([(await updateTestState()).journalCalls, fixture.origin.requests.length]).toEqual([2, 1]);
  });

  test("when it is unreachable, the origin answers, a purge says that it failed, and status says why", async () => {
    await cacheEverywhere(["/outage"], ["/warm/a"]);
    await updateTestState({ journal: "down" });
    const failed = [await purge("tag", "all"), await purge("url", "/me/1")];
    expect(failed.map(({ status, json }) => [status, json])).toEqual([
      [502, { tag: "all", everywhere: "failed" }],
      [502, expect.objectContaining({ otherDataCentres: "failed", partitions: "failed" })],
    ]);
    expect((await fixture.proxy.admin("GET", "/status")).json).toMatchObject({
      healthy: false,
      problems: [{ journalError: "no route" }],
    });
    await fixture.proxy.advance(9);
    for (const path of ["/outage", "/warm/a"]) expect(await isNew(path, selectIsolate("syd"))).toBe(true);
    // A cache entry too young to have missed a purge by 10 s still shields the origin.
    expect((await read("/outage", selectIsolate("syd"))).headers["cache-status"]).toBe("Wireshift; hit");
    await fixture.proxy.advance(9);
    fixture.origin.handler = () => ({ status: 503 });
    expect((await read("/outage", selectIsolate("syd"))).status).toBe(503);
  });

  test("when it hangs, only the first requests wait for it", async () => {
    await read("/hang", selectIsolate("syd"));
    version++;
    await updateTestState({ journal: "hung", journalCalls: 0 });
    await fixture.proxy.advance(10);
    const first = fixture.proxy.get("/hang", selectIsolate("syd"));
    await waitUntil(async () => (await updateTestState()).journalCalls === 1);
    await fixture.proxy.elapse(2);
    expect((await first).json.version).toBe(version);
    await fixture.proxy.idle();
    await fixture.proxy.advance(1);
    const { headers } = await fixture.proxy.get("/hang", selectIsolate("syd"));
    const getLogLines = () => fixture.proxy.logs.filter((line) => line.includes('"/hang"'));
    await waitUntil(() => getLogLines().length === 3);
    // It was answered before its own attempt could time out.
    expect([headers["cache-status"], JSON.parse(getLogLines()[2]).problems]).toEqual(["Wireshift; hit", undefined]);
    await fixture.proxy.elapse(2);
  });

  test("an outage loses neither a write to a warmed URL nor the origin's purge", async () => {
    await cacheEverywhere(["/warm/written"], ["/tagged"]);
    await fixture.proxy.advance(10);
    await updateTestState({ journal: "down" });
    fixture.origin.handler = () => ({ headers: { "wireshift-purge": "tag/tagged" }, body: {} });
    expect((await write("/warm/written")).status).toBe(200);
    fixture.origin.handler = handleApiRequest;
    await updateTestState({ journal: "up" });
    await fixture.proxy.elapse(1);
    await fixture.proxy.idle();
    expect([await isNew("/warm/written", selectIsolate("new")), await isNew("/tagged")]).toEqual([true, true]);
  });

  test("stays bounded, and a purge that it has evicted still applies", async () => {
    await cacheEverywhere(["/forgotten"], ["/warm/a"]);
    await purge("tag", "tag/forgotten,tag/warm/a");
    for (let call = 0; call < 12; call++)
      await purge("tag", Array.from({ length: 100 }, (_, index) => `t${call}-${index}`).join());
    expect((await fixture.proxy.admin("GET", "/status")).json.journal).toEqual({
      entries: JOURNAL.entries,
      purgedAllBefore: expect.any(String),
    });
    await fixture.proxy.advance(9);
    for (const path of ["/forgotten", "/warm/a"]) expect(await isNew(path, selectIsolate("syd"))).toBe(true);
    expect((await read("/forgotten", selectIsolate("syd"))).headers["cache-status"]).toBe("Wireshift; hit");
  });
});

test.each([
  ["url=/items/*", /not a pattern.*`prefix`/],
  ["url=/items/:id", /not a pattern.*`prefix`/],
  ["prefix=/items/*", /already covers/],
  ["tag=item-*", /takes no \*/],
  ["url=/items/1?a=1&b=2", /& is %26/],
  ["url=/items/1?q=a+b", /\+ is %2B/],
  ["tag=a&tag=b", /one parameter/],
  ["tags=a", /one parameter/],
  ["tag=,", /1 to 100 tags/],
  ["prefix=items", /starts with "\/"/],
  ["prefix=/items?x", /has no query/],
  ["url=https://ams.test/items/1", /starting with "\/"/],
])("purge?%s is refused with the remedy", async (query, remedy) => {
  const { status, json } = await fixture.proxy.admin("POST", `/purge?${query}`);
  expect([status, json.detail]).toEqual([400, expect.stringMatching(remedy)]);
});

test("a rollback does not bring back what was purged under other rules", async () => {
  const withRules = (rules) => ({ options: { routes: [{ path: "/items/:id", ttl: HOUR, ...rules }] } });
  await fixture.proxy.redeploy(withRules({}));
  await cacheEverywhere(["/items/9?utm=1"], ["/items/8"]);
  await fixture.proxy.redeploy(withRules({ query: { ignore: ["utm"] }, formats: ["cbor"] }));
  await purge("url", "/items/9?utm=1");
  await fixture.proxy.redeploy(withRules({}));
  await fixture.proxy.advance(9);
  expect([await isNew("/items/9?utm=1", selectIsolate("syd")), await isNew("/items/8", selectIsolate("syd"))]).toEqual([
    true,
    false,
  ]);
});

test("without a WarmStore, a purge claims only this data centre's shared cache entries", async () => {
  await fixture.proxy.redeploy({ options: { routes: routes.slice(0, 2) }, worker: { durableObjects: {} } });
  await read("/me/1", MSGPACK);
  const notReached = expect.stringMatching(/^not reached: bind WARM_STORE/);
  expect((await purge("url", "/me/1")).json).toEqual({
    url: "/me/1",
    thisDataCentre: "purged",
    warmStore: "not warmed",
    otherDataCentres: notReached,
    partitions: notReached,
  });
  await read("/me/1", MSGPACK);
  expect(fixture.origin.requests).toHaveLength(2);
  expect((await purge("tag", "all")).json).toMatchObject({ status: 400, detail: expect.stringMatching(/WARM_STORE/) });
});
