// What streaming buys while the origin is still sending, and what uncached JSON weighs.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { throttleBytes } from "../support/slow-peers.ts";
import { createPayload } from "../support/workloads.ts";
import { createCdnResponse, loadDocuments } from "./columns-files.ts";
import {
  BASELINE,
  createRoutes,
  formatRatio,
  formatSize,
  formatSummary,
  getRoundCount,
  printTable,
  runAlternately,
  SEED,
  WORKLOAD_NAMES,
  withRig,
} from "./rig.ts";
import { createVerifier } from "./verify.ts";

const BYTES_PER_SECOND = 100e6 / 8;
let requestId = 0;

export const benchmarkTail = () =>
  withRig(async ({ bodies, start }) => {
    const workers = [await start(BASELINE), await start({ options: { routes: createRoutes() } })];
    const row = printTable("Origin at 100 Mbit/s: from its last byte to ours, protobuf under brotli", [
      "Workload",
      "Baseline ms",
      "Wireshift ms",
      "Less",
    ]);
    for (const name of WORKLOAD_NAMES) {
      const json = createPayload(name, undefined, SEED);
      const verify = createVerifier(name, "protobuf", json);
      let endedAt;
      bodies[`/${name}/paced`] = async function* () {
        yield* throttleBytes(json, BYTES_PER_SECOND);
        endedAt = performance.now();
      };
      const createContender = (worker) => async () => {
        const headers = { accept: "application/protobuf", "accept-encoding": "gzip, br" };
        const { response } = await worker.timeRequest(`/${name}/paced?${requestId++}`, headers);
        const ms = performance.now() - endedAt;
        await Promise.all([verify(response), sleep(100)]);
        return ms;
      };
      const [base, ours] = await runAlternately(workers.map(createContender), getRoundCount(3, 11), 1);
      row(name, formatSummary(base), formatSummary(ours), formatRatio(base.median, ours.median));
    }
  });

/** Until the first byte that a decoder gives out. The request is then dropped. */
async function timeFirstByte(url, headers) {
  const startMs = performance.now();
  const response = await fetch(url, { headers });
  const reader = response.body.getReader();
  assert((await reader.read()).value.length > 0);
  const ms = performance.now() - startMs;
  await reader.cancel();
  return ms;
}

export const benchmarkFirstByte = () =>
  withRig(async ({ origin, bodies, start }) => {
    const ours = await start({ options: { routes: createRoutes() } });
    const json = createPayload("geo", undefined, SEED);
    bodies["/geo/paced"] = () => throttleBytes(json, BYTES_PER_SECOND);
    const row = printTable("First decoded byte of uncached JSON, origin at 100 Mbit/s", [
      "Request",
      "Origin ms",
      "Wireshift ms",
      "Later by ms",
    ]);
    for (const [label, headers] of [
      ["Shared, zstd", { "accept-encoding": "zstd" }],
      ["Private, brotli", { "accept-encoding": "br", authorization: "Bearer t" }],
    ]) {
      const createContender = (base) => async () => {
        const ms = await timeFirstByte(`${base}/geo/paced?${requestId++}`, headers);
        await sleep(base === ours.url ? 600 : 0); // the fill goes on
        return ms;
      };
      const [direct, proxied] = await runAlternately(
        [origin.url, ours.url].map(createContender),
        getRoundCount(3, 15),
        1,
      );
      row(label, formatSummary(direct), formatSummary(proxied), (proxied.median - direct.median).toFixed(0));
    }
  });

export const benchmarkJsonBytes = () =>
  withRig(async ({ bodies, start }) => {
    const ours = await start({ options: { routes: [{ path: "/*" }] } });
    const row = printTable("Bytes of uncached JSON, relative to CDN JSON", ["Document", "CDN JSON", "zstd", "br"]);
    const logs = [];
    for (const { name, json, isWorkload } of loadDocuments().filter(({ json }) => json.length > 100_000)) {
      bodies["/document"] = json;
      const cdn = createCdnResponse(json).body.length;
      const ratios = [];
      for (const coding of ["zstd", "br"]) {
        const { response } = await ours.timeRequest("/document", { "accept-encoding": coding });
        assert(response.bytes.equals(json));
        ratios.push(response.raw.length / cdn);
      }
      if (!isWorkload) logs.push(ratios.map(Math.log));
      row(name, formatSize(cdn), ...ratios.map((share) => `${share.toFixed(3)}x`));
    }
    const getMean = (index) => Math.exp(logs.reduce((sum, each) => sum + each[index], 0) / logs.length).toFixed(3);
    if (logs.length > 0) row("The files, geometric mean", "", `${getMean(0)}x`, `${getMean(1)}x`);
  });
