// The summary and its panels. Expected sizes come from Node's zlib and from direct requests.

import { expect, test } from "vitest";
import { MAX_CDN_SAMPLE_BYTES } from "../../src/limits.ts";
import { createCdnResponse } from "../bench/columns-files.ts";
import { createPayload } from "../support/workloads.ts";
import { createInspectorFixture, openInspector } from "./inspector-page.ts";

const LOAD_HEADERS = {
  accept: "application/vnd.wireshift.columns;v=1, application/json",
  "accept-encoding": "gzip, br, zstd",
};
const trips = JSON.parse(createPayload("trips", 4000));
const points = JSON.parse(createPayload("geo", 2000));
const note = ' say "a  b" \\';
const huge = Array(Math.ceil(MAX_CDN_SAMPLE_BYTES / createPayload("geo", 100).length) + 50).fill(points.slice(0, 100));

let movedCount = 0;

function handleRequest({ url }) {
  if (url.includes("trips"))
    return { body: `\ufeff${JSON.stringify({ note, trips }, null, "\t").replaceAll("\n", "\r\n")}` };
  if (url === "/live") return { body: points.map((point, index) => (index < movedCount ? point.with(1, 7) : point)) };
  if (url.includes("huge")) return { body: huge };
  return { body: url.includes("tiny") ? { id: 1 } : points };
}

const routes = [
  { path: "/cached/*", ttl: 600 },
  { path: "/viewed", ttl: 600, views: { map: { drop: ["$[*][0]"] } } },
  { path: "/live", ttl: 600, share: "public", deltas: true, warm: ["/live"] },
  { path: "/large/*", ttl: 600, formats: ["columns"] },
  { path: "/*" },
];
const fixture = createInspectorFixture(routes, handleRequest);

const UNITS = { B: 1, kB: 1e3, MB: 1e6, ms: 1, s: 1e3 };
const parseQuantities = (text) =>
  [...text.matchAll(/([\d.]+) (B|kB|MB|ms|s)\b/g)].map(([, value, unit]) => value * UNITS[unit]);
function expectNear(actual, expected, tolerance = 0.01) {
  expect(Math.abs(actual - expected), `${actual} against ${expected}`).toBeLessThanOrEqual(tolerance * expected);
}

/** Sends hits until the entry has been recompressed, after which its size is stable. */
async function waitUntilRecompressed(path, headers) {
  const getEffort = async () => (await fixture.proxy.get(path, headers)).headers["wireshift-effort"];
  await expect.poll(getEffort, { timeout: 30_000 }).toMatch(/^dense/);
}

test("compares load(url) with the compact JSON as a CDN would compress it, on each network profile", async () => {
  const { page, getText, measureUrl } = await fixture.inspect();
  await waitUntilRecompressed("/cached/trips", LOAD_HEADERS);
  await measureUrl("/cached/trips");
  const cdn = createCdnResponse(JSON.stringify({ note, trips })).body.length;
  const proxyBytes = (await fixture.proxy.get("/cached/trips", LOAD_HEADERS)).raw.length;
  const [cdnDecodeMs, ourDecodeMs] = parseQuantities(await getText("#decode-times"));
  for (const [network, mbps, roundTripMs] of [
    ["Broadband", 50, 15],
    ["Fast 4G", 9, 60],
    ["Slow 4G", 1.6, 150],
  ]) {
    await page.getByLabel(network, { exact: true }).check();
    const computeLatency = (bytes, decodeMs) => roundTripMs + (bytes * 8) / mbps / 1000 + decodeMs;
    const expectedValues = [cdn, computeLatency(cdn, cdnDecodeMs), proxyBytes, computeLatency(proxyBytes, ourDecodeMs)];
    const actual = parseQuantities(await getText("#latencies"));
    for (const [index, expected] of expectedValues.entries())
      expectNear(actual[index], expected, index % 2 ? 0.04 : 0.01);
    expect(await getText("#network-details")).toBe(`${roundTripMs} ms, the download at ${mbps} Mbit/s`);
  }
  expect(await getText("#conclusion")).toMatch(/^load\(url\) is \d\.\d× as quick on slow 4G/);
  expect(await getText("#caveats")).not.toContain("not cached");
  // An entry that is purged between rounds still counts as cached.
  await page.route("**/cached/tiny?brief*", async (route) => {
    await fixture.proxy.admin("POST", "/purge?url=/cached/tiny%3Fbrief");
    await route.continue();
  });
  await measureUrl("/cached/tiny?brief");
  // Three rounds of five series, and one each of Arrow and Parquet, which fail because the document has no list.
  expect(fixture.origin.requests.filter(({ url }) => url.endsWith("brief"))).toHaveLength(17);
  expect(await getText("#caveats")).not.toContain("not cached");
  await measureUrl("/trips");
  expect(await getText("#caveats")).toContain("not cached (the origin gives no lifetime");
});

test("for a tiny response, JSON is as good and the sizes are about the same", async () => {
  const { page, getText, measureUrl } = await fixture.inspect();
  await measureUrl("/cached/tiny");
  await page.getByLabel("Slow 4G").check();
  expect(await getText("#conclusion")).toBe("JSON is as good on slow 4G: the wait is about the same.");
  expect(await getText("#caveats")).toContain("Columns would be no smaller");
  expect(await getText("#best-results")).toMatch(/Fewest bytes\s+About the same/);
});

