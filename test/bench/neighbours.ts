// What slow clients, slow origins and crowds do to everyone else, and to the isolate's memory.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { request } from "node:http";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { pack } from "msgpackr";
import { startStalledReader, throttleBytes } from "../support/slow-peers.ts";
import { createPayload } from "../support/workloads.ts";
import { LOAD } from "./columns-files.ts";
import { formatMegabytes, startMeteredWorker } from "./memory.ts";
import {
  BROWSER_ACCEPT_ENCODING,
  createRoutes,
  formatRatio,
  formatSize,
  formatSummary,
  getRoundCount,
  LONG,
  printTable,
  runAlternately,
  SEED,
  selectRows,
  withRig,
} from "./rig.ts";
import { createVerifier } from "./verify.ts";

const PROTOBUF = { accept: "application/protobuf", "accept-encoding": BROWSER_ACCEPT_ENCODING };
const MSGPACK = { accept: "application/msgpack", "accept-encoding": BROWSER_ACCEPT_ENCODING };
const JSON_ZSTD = { "accept-encoding": BROWSER_ACCEPT_ENCODING };
const SIGNED_IN = { authorization: "Bearer t" };
// On a loaded machine, a hundred builds can keep the Worker from an origin's socket for longer than the default timeout.
const routes = [
  ...createRoutes((name) =>
    name === "products" ? { warm: ["/products/warm"], warmFormats: ["protobuf"] } : { timeout: 300 },
  ),
  { path: "/plain/*", timeout: 300, requestBodies: true },
];
const createArray = (length, createItem) => Array.from({ length }, (_, index) => createItem(index));
let requestId = 0;

/** The short form leaves out the cases that differ from another only in format or in who may share. */
const selectCases = (all) =>
  selectRows(
    all,
    (label) => LONG || !/(readers of (JSON|protobuf|different|\d+ MB)|(KB|responses|5 MB), MessagePack)/.test(label),
  );

/** Clients that arrive 20 ms apart, and then read 50 KB a second each. */
async function startSlowReaders(worker, getPath, headers, readerCount = 100) {
  const readers = await Promise.all(
    createArray(readerCount, (index) =>
      sleep(index * 20).then(() => startStalledReader(worker.url + getPath(index), headers)),
    ),
  );
  const timer = setInterval(() => {
    for (const { incoming } of readers)
      for (let read = 0; read < 10_000 && incoming.readableLength;)
        read += incoming.read(Math.min(10_000, incoming.readableLength)).length;
  }, 200);
  return {
    refused: readers.filter(({ status }) => status !== 200).length,
    fallbackCount: readers.filter((reader) => reader.headers["wireshift-fallback"]).length,
    stop() {
      clearInterval(timer);
      for (const { leave } of readers) leave();
    },
  };
}

function startSlowOrigins(worker, headers) {
  const controller = new AbortController();
  const statuses = createArray(4, (index) =>
    worker.get(`/trips/slow?${index}`, headers, { signal: controller.signal }).catch(() => {}),
  );
  return { refused: 0, fallbackCount: 0, stop: () => Promise.all([controller.abort(), ...statuses]) };
}

/** Signed-in slow readers of `json`, which must be too large to disappear into the sockets' buffers. */
function startLargeReaders(worker, bodies, path, json, headers, readerCount) {
  bodies[path] = json;
  return startSlowReaders(worker, () => path, { ...headers, ...SIGNED_IN }, readerCount);
}

const createRandomText = (length) => randomBytes((length / 4) * 3).toString("base64url");
const createJsonArray = (length, createRecord) => Buffer.from(JSON.stringify(createArray(length, createRecord)));
const createLongKeys = () => createJsonArray(49_000, () => ({ [`https://example.com/${createRandomText(280)}`]: 1 }));
const createLongStrings = () => createJsonArray(10, (id) => ({ id, text: createRandomText(2e6) }));

