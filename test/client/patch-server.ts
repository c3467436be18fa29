// The real proxy, behind a relay in which a test can inspect the client's requests and modify the responses.

import { afterAll, beforeAll, onTestFinished } from "vitest";
import { startFeeds } from "../support/feeds.ts";
import { startOrigin } from "../support/http.ts";
import { stringifyExact } from "../unit/patches.ts";

let feeds;
let serverCount = 0;
beforeAll(async () => {
  feeds = await startFeeds([
    { path: "/json/*", deltas: true, formats: [] },
    { path: "/columns/*", deltas: true },
  ]);
});
afterAll(() => feeds.close());

/** Serves what was last published at each path. `tamper(response, request)` may return a replacement response. */
export async function startPatchServer(format = "columns") {
  const prefix = `/${format}/${serverCount++}`;
  const server = await startOrigin(async (request) => {
    const { status, headers, raw } = await feeds.proxy.get(prefix + request.url.split("?")[0], {
      accept: request.headers.accept,
    });
    const { "content-length": _, ...otherHeaders } = headers;
    const response = { status, headers: otherHeaders, body: raw };
    return (await server.tamper?.(response, request)) ?? response;
  });
  onTestFinished(server.close);
  return Object.assign(server, {
    purge: () => feeds.proxy.idle().then(() => feeds.proxy.admin("POST", `/purge?prefix=${prefix}/`)),
    /** Returns the URL. The proxy revalidates on each request, so it serves the new value immediately. */
    publish(value, path = "/data") {
      feeds.publish(prefix + path, { headers: { "cache-control": "no-cache" }, body: stringifyExact(value) });
      return server.url + path;
    },
  });
}
