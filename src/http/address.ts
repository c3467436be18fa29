// Resolves a request's method and URL to its route and cache target.

import type { Config } from "../config/compile.ts";
import type { Query } from "../config/query.ts";
import type { Route } from "../config/route.ts";
import { WireshiftError } from "../errors.ts";
import { memoize } from "../runtime/memo.ts";

/** Memoized and shared between requests, so it must not be mutated. */
export interface Address extends Query {
  url: URL;
  /** The scheme, host and port of the proxy. */
  host: string;
  route: Route | undefined;
}

export type AddressResolver = (method: string, href: string) => Address;

/** URL parsing has resolved plain `..` segments. This matches the encoded forms that some origins decode afterwards. */
const PARENT_SEGMENT = /(\/|%2f|%5c)(\.|%2e){2}($|\/|%2f|%5c|;|%3b)/i;

export function createAddressResolver(config: Config): AddressResolver {
  function resolveAddress(method: string, href: string): Address {
    const url = new URL(href);
    if (PARENT_SEGMENT.test(url.pathname)) throw new WireshiftError("bad-request", 'the path has a ".." segment');
    const route = config.findRoute(method, url);
    const pathAndQuery = url.pathname + url.search;
    return {
      url,
      host: url.origin,
      route,
      ...(route?.parseQuery(url) ?? { forwarded: pathAndQuery, target: pathAndQuery }),
    };
  }
  const resolveReadAddress = memoize((href) => resolveAddress("GET", href));
  return (method, href) => (method === "GET" ? resolveReadAddress(href) : resolveAddress(method, href));
}
