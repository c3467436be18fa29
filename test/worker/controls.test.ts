// Other tests depend on these controls, and could pass for the wrong reason if they did nothing.

import { expect } from "vitest";
import { createSharedWorker } from "../support/shared-worker.ts";
import { createGatedHandler, waitUntil } from "../support/waiting.ts";
import { cancelAfter } from "../support/worker.ts";

const routeTest = createSharedWorker();

routeTest("advance ages a cache entry, and idle waits until it is stored", { ttl: 600 }, async ({ get, proxy }) => {
  await get();
  await proxy.idle();
  await proxy.advance(500);
  const { headers } = await get();
  expect([headers["cache-status"], Math.floor(headers.age / 100)]).toEqual(["Wireshift; hit", 5]);
});

routeTest(
  "advance leaves a fetch under way alive, and elapse times it out",
  { ttl: 600, timeout: 900 },
  async ({ path, get, origin, proxy }) => {
    origin.handler = createGatedHandler(() => ({ body: [1] }));
    const first = get();
    await waitUntil(() => origin.requests.length === 1);
    await proxy.advance(100);
    const second = get();
    await proxy.arrived(path, 2);
    await proxy.elapse(801);
    expect([(await first).status, (await second).status, origin.requests.length]).toEqual([504, 504, 1]);
  },
);

routeTest("elapse rings an alarm", { ttl: 600, warm: ["/a"] }, async ({ path, origin, proxy }) => {
  origin.handler = () => ({ status: 500 });
  await proxy.admin("POST", `/warm?url=${path}`);
  // The third retry is 45 s after the second.
  for (const [seconds, requests] of [
    [5, 2],
    [15, 3],
    [45, 4],
  ]) {
    await proxy.elapse(seconds);
    await waitUntil(() => origin.requests.length === requests);
    await proxy.admin("GET", "/status");
  }
  expect(origin.requests).toHaveLength(4);
});

routeTest("cancelled work stores nothing", { ttl: 600 }, async ({ get, origin, proxy }) => {
  expect((await get(cancelAfter(0))).json).toEqual({ v: 1 });
  await proxy.advance(30);
  await get();
  expect(origin.requests).toHaveLength(2);
});
