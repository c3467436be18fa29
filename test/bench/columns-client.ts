// What `load(url)` costs the visitor: the wait on a phone, and decoding once the code is warm.

import * as client from "../../src/client/index.ts";
import { timeReads, withChromium } from "./chromium.ts";
import { fetchDocuments, pickClientHeaders, printMeanRow } from "./columns-files.ts";
import { formatRatio, formatSummary, printTable, runAlternately, summarize } from "./rig.ts";

const BYTES_PER_SECOND = 9e6 / 8;
const CPU_SLOWDOWN = 4;
const LATENCY_MS = Number(process.env.BENCH_LATENCY ?? 0);
const PAGE = 'import * as all from "./src/client/index.ts"; window.client = all;';

async function throttleNetwork(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Network.enable", { maxTotalBufferSize: 1, maxResourceBufferSize: 1 });
  const link = { downloadThroughput: BYTES_PER_SECOND, uploadThroughput: -1, latency: LATENCY_MS, offline: false };
  await devtools.send("Network.emulateNetworkConditions", link);
  // The slowdown spins a core even while the page is idle, so it is switched on last.
  page.slowDown = () => devtools.send("Emulation.setCPUThrottlingRate", { rate: CPU_SLOWDOWN });
}

/** Runs in the page. Gives the time to the data, or with `early` to the first records. */
async function timeFirstLoad([path, early]) {
  const start = performance.now();
  let first;
  const options = early ? { onRecords: () => (first ??= performance.now()) } : {};
  window.data = await (path === "/cdn"
    ? fetch(path).then((response) => response.json())
    : window.client.load(path, options));
  return (first ?? performance.now()) - start;
}

/** The Worker's warmed response is replayed by the server that plays the CDN, so both have the same connection. */
export async function benchmarkColumnsPhone(long = false, documents = undefined) {
  const all = documents ?? (await fetchDocuments());
  await withChromium(PAGE, async (createPage, responses) => {
    const row = printTable(`A fresh page in Chromium at 9 Mbit/s, ${LATENCY_MS} ms of latency and the CPU slowed 4x`, [
      "Document",
      "`response.json()` ms",
      "`load` ms",
      "Sooner",
      "First records ms",
      "Of JSON's time",
    ]);
    const ratios = [];
    for (const { name, isWorkload, cdn, warmed } of all) {
      responses["/cdn"] = cdn;
      responses["/ours"] = { headers: pickClientHeaders(warmed), body: warmed.raw };
      const createContender = (path, early?) => async () => {
        const page = await createPage(throttleNetwork);
        await page.slowDown();
        const ms = await page.evaluate(timeFirstLoad, [path, early]);
        await page.close();
        return ms;
      };
      const contenders = [
        createContender("/cdn"),
        createContender("/ours"),
        ...(isWorkload ? [createContender("/ours", true)] : []),
      ];
      const [base, ours, first] = await runAlternately(contenders, long ? 7 : isWorkload ? 1 : 3, 0);
      const early = first ? [formatSummary(first), formatRatio(first.median, base.median)] : ["", ""];
      row(name, formatSummary(base), formatSummary(ours), formatRatio(base.median, ours.median), ...early);
      if (!isWorkload) ratios.push([undefined, undefined, base.median / ours.median, undefined, undefined]);
    }
    printMeanRow(row, ratios);
  });
}

/** Runs in Node and in the page. The responses are already in memory. */
function createContenders(json, ours, headers, { decode, json: jsonDecoder }) {
  const createJsonResponse = (more) => new Response(json, { headers: { "content-type": "application/json", ...more } });
  return [
    [createJsonResponse, (response) => response.json()],
    [() => new Response(ours, { headers }), (response) => decode(response)],
    [() => createJsonResponse({ "wireshift-integers": "safe" }), (response) => decode(response, jsonDecoder())],
    [createJsonResponse, (response) => decode(response, jsonDecoder())],
  ];
}

export async function benchmarkColumnsDecode(long = false, documents = undefined) {
  const all = documents ?? (await fetchDocuments());
  async function measure(runtime, time) {
    const row = printTable(`To objects once warm, in ${runtime}: times as fast as \`response.json()\``, [
      "Document",
      "`response.json()` ms",
      "`load`",
      "`json()`, told that integers are safe",
      "`json()`, not told",
    ]);
    const ratios = [];
    for (const { name, json, isWorkload, warmed } of all) {
      // Small documents need more rounds before all their code is compiled.
      const rounds = (long ? 3 : 1) * Math.max(5, Math.min(41, Math.round(12e6 / json.length)));
      const times = await time(json, warmed.bytes, pickClientHeaders(warmed), rounds, Math.ceil(rounds / 2));
      const [base, ...others] = times.map(summarize);
      row(name, formatSummary(base), ...others.map(({ median }) => formatRatio(base.median, median)));
      if (!isWorkload) ratios.push([undefined, ...others.map(({ median }) => base.median / median)]);
    }
    printMeanRow(row, ratios);
  }
  await measure("Node", (json, ours, headers, ...rounds) =>
    timeReads(createContenders(json, ours, headers, client), ...rounds),
  );
  await withChromium(PAGE, (createPage, responses) =>
    measure("Chromium", async (json, ours, headers, ...rounds) => {
      Object.assign(responses, { "/json": { body: json }, "/ours": { body: ours } });
      const page = await createPage();
      const times = await page.evaluate(`(async () => {
        const [json, ours] = await Promise.all(["/json", "/ours"].map(async (path) => (await fetch(path)).bytes()));
        return (${timeReads})((${createContenders})(json, ours, ${JSON.stringify(headers)}, window.client), ${rounds});
      })()`);
      await page.close();
      return times;
    }),
  );
}
