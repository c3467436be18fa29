// The visitor's wait: from the request until the last byte has crossed a link of 20 Mbit/s.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

const LINK_BYTES_PER_MS = 20e6 / 8 / 1000;

/** Simulates the link from each chunk's arrival on loopback. Create it when the request is sent. */
export function createLink() {
  const startMs = performance.now();
  const link = {
    waitMs: 0,
    addChunk({ length }) {
      link.waitMs = Math.max(link.waitMs, performance.now() - startMs) + length / LINK_BYTES_PER_MS;
    },
  };
  return link;
}

/** The ids of this process's workerd children. Empty without Linux's /proc. */
export function listWorkerdProcesses() {
  if (process.platform !== "linux") return [];
  const lines = execFileSync("ps", ["-o", "pid=,comm=", "--ppid", String(process.pid)], { encoding: "utf8" });
  return lines.match(/\d+(?= +workerd)/g) ?? [];
}

/** The CPU time so far of a process's main thread, which runs the Worker and the simulated Cache API. */
export const readCpuMs = (processId) =>
  processId ? Number.parseInt(readFileSync(`/proc/${processId}/schedstat`, "utf8"), 10) / 1e6 : Number.NaN;