test("each size is labelled with its compression, and mixed efforts are flagged", async () => {
  const { page, measureUrl, getRow, getWireBytes } = await fixture.inspect();
  const path = "/cached/trips?again";
  // A private request is never stored, so its response stays "fast".
  let sharesMsgpack = false;
  await page.route("**/cached/trips?again*", (route) => {
    const [url, headers] = [route.request().url(), route.request().headers()];
    const isShared = sharesMsgpack && `${url} ${headers.accept}`.includes("msgpack");
    return route.continue({ headers: isShared ? headers : { ...headers, authorization: "Bearer t" } });
  });
  await measureUrl(path);
  const fastBytes = await getWireBytes("MessagePack");
  expect(await page.locator("#mixed-efforts").isVisible()).toBe(false);

  await waitUntilRecompressed(path, { ...LOAD_HEADERS, accept: "application/vnd.msgpack" });
  sharesMsgpack = true;
  await measureUrl(path);
  expect(await getRow("MessagePack").innerText()).toContain("brotli dense");
  expect(await getRow("CBOR").innerText()).toContain("zstd fast");
  expect(await getWireBytes("MessagePack")).toBeLessThan(fastBytes);
  expect(await page.locator("#mixed-efforts").isVisible()).toBe(true);
});

test("JSON that the development server compresses again is labelled, and is not the baseline", async () => {
  const { getText, measureUrl, getRow } = await openInspector(fixture.open, { url: fixture.proxy.frontUrl });
  await measureUrl("/cached/points?_encoding=br");
  expect(await getRow("JSON").innerText()).toContain("gzip by another server");
  expect(await getRow("Columns").innerText()).toMatch(/brotli (fast|dense)/);
  expect(await getText("#best-results div:first-child")).not.toContain("JSON");
});

test("lists the costliest fields and suggests a view, or measures the route's own", async () => {
  const { page, getText, measureUrl } = await fixture.inspect();
  await measureUrl("/cached/points");
  expect(await getText("#costs tr:first-child th")).toBe("$[*][0]");
  expect(await getText("#suggested-view")).toContain('"drop": [ "$[*][0]" ]');

  await waitUntilRecompressed("/viewed?a=b%20c", LOAD_HEADERS);
  await waitUntilRecompressed("/viewed?a=b%20c&_view=map", LOAD_HEADERS);
  await measureUrl("/viewed?a=b%20c");
  expect(await page.locator("#suggestion").isVisible()).toBe(false);
  const [whole, , view] = parseQuantities(await getText("#view-rows"));
  expectNear(whole, (await fixture.proxy.get("/viewed?a=b%20c", LOAD_HEADERS)).raw.length);
  expectNear(view, (await fixture.proxy.get("/viewed?a=b%20c&_view=map", LOAD_HEADERS)).raw.length);
  await page.getByRole("button", { name: "?_view=map" }).click();
  await page.getByText("Finished").waitFor();
  expect(await page.getByLabel("Path").inputValue()).toBe("/viewed?a=b%20c&_view=map");
  expect(parseQuantities(await getText("#latencies"))[2]).toBe(view);
});

test("shows the size of the patch when the document changes", async () => {
  const { proxy } = fixture;
  const { page, errors, getText, measureUrl } = await fixture.inspect();
  await measureUrl("/cached/tiny");
  expect(await getText("#patch")).toContain("With deltas: true");
  await proxy.admin("POST", "/warm");
  const base = (await proxy.get("/live", LOAD_HEADERS)).headers["wireshift-version"];
  await measureUrl("/live");
  expect(await getText("#patch-size")).toContain("None yet");

  movedCount = 20;
  await proxy.admin("POST", "/warm");
  await page.locator("#patch-size", { hasText: "smaller than the JSON from a CDN" }).waitFor();
  const accept = `application/vnd.wireshift.patch;v=1;base=${base}, ${LOAD_HEADERS.accept}`;
  const { raw, headers } = await proxy.get("/live", { ...LOAD_HEADERS, accept });
  expect(headers["content-type"]).toBe("application/vnd.wireshift.patch");
  expect(parseQuantities(await getText("#patch-size"))).toEqual([raw.length]);
  // Arrow and Parquet get 502 for /cached/tiny, which has no list.
  expect(errors.filter((error) => !error.includes("502"))).toEqual([]);
});

test("the CDN's size takes a bounded body, and the page says when it scaled it up", async () => {
  const postBody = (body, type = "application/json") =>
    fixture.proxy.get("/_wireshift/cdn-size", { "content-type": type }, { method: "POST", body });
  expect((await postBody("1", "text/plain")).status).toBe(415);
  expect((await postBody("")).json).toEqual({ coding: "identity", bytes: 0 });
  expect((await postBody(Buffer.alloc(MAX_CDN_SAMPLE_BYTES + 1))).status).toBe(413);
  const { page, getText, measureUrl } = await fixture.inspect();
  // The page retries if the proxy is busy.
  const headers = { "content-type": "application/problem+json", "wireshift-error": "busy" };
  const busy = { status: 503, headers, json: { title: "Service Unavailable", status: 503, code: "busy" } };
  await page.route("**/cdn-size", (route) => route.fulfill(busy), { times: 1 });
  await measureUrl("/large/huge");
  expect(await getText("#caveats")).toContain("scaled up");
});
