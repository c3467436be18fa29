import { createServer, request } from "node:http";
import { buffer } from "node:stream/consumers";
import zlib from "node:zlib";

const decoders = { gzip: zlib.gunzipSync, br: zlib.brotliDecompressSync, zstd: zlib.zstdDecompressSync };

/**
 * One request that sends only the given headers and decodes nothing by itself. Rejects if the transfer breaks, with
 * the `headers` that had come. `afterChunk` can make it a slow reader, and `onChunk` sees each chunk as it arrives.
 */
export function send(
  base,
  path,
  {
    method = "GET",
    headers = {},
    body = undefined,
    signal = undefined,
    agent = false,
    afterChunk = undefined,
    onChunk = undefined,
  } = {},
) {
  const { hostname, port } = new URL(base);
  return new Promise((resolve, reject) => {
    let fail = reject;
    const outgoing = request({ hostname, port, path, method, headers, signal, agent }, (incoming) => {
      const read = async (chunk) => {
        await afterChunk();
        return chunk;
      };
      fail = (error) => reject(Object.assign(error, { headers: incoming.headers }));
      if (onChunk) incoming.on("data", onChunk);
      (afterChunk ? incoming.map(read) : incoming).toArray().then((chunks) => {
        const raw = Buffer.concat(chunks);
        resolve({
          status: incoming.statusCode,
          headers: incoming.headers,
          raw,
          /** The body with its content coding removed once. */
          get bytes() {
            return decoders[incoming.headers["content-encoding"]]?.(raw) ?? raw;
          },
          get json() {
            return JSON.parse(this.bytes);
          },
        });
      }, fail);
    });
    outgoing.on("error", (error) => fail(error)).end(body);
  });
}

/**
 * A loopback server that records its requests. `handler(request, response)` either writes to `response` itself and returns
 * nothing, or returns `{ status, headers, body }`; a body that is not text or bytes goes out as JSON.
 */
export async function startOrigin(handler) {
  const origin = { requests: [], handler, url: "", close };
  const server = createServer(async (incoming, response) => {
    const recorded = { method: incoming.method, url: incoming.url, headers: incoming.headers, body: undefined };
    origin.requests.push(recorded);
    // Tests move the Worker's clock, by which this clock's `Date` would be old.
    response.sendDate = false;
    recorded.body = await buffer(incoming).catch(() => undefined);
    const result = await origin.handler(recorded, response);
    if (!result) return;
    const { status = 200, headers = {}, body = "" } = result;
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body));
  });
  // Node would otherwise close idle connections just as workerd reuses them.
  server.keepAliveTimeout = 0;
  function close() {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(resolve));
  }
  await new Promise((resolve) => server.listen({ host: "127.0.0.1", port: 0, backlog: 2048 }, resolve));
  origin.url = `http://127.0.0.1:${server.address().port}`;
  return origin;
}
