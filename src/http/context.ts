import type { Context } from "hono";
import { type CacheContext, IsolateState } from "../cache/state.ts";
import type { Config } from "../config/compile.ts";
import type { Route } from "../config/route.ts";
import type { Env } from "../env.ts";
import type { Origin, RequestContent } from "../origin/fetch.ts";
import { getEndpoint, getResourceKeys, type Resource } from "../policy/key.ts";
import { NO_JOURNAL } from "../purge/journal-cache.ts";
import type { Chunks } from "../runtime/chunks.ts";
import { memoize } from "../runtime/memo.ts";
import type { RequestScope } from "../runtime/scope.ts";
import { type Address, type AddressResolver, createAddressResolver } from "./address.ts";
import { type AcceptedCodings, Negotiation } from "./negotiate.ts";

/** The Hono environment of the Worker. */
export interface App {
  Bindings: { variables: Env; scope: RequestScope };
}

/** The state that outlives a request. `createProxy` creates one. */
export class ProxyState {
  readonly config: Config;
  readonly resolveAddress: AddressResolver;
  readonly negotiation = new Negotiation();
  readonly getResourceKeys = memoize(getResourceKeys);
  readonly state = new IsolateState();

  constructor(config: Config) {
    this.config = config;
    this.resolveAddress = createAddressResolver(config);
  }
}

/** One request to be served from the origin or from the cache. */
export interface RequestContext extends CacheContext {
  proxy: ProxyState;
  request: Request;
  /** Read once, since each read of a Request is a call into native code. */
  method: string;
  address: Address;
  origin: Origin;
  codings: AcceptedCodings;
  /** A "read" may be cached, and a "write" invalidates entries. The classify phase may change it, and sets the rest. */
  effect: "read" | "write" | "none";
  /** For a read that has a body. */
  content?: RequestContent;
  /** Replaces the body of `request`, some of which has been read. */
  upload?: Chunks;
  /** Whether the request and its response are passed through. */
  isRelayed?: boolean;
}

export const isGetOrHead = (method: string): boolean => method === "GET" || method === "HEAD";

export function createRequestContext(c: Context<App>, proxy: ProxyState): RequestContext {
  const request = c.req.raw;
  const { method, headers } = request;
  const { variables: env, scope } = c.env;
  // A preflight is routed by the method in `Access-Control-Request-Method`.
  const routedMethod = (method === "OPTIONS" && headers.get("access-control-request-method")) || method;
  const address = proxy.resolveAddress(routedMethod, request.url);
  const codings = proxy.negotiation.getAcceptedCodings(request, headers);
  const origin = proxy.config.getOrigin(env);
  return {
    proxy,
    state: proxy.state,
    journal: env.WARM_STORE ? proxy.state.journal : NO_JOURNAL,
    request,
    method,
    headers,
    address,
    host: address.host,
    env,
    origin,
    scope,
    codings,
    effect: isGetOrHead(method) ? "read" : ["OPTIONS", "TRACE", "QUERY"].includes(method) ? "none" : "write",
  };
}

/** The resource of a URL's shared entries. */
export function getResource({ proxy, journal, env, origin }: RequestContext, route: Route, target: string): Resource {
  const warmViews = proxy.config.getWarmTargets(route, journal.current)?.get(target);
  const { key } = proxy.getResourceKeys(origin.base + target);
  const { purgeKey } = proxy.getResourceKeys(origin.base + getEndpoint(route, target));
  return { rules: route, origin, env, target, key, purgeKey, warmViews };
}

/** The routes that may have entries of `href`, under any method: one for each `purgeKey`, that of GET first. */
export function findReadAddresses({ proxy }: RequestContext, href: string): (Address & { route: Route })[] {
  const addresses = new Map<string, Address & { route: Route }>();
  for (const method of proxy.config.readMethods) {
    const { route, ...address } = proxy.resolveAddress(method, href);
    if (route && (method === "GET" || route.safeMethods.includes(method)))
      addresses.getOrInsert(getEndpoint(route, address.target), { ...address, route });
  }
  return [...addresses.values()];
}

export const isRead = ({ effect }: RequestContext): boolean => effect === "read";
export const isWrite = ({ effect }: RequestContext): boolean => effect === "write";
