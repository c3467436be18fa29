import { expect, test } from "vitest";
import { createFixture, MSGPACK } from "../support/fixture.ts";
import { createGatedHandler } from "../support/waiting.ts";

const routes = [{ path: "/a", ttl: 60, warm: ["/a?x=1"] }];
const CALLS = [
  ["GET", "/status"],
  ["POST", "/warm"],
  ["POST", "/purge?url=/a"],
];

test("admin calls need the token, and do not exist without one", async () => {
  const { origin, proxy } = await createFixture(routes, () => ({ body: [] }));
  const getStatuses = (authorization) =>
    Promise.all(
      CALLS.map(
        async ([method, path]) => (await proxy.get(`/_wireshift${path}`, { authorization }, { method })).status,
      ),
    );
  for (const invalid of ["", "Bearer ", "Bearer admin-secre", "admin-secret"])
    expect(await getStatuses(invalid)).toEqual([401, 401, 401]);
  await proxy.redeploy({ bindings: { ADMIN_TOKEN: undefined } });
  for (const any of ["Bearer ", "Bearer undefined", "Bearer admin-secret"])
    expect(await getStatuses(any)).toEqual([404, 404, 404]);
  expect(origin.requests).toEqual([]);
});

test("warm refreshes now, and this data centre serves the new version", async () => {
  const { origin, proxy } = await createFixture(routes, () => ({ body: [1] }));
  await proxy.get("/a?x=1");
  origin.handler = () => ({ body: [2] });
  expect((await proxy.admin("POST", `/warm?url=${encodeURIComponent("/a?x=1")}`)).json).toMatchObject({
    healthy: true,
    urls: [{ url: "/a?x=1" }],
  });
  expect((await proxy.get("/a?x=1")).json).toEqual([2]);
  expect([(await proxy.admin("POST", "/warm?url=/a")).status, (await proxy.admin("POST", "/purge")).status]).toEqual([
    404, 400,
  ]);
});

test("warm does not reuse a refresh that began before it", async () => {
  const slow = createGatedHandler(() => ({ body: [1] }));
  const { origin, proxy } = await createFixture(routes, slow);
  const cron = proxy.cron();
  await expect.poll(() => origin.requests.length).toBe(1);
  origin.handler = () => ({ body: [2] });
  const warm = proxy.admin("POST", "/warm");
  await proxy.arrived("/_wireshift/warm", 1);
  // The Durable Object handles calls in order, so a response to this call means that it received the earlier one.
  await proxy.status();
  slow.open();
  await Promise.all([cron, warm]);
  expect((await proxy.get("/a?x=1")).json).toEqual([2]);
});

test("a purge reports its scope", async () => {
  const { origin, proxy } = await createFixture(routes, () => ({ body: [1] }));
  await proxy.get("/a?x=1", MSGPACK);
  const { json } = await proxy.admin("POST", "/purge?url=/a%3Fx%3D1");
  expect(json).toEqual({
    url: "/a?x=1",
    thisDataCentre: "purged",
    warmStore: "purged",
    otherDataCentres: "purged",
    withinSeconds: 10,
  });
  expect((await proxy.status())[0].variants).toEqual({});
  await proxy.get("/a?x=1", MSGPACK);
  expect(origin.requests).toHaveLength(2);
});

test("without a WarmStore, a purge with credentials names the tag that the cache entries were stored under", async () => {
  // Sends calls for Cloudflare's API to the loopback server, and records the tags given to the Cache API.
  const setup = `const send = globalThis.fetch;
    globalThis.fetch = (url, init) => send(typeof url === "string" ? url.replace("https://api.cloudflare.com", env.ORIGIN_URL) : url, init);
    const { put } = Cache.prototype;
    Cache.prototype.put = function (url, response) { if (!url.endsWith("probe")) console.log("tag " + response.headers.get("cache-tag")); return put.call(this, url, response); };`;
  let limited = false;
  function handler({ method, url, headers }) {
    if (url === "/a") return { body: [1] };
    if (method !== "POST" || url !== "/client/v4/zones/z1/purge_cache" || headers.authorization !== "Bearer api-token")
      return { status: 403, body: { success: false } };
    if (limited)
      return { status: 429, body: { success: false, errors: [{ code: 971, message: "Please wait" }], messages: [] } };
    return { body: { success: true, errors: [], messages: [], result: { id: "z1" } } };
  }
  const { origin, proxy } = await createFixture([{ path: "/a", ttl: 60 }], handler, {
    setup,
    worker: { durableObjects: {} },
    bindings: { PURGE_ZONE_ID: "z1", PURGE_API_TOKEN: "api-token" },
  });
  await proxy.get("/a", MSGPACK);
  await proxy.idle();
  expect((await proxy.admin("POST", "/purge?url=/a")).json).toMatchObject({
    warmStore: "not warmed",
    otherDataCentres: "purged",
  });
  const { tags } = JSON.parse(origin.requests.at(-1).body);
  expect([...new Set(proxy.logs.filter((line) => line.startsWith("tag ")))]).toEqual([`tag ${tags}`]);
  limited = true;
  const refused = await proxy.admin("POST", "/purge?url=/a");
  expect([refused.status, refused.json.otherDataCentres]).toEqual([
    502,
    "failed: Cloudflare answered 429, Please wait",
  ]);
});