const LOADS = {
  "100 slow readers of one 2.7 MB URL": (worker) => startSlowReaders(worker, () => "/geo/big", PROTOBUF),
  "100 slow readers of different URLs": (worker) => startSlowReaders(worker, (index) => `/geo/big?${index}`, PROTOBUF),
  "100 slow signed-in readers of JSON": (worker) =>
    startSlowReaders(worker, () => "/geo/big", { ...JSON_ZSTD, ...SIGNED_IN }),
  "100 slow signed-in readers of protobuf": (worker) =>
    startSlowReaders(worker, () => "/geo/big", { ...PROTOBUF, ...SIGNED_IN }),
  "100 slow signed-in readers of columns": (worker) =>
    startSlowReaders(worker, () => "/geo/big", { ...LOAD, ...SIGNED_IN }),
  "100 slow readers of 15 MB with long keys, columns": (worker, bodies) =>
    startLargeReaders(worker, bodies, "/plain/keys", createLongKeys(), LOAD),
  "60 slow readers of 20 MB with 2 MB strings, columns": (worker, bodies) =>
    startLargeReaders(worker, bodies, "/plain/strings", createLongStrings(), LOAD, 60),
  "100 slow readers of 20 MB of geo, columns": (worker, bodies) =>
    startLargeReaders(worker, bodies, "/geo/huge", createPayload("geo", 248_000, SEED), LOAD),
  "100 slow readers of 20 MB of geo, protobuf": (worker, bodies) =>
    startLargeReaders(worker, bodies, "/geo/huge", createPayload("geo", 248_000, SEED), PROTOBUF),
  "4 origins that send 8 MB in 8 s, as MessagePack": (worker) => startSlowOrigins(worker, MSGPACK),
};

export async function benchmarkNeighbours() {
  const row = printTable("A 400 KB miss and a warmed hit beside slow peers", [
    "Beside",
    "Miss alone ms",
    "Beside ms",
    "Ratio",
    "Hit alone ms",
    "Beside ms",
    "Ratio",
    "Refused",
    "As JSON instead",
    "Live MB",
    "Peak MB",
  ]);
  const [big, slow, small] = [
    createPayload("geo", undefined, SEED),
    createPayload("trips", 22_500, SEED),
    createPayload("geo", 5000, SEED),
  ];
  for (const [label, load] of selectCases(LOADS)) {
    await withRig(async ({ bodies, start }) => {
      Object.assign(bodies, {
        "/geo/big": big,
        "/geo/small": small,
        "/trips/slow": () => throttleBytes(slow, 1e6),
        "/products/warm": createPayload("products", 100, SEED),
      });
      const worker = await startMeteredWorker(start, routes);
      await worker.cron();
      const createProbe = (getPath) => async () =>
        (await Promise.all([worker.timeRequest(getPath(), PROTOBUF), sleep(60)]))[0].ms;
      const probes = [createProbe(() => `/geo/small?${requestId++}`), createProbe(() => "/products/warm")];
      const alone = await runAlternately(probes, getRoundCount(9, 25), 4);
      const { bytes, result: running } = await worker.measurePeak(async () => {
        const started = await load(worker, bodies);
        // Until the sockets' buffers are full, the readers are as good as fast.
        await worker.waitUntilResponsive(label.startsWith("4") ? 2000 : 30_000);
        return started;
      });
      const beside = await runAlternately(probes, getRoundCount(9, 25), 1);
      const later = await worker.measurePeak(() => runAlternately(probes, 3, 0));
      const liveBytes = await worker.getLiveBytes();
      await running.stop();
      const cells = [0, 1].flatMap((index) => [
        formatSummary(alone[index]),
        formatSummary(beside[index]),
        formatRatio(beside[index].median, alone[index].median),
      ]);
      row(
        label,
        ...cells,
        running.refused,
        running.fallbackCount,
        formatMegabytes(liveBytes),
        formatMegabytes(Math.max(bytes, later.bytes)),
      );
    });
  }
}

const CROWDS = {
  "200 different misses of 300 KB, protobuf": ["geo", 3700, 200, (index) => `?${index}`, PROTOBUF],
  "200 different misses of 300 KB, MessagePack": ["geo", 3700, 200, (index) => `?${index}`, MSGPACK],
  "50 POSTs with 5 MB responses, JSON": ["geo", 62_000, 50, () => "", JSON_ZSTD, "POST"],
  "50 POSTs with 5 MB responses, protobuf": ["geo", 62_000, 50, () => "", PROTOBUF, "POST"],
  "50 POSTs with 5 MB responses, MessagePack": ["geo", 62_000, 50, () => "", MSGPACK, "POST"],
  "100 misses of one 25 MB URL, JSON": ["trips", 70_000, 100, () => "", JSON_ZSTD],
  "8 different misses of 5 MB, MessagePack": ["geo", undefined, 8, (index) => `?${index}`, MSGPACK],
};

