// Uncached and stored responses against JSON from a CDN: their bytes, and the visitor's wait.

import { setTimeout as sleep } from "node:timers/promises";
import { inferSchema } from "../../src/cli/infer/infer.ts";
import { load } from "../../src/client/index.ts";
import { send } from "../support/http.ts";
import { throttleBytes } from "../support/slow-peers.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { CDN_CODINGS, startCdn } from "./cdn.ts";
import {
  compressAsCdn,
  createCdnResponse,
  LOAD,
  loadDocuments,
  printMeanRow,
  verifyResponse,
} from "./columns-files.ts";
import {
  formatRatio,
  formatSize,
  formatSummary,
  getRoundCount,
  LONG,
  printTable,
  runAlternately,
  SEED,
  summarize,
  WORKLOAD_NAMES,
  withRig,
} from "./rig.ts";
import { createLink } from "./wait.ts";

const MAX_PAGE_BYTES = 60_000;
const TABLE_BYTES = { min: 150_000, max: LONG ? Infinity : 1_300_000 };
const SIGNED_IN = { authorization: "Bearer t" };
const ORIGIN_BYTES_PER_SECOND = 100e6 / 8;

/** The files of BENCH_FILES that `isSelected` accepts by size, or without any, each workload with `recordCounts` records. */
function selectDocuments(isSelected, recordCounts) {
  const files = loadDocuments().filter(({ isWorkload, json }) => !isWorkload && isSelected(json.length));
  if (files.length > 0) return files;
  return WORKLOAD_NAMES.flatMap((name) =>
    recordCounts.map((count) => ({
      name: `${name}, ${count}`,
      json: createPayload(name, count, SEED),
      schema: schemas[name],
    })),
  );
}

export const benchmarkPageBytes = () =>
  withRig(async ({ bodies, start }) => {
    const worker = await start({ options: { routes: [{ path: "/*", ttl: 180 }] }, controls: true });
    const row = printTable("Times fewer bytes than JSON from a CDN, for `load(url)` of a page", [
      "Document",
      "CDN JSON",
      "Uncached",
      "Stored",
    ]);
    const ratios = [];
    for (const [index, { name, json }] of selectDocuments((bytes) => bytes <= MAX_PAGE_BYTES, [5, 25, 50]).entries()) {
      bodies[`/${index}`] = json;
      const responses = [];
      // A miss, the hit that starts recompression, and a hit on the result.
      for (let requestCount = 0; requestCount < 3; requestCount++) {
        responses.push((await worker.timeRequest(`/${index}`, LOAD)).response);
        await Promise.all([verifyResponse(responses.at(-1), json), worker.idle()]);
      }
      const cdnBytes = createCdnResponse(json).body.length;
      const pair = [responses[0], responses[2]].map(({ raw }) => cdnBytes / raw.length);
      row(name, formatSize(cdnBytes), ...pair.map((ratio) => formatRatio(ratio, 1)));
      ratios.push([undefined, ...pair]);
    }
    printMeanRow(row, ratios);
    row("The lowest", "", ...[1, 2].map((column) => formatRatio(Math.min(...ratios.map((each) => each[column])), 1)));
  });

export const benchmarkTableBytes = () =>
  withRig(async ({ bodies, start }) => {
    const documents = selectDocuments((bytes) => bytes >= TABLE_BYTES.min && bytes <= TABLE_BYTES.max, [5000]);
    const routes = [];
    for (const [index, { name, json, schema }] of documents.entries()) {
      bodies[`/${index}`] = json;
      const { warnings, ...inferred } =
        schema ?? (await inferSchema([{ name, bytes: json.length, read: () => [json] }]));
      routes.push({ path: `/${index}`, schema: inferred });
    }
    const worker = await start({ options: { routes } });
    const variants = ["protobuf", "msgpack"].flatMap((format) => CDN_CODINGS.map((coding) => [format, coding]));
    const row = printTable("Uncached tables: times fewer bytes than JSON from a CDN in the same coding", [
      "Document",
      ...variants.map((variant) => variant.join(", ")),
    ]);
    const ratios = [];
    for (const [index, { name, json }] of documents.entries()) {
      const cdnBodies = compressAsCdn(json);
      const cells = [];
      for (const [format, coding] of variants) {
        const { response } = await worker.timeRequest(`/${index}?_format=${format}`, { "accept-encoding": coding });
        cells.push(cdnBodies[coding].length / response.raw.length);
      }
      row(name, ...cells.map((ratio) => formatRatio(ratio, 1)));
      ratios.push(cells);
    }
    printMeanRow(row, ratios);
  });

