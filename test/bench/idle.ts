import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

const getBusyMs = () => cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0);

/** Waits until the machine does next to nothing for `calmMs`, or for at most `limitMs`. */
export async function waitUntilIdle(timeoutMs, intervalMs = 50) {
  for (let waitedMs = 0; waitedMs < timeoutMs; waitedMs += intervalMs) {
    const before = getBusyMs();
    await sleep(intervalMs);
    if (getBusyMs() - before <= intervalMs / 4) return;
  }
}
