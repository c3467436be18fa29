// The time that `createFetch` takes in Chromium: against `load`, against CDN JSON on a phone, and for a request that it passes on.

import { timeReads, withChromium } from "./chromium.ts";
import { fetchDocuments, pickClientHeaders } from "./columns-files.ts";
import { formatRatio, formatSummary, printTable, runAlternately, summarize } from "./rig.ts";

const PAGE = 'import * as all from "./src/client/index.ts"; window.client = all;';
const MIN_TABLE_BYTES = 1e6;
const LINK = { downloadThroughput: 9e6 / 8, uploadThroughput: -1, latency: 0, offline: false };
const CPU_SLOWDOWN = 4;

const fetchLargeDocuments = async () => (await fetchDocuments()).filter(({ json }) => json.length > MIN_TABLE_BYTES);

/** Runs in the page. The response is already in memory, so the network hides no difference. */
function createContenders(bytes, headers, { createFetch, load }) {
  return [{}, { "wireshift-version": "a" }].flatMap((version) => {
    const createSend = () => async () => new Response(bytes, { headers: { ...headers, ...version } });
    return [
      [createSend, (send) => load("/", { fetch: send })],
      [createSend, async (send) => (await createFetch({ fetch: send })("/")).json()],
    ];
  });
}

/** Runs in the page. Gives the ms that are added to each call. */
async function timePassthrough([options, init]) {
  const CALL_COUNT = 2000;
  const response = new Response();
  const send = async () => response;
  const wrapped = window.client.createFetch({ fetch: send, match: options.isMatched ? undefined : () => false });
  const times = [];
  for (const call of [send, wrapped]) {
    const start = performance.now();
    for (let index = 0; index < CALL_COUNT; index++) await call("/a", init);
    times.push(performance.now() - start);
  }
  return (times[1] - times[0]) / CALL_COUNT;
}

export async function benchmarkFetchOverhead(long = false) {
  const documents = await fetchLargeDocuments();
  await withChromium(PAGE, async (createPage, responses) => {
    const page = await createPage();
    const row = printTable("`createFetch` and `json()` against `load`, once warm, with the response in memory", [
      "Document",
      "`load` ms",
      "`createFetch`, of that",
      "With `deltas`: `load` ms",
      "`createFetch`, of that",
    ]);
    for (const { name, warmed } of documents) {
      responses["/ours"] = { headers: { "cache-control": "no-store" }, body: warmed.bytes };
      const times = await page.evaluate(`(async () => {
        const bytes = await (await fetch("/ours")).bytes();
        const contenders = (${createContenders})(bytes, ${JSON.stringify(pickClientHeaders(warmed))}, window.client);
        return (${timeReads})(contenders, ${long ? 31 : 9}, 3);
      })()`);
      const [load, ours, loadWithDeltas, oursWithDeltas] = times.map(summarize);
      const formatPair = (base, other) => [formatSummary(base), formatRatio(other.median, base.median)];
      row(name, ...formatPair(load, ours), ...formatPair(loadWithDeltas, oursWithDeltas));
    }
    const passthroughRow = printTable("A request that `createFetch` passes on untouched", ["Reason", "ms added"]);
    const headers = { authorization: "Bearer token" };
    for (const [reason, ...input] of [
      ["`match`", {}, { headers }],
      ["`Accept`", { isMatched: true }, { headers: { ...headers, accept: "text/event-stream" } }],
    ])
      passthroughRow(reason, (await page.evaluate(timePassthrough, input)).toFixed(3));
  });
}

/** Runs in the page. */
async function timeFirstRead(contender) {
  const { createFetch, load } = window.client;
  const start = performance.now();
  if (contender === "load") window.data = await load("/ours");
  else {
    const response = await (contender === "cdn" ? fetch("/cdn") : createFetch()("/ours"));
    window.data = contender === "json" ? await response.json() : JSON.parse(await response.text());
  }
  return performance.now() - start;
}

/** The short form has the workloads. `--long` adds BENCH_FILES, and `json()` against `load`. */
export async function benchmarkFetchPhone(long = false) {
  const documents = (await fetchLargeDocuments()).filter(({ isWorkload }) => long || isWorkload);
  await withChromium(PAGE, async (createPage, responses) => {
    const row = printTable("`text()` and `JSON.parse` in a fresh page, at 9 Mbit/s with the CPU slowed 4x", [
      "Document",
      "CDN JSON ms",
      "`createFetch` ms",
      "Sooner",
      ...(long ? ["`json()`, of `load`'s time"] : []),
    ]);
    async function timeContender(contender) {
      const page = await createPage();
      const devtools = await page.context().newCDPSession(page);
      await devtools.send("Network.enable", { maxTotalBufferSize: 1, maxResourceBufferSize: 1 });
      await devtools.send("Network.emulateNetworkConditions", LINK);
      await devtools.send("Emulation.setCPUThrottlingRate", { rate: CPU_SLOWDOWN });
      const ms = await page.evaluate(timeFirstRead, contender);
      await page.close();
      return ms;
    }
    for (const { name, cdn, warmed } of documents) {
      responses["/cdn"] = cdn;
      // With a version, the document is also stored in the history.
      responses["/ours"] = { headers: { ...pickClientHeaders(warmed), "wireshift-version": "a" }, body: warmed.raw };
      const contenders = ["cdn", "text", ...(long ? ["load", "json"] : [])].map((name) => () => timeContender(name));
      const [base, text, load, json] = await runAlternately(contenders, long ? 5 : 1, 0);
      const againstLoad = long ? [formatRatio(json.median, load.median)] : [];
      row(name, formatSummary(base), formatSummary(text), formatRatio(base.median, text.median), ...againstLoad);
    }
  });
}
