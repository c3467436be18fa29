// Slow peers, for tests and benchmarks.

import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

/** Yields `bytes` at a steady rate, in chunks of 5 ms. */
export async function* throttleBytes(bytes, bytesPerSecond) {
  const start = performance.now();
  const chunkSize = Math.ceil(bytesPerSecond / 200);
  for (let offset = 0; offset < bytes.length; offset += chunkSize) {
    const delayMs =
      start + ((offset + Math.min(chunkSize, bytes.length - offset)) * 1000) / bytesPerSecond - performance.now();
    if (delayMs > 0) await sleep(delayMs);
    yield bytes.subarray(offset, offset + chunkSize);
  }
}

/** A request whose client takes the headers and then reads nothing until `rest()` is called. */
export function startStalledReader(url, headers = {}) {
  return new Promise((resolve, reject) => {
    const outgoing = get(url, { headers, agent: false }, (incoming) => {
      incoming.on("error", () => {}); // `rest` reports it
      resolve({
        status: incoming.statusCode,
        headers: incoming.headers,
        incoming,
        rest: async () => Buffer.concat(await incoming.toArray()),
        leave: () => outgoing.destroy(),
      });
    }).on("error", reject);
  });
}
