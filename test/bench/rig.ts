// What the benchmarks share: the two Workers in front of one origin, alternating timing, and printing.

import { Agent } from "node:http";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { send, startOrigin } from "../support/http.ts";
import { startWorker } from "../support/worker.ts";
import { schemas } from "../support/workloads.ts";
import { createLink, listWorkerdProcesses, readCpuMs } from "./wait.ts";

export const BROWSER_ACCEPT_ENCODING = "gzip, deflate, br, zstd";
export const SEED = Number(process.env.BENCH_SEED ?? Date.now() % 2 ** 31);
/** Whether `--long` was given: more rounds, and the sections that take minutes. */
export const LONG = process.argv.includes("--long");
export const getRoundCount = (short, long) => (LONG ? long : short);
/** The entries of `rows` whose label contains the text of `--row`, or without that option those that `isDefault` accepts. */
export function selectRows(rows, isDefault = (_label) => true) {
  const { row } = parseArgs({ options: { row: { type: "string" } }, strict: false }).values;
  return Object.entries(rows).filter(([label]) => (row ? label.includes(row) : isDefault(label)));
}
export const WORKLOAD_NAMES = Object.keys(schemas);

/** A route for each workload, with the defaults and a lifetime. */
export const createRoutes = (options = (_name) => ({})) =>
  WORKLOAD_NAMES.map((name) => ({ path: `/${name}/*`, schema: schemas[name], ttl: 180, ...options(name) }));

/**
 * Runs `measure({ origin, bodies, start })`, then stops all that it started. The origin serves `bodies[path]`, which is
 * bytes or a function that yields pieces.
 */
export async function withRig(measure) {
  const bodies = {};
  const origin = await startOrigin(async ({ url }, response) => {
    const body = bodies[url.split("?")[0]];
    if (origin.delay) await sleep(origin.delay);
    if (typeof body !== "function") return { body };
    await pipeline(body(), response.writeHead(200, { "content-type": "application/json" })).catch(() => {});
  });
  const cleanups = [];
  async function start(settings) {
    const earlierProcesses = listWorkerdProcesses();
    const worker = await startWorker({ origin: origin.url, ...settings });
    const processId = listWorkerdProcesses().find((id) => !earlierProcesses.includes(id));
    // workerd closes a connection after five idle seconds.
    const agent = new Agent({ keepAlive: true, timeout: 3000 });
    cleanups.push(() => agent.destroy(), worker.close);
    /** Times one request to its last byte: `ms` on loopback, `waitMs` on the simulated link, and workerd's `cpuMs`. */
    worker.timeRequest = async (path, headers) => {
      const startCpuMs = readCpuMs(processId);
      const [startMs, link] = [performance.now(), createLink()];
      const response = await send(worker.url, path, { headers, agent, onChunk: link.addChunk });
      const ms = performance.now() - startMs;
      if (response.status !== 200 || response.headers["wireshift-fallback"])
        throw new Error(`${path}: ${response.status} ${response.raw.subarray(0, 300)}`);
      return { ms, waitMs: link.waitMs, cpuMs: readCpuMs(processId) - startCpuMs, response };
    };
    return worker;
  }
  try {
    return await measure({ origin, bodies, start });
  } finally {
    for (const stop of cleanups) await stop();
    await origin.close();
  }
}

export const BASELINE = { entry: "test/bench/baseline.ts" };

export function summarize(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const getQuantile = (fraction) => sorted[Math.round((sorted.length - 1) * fraction)];
  return { median: getQuantile(0.5), spread: (getQuantile(0.75) - getQuantile(0.25)) / 2 };
}

/** Runs the contenders in alternating order, and summarizes what each returns after the warm-up rounds. */
export async function runAlternately(contenders, roundCount, warmUpRounds = 2) {
  const results = contenders.map(() => []);
  for (let round = -warmUpRounds; round < roundCount; round++) {
    const order = [...contenders.keys()];
    for (const index of round % 2 ? order.reverse() : order) {
      const value = await contenders[index](round);
      if (round >= 0) results[index].push(value);
    }
  }
  return results.map(summarize);
}

export const formatSummary = ({ median, spread }) => {
  const digits = median < 20 ? 2 : 0;
  return `${median.toFixed(digits)} ±${spread.toFixed(digits)}`;
};
export const formatRatio = (a, b) => `${(a / b).toFixed(2)}x`;
export const formatSize = (bytes) =>
  bytes < 1e3 ? `${bytes} B` : bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} KB` : `${(bytes / 1e6).toFixed(2)} MB`;

/** Prints a Markdown table's head, and returns a function that prints a row. */
export function printTable(title, columns) {
  const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
  console.log(`\n### ${title}\n`);
  row(...columns);
  row(...columns.map(() => "---"));
  return row;
}
