// What a cached or warmed URL costs.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { codings } from "../../src/compression/codings.ts";
import { formats } from "../../src/formats/registry.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import {
  BASELINE,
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
  WORKLOAD_NAMES,
  withRig,
} from "./rig.ts";
import { createVerifier } from "./verify.ts";

const PROTOBUF = { accept: "application/protobuf", "accept-encoding": BROWSER_ACCEPT_ENCODING };
const NO_EDGE = { worker: { cacheAPI: false } };
const createWarmSettings = (options = {}) => ({
  options: { routes: createRoutes((name) => ({ warm: [`/${name}/warm`], ttl: 3600, ...options })) },
});

function serveAll(bodies) {
  for (const name of WORKLOAD_NAMES) bodies[`/${name}/warm`] = createPayload(name, undefined, SEED);
}

/** Eight clients, each sending a request as soon as the last one ends, for a second. */
async function measureRequestsPerSecond(worker, path, expected) {
  const deadline = performance.now() + 1000;
  let count = 0;
  async function runClient() {
    for (; performance.now() < deadline; count++)
      assert((await worker.timeRequest(path, PROTOBUF)).response.raw.equals(expected));
  }
  await Promise.all(Array.from({ length: 8 }, runClient));
  return (count * 1000) / (performance.now() - deadline + 1000);
}

export const benchmarkHits = () =>
  withRig(async ({ bodies, start }) => {
    const bare = [
      await start({ entry: "test/bench/bare-cache.ts" }),
      await start({ entry: "test/bench/bare-headers.ts" }),
    ];
    const ours = [
      await start({ options: { routes: createRoutes() } }),
      await start({ options: { routes: createRoutes(), log: false } }),
    ];
    const others = ["Headers and log alone", "Wireshift", "With `log: false`"];
    const row = printTable("Edge hits a second", [
      "Workload",
      "Body",
      "Bare `cache.match`",
      ...others.flatMap((each) => [each, "Ratio"]),
    ]);
    for (const [name, records] of [...(LONG ? WORKLOAD_NAMES : ["products"]).map((each) => [each]), ["geo", 25]]) {
      const path = `/${name}/${records}`;
      bodies[path] = createPayload(name, records, SEED);
      // Past the hits after which a cache entry is compressed again.
      for (let round = 0; round < 40; round++)
        await Promise.all([...ours.map((worker) => worker.timeRequest(path, PROTOBUF)), sleep(100)]);
      const { response } = await ours[0].timeRequest(path, PROTOBUF);
      await createVerifier(name, "protobuf", bodies[path])(response);
      for (const worker of bare)
        await worker.get(
          path,
          { "response-headers": JSON.stringify(response.headers) },
          { method: "PUT", body: response.raw },
        );
      const [base, ...results] = await runAlternately(
        [...bare, ...ours].map((worker) => () => measureRequestsPerSecond(worker, path, response.raw)),
        getRoundCount(3, 15),
        getRoundCount(1, 3),
      );
      row(
        name,
        formatSize(response.raw.length),
        formatSummary(base),
        ...results.flatMap((result) => [formatSummary(result), formatRatio(result.median, base.median)]),
      );
    }
  });

export const benchmarkFirstRequest = () =>
  withRig(async ({ origin, bodies, start }) => {
    serveAll(bodies);
    const workers = [
      await start({ ...BASELINE, ...NO_EDGE }),
      await start({ ...createWarmSettings({ warmFormats: ["protobuf"] }), ...NO_EDGE }),
    ];
    await workers[1].cron();
    origin.delay = 400;
    const row = printTable("First request in an empty data centre, origin taking 400 ms", [
      "Workload",
      "Baseline ms",
      "Wireshift ms",
      "Faster",
    ]);
    for (const name of WORKLOAD_NAMES) {
      const verify = createVerifier(name, "protobuf", bodies[`/${name}/warm`]);
      const createContender = (worker) => async () => {
        const { ms, response } = await worker.timeRequest(`/${name}/warm`, PROTOBUF);
        await verify(response);
        return ms;
      };
      const [base, ours] = await runAlternately(workers.map(createContender), getRoundCount(3, 7), 1);
      row(name, formatSummary(base), formatSummary(ours), formatRatio(base.median, ours.median));
    }
  });

