// Which cache entries a request may use, and which headers the origin gets on a fill. No I/O.

import { JSON_ACCEPT_HEADERS } from "../origin/fetch.ts";
import { hashValue, parseHeaderList } from "../runtime/text.ts";
import { getCredentials, getOwnerIds, isNonCredentialHeader, omitAnalyticsCookies } from "./credentials.ts";
import type { CacheRules, Partition, Resource } from "./key.ts";

/** With neither field, the request uses the shared entries. */
export interface Access {
  partition?: Partition;
  /** Why the request is forwarded as the client sent it, and its response never stored or shared. */
  privateReason?: string;
}

export const getPartitionOwnerId = (partition: string): string => hashValue(partition);

/** `authorizerDigest` identifies the `share` function that returned `name`, so that two functions' names do not collide. */
export function createNamedPartition(name: string, authorizerDigest: string): Partition {
  return { digest: hashValue([name, authorizerDigest]), owners: [getPartitionOwnerId(name)] };
}

/** For a read that no `share` function has put in a partition. */
export function resolveAccess({ rules: { share }, target, warmViews }: Resource, headers: Headers): Access {
  if (share === "public" || share === "guarded") return {};
  // An API key in a URL that is listed in `warm` belongs to the route's owner, not to the client.
  const credentials = getCredentials(headers, warmViews ? "" : target);
  if (credentials.length === 0) return {};
  if (share === "auto") return { privateReason: `private: the request has ${credentials[0][0]}` };
  const identity = omitAnalyticsCookies(credentials);
  return { partition: { digest: hashValue(identity), owners: getOwnerIds(identity, 1) } };
}

/**
 * What decides whether a response may be stored: the "origin", by its headers; the "route", whose `share` declares it
 * the same for all clients; or a "partition", whose responses are served only to its own members.
 */
export type SharingMode = "origin" | "route" | "partition";

export function getSharingMode({ rules, partition }: Pick<Resource, "rules" | "partition">): SharingMode {
  if (partition) return "partition";
  return rules.share === "auto" || rules.share === "user" ? "origin" : "route";
}

/** Whether a client's header reaches the origin on a shared fill. */
export const isSentOnSharedFill = ({ ownsCors }: CacheRules, name: string): boolean =>
  name === "accept-language" || name === "user-agent" || (name === "origin" && !ownsCors);

/**
 * Cloudflare adds the visitor's address to a Worker's fetch, and within one zone `X-Real-IP` overrides it. This is the
 * address that it gives Workers across zones.
 */
export const ANONYMOUS_HEADERS = { "user-agent": "wireshift", "x-real-ip": "2a06:98c0:3600::103" };

/**
 * `client` is absent for the WarmStore, which fills for all clients. With `identifiesVisitor` all non-credential headers
 * are sent, and the response must not be stored or shared.
 */
export async function createFillHeaders(
  { rules, env, vendorAccept }: Resource,
  client?: Headers,
  identifiesVisitor = false,
): Promise<Headers> {
  const headers = new Headers(identifiesVisitor ? undefined : ANONYMOUS_HEADERS);
  for (const [name, value] of client ?? [])
    if (identifiesVisitor ? isNonCredentialHeader(name) : isSentOnSharedFill(rules, name)) headers.set(name, value);
  headers.set("accept", vendorAccept ?? JSON_ACCEPT_HEADERS.accept);
  headers.set("accept-encoding", JSON_ACCEPT_HEADERS["accept-encoding"]);
  // Apollo Server refuses a GET that a form could have sent.
  if (rules.graphql) headers.set("content-type", "application/json");
  for (const [name, value] of new Headers(await rules.originHeaders?.(env))) headers.set(name, value);
  return headers;
}

/** The names in the origin's `Vary` that can differ between requests which share entries. They extend the cache key. */
export function getVaryNames(
  rules: CacheRules,
  vary: string | null,
  isWarmed: boolean,
  partition?: Partition,
): string[] {
  const sharing = getSharingMode({ rules, partition });
  return parseHeaderList(vary).filter((name) => {
    if (Object.hasOwn(JSON_ACCEPT_HEADERS, name) || (name === "origin" && (isWarmed || rules.ownsCors))) return false;
    // The partition's digest already covers the credentials.
    if (sharing === "partition")
      return name !== "authorization" && name !== "cookie" && /^[\w!#$%&'+.^`|~-]+$/.test(name);
    return sharing === "origin" ? isNonCredentialHeader(name) : !isWarmed && isSentOnSharedFill(rules, name);
  });
}

/** The stored value of a request header named in `Vary`. It is a digest if the header may be a credential. */
export function getVaryValue(name: string, headers: Headers): string | null {
  const value = headers.get(name);
  return value === null || isNonCredentialHeader(name) ? value : hashValue(value);
}
