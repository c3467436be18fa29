// What partitions, the purge journal and request bodies cost.

import assert from "node:assert/strict";
import { Agent } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { encode } from "@msgpack/msgpack";
import { JOURNAL } from "../../src/limits.ts";
import { send } from "../support/http.ts";
import { createPayload } from "../support/workloads.ts";
import { startMeteredWorker } from "./memory.ts";
import {
  BROWSER_ACCEPT_ENCODING,
  formatRatio,
  formatSize,
  formatSummary,
  getRoundCount,
  printTable,
  runAlternately,
  SEED,
  withRig,
} from "./rig.ts";

const MSGPACK = { accept: "application/msgpack", "accept-encoding": BROWSER_ACCEPT_ENCODING };
const createUserHeaders = (user) => ({ ...MSGPACK, authorization: `Bearer ${`t.${user}.`.padEnd(400, "x")}` });
const routes = [
  { path: "/public/*", share: "public", ttl: 600 },
  { path: "/user/*", share: "user", ttl: 600 },
  {
    path: "/tenant/*",
    share: (request) => ({ partition: request.headers.get("authorization").split(".")[1] }),
    ttl: 600,
  },
  { path: "/bodies/*", requestBodies: true },
];

/** Milliseconds for each request, over `count` of them by eight clients. `next(index)` gives each request's path and headers. */
async function measureMsPerRequest(worker, count, next, status = /^Wireshift; hit$/) {
  let remainingCount = count;
  async function runClient() {
    while (remainingCount-- > 0)
      assert.match(
        (await worker.timeRequest(...next(count - remainingCount - 1))).response.headers["cache-status"],
        status,
      );
  }
  const startMs = performance.now();
  await Promise.all(Array.from({ length: 8 }, runClient));
  return (performance.now() - startMs) / count;
}

/** Sends hits until the entry has been compressed again, or the isolate's CPU budget must have refused that. */
async function waitForRecompression(worker, request) {
  for (let round = 0; round < 50; round++) {
    if ((await worker.timeRequest(...request)).response.headers["wireshift-effort"] !== "fast") return;
    await sleep(100);
  }
}

async function benchmarkSignedInHits({ bodies, start }) {
  const worker = await start({ options: { routes } });
  const row = printTable("A signed-in hit against a public one, ms each", [
    "Body",
    "Public",
    "User",
    "Ratio",
    "Tenant",
    "Ratio",
  ]);
  for (const [records, count] of [
    [25, 100],
    [2500, 100],
    [30_000, 24],
  ]) {
    const requests = ["public", "user", "tenant"].map((route) => [`/${route}/${records}`, createUserHeaders("ann")]);
    for (const [path] of requests) bodies[path] = createPayload("geo", records, SEED);
    for (const request of requests) await waitForRecompression(worker, request);
    const [base, ...others] = await runAlternately(
      requests.map((request) => () => measureMsPerRequest(worker, count, () => request)),
      getRoundCount(13, 61),
    );
    const { response } = await worker.timeRequest(...requests[0]);
    row(
      formatSize(response.raw.length),
      formatSummary(base),
      ...others.flatMap((each) => [formatSummary(each), formatRatio(each.median, base.median)]),
    );
  }

  // More users than an isolate keeps entries for, so that each hit reads the Cache API twice.
  const users = Array.from({ length: 1000 }, (_, user) => createUserHeaders(user));
  await measureMsPerRequest(worker, users.length, (index) => ["/user/25", users[index]], /./);
  const createContender = (path) => {
    let requestIndex = 0;
    return () => measureMsPerRequest(worker, 100, () => [path, users[requestIndex++ % users.length]]);
  };
  const [base, ours] = await runAlternately(
    [createContender("/public/25"), createContender("/user/25")],
    getRoundCount(9, 41),
  );
  row(
    "The smallest, 1,000 users in turn",
    formatSummary(base),
    formatSummary(ours),
    formatRatio(ours.median, base.median),
    "",
    "",
  );
}

