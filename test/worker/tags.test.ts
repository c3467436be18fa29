// Which response headers give purge tags.

import { expect, onTestFinished, test } from "vitest";
import { createFixture, MSGPACK } from "../support/fixture.ts";
import { startWorker } from "../support/worker.ts";

const routes = [{ path: "/*", ttl: 600, warm: ["/warm"] }];

test("Wireshift-Tag purges, and no client sees it", async () => {
  const { origin, proxy } = await createFixture(routes, ({ url }) => ({
    status: url === "/missing" ? 404 : 200,
    headers: { "Wireshift-Tag": "Items, shop-1", "cache-tag": "removed" },
    body: [],
  }));
  for (const [path, headers] of [
    ["/a"],
    ["/a", MSGPACK],
    ["/a", { cookie: "a=1" }],
    ["/a", { accept: "text/html" }],
    ["/missing"],
    ["/warm"],
  ])
    expect((await proxy.get(path, headers)).headers).not.toHaveProperty("wireshift-tag");
  expect((await proxy.admin("GET", "/tags?url=/a")).json).toEqual({
    url: "/a",
    status: 200,
    tags: ["items", "shop-1"],
    ignoredTags: [],
  });
  await proxy.idle();
  await proxy.admin("POST", "/purge?tag=items");
  origin.handler = () => ({ body: [2] });
  for (const path of ["/a", "/warm"]) expect((await proxy.get(path)).json).toEqual([2]);
});

test("a Cache-Tag from a URL, which only a local run sees, does not count and is reported", async () => {
  const handler = () => ({ headers: { "cache-tag": "items" }, body: [] });
  const { proxy } = await createFixture(routes, handler, { bindings: { KEEP_CACHE_TAG: true } });
  for (const path of ["/a", "/warm"]) await proxy.get(path);
  await proxy.idle();
  await proxy.admin("POST", "/purge?tag=items");
  expect((await proxy.get("/a")).headers["cache-status"]).toBe("Wireshift; hit");
  const tagWarning = expect.stringMatching(/Cache-Tag.*Wireshift-Tag/);
  expect((await proxy.admin("GET", "/status")).json.problems).toEqual([
    { route: "/*", tagWarning },
    { url: "/warm", tagWarning },
  ]);
  expect((await proxy.admin("GET", "/tags?url=/a")).json).toMatchObject({ tags: [], ignoredTags: ["items"] });
});

test("a Cache-Tag from a function counts", async () => {
  const origin = `() => Response.json(crypto.randomUUID(), { headers: { "cache-tag": "items" } })`;
  const proxy = await startWorker({
    options: `{ origin: ${origin}, routes: ${JSON.stringify(routes)} }`,
    controls: true,
  });
  onTestFinished(proxy.close);
  const first = (await proxy.get("/a")).json;
  await proxy.idle();
  expect((await proxy.get("/a")).json).toBe(first);
  await proxy.admin("POST", "/purge?tag=items");
  expect((await proxy.get("/a")).json).not.toBe(first);
});
