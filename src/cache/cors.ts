// The origin's CORS headers for a web origin other than the one that a response was fetched for.

import { fetchOrigin, JSON_ACCEPT_HEADERS } from "../origin/fetch.ts";
import { getHeader, type HeaderList, isCorsHeader, type ResponseMetadata } from "../origin/metadata.ts";
import { ANONYMOUS_HEADERS } from "../policy/access.ts";
import { getEndpoint, type Resource } from "../policy/key.ts";
import { discardBody } from "../runtime/streams.ts";
import { hashValue, parseHeaderList } from "../runtime/text.ts";
import { EdgeCache } from "./edge.ts";
import type { CacheContext } from "./state.ts";

const FRESH_MS = 300_000;
/** Up to this age a result is used while it is refreshed. Past it, only if the origin is down. */
const STALE_WHILE_REVALIDATE_MS = 3_600_000;
const TTL_SECONDS = 86_400;
const PROBE_TIMEOUT_SECONDS = 5;

async function probeOrigin({ origin, rules, target }: Resource, webOrigin: string): Promise<HeaderList> {
  const headers = new Headers({ ...JSON_ACCEPT_HEADERS, ...ANONYMOUS_HEADERS, origin: webOrigin });
  const sendProbe = (method: string): Promise<Response> =>
    fetchOrigin(origin, { target: getEndpoint(rules, target), method, headers, timeout: PROBE_TIMEOUT_SECONDS });
  let response = await sendProbe("HEAD");
  if ([404, 405, 501].includes(response.status) && !response.headers.has("access-control-allow-origin"))
    response = await sendProbe("GET");
  discardBody(response.body);
  if (response.status >= 500 || response.status === 429) throw new Error(`the CORS probe got ${response.status}`);
  return [...response.headers].filter(([name]) => isCorsHeader(name));
}

async function getProbedHeaders(context: CacheContext, resource: Resource, webOrigin: string): Promise<HeaderList> {
  const { state, scope } = context;
  // The probe has no credentials, so its result is the same in every partition.
  const edge = new EdgeCache(context, {
    ...resource,
    partition: undefined,
    vendorAccept: undefined,
    content: undefined,
  });
  const edgeKey = `cors/${hashValue(webOrigin)}`;
  const key = `${resource.key} ${edgeKey}`;
  const cached = state.corsProbes.get(key) ?? (await edge.getJson<{ headers: HeaderList; probedAt: number }>(edgeKey));
  if (cached) state.corsProbes.set(key, cached);
  const ageMs = Date.now() - (cached?.probedAt ?? 0);
  if (cached && ageMs < FRESH_MS) return cached.headers;
  async function refreshProbe(): Promise<HeaderList> {
    const probe = { headers: await probeOrigin(resource, webOrigin), probedAt: Date.now() };
    state.corsProbes.set(key, probe);
    edge.putJson(edgeKey, probe, TTL_SECONDS);
    return probe.headers;
  }
  const refreshed = state.coalescer.join(key, scope, refreshProbe).then(
    ({ value }) => value,
    () => cached?.headers ?? [],
  );
  if (!cached || ageMs >= STALE_WHILE_REVALIDATE_MS) return scope.measureTime("cors", refreshed);
  scope.runInBackground(refreshed);
  return cached.headers;
}

const allowsEveryOrigin = (meta: ResponseMetadata): boolean =>
  getHeader(meta, "access-control-allow-origin") === "*" &&
  !parseHeaderList(getHeader(meta, "vary")).includes("origin");

/** The CORS headers that the origin would give this request. Without `meta` they are for one of the proxy's errors. */
export function getOriginCorsHeaders(
  context: CacheContext,
  resource: Resource,
  meta?: ResponseMetadata,
): HeaderList | Promise<HeaderList> {
  const webOrigin = context.headers.get("origin");
  if (meta && (meta.webOrigin === webOrigin || allowsEveryOrigin(meta)))
    return meta.headers.filter(([name]) => isCorsHeader(name));
  return webOrigin === null ? [] : getProbedHeaders(context, resource, webOrigin);
}
