import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseExact } from "../../formats/decoders/tables.ts";
import { runToolAsync } from "../tools.ts";

/** With its file cache, DuckDB 2.0 downloads a file of up to 2 MiB whole. */
export const NO_FILE_CACHE = "SET enable_external_file_cache = false;";

/** Runs data_frames.py. It must not block, since the origin is in this process. */
export const runDataFrames = async (...args) =>
  parseExact((await runToolAsync("python", [join(import.meta.dirname, "../data_frames.py"), ...args])).stdout);

/** A loopback relay to `targetUrl` that counts response bytes, and can limit them to `bitsPerSecond` in all. */
export async function startRelay(targetUrl, bitsPerSecond = Infinity) {
  const { hostname, port } = new URL(targetUrl);
  let linkIdleAt = 0;
  const server = createServer({ noDelay: true }, async (client) => {
    const upstream = connect(Number(port), hostname);
    client
      .on("error", () => {})
      .on("close", () => upstream.destroy())
      .pipe(upstream);
    try {
      for await (const chunk of upstream) {
        relay.byteCount += chunk.length;
        linkIdleAt = Math.max(linkIdleAt, performance.now()) + (8000 * chunk.length) / bitsPerSecond;
        if (linkIdleAt > performance.now()) await sleep(linkIdleAt - performance.now());
        client.write(chunk);
      }
      client.end();
    } catch {
      client.destroy();
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const relay = {
    url: `http://127.0.0.1:${server.address().port}`,
    byteCount: 0,
    [Symbol.dispose]: () => void server.close(),
  };
  return relay;
}