export async function benchmarkCrowds() {
  const columns = ["Case", "Answered", "As JSON instead", "Origin fetches", "Seconds", "Live MB", "Peak MB"];
  const row = printTable("All at once", columns);
  for (const [label, [name, records, clients, getQuery, headers, method]] of selectCases(CROWDS)) {
    const json = createPayload(name, records, SEED);
    // Collections would lower the peak, so each figure has a run of its own.
    const runCrowd = (measure) =>
      withRig(async ({ origin, bodies, start }) => {
        bodies[`/${name}/crowd`] = json;
        const worker = await startMeteredWorker(start, createRoutes());
        const send = (index) => worker.get(`/${name}/crowd${getQuery(index)}`, headers, { method });
        return [await worker[measure](() => Promise.all(createArray(clients, send))), origin.requests.length];
      });
    const [{ bytes, ms, result }, fetchCount] = await runCrowd("measurePeak");
    const answered = result.filter(({ status }) => status === 200);
    const isJson = ({ headers }) => headers["content-type"] === "application/json";
    const binary = answered.filter((response) => !isJson(response));
    for (const response of answered.filter(isJson).slice(0, 10)) assert(response.bytes.equals(json));
    if (binary.length > 0) await createVerifier(name, headers.accept.split("/")[1], json)(binary[0]);
    for (const response of binary) assert(response.bytes.equals(binary[0].bytes));
    const fallbackCount = answered.filter((response) => response.headers["wireshift-fallback"]).length;
    const [liveBytes] = await runCrowd("measureLive");
    const memory = [liveBytes, bytes].map(formatMegabytes);
    row(label, `${answered.length} of ${clients}`, fallbackCount, fetchCount, (ms / 1000).toFixed(1), ...memory);
  }
}

/** A 1 MB MessagePack upload, alone and beside two of 8 MB that continue at 10 KB/s after a first burst. */
export async function benchmarkUploads() {
  const row = printTable("A 1 MB upload beside two slow ones", [
    "Burst",
    "Alone ms",
    "Beside ms",
    "Ratio",
    "Live MB",
    "Peak MB",
  ]);
  const [small, large] = [1e6, 8e6].map((bytes) => pack(createArray(bytes / 100, () => createRandomText(96))));
  const headers = { "content-type": "application/msgpack" };
  for (const burstBytes of [0, 4e6, 7.5e6]) {
    await withRig(async ({ origin, bodies, start }) => {
      bodies["/plain/upload"] = "{}";
      const worker = await startMeteredWorker(start, routes);
      async function timeUpload() {
        const startMs = performance.now();
        assert.equal((await worker.get("/plain/upload", headers, { method: "POST", body: small })).status, 200);
        origin.requests.length = 0;
        return performance.now() - startMs;
      }
      const [alone] = await runAlternately([timeUpload], 25, 5);
      const slowUploads = createArray(2, () => {
        const options = { method: "POST", headers: { ...headers, "content-length": large.length }, agent: false };
        const upload = request(`${worker.url}/plain/upload`, options);
        upload.write(large.subarray(0, burstBytes));
        pipeline(throttleBytes(large.subarray(burstBytes), 10_000), upload).catch(() => {});
        return upload;
      });
      await sleep(1000);
      const [beside] = await runAlternately([timeUpload], 25, 1);
      const { bytes } = await worker.measurePeak(() => runAlternately([timeUpload], 10, 0));
      const memory = [await worker.getLiveBytes(), bytes].map(formatMegabytes);
      for (const upload of slowUploads) upload.destroy();
      row(
        formatSize(burstBytes),
        formatSummary(alone),
        formatSummary(beside),
        formatRatio(beside.median, alone.median),
        ...memory,
      );
    });
  }
}
