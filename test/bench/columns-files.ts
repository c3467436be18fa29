// The documents that the columns benchmarks use, and what the real Worker sends for them.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import zlib from "node:zlib";
import { decode } from "../../src/client/index.ts";
import { stringifyExact } from "../formats/columns-tables.ts";
import { createPayload } from "../support/workloads.ts";
import { waitUntilIdle } from "./idle.ts";
import { BROWSER_ACCEPT_ENCODING, SEED, WORKLOAD_NAMES, withRig } from "./rig.ts";

/** What `load(url)` sends from a browser. */
export const LOAD = {
  accept: "application/vnd.wireshift.columns;v=1;stream=1, application/json",
  "accept-encoding": BROWSER_ACCEPT_ENCODING,
};

/** Takes out the white space between tokens, and leaves every number as it was written. */
const compactJson = (text) => text.replace(/("[^"\\]*(?:\\.[^"\\]*)*")|\s+/g, "$1");

/** The four workloads, then each JSON file of the directory BENCH_FILES, as `{ name, json, isWorkload }`. */
export function loadDocuments() {
  const directory = process.env.BENCH_FILES;
  const files = directory ? readdirSync(directory, { recursive: true }).filter((file) => file.endsWith(".json")) : [];
  return [
    ...WORKLOAD_NAMES.map((name) => ({ name, json: createPayload(name, undefined, SEED), isWorkload: true })),
    ...files.sort().map((file) => ({
      name: basename(file, ".json"),
      json: Buffer.from(compactJson(readFileSync(join(directory, file), "utf8"))),
      isWorkload: false,
    })),
  ];
}

export const compressBrotli = (bytes, quality) =>
  zlib.brotliCompressSync(bytes, { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: quality } });

export const compressAsCdn = (json) => ({
  gzip: zlib.gzipSync(json, { level: 6 }),
  br: compressBrotli(json, 4),
  zstd: zlib.zstdCompressSync(json, { params: { [zlib.constants.ZSTD_c_compressionLevel]: 3 } }),
});

/** The baseline: JSON under the best of gzip 6, brotli 4 and zstd 3, as a response. */
export function createCdnResponse(json) {
  const [[coding, body]] = Object.entries(compressAsCdn(json)).sort(([, a], [, b]) => a.length - b.length);
  return { headers: { "content-type": "application/json", "content-encoding": coding }, body };
}

/** The headers of the Worker's response that matter to `load`. */
export const pickClientHeaders = ({ headers }) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => /^(content-(type|encoding)|wireshift-.*)$/.test(name)));

/** Throws unless the response holds the document. */
export async function verifyResponse(response, json) {
  const ours = await decode(new Response(response.bytes, { headers: pickClientHeaders(response) }));
  // Integers beyond 2^53 are rounded on both sides, since JSON.parse is the reference.
  assert(
    stringifyExact(JSON.parse(stringifyExact(ours.data))) === stringifyExact(JSON.parse(json)),
    "the response differs from the document",
  );
}

export const MAX_RECOMPRESS_MS = 60_000;
let fetchedDocuments;

/** Each document with `cdn`, and the Worker's `uncached` and `warmed` responses to `load(url)`. Fetched once in a run. */
export function fetchDocuments() {
  fetchedDocuments ??= withRig(async ({ bodies, start }) => {
    const all = loadDocuments().map((each, index) => ({ ...each, path: `/warm/${index}` }));
    const routes = [
      { path: "/warm/*", ttl: 3600, warm: all.map(({ path }) => path), warmFormats: ["json", "columns"] },
      { path: "/*" },
    ];
    const worker = await start({ options: { routes }, worker: { cacheAPI: false } });
    for (const each of all) {
      bodies[each.path] = bodies[`/uncached${each.path}`] = each.json;
      each.cdn = createCdnResponse(each.json);
      each.uncached = (await worker.timeRequest(`/uncached${each.path}`, LOAD)).response;
    }
    await worker.cron();
    // A denser variant replaces the first one after the refresh has been published.
    await waitUntilIdle(MAX_RECOMPRESS_MS, 500);
    for (const each of all) each.warmed = (await worker.timeRequest(each.path, LOAD)).response;
    for (const { json, uncached, warmed } of all)
      for (const response of [uncached, warmed]) await verifyResponse(response, json);
    return all;
  });
  return fetchedDocuments;
}

/** Prints a row of geometric means over the files of BENCH_FILES. `ratios` has a list for each, with gaps for blank cells. */
export function printMeanRow(row, ratios) {
  if (ratios.length === 0) return;
  const getMean = (column) => Math.exp(ratios.reduce((sum, each) => sum + Math.log(each[column]), 0) / ratios.length);
  const cells = Array.from(ratios[0], (first, column) => (first === undefined ? "" : `${getMean(column).toFixed(2)}x`));
  row(`Geometric mean of ${ratios.length} documents`, ...cells);
}
