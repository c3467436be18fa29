// Patches and views through the real proxy: their bytes on the wire, and the time to apply a patch in Chromium.

import assert from "node:assert/strict";
import { load } from "../../src/client/index.ts";
import { bundleForBrowser, launchBrowser } from "../support/browser.ts";
import { startOrigin } from "../support/http.ts";
import { createPayload } from "../support/workloads.ts";
import { createCdnResponse, MAX_RECOMPRESS_MS } from "./columns-files.ts";
import { waitUntilIdle } from "./idle.ts";
import { benchmarkPatchBuilds, benchmarkPatchCrowds } from "./patch-builds.ts";
import { createGeoPair, generatePatchCases } from "./patch-cases.ts";
import { createPatchRequestHeaders, ENCODING_HEADERS, LOAD_HEADERS, loadAndVerify, withFeeds } from "./patch-rig.ts";
import { formatRatio, formatSize, formatSummary, LONG, printTable, SEED, summarize } from "./rig.ts";

const getCdnBytes = (json) => createCdnResponse(json).body.length;

const formatSaving = (cdn, bytes) => `${formatSize(bytes)} (${(cdn / bytes).toFixed(1)}x)`;

/** The whole response for `base`, and what a client that has it gets for `next`. */
async function fetchUpdate({ worker, write }, path, base, next) {
  await write(path, base);
  const old = (await worker.timeRequest(path, LOAD_HEADERS)).response;
  await write(path, next);
  const update = (await worker.timeRequest(path, createPatchRequestHeaders(old.headers["wireshift-version"]))).response;
  const { format } = await loadAndVerify(update, next, await loadAndVerify(old, base));
  return { old, update, isPatch: format === "patch" };
}

async function benchmarkPatchSizes(feeds) {
  const row = printTable("Patches: bytes (times fewer than CDN JSON)", [
    "Change",
    "CDN JSON",
    "Whole response",
    "Patch",
  ]);
  let requestId = 0;
  for (const [name, base, next] of generatePatchCases(SEED)) {
    const path = `/edge/${requestId++}`;
    const { update, isPatch } = await fetchUpdate(feeds, path, base, next);
    const [cdn, whole] = [getCdnBytes(next), (await feeds.worker.timeRequest(path, LOAD_HEADERS)).response];
    row(
      name,
      formatSize(cdn),
      formatSaving(cdn, whole.raw.length),
      isPatch ? formatSaving(cdn, update.raw.length) : "no patch",
    );
  }
}

async function benchmarkViewSizes({ worker, bodies }) {
  const row = printTable("Geo without ids, at five decimals: bytes", ["URL", "CDN JSON of the document", "View"]);
  const json = createPayload("geo", undefined, SEED);
  const [cdn, points] = [getCdnBytes(json), JSON.parse(json)];
  Object.assign(bodies, { "/edge/map": json, "/warm/map": json });
  await worker.admin("POST", "/warm?url=/warm/map");
  // A denser variant replaces the first one after the refresh has been published.
  await waitUntilIdle(MAX_RECOMPRESS_MS, 500);
  for (const [name, path] of Object.entries({ "Not warmed": "/edge/map", Warmed: "/warm/map" })) {
    const { data, response } = await load(`${worker.url}${path}?_view=map`, { headers: ENCODING_HEADERS });
    const isNear = (cell, index, rowIndex) => Math.abs(cell - points[rowIndex][index + 1]) < 0.50001e-5;
    assert(
      data.length === points.length &&
        data.every((cells, rowIndex) => cells.every((cell, i) => isNear(cell, i, rowIndex))),
    );
    row(name, formatSize(cdn), formatSaving(cdn, Number(response.headers.get("content-length"))));
  }
}

/** Runs in the page. Replies come from memory, so that only decoding is timed. */
async function timeLoads() {
  async function createReplayFetch(path) {
    const response = await fetch(path);
    const bytes = await response.arrayBuffer();
    return async () => new Response(bytes, response);
  }
  const [whole, patch] = [await createReplayFetch("/whole"), await createReplayFetch("/patch")];
  const times = [[], []];
  for (let round = 0; round < 16; round++) {
    const start = performance.now();
    const since = await window.load("/geo", { fetch: whole });
    const middle = performance.now();
    if ((await window.load("/geo", { fetch: patch, since })).format !== "patch") throw new Error("no patch came");
    times[1].push(performance.now() - middle);
    times[0].push(middle - start);
  }
  return times;
}

const toReplayResponse = ({ bytes, headers }) => ({
  body: bytes,
  headers: { "content-type": headers["content-type"], "wireshift-version": headers["wireshift-version"] },
});

async function benchmarkPatchApply(feeds) {
  const { old, update } = await fetchUpdate(feeds, "/edge/applied", ...createGeoPair(SEED));
  const { code } = await bundleForBrowser('import { load } from "./src/client/index.ts"; window.load = load;');
  const responses = {
    "/": { headers: { "content-type": "text/html" }, body: '<script type="module" src="/app.js"></script>' },
    "/app.js": { headers: { "content-type": "text/javascript" }, body: code },
    "/whole": toReplayResponse(old),
    "/patch": toReplayResponse(update),
  };
  const site = await startOrigin(({ url }) => responses[url] ?? { status: 404 });
  const browser = await launchBrowser();
  try {
    const runs = [];
    for (let run = 0; run < 3; run++) {
      const page = await browser.newPage();
      await page.goto(site.url);
      runs.push(await page.evaluate(timeLoads));
      await page.close();
    }
    const row = printTable("Applying geo's patch in Chromium, ms", ["Call", "Whole, as columns", "Patch", "Faster"]);
    for (const [name, start, end] of [
      ["First", 0, 1],
      ["Later", 1],
    ]) {
      const [whole, patch] = [0, 1].map((kind) => summarize(runs.flatMap((times) => times[kind].slice(start, end))));
      row(name, formatSummary(whole), formatSummary(patch), formatRatio(whole.median, patch.median));
    }
  } finally {
    await browser.close();
    await site.close();
  }
}

export async function benchmarkPatches() {
  await withFeeds(async (feeds) => {
    for (const measure of [benchmarkPatchSizes, benchmarkViewSizes, benchmarkPatchApply]) await measure(feeds);
  });
  await benchmarkPatchBuilds();
  if (LONG) await benchmarkPatchCrowds();
}