function createTable(name, bytes) {
  const recordCount = Math.round((1000 * bytes) / createPayload(name, 1000, SEED).length);
  return { name, json: createPayload(name, recordCount, SEED) };
}

/** The CDN's wait is that of its best coding for each table. */
export const benchmarkWait = () =>
  withRig(async ({ origin, bodies, start }) => {
    const worker = await start({ options: { routes: [{ path: "/*" }] } });
    const cdn = await startCdn(origin.url);
    await using _ = { [Symbol.asyncDispose]: cdn.close };
    const row = printTable("Signed-in `load(url)`, uncached: the wait on a 20 Mbit/s link", [
      "Table",
      "JSON",
      "Origin",
      "CDN ms",
      "Wireshift ms",
      "Sooner",
      "CPU ms",
    ]);
    const tables = [
      ...WORKLOAD_NAMES.map((name, index) => createTable(name, [0.5e6, 2e6, 1e6, 4e6][index])),
      ...(LONG ? WORKLOAD_NAMES.map((name) => createTable(name, 19e6)) : []),
      ...selectDocuments((bytes) => bytes >= 490_000 && bytes <= TABLE_BYTES.max, []),
    ];
    for (const originName of ["fast", "100 Mbit/s"]) {
      const ratios = [];
      for (const { name, json } of tables) {
        bodies["/table"] = originName === "fast" ? json : () => throttleBytes(json, ORIGIN_BYTES_PER_SECOND);
        const cpuTimes = [];
        async function requestFromWorker(round) {
          const { waitMs, cpuMs, response } = await worker.timeRequest("/table", { ...LOAD, ...SIGNED_IN });
          cpuTimes.push(cpuMs);
          if (round === 0) await verifyResponse(response, json);
          return waitMs;
        }
        const createCdnContender = (coding) => async () => {
          const link = createLink();
          await send(cdn.url, "/table", { headers: { "accept-encoding": coding }, onChunk: link.addChunk });
          return link.waitMs;
        };
        const contenders = [requestFromWorker, ...CDN_CODINGS.map(createCdnContender)];
        const [ours, ...others] = await runAlternately(contenders, getRoundCount(3, 11), 1);
        const [best] = others.sort((a, b) => a.median - b.median);
        const cells = [formatSummary(best), formatSummary(ours), formatRatio(best.median, ours.median)];
        row(name, formatSize(json.length), originName, ...cells, formatSummary(summarize(cpuTimes.slice(1))));
        ratios.push([undefined, undefined, undefined, undefined, best.median / ours.median, undefined]);
      }
      printMeanRow(row, ratios);
    }
  });

export const benchmarkFirstRecords = () =>
  withRig(async ({ bodies, start }) => {
    const worker = await start({ options: { routes: [{ path: "/*" }] } });
    const row = printTable("Signed-in `load(url)`, origin at 100 Mbit/s: from its first 256 KB to the first records", [
      "Table",
      "JSON",
      "ms",
    ]);
    const tables = [
      ...WORKLOAD_NAMES.map((name) => createTable(name, 3e6)),
      ...selectDocuments((bytes) => bytes >= 490_000 && bytes <= TABLE_BYTES.max, []),
    ];
    for (const { name, json } of tables) {
      let prefixSentAt;
      bodies["/table"] = async function* () {
        let sentBytes = 0;
        for await (const chunk of throttleBytes(json, ORIGIN_BYTES_PER_SECOND)) {
          sentBytes += chunk.length;
          if (sentBytes >= 256_000) prefixSentAt ??= performance.now();
          yield chunk;
        }
      };
      async function timeFirstRecords() {
        let firstRecordsAt;
        prefixSentAt = undefined;
        const headers = { ...SIGNED_IN, "accept-encoding": LOAD["accept-encoding"] };
        await load(`${worker.url}/table`, { headers, onRecords: () => (firstRecordsAt ??= performance.now()) });
        await sleep(20);
        return firstRecordsAt - prefixSentAt;
      }
      const [delay] = await runAlternately([timeFirstRecords], getRoundCount(5, 15));
      row(name, formatSize(json.length), formatSummary(delay));
    }
  });
