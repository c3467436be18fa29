// Memory of the Worker's isolate, which local workerd does not limit: V8's used heap, its ArrayBuffers, and the
// compressors' native memory. "Peak" includes garbage, and adds the native maximum to the maximum that the inspector
// reports, so it is an upper bound of what was sampled. "Live" is what a full collection leaves.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { createZstdDecompress } from "node:zlib";
import { createDCtx, decompressUsingDict, init } from "@bokuweb/zstd-wasm";
import { generateJson, workloads } from "../../src/demo/workloads.ts";
import { changeRows } from "../support/changes.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import {
  BROWSER_ACCEPT_ENCODING,
  createRoutes,
  formatRatio,
  formatSize,
  printTable,
  SEED,
  selectRows,
  WORKLOAD_NAMES,
  withRig,
} from "./rig.ts";
import { computePipelineDigest, createVerifier } from "./verify.ts";

/** Starts the product with the heap capped as on Cloudflare, and gives it `peak(work)`. */
export async function startMeteredWorker(start, routes) {
  process.env.MINIFLARE_WORKERD_V8_FLAGS = "--max-old-space-size=96";
  const worker = await start({
    entry: "test/bench/metered-worker.ts",
    options: { routes },
    shared: { inspectorPort: 0 },
  }).finally(() => delete process.env.MINIFLARE_WORKERD_V8_FLAGS);
  const socket = new WebSocket(new URL("/core:user:proxy", await worker.miniflare.getInspectorURL()));
  await once(socket, "open");
  let id = 0;
  const callInspector = (method) =>
    new Promise((resolve) => {
      socket.onmessage = ({ data }) => {
        const message = JSON.parse(data);
        if (message.id === id) resolve(message.result);
      };
      socket.send(JSON.stringify({ id: ++id, method }));
    });
  const getHeapBytes = () =>
    callInspector("Runtime.getHeapUsage").then((heap) => heap.usedSize + heap.backingStorageSize);
  const getNativeMemory = async () => (await worker.get("/_native")).json;
  /** Waits until the isolate answers at once for half a second on end, or for `limitMs`. */
  worker.waitUntilResponsive = async (limitMs) => {
    const deadline = performance.now() + limitMs;
    for (let fastCount = 0; fastCount < 25 && performance.now() < deadline; await sleep(20)) {
      const startMs = performance.now();
      await worker.get("/_wireshift/schemas");
      fastCount = performance.now() - startMs < 10 ? fastCount + 1 : 0;
    }
  };
  /** Taking a snapshot forces a full collection. */
  worker.getLiveBytes = async () => {
    await callInspector("HeapProfiler.takeHeapSnapshot");
    return (await getHeapBytes()) + (await getNativeMemory()).bytes;
  };
  async function sampleMaximum(getBytes, intervalMs, work) {
    let [bytes, isRunning] = [0, true];
    const sampling = (async () => {
      for (; isRunning; await sleep(intervalMs)) bytes = Math.max(bytes, await getBytes());
    })();
    const startMs = performance.now();
    const result = await work();
    const ms = performance.now() - startMs;
    await sleep(500); // storing continues after the response
    isRunning = false;
    await sampling;
    return { bytes, ms, result };
  }
  worker.measurePeak = async (work) => {
    await getNativeMemory();
    const run = await sampleMaximum(getHeapBytes, 3, work);
    return { ...run, bytes: run.bytes + (await getNativeMemory()).maxBytes };
  };
  worker.measureLive = async (work) => (await sampleMaximum(worker.getLiveBytes, 700, work)).bytes;
  return worker;
}

export const formatMegabytes = (bytes) => (bytes / 1e6).toFixed(0);

async function downloadDigest(worker, path) {
  const [incoming] = await once(
    get(worker.url + path, { headers: { "accept-encoding": BROWSER_ACCEPT_ENCODING } }),
    "response",
  );
  assert.equal(incoming.statusCode, 200);
  const hash = createHash("sha256");
  for await (const chunk of incoming.pipe(createZstdDecompress())) hash.update(chunk);
  return hash.digest("hex");
}

export async function benchmarkMillionRecords() {
  const row = printTable("A million trips, not warmed", ["Format", "250,000: s", "1,000,000: s", "Ratio", "Peak MB"]);
  const inputs = [250_000, 1_000_000].map((records) =>
    [...generateJson(workloads.trips, records, SEED)].map((text) => Buffer.from(text)),
  );
  for (const format of ["protobuf", "columns", "cbor", "avro", "arrow", "json"]) {
    const runs = [];
    for (const chunks of inputs) {
      await withRig(async ({ bodies, start }) => {
        bodies["/trips/all"] = () => chunks;
        const worker = await startMeteredWorker(start, createRoutes());
        const run = await worker.measurePeak(() =>
          downloadDigest(worker, `/trips/all${format === "json" ? "" : `?_format=${format}`}`),
        );
        assert.equal(run.result, await computePipelineDigest(schemas.trips, format, chunks));
        runs.push(run);
      });
    }
    row(
      format,
      ...runs.map(({ ms }) => (ms / 1000).toFixed(1)),
      formatRatio(runs[1].ms, runs[0].ms),
      formatMegabytes(Math.max(...runs.map(({ bytes }) => bytes))),
    );
  }
}

