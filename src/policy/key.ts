// Cache rules, resources and cache keys.

import type { Env } from "../env.ts";
import type { Origin, RequestContent } from "../origin/fetch.ts";
import { hashValue, normalizeUrl } from "../runtime/text.ts";
import { formatVariantName, getRepresentationName, type RepresentationSet, type Variant } from "../variant/variant.ts";

/** Raise this when the metadata of stored entries changes meaning. They are then rebuilt from the origin. */
export const LAYOUT_VERSION = 3;
/** Raise this when any format's bytes change. It is part of every entity tag and route fingerprint. */
export const ENCODING_VERSION = 2;

/** The part of a route that the caches follow. Times are in seconds. */
export interface CacheRules {
  /** "guarded" if the `share` option is a function. */
  share: "auto" | "public" | "user" | "guarded";
  ttl?: number;
  staleWhileRevalidate?: number;
  staleIfError?: number;
  timeout: number;
  maxBodyBytes: number;
  /** Whether the route has a schema, and so treats a `text/plain` response as JSON. */
  expectsJson: boolean;
  /** Whether the route has its own CORS policy, so that fills need not send `Origin`. */
  ownsCors: boolean;
  originHeaders?: (env: Env) => HeadersInit | Promise<HeadersInit>;
  /** The whole document under "", and each view under its name. */
  offers: Map<string, RepresentationSet>;
  warmFormats: string[];
  deltas: boolean;
  graphql?: true;
  /** A hash of the options that affect an entry's bytes or access. An entry with another fingerprint is never served. */
  fingerprint: string;
}

/** The cache entries of one user or tenant. It holds digests only, never credentials. */
export interface Partition {
  digest: string;
  /** Ids of the requester, most specific first. The generation of the first covers the partition's entries. */
  owners: string[];
}

/** One URL of one origin, under one route's rules. */
export interface Resource {
  rules: CacheRules;
  origin: Origin;
  env: Env;
  /** The path, and the query parameters in the cache key. */
  target: string;
  /** A hash of the origin URL. It does not depend on `rules`, so a purge also reaches entries stored under other rules. */
  key: string;
  /** The same for every spelling of the URL. It names what a write or a purge invalidates. */
  purgeKey: string;
  /** The vendor media types in `Accept`, which may select another document. */
  vendorAccept?: string;
  /** For a read that has a body. */
  content?: RequestContent;
  /** If the URL is warmed: the offers whose variants each refresh builds. */
  warmViews?: readonly string[];
  partition?: Partition;
}

export const getResourceKeys = (url: string): Pick<Resource, "key" | "purgeKey"> => ({
  key: hashValue(url),
  purgeKey: hashValue(normalizeUrl(url)),
});

/** The URL's resource as a whole. On a GraphQL route the query string is one request's content, and may be a mutation. */
export const getEndpoint = ({ graphql }: CacheRules, target: string): string =>
  graphql ? target.split("?")[0] : target;

export const hasWarmStore = ({ warmViews, env }: Resource): boolean =>
  warmViews !== undefined && env.WARM_STORE !== undefined;

/** A schema or a `warm` entry declares that the response is JSON, even if its Content-Type is generic. */
export const expectsJson = ({ rules, warmViews }: Resource): boolean => rules.expectsJson || warmViews !== undefined;

/** The tag of all of a URL's entries, for Cloudflare's purge API. */
export const getCacheTag = ({ purgeKey }: Resource): string => `wireshift-${purgeKey.slice(0, 20)}`;

export interface VariantRequest {
  variant: Variant;
  /** Whether the client accepts JSON if `variant` cannot be built. */
  acceptsJson: boolean;
  /** The client ranks JSON equal to the variant's format, and gets whichever is smaller. */
  orJson?: boolean;
  /** The client ranks brotli equal to the variant's coding, and gets whichever is smaller. */
  orBrotli?: boolean;
  /** The client detects a truncated body and repeats the request, so output may be sent before it is known to be valid. */
  canRecover?: boolean;
  /** The caller wrote a plain `fetch`, and expects the origin's own bytes for JSON Lines and for downloads. */
  isDropIn?: boolean;
}

/** A request that allows alternatives has a key of its own, so that a hit needs no comparison. */
export function getVariantKey({ variant, orJson, orBrotli }: VariantRequest): string {
  return formatVariantName(
    `${getRepresentationName(variant)}${orJson ? "+json" : ""}`,
    `${variant.coding}${orBrotli ? "+br" : ""}`,
  );
}

/** The start of the names of a resource's entries at the edge. Requests with the same prefix may share them. */
export function getKeyPrefix({ key, partition, vendorAccept, content }: Resource): string {
  const suffix = `${vendorAccept ? `-${hashValue(vendorAccept)}` : ""}${content ? `.${content.digest}` : ""}`;
  return `${LAYOUT_VERSION}/${key}/${partition?.digest ?? "shared"}${suffix}`;
}
