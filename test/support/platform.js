// Runs inside workerd before the bundle, and makes it behave as Cloudflare's documentation says that production does.

import { env } from "cloudflare:workers";
import { AsyncLocalStorage } from "node:async_hooks";

/** The Free plan's limit for one request. */
const MAX_CACHE_CALLS = 50;
const requests = new AsyncLocalStorage();
let deleteCount = 0;

const localFetch = globalThis.fetch;
globalThis.fetch = async (input, init) => {
  const request = new Request(input, init);
  const address = request.headers.get("x-real-ip") ?? requests.getStore()?.address;
  if (address) request.headers.set("cf-connecting-ip", address);
  const response = await localFetch(request);
  if (!response.headers.has("cache-tag") || env.KEEP_CACHE_TAG) return response;
  const filtered = new Response(response.body, response);
  filtered.headers.delete("cache-tag");
  return filtered;
};

for (const method of ["match", "put", "delete"]) {
  const original = Cache.prototype[method];
  Cache.prototype[method] = async function (...args) {
    const request = requests.getStore();
    if (request && ++request.cacheCalls > MAX_CACHE_CALLS) {
      console.error(`platform limit: ${request.url} made over ${MAX_CACHE_CALLS} Cache API calls`);
      throw new Error("Too many subrequests.");
    }
    if (method === "delete" && deleteCount++ % 2 === 0) throw new Error("Unable to delete cached response. (429)");
    return original.apply(this, args);
  };
}

export const withPlatform = (worker) => ({
  ...worker,
  fetch: (request, ...rest) =>
    requests.run({ url: request.url, address: request.headers.get("cf-connecting-ip"), cacheCalls: 0 }, () =>
      worker.fetch(request, ...rest),
    ),
});