export async function benchmarkPressure() {
  const row = printTable("Under pressure", ["Case", "Seconds", "Peak MB"]);
  const report = (label, { ms, bytes }) => row(label, (ms / 1000).toFixed(1), formatMegabytes(bytes));
  for (const format of ["protobuf", "msgpack"]) {
    await withRig(async ({ bodies, start }) => {
      const jsons = Array.from({ length: 8 }, (_, index) => createPayload("geo", undefined, SEED + index));
      for (const [index, json] of jsons.entries()) bodies[`/geo/${index}`] = json;
      const worker = await startMeteredWorker(start, createRoutes());
      const run = await worker.measurePeak(() =>
        Promise.all(
          jsons.map((_, index) =>
            worker.timeRequest(`/geo/${index}?_format=${format}`, { "accept-encoding": BROWSER_ACCEPT_ENCODING }),
          ),
        ),
      );
      for (const [index, { response }] of run.result.entries())
        await createVerifier("geo", format, jsons[index])(response);
      report(`8 different geo misses at once, ${format}`, run);
    });
  }
  await withRig(async ({ bodies, start }) => {
    const json = createPayload("trips", 95_000, SEED);
    bodies["/trips/warm"] = json;
    const worker = await startMeteredWorker(
      start,
      createRoutes((name) => (name === "trips" ? { warm: ["/trips/warm"] } : {})),
    );
    const run = await worker.measurePeak(worker.cron);
    assert((await worker.status())[0].healthy);
    await createVerifier(
      "trips",
      "msgpack",
      json,
    )(
      (await worker.timeRequest("/trips/warm?_format=msgpack", { "accept-encoding": BROWSER_ACCEPT_ENCODING }))
        .response,
    );
    report(`Warm refresh of ${formatSize(json.length)} of trips`, run);
  });
}

/** Cron warms many URLs, whose origin pauses for a second before the last bytes of each. */
export async function benchmarkCronMemory() {
  const row = printTable("Cron, with an origin that pauses", ["Case", "Warmed", "Seconds", "Live MB", "Peak MB"]);
  const json = createPayload("geo", 5640, SEED);
  for (const [label, urlCount] of selectRows({
    "Cron warms 250 URLs of 455 KB": 250,
    "Cron warms 500 URLs of 455 KB": 500,
  })) {
    const warm = Array.from({ length: urlCount }, (_, index) => `/geo/warm?${index}`);
    const runCron = (measure) =>
      withRig(async ({ bodies, start }) => {
        bodies["/geo/warm"] = async function* () {
          yield json.subarray(0, -1000);
          await sleep(1000);
          yield json.subarray(-1000);
        };
        const worker = await startMeteredWorker(start, [{ path: "/geo/*", ttl: 600, warm, warmFormats: ["json"] }]);
        // Local objects share one thread, on which creating hundreds beside their builds would time out.
        await worker.status();
        const result = await worker[measure](worker.cron);
        return [result, (await worker.status()).filter(({ healthy }) => healthy).length];
      });
    const [{ ms, bytes }, warmedCount] = await runCron("measurePeak");
    const [liveBytes] = await runCron("measureLive");
    row(label, warmedCount, (ms / 1000).toFixed(1), formatMegabytes(liveBytes), formatMegabytes(bytes));
  }
}

export async function benchmarkDeltas() {
  await init();
  const formatNames = ["protobuf", "arrow", "json"];
  const row = printTable("Deltas: bytes sent (times fewer than zstd), and build time", [
    "Workload",
    "Rows changed",
    ...formatNames,
    "Peak MB",
  ]);
  for (const name of WORKLOAD_NAMES) {
    for (const fraction of [0.001, 0.01, 0.1]) {
      await withRig(async ({ bodies, start }) => {
        const path = `/${name}/warm`;
        const worker = await startMeteredWorker(
          start,
          createRoutes((each) => (each === name ? { warm: [path], warmFormats: formatNames, deltas: true } : {})),
        );
        const fetchAs = (format, headers) =>
          worker.timeRequest(format === "json" ? path : `${path}?_format=${format}`, headers);
        const publish = (json) => {
          bodies[path] = json;
          return worker.measurePeak(() => worker.admin("POST", "/warm"));
        };
        const first = createPayload(name, undefined, SEED);
        await publish(first);
        const dictionaries = [];
        for (const format of formatNames) dictionaries.push((await fetchAs(format, {})).response.raw);
        // One version between, of only a few rows' change, so that the timed request has to build its delta.
        const changed = changeRows(name, first, fraction, SEED);
        const peaks = [await publish(changeRows(name, first, 1e-9, SEED + 1)), await publish(changed)];
        const cells = [];
        for (const [index, format] of formatNames.entries()) {
          const fullResponse = (await fetchAs(format, { "accept-encoding": "zstd" })).response;
          await sleep(500);
          const hash = createHash("sha256").update(dictionaries[index]).digest("base64");
          const run = await worker.measurePeak(() =>
            fetchAs(format, { "accept-encoding": "zstd, dcz", "available-dictionary": `:${hash}:` }),
          );
          const { raw, headers } = run.result.response;
          const isDelta = headers["content-encoding"] === "dcz";
          if (isDelta)
            assert(fullResponse.bytes.equals(decompressUsingDict(createDCtx(), raw.subarray(40), dictionaries[index])));
          peaks.push(run);
          cells.push(
            isDelta
              ? `${formatSize(raw.length)} (${(fullResponse.raw.length / raw.length).toFixed(0)}x), ${run.ms.toFixed(0)} ms`
              : "ordinary response",
          );
        }
        row(name, `${fraction * 100}%`, ...cells, formatMegabytes(Math.max(...peaks.map(({ bytes }) => bytes))));
      });
    }
  }
}
