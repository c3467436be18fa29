// An origin whose documents a test can replace, behind a proxy that makes patches.

import { startOrigin } from "./http.ts";
import { startWorker } from "./worker.ts";

/** A document in which record 0 has this count. Its names make it larger than a patch, even once compressed. */
export const createStations = (count, owner = "") => ({
  updated: count,
  stations: Array.from({ length: 150 }, (_, id) => ({
    id,
    name: `${owner}Station ${(id * 2654435761) % 2 ** 32}`,
    count: id === 0 ? count : 5,
  })),
});

/**
 * `publish(path, response)` sets the origin's response, or a function of the request that gives it. `write` also
 * sends a PUT through the proxy, which invalidates its cache entries.
 */
export async function startFeeds(routes, settings = {}) {
  const responses = new Map();
  const origin = await startOrigin((request) => {
    const response = request.method === "GET" ? responses.get(request.url) : { status: 204 };
    return (typeof response === "function" ? response(request) : response) ?? { status: 404 };
  });
  const proxy = await startWorker({ options: { routes }, origin: origin.url, controls: true, ...settings });
  function publish(path, response) {
    responses.set(path, response);
    return proxy.url + path;
  }
  async function write(path, response, headers = {}) {
    publish(path, response);
    await proxy.get(path, headers, { method: "PUT" });
    return proxy.url + path;
  }
  return { origin, proxy, publish, write, close: () => Promise.all([proxy.close(), origin.close()]) };
}
