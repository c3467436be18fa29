// Starting workerd costs more than most tests do. Here the tests of a file share one Worker, and each has a route of its own.

import { afterAll, beforeAll, test } from "vitest";
import { startOrigin } from "./http.ts";
import { startWorker } from "./worker.ts";

/**
 * Call it at the top of a file. It returns `routeTest(name, route, body)`, which declares a test. The route covers a
 * path prefix, and its `warm` paths are within that. `body` gets `{ path, prefix, get, origin, proxy }`: `path` is
 * "/a" under the prefix, `get(headers, init)` requests it, and `origin` has the `requests` and the `handler` of that
 * prefix alone.
 */
export function createSharedWorker(settings = {}) {
  const routes = [];
  const origins = new Map();
  let server;
  let proxy;
  beforeAll(async () => {
    server = await startOrigin((request, response) => {
      const origin = origins.get(/^\/[^/?]*/.exec(request.url)[0]);
      origin?.requests.push(request);
      return origin ? origin.handler(request, response) : { status: 404 };
    });
    proxy = await startWorker({ options: { routes }, origin: server.url, controls: true, ...settings });
  });
  afterAll(() => Promise.all([proxy?.close(), server.close()]));

  /** With `route` undefined, no route matches the prefix. */
  return function routeTest(name, route, body) {
    const prefix = `/t${origins.size}`;
    const origin = { requests: [], handler: () => ({ body: { v: 1 } }) };
    origins.set(prefix, origin);
    if (route) routes.push({ ...route, path: `${prefix}/*`, warm: route.warm?.map((path) => prefix + path) });
    const path = `${prefix}/a`;
    const get = (headers, init) => proxy.get(path, headers, init);
    test(name, () => body({ path, prefix, get, origin: Object.assign(origin, { url: server.url }), proxy }));
  };
}

/** The three modes of a read, each as a name, route options and the request headers that select it. */
export const READ_MODES = [
  ["private", { ttl: 60 }, { authorization: "Bearer t" }],
  ["cached", { ttl: 60 }, {}],
  ["warmed", { ttl: 60, warm: ["/a"] }, {}],
];