async function benchmarkJournal({ origin, start }) {
  const body = createPayload("geo", 25, SEED);
  const originalHandler = origin.handler;
  origin.handler = ({ url }) => ({ body, headers: { "cache-tag": `items, shop-1, item-${url}` } });
  const workers = [
    await start({ options: { routes }, worker: { durableObjects: {} } }),
    await start({ options: { routes } }),
  ];
  // More URLs than an isolate caches purge results for.
  const paths = Array.from({ length: 250 }, (_, index) => `/public/${index}`);
  for (const worker of workers) await Promise.all(paths.map((path) => worker.timeRequest(path, MSGPACK)));
  origin.handler = originalHandler;
  const purge = async (query) => assert.equal((await workers[1].admin("POST", `/purge?${query}`)).status, 200);
  for (let call = 0; call < JOURNAL.entries / 100 - 1; call++)
    await purge(`tag=${Array.from({ length: 100 }, (_, index) => `other-${call}-${index}`)}`);
  for (let length = 1; length <= 50; length++) await purge(`prefix=/${"o".repeat(length)}`);
  const row = printTable("A small hit with 950 later purges in the journal, ms each", [
    "URLs",
    "No journal",
    "Journal",
    "Ratio",
  ]);
  for (const urls of [1, paths.length]) {
    const createContender = (worker) => {
      let requestIndex = 0;
      return () => measureMsPerRequest(worker, 100, () => [paths[requestIndex++ % urls], MSGPACK]);
    };
    const [base, ours] = await runAlternately(workers.map(createContender), getRoundCount(15, 81), 4);
    row(urls, formatSummary(base), formatSummary(ours), formatRatio(ours.median, base.median));
  }
}

async function benchmarkRequestBody({ origin, bodies, start }) {
  const worker = await start({ options: { routes } });
  const agent = new Agent({ keepAlive: true, timeout: 3000 });
  const row = printTable("5 MB of MessagePack through the proxy, ms", [
    "Workload",
    "As a response",
    "As a request",
    "Ratio",
  ]);
  bodies["/bodies/taken"] = "{}";
  for (const name of ["geo", "transactions"]) {
    const sample = encode(JSON.parse(createPayload(name, 1000, SEED)));
    const json = createPayload(name, Math.round(5e9 / sample.length), SEED);
    const body = encode(JSON.parse(json));
    bodies["/bodies/given"] = json;
    async function upload() {
      origin.requests.length = 0;
      const startMs = performance.now();
      await send(worker.url, "/bodies/taken", {
        method: "POST",
        headers: { "content-type": MSGPACK.accept },
        body,
        agent,
      });
      return performance.now() - startMs;
    }
    const download = async () =>
      (await worker.timeRequest("/bodies/given", { accept: MSGPACK.accept, cookie: "a=1" })).ms;
    const [base, ours] = await runAlternately([download, upload], getRoundCount(5, 15));
    await upload();
    assert.deepEqual(JSON.parse(origin.requests[0].body), JSON.parse(json));
    row(name, formatSummary(base), formatSummary(ours), formatRatio(ours.median, base.median));
  }
  agent.destroy();
}

export async function benchmarkSignedIn() {
  for (const measure of [benchmarkSignedInHits, benchmarkJournal, benchmarkRequestBody]) await withRig(measure);
}

export const benchmarkManyUsers = () =>
  withRig(async ({ origin, start }) => {
    const padding = createPayload("geo", 25, SEED);
    origin.handler = ({ headers }) => ({ body: `[${JSON.stringify(headers.authorization)},${padding}]` });
    const worker = await startMeteredWorker(start, routes);
    const row = printTable("Users of one URL, each with a cache entry", ["Users", "Peak MB", "Retained MB"]);
    let user = 0;
    for (let users = 2000; users <= 10_000; users += 2000) {
      async function runClient() {
        while (user < users) {
          const { authorization } = createUserHeaders(user++);
          assert.equal((await worker.timeRequest("/user/me", { authorization })).response.json[0], authorization);
        }
      }
      const { bytes } = await worker.measurePeak(() => Promise.all(Array.from({ length: 16 }, runClient)));
      row(users, (bytes / 1e6).toFixed(0), ((await worker.getLiveBytes()) / 1e6).toFixed(1));
    }
    const first = await worker.timeRequest("/user/me", { authorization: createUserHeaders(0).authorization });
    assert.equal(first.response.headers["cache-status"], "Wireshift; hit");
  });
