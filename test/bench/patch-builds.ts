// What building patches and deltas costs the proxy: time, memory, and the wait of other requests.

import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { changeRows } from "../support/changes.ts";
import { shuffleArray } from "../support/random-edits.ts";
import { createPayload } from "../support/workloads.ts";
import { formatMegabytes } from "./memory.ts";
import { createGeoPair } from "./patch-cases.ts";
import { createPatchRequestHeaders, LOAD_HEADERS, loadAndVerify, withFeeds } from "./patch-rig.ts";
import { formatRatio, formatSize, formatSummary, getRoundCount, LONG, printTable, SEED, summarize } from "./rig.ts";

const moveAllPoints = (points) => points.map(([id, kind, x, y]) => [id, kind, x + 1e-5, y - 1e-5]);
const selectCases = (cases) => cases.filter(([name]) => name.includes(process.env.BENCH_CASE ?? ""));
/** The same data under another version. */
const padJson = (json, spaces) => Buffer.concat([json, Buffer.alloc(spaces, " ")]);

const BUILDS = [
  ["geo, 1% moved and 0.2% removed", "/edge/feed", {}, getRoundCount(3, 7)],
  ["The same, in the request that misses", "/edge/miss", {}, getRoundCount(3, 7)],
  ["The same, warmed", "/warm/feed", {}, getRoundCount(3, 7)],
  ["Warmed, at ten times the size", "/warm/feed", { records: 676_270 }, 0],
  ["geo, the same and shuffled", "/edge/feed", { after: shuffleArray }, 1],
  ["geo, every point moved", "/edge/feed", { after: moveAllPoints }, 1],
];

/** Unless a row says otherwise, the new version is stored already, so that the patch is timed alone. */
export async function benchmarkPatchBuilds() {
  const row = printTable("Building a patch in the proxy", [
    "Change",
    "JSON",
    "Cold miss, ms",
    "Patch, ms",
    "Ratio",
    "Peak MB",
  ]);
  for (const [name, path, options, count] of selectCases(BUILDS.slice(0, LONG ? undefined : 3))) {
    const [base, next] = createGeoPair(SEED, options);
    await withFeeds(async ({ worker, bodies, write }) => {
      async function publish(json) {
        if (path.startsWith("/edge")) await write(path, json);
        else {
          bodies[path] = json;
          await worker.admin("POST", `/warm?url=${path}`);
        }
        return (await worker.timeRequest(path, LOAD_HEADERS)).response;
      }
      bodies["/plain/feed"] = next;
      const runs = [];
      for (let round = 0; round <= count; round++) {
        const old = await publish(padJson(base, round));
        await (path === "/edge/miss" ? write(path, padJson(next, round)) : publish(padJson(next, round)));
        await worker.waitUntilResponsive(LONG ? 8000 : 2000);
        const build = () => worker.timeRequest(path, createPatchRequestHeaders(old.headers["wireshift-version"]));
        // Sampling the heap slows the build, so the round that warms up is the one that is sampled.
        const { bytes, result } = round === 0 ? await worker.measurePeak(build) : { result: await build() };
        const { format } = await loadAndVerify(result.response, next, await loadAndVerify(old, base));
        const miss = await worker.timeRequest(`/plain/feed?${round}`, LOAD_HEADERS);
        runs.push({ bytes, format, patch: result.ms, miss: miss.ms });
      }
      const timed = runs.slice(-Math.max(1, count));
      const [miss, patch] = ["miss", "patch"].map((kind) => summarize(timed.map((run) => run[kind])));
      const verdict = runs.every(({ format }) => format === "patch")
        ? formatRatio(patch.median, miss.median)
        : "no patch";
      row(
        name,
        formatSize(next.length),
        formatSummary(miss),
        formatSummary(patch),
        verdict,
        formatMegabytes(runs[0].bytes),
      );
    });
  }
}

const CLIENTS = 98;
const createDictionaryHeaders = ({ bytes }) => ({
  "accept-encoding": "zstd, dcz",
  "available-dictionary": `:${createHash("sha256").update(bytes).digest("base64")}:`,
});
const createPatchHeaders = ({ headers }) => createPatchRequestHeaders(headers["wireshift-version"]);

/** Times a hit of another URL again and again while a crowd is served. */
async function timeHitsDuring(worker, crowd) {
  const waits = [];
  let responses;
  const served = crowd.then((all) => (responses = all));
  while (!responses) {
    waits.push((await worker.timeRequest("/plain/other", LOAD_HEADERS)).ms);
    await Promise.race([served, sleep(10)]);
  }
  return { responses, waits };
}

/** Each client has another of the last versions of geo. */
export async function benchmarkPatchCrowds() {
  const row = printTable(`${CLIENTS} clients at once, each with another old version`, [
    "Crowd",
    "Got one",
    "Seconds",
    "Another request: median ms",
    "Longest ms",
    "Peak MB",
  ]);
  const crowds = [
    ["Not warmed", "/edge/feed", { patches: createPatchHeaders }],
    ["Warmed", "/warm/feed", { patches: createPatchHeaders, dcz: createDictionaryHeaders }],
  ];
  for (const [name, path, headerFactories] of selectCases(crowds))
    await withFeeds(async ({ worker, bodies, write }) => {
      const first = createPayload("geo", undefined, SEED);
      const clients = [];
      for (let version = 0; version < CLIENTS; version++) {
        const bytes = padJson(first, version);
        await write(path, bytes);
        const { headers } = await worker.get(path, {}, { method: "HEAD" });
        clients.push(Object.values(headerFactories).map((createHeaders) => createHeaders({ bytes, headers })));
      }
      await write(path, changeRows("geo", first, 0.01, SEED));
      bodies["/plain/other"] = "[1]";
      for (const headers of [LOAD_HEADERS, { "accept-encoding": "zstd" }])
        for (const url of [path, "/plain/other"]) await worker.timeRequest(url, headers);
      for (const [index, kind] of Object.keys(headerFactories).entries()) {
        await worker.waitUntilResponsive(4000);
        const crowd = () => Promise.all(clients.map((headers) => worker.timeRequest(path, headers[index])));
        const { bytes, ms, result } = await worker.measurePeak(() => timeHitsDuring(worker, crowd()));
        const small = result.responses.filter(({ response }) => response.raw.length < first.length / 20);
        const waits = [summarize(result.waits).median, Math.max(...result.waits)].map(Math.round);
        row(`${name}, ${kind}`, small.length, (ms / 1000).toFixed(1), ...waits, formatMegabytes(bytes));
      }
    });
}
