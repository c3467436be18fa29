// Whether a response may be stored, for how long, and with which headers (RFC 9111). No I/O.

import type { FetchMetadata, HeaderList, Lifetime, ResponseMetadata } from "../origin/metadata.ts";
import { parseHeaderList } from "../runtime/text.ts";
import { getSharingMode, getVaryNames, getVaryValue, type SharingMode } from "./access.ts";
import { isAffinityCookie, isCloudflareCookie } from "./credentials.ts";
import type { CacheRules, Partition, Resource } from "./key.ts";
import {
  type Directives,
  getFreshnessLifetime,
  getGoverningDirectives,
  getInitialAge,
  hasLifetime,
  parseDirectives,
  parseSeconds,
  TARGETED_HEADERS,
} from "./lifetime.ts";

/** Only with a route's `ttl`. A lifetime that the origin gives is not extended. */
const DEFAULT_STALE_WHILE_REVALIDATE = 60;
const DEFAULT_STALE_IF_ERROR = 600;

export type Cacheability = { lifetime: Lifetime } | { uncacheableReason: string };

/** Why the origin's headers forbid storing the response, if they apply under `sharing`. */
function getOriginRestriction(headers: Headers, sharing: SharingMode): string | undefined {
  if (sharing === "route") return undefined;
  for (const header of ["cache-control", ...TARGETED_HEADERS]) {
    const directives = parseDirectives(headers, header);
    if (sharing === "origin" && directives.has("private")) return "the origin says private";
    if (directives.has("no-store")) return "the origin says no-store";
  }
  if (!headers.getSetCookie().every((cookie) => isCloudflareCookie(cookie) || isAffinityCookie(cookie)))
    return "the origin sets a cookie";
  return parseHeaderList(headers.get("vary")).includes("*") ? "the origin says Vary: *" : undefined;
}

function getUncacheableReason(
  rules: CacheRules,
  headers: Headers,
  directives: Directives,
  sharing: SharingMode,
): string | undefined {
  const restriction = getOriginRestriction(headers, sharing);
  if (restriction && sharing === "origin") return `${restriction}; if it is the same for everyone, set share: "public"`;
  if (restriction || rules.ttl !== undefined) return restriction;
  const hasExplicitLifetime = hasLifetime(directives) || headers.has("expires");
  return hasExplicitLifetime && !directives.has("no-store") ? undefined : "the origin gives no lifetime; set ttl";
}

export function evaluateCacheability(
  rules: CacheRules,
  status: number,
  headers: Headers,
  partition?: Partition,
): Cacheability {
  const sharing = getSharingMode({ rules, partition });
  const directives = getGoverningDirectives(headers);
  const uncacheableReason =
    status === 200 ? getUncacheableReason(rules, headers, directives, sharing) : `the status is ${status}`;
  if (uncacheableReason) return { uncacheableReason };
  const fresh = rules.ttl ?? getFreshnessLifetime(headers, directives, Date.now());
  // Directives that forbid stale responses apply unless the route's `ttl` and `share` override them.
  const isOverridden = rules.ttl !== undefined && sharing === "route";
  // `ttl: 0` promises current data, whatever stale windows the origin allows.
  const isStaleForbidden =
    rules.ttl === 0 ||
    (!isOverridden && ["must-revalidate", "proxy-revalidate", "no-cache"].some((name) => directives.has(name)));
  // In a partition, a stale entry would outlast the credentials that fetched it.
  const hasNoDefaultWindow =
    fresh === 0 || sharing === "partition" || (rules.ttl === undefined && directives.has("s-maxage"));
  const getStaleWindow = (name: string, defaultSeconds: number): number =>
    isStaleForbidden ? 0 : (parseSeconds(directives.get(name)) ?? (hasNoDefaultWindow ? 0 : defaultSeconds));
  return {
    lifetime: {
      fresh,
      staleWhileRevalidate:
        rules.staleWhileRevalidate ??
        getStaleWindow("stale-while-revalidate", rules.ttl === undefined ? 0 : DEFAULT_STALE_WHILE_REVALIDATE),
      staleIfError: rules.staleIfError ?? getStaleWindow("stale-if-error", DEFAULT_STALE_IF_ERROR),
    },
  };
}

/** Request ids, traces and rate limits describe one exchange, and would be false for any later visitor. */
const PER_REQUEST_HEADER =
  /(request|correlation|trace|transaction|amz-cf|apigw|vercel)-?id|(rate|call)-?limit|^(traceparent|tracestate|traceresponse|x-amz-id-2|x-runtime|x-response-time|x-cloud-trace-context|x-azure-ref|retry-after)$/;

export interface StorableMetadata {
  meta: ResponseMetadata;
  /** Headers for the request that caused the fetch, and for no other. */
  requesterHeaders: HeaderList;
}

/** Sets `lifetime` or `uncacheableReason` on a fill's metadata. `requestHeaders` supplies the values for its `Vary`. */
export function applyCachePolicy(
  resource: Resource,
  meta: ResponseMetadata,
  requestHeaders: Headers,
  fetch: FetchMetadata,
  isWarmed = false,
): StorableMetadata {
  const { rules, partition, origin } = resource;
  const headers = new Headers(meta.headers);
  const cacheability = evaluateCacheability(rules, meta.status, headers, partition);
  // With sharing mode "route", a cookie would belong to the proxy's credentials.
  const keepsCookie = (value: string): boolean => getSharingMode(resource) !== "route" && !isCloudflareCookie(value);
  // Cloudflare removes `Cache-Tag` from a response that crosses the network, so relying on it would work only locally.
  const hasIgnoredTags = (origin.loopMark !== undefined && headers.has("cache-tag")) || undefined;
  const kept = meta.headers.filter(([name, value]) =>
    name === "set-cookie"
      ? keepsCookie(value)
      : !(name === "age" && "lifetime" in cacheability) && !(name === "cache-tag" && hasIgnoredTags),
  );
  const age = rules.ttl === undefined ? getInitialAge(headers, fetch.requestedAt, meta.generatedAt) : 0;
  const isForRequester = ([name, value]: HeaderList[number]): boolean =>
    name === "set-cookie" ? isAffinityCookie(value) : PER_REQUEST_HEADER.test(name);
  return {
    requesterHeaders: kept.filter(isForRequester),
    meta: {
      ...meta,
      ...("lifetime" in cacheability
        ? { lifetime: cacheability.lifetime, generatedAt: meta.generatedAt - age * 1000 }
        : cacheability),
      fetch,
      hasIgnoredTags,
      headers: kept.filter((header) => !isForRequester(header)),
      vary: getVaryNames(rules, headers.get("vary"), isWarmed, partition).map((name) => [
        name,
        getVaryValue(name, requestHeaders),
      ]),
    },
  };
}

/** Whether the route's own lifetimes send every request to the origin. */
export const isAlwaysRevalidated = ({ ttl, staleWhileRevalidate, staleIfError }: CacheRules): boolean =>
  ttl === 0 && !staleWhileRevalidate && !staleIfError;

/** Whether an entry can ever be served without revalidation. */
export const isReusable = ({ fresh, staleWhileRevalidate }: Lifetime): boolean => fresh + staleWhileRevalidate > 0;

/** Whether the request has the same value as the fill for each header in `vary`. */
export const matchesVary = ({ vary }: ResponseMetadata, request: Headers): boolean =>
  vary.every(([name, value]) => getVaryValue(name, request) === value);