export const benchmarkWarmBytes = () =>
  withRig(async ({ bodies, start }) => {
    serveAll(bodies);
    const [baseline, ours] = [
      await start(BASELINE),
      await start(createWarmSettings({ warmFormats: formats.map(({ name }) => name) })),
    ];
    await ours.cron();
    const variants = Object.fromEntries(
      (await ours.status()).map((status, index) => [WORKLOAD_NAMES[index], status.variants]),
    );
    const compressed = codings.filter((coding) => coding !== "identity");
    const row = printTable("Bytes of a warmed variant, relative to the baseline's gzip", [
      "Workload",
      "Format",
      "Baseline",
      ...compressed,
    ]);
    for (const name of WORKLOAD_NAMES) {
      for (const format of ["protobuf", "msgpack", ...(name === "geo" ? ["arrow"] : [])]) {
        const { length } = (
          await baseline.timeRequest(`/${name}/warm`, {
            accept: `application/${format === "arrow" ? "protobuf" : format}`,
          })
        ).response.raw;
        row(
          name,
          format === "arrow" ? "arrow, against protobuf" : format,
          formatSize(length),
          ...compressed.map((coding) => `${(variants[name][format][coding] / length).toFixed(3)}x`),
        );
      }
    }
    const sizes = printTable("Warmed size with zstd (and uncompressed)", ["Format", ...WORKLOAD_NAMES]);
    for (const { name: format } of formats)
      sizes(
        format,
        ...WORKLOAD_NAMES.map(
          (name) =>
            `${formatSize(variants[name][format].zstd ?? variants[name][format].identity)} (${formatSize(variants[name][format].identity)})`,
        ),
      );
    sizes("json with gzip", ...WORKLOAD_NAMES.map((name) => formatSize(variants[name].json.gzip)));
  });

export const benchmarkRefresh = () =>
  withRig(async ({ bodies, start }) => {
    const ours = await start(createWarmSettings());
    const row = printTable("Refresh, from an origin with no ETag", [
      "Workload",
      "Rebuild ms",
      "Unchanged ms",
      "Cheaper",
    ]);
    for (const name of WORKLOAD_NAMES) {
      let seed = SEED;
      async function timeRefresh() {
        const startMs = performance.now();
        assert((await ours.admin("POST", `/warm?url=/${name}/warm`)).json.healthy);
        return performance.now() - startMs;
      }
      function rebuild() {
        bodies[`/${name}/warm`] = createPayload(name, undefined, ++seed);
        return timeRefresh();
      }
      await rebuild();
      const [rebuilt, unchanged] = await runAlternately([rebuild, timeRefresh], 3, 0);
      row(name, formatSummary(rebuilt), formatSummary(unchanged), formatRatio(rebuilt.median, unchanged.median));
    }
  });

export const benchmarkStartUp = () =>
  withRig(async ({ bodies, start }) => {
    bodies["/unrouted"] = "1";
    const routes = Array.from({ length: 20 }, (_, index) => {
      const { proto, message } = schemas[WORKLOAD_NAMES[index % WORKLOAD_NAMES.length]];
      return {
        path: `/${index}`,
        schema: { proto: proto.replace(/package (\w+)/, `package v${index}.$1`), message: `v${index}.${message}` },
      };
    });
    const createContender = (settings) => async () => {
      const startMs = performance.now();
      const worker = await start(settings);
      await worker.get("/unrouted");
      const ms = performance.now() - startMs;
      await worker.close();
      return ms;
    };
    const [empty, ours] = await runAlternately(
      [createContender({ entry: "test/bench/bare-cache.ts" }), createContender({ options: { routes } })],
      11,
    );
    printTable("Start-up, from launching workerd to the first response", [
      "Empty Worker ms",
      "20 schemas, all formats, ms",
      "Difference ms",
    ])(formatSummary(empty), formatSummary(ours), (ours.median - empty.median).toFixed(0));
  });
