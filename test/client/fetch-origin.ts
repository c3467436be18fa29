// The origin of fetch-exchanges.ts, and the proxy in front of it.

import { startOrigin } from "../support/http.ts";
import { startWorker } from "../support/worker.ts";

const CORS_HEADERS = {
  "access-control-allow-origin": "*",
  "access-control-allow-methods": "*",
  "access-control-expose-headers": "x-user",
};

/**
 * `POST /set/PATH` sets the response at `/PATH`, and `/redirect/STATUS/PATH` redirects there. `allowedHeaders` lacks
 * `Accept`, so a value that needs a preflight fails.
 */
export async function startExchangeServers({ allowedHeaders = "authorization, content-type", ...settings } = {}) {
  const responses = new Map();
  const origin = await startOrigin(({ method, url, headers, body }) => {
    const [, status, target] = /^\/redirect\/(\d+)(.*)/.exec(url) ?? [];
    if (url.startsWith("/set/")) responses.set(url.slice(4), JSON.parse(body));
    if (method === "OPTIONS" || url.startsWith("/set/"))
      return { status: 204, headers: { ...CORS_HEADERS, "access-control-allow-headers": allowedHeaders } };
    if (target) return { status: Number(status), headers: { ...CORS_HEADERS, location: target } };
    const { type = "application/json", ...response } = responses.get(url) ?? { status: 404 };
    const user = `${headers.authorization}:${encodeURIComponent(body)}`;
    return { ...response, headers: { ...CORS_HEADERS, "content-type": type, "x-user": user, ...response.headers } };
  });
  const route = { share: "user", ttl: 0, deltas: true };
  const routes = [
    { ...route, path: "/deltas/*" },
    { ...route, path: "/search/*", safeMethods: ["POST"] },
    { path: "/public/*", deltas: true },
    { path: "/*" },
  ];
  const proxy = await startWorker({ options: { routes }, origin: origin.url, ...settings });
  return { origin, proxy, responses, close: () => Promise.all([proxy.close(), origin.close()]) };
}
