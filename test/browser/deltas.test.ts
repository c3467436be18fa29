import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { createRandom, workloads } from "../../src/demo/workloads.ts";
import { reflectRootType } from "../formats/decoders/protobuf.ts";
import { createFixture, PROTOBUF } from "../support/fixture.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { firefoxPath, openInFirefox, startTlsRelay } from "./firefox.ts";
import { createHtmlResponse, useChromium } from "./page.ts";

const openPage = useChromium();
const messageType = reflectRootType(schemas.geo);

/** Moves 1% of the points to new random positions, removes 20 and adds 20, each anywhere in the list. */
function mutateRows(rows, rng) {
  const createRow = workloads.geo.maker(rng);
  const moved = new Set();
  while (moved.size < rows.length / 100) moved.add(rng.int(rows.length));
  for (const index of moved) rows[index] = [rows[index][0], ...createRow(index).slice(1)];
  for (let count = 0; count < 20; count++) {
    rows.splice(rng.int(rows.length), 1);
    rows.splice(rng.int(rows.length), 0, createRow(count));
  }
}

/** Runs in the page. */
async function fetchInPage(headers) {
  performance.clearResourceTimings();
  const response = await fetch("/geo", { headers });
  const body = new Uint8Array(await response.arrayBuffer());
  const timing = await new Promise((resolve) =>
    new PerformanceObserver((entries) => resolve(entries.getEntries()[0])).observe({
      type: "resource",
      buffered: true,
    }),
  );
  return { body, coding: response.headers.get("content-encoding"), wireBytes: timing.encodedBodySize };
}

async function startVisitor(ttl) {
  const rows = JSON.parse(createPayload("geo"));
  const rng = createRandom(2);
  const route = { path: "/geo", schema: schemas.geo, share: "public", ttl, warm: ["/geo"], deltas: true };
  const { proxy } = await createFixture([{ ...route, warmFormats: ["protobuf"] }], ({ url }) =>
    url === "/geo" ? { body: rows } : createHtmlResponse(""),
  );
  const warmUrls = async () => expect((await proxy.admin("POST", "/warm")).status).toBe(200);
  await warmUrls();
  const { page } = await openPage(proxy.url);

  async function loadPoints() {
    const { body, coding, wireBytes } = await page.evaluate(fetchInPage, PROTOBUF);
    const actual = messageType
      .decode(body)
      .points.map((point) => [point.uuid, point.status, point.longitude, point.latitude]);
    expect(JSON.stringify(actual) === JSON.stringify(rows), "the page has exactly the origin's data").toBe(true);
    return { coding, wireBytes };
  }

  async function expectDelta(label) {
    mutateRows(rows, rng);
    await warmUrls();
    const { coding, wireBytes } = await loadPoints();
    const gzipped = (await proxy.get("/geo", { ...PROTOBUF, "accept-encoding": "gzip" })).raw.length;
    console.log(`${label}: ${wireBytes} bytes against ${gzipped} gzipped, ${Math.floor(gzipped / wireBytes)}x fewer`);
    expect(coding).toBe("dcz");
    expect(wireBytes).toBeGreaterThan(0);
    expect(wireBytes * 100).toBeLessThanOrEqual(gzipped);
  }

  expect((await loadPoints()).wireBytes).toBeGreaterThan(2_000_000);
  return { load: loadPoints, expectDelta };
}

test("a second and a third visit with plain fetch take 100 times fewer bytes than gzipped protobuf", async () => {
  const { expectDelta } = await startVisitor(180);
  await expectDelta("second visit");
  await expectDelta("third visit");
});

test("so does a visit after the route's ttl has passed, and one after a visit that found no change", async () => {
  const { load: loadPoints, expectDelta } = await startVisitor(3);
  // The ttl has to pass on the browser's clock too, and its cache's clock cannot be moved.
  await sleep(4000);
  await expectDelta("after the ttl");
  await loadPoints();
  await sleep(4000);
  await expectDelta("after an unchanged visit and the ttl");
});

/** Runs in the page. The response to each report comes when the page is to load again. */
async function pollInPage() {
  for (;;) await fetch("/report", { method: "POST", body: await (await fetch("/geo")).text() });
}

test.skipIf(!firefoxPath)("Firefox gets a delta after the ttl has passed, and never an earlier version", async () => {
  const rows = JSON.parse(createPayload("geo")).slice(0, 5000);
  const rng = createRandom(2);
  const areCurrent = [];
  const finished = Promise.withResolvers();
  const route = { path: "/geo", share: "public", ttl: 2, staleWhileRevalidate: 0, warm: ["/geo"], deltas: true };
  const { proxy } = await createFixture([{ ...route, warmFormats: ["json"] }], async ({ url, body }) => {
    if (url === "/geo") return { body: rows };
    if (url !== "/report") return createHtmlResponse(`<script>(${pollInPage})()</script>`);
    if (areCurrent.push(String(body) === JSON.stringify(rows)) === 4) return finished.resolve();
    // The second load finds no change.
    if (areCurrent.length > 1) mutateRows(rows, rng);
    await sleep(3000);
    await proxy.admin("POST", "/warm");
    return { body: {} };
  });
  await proxy.admin("POST", "/warm");
  const { url, certificate } = await startTlsRelay(proxy.url);
  openInFirefox(url, certificate);
  await finished.promise;
  expect(areCurrent).toEqual([true, true, true, true]);
  // Firefox hides a dictionary's Content-Encoding from the page. Version 157 drops a dictionary that replaces another at
  // the same URL, so the fourth load need not be a delta.
  const [full, unchanged, delta] = proxy.logs.filter((line) => line.includes('"path":"/geo"')).map(JSON.parse);
  expect([unchanged.status, delta.coding]).toEqual([304, "dcz"]);
  expect(delta.bytes * 10).toBeLessThan(full.bytes);
});
