// The metadata of an origin response. Every variant built from that response has the same `ResponseMetadata`.

import { Buffer } from "node:buffer";
import type { Coding, Effort } from "../compression/codings.ts";

export type HeaderList = [name: string, value: string][];

/** In seconds. Both stale windows start when `fresh` ends. */
export interface Lifetime {
  fresh: number;
  staleWhileRevalidate: number;
  staleIfError: number;
}

/** When a fill began, to determine whether a purge or a write came after it. */
export interface FetchMetadata {
  /** By the clock of the fetching isolate, in milliseconds. */
  requestedAt: number;
  /** The `Journal.at` that the isolate had at that time. */
  journalAt: number;
  /** When the edge read it from the WarmStore, which had applied every earlier write. */
  copiedAt?: number;
  /** At the edge: the generations under which the fetch began. See purge/generations.ts. */
  generations?: { freshness: string; content: string };
}

export interface ResponseMetadata {
  /** Names the body: its digest, a dot, then the origin's own ETag, which `If-Match` on a write will need. */
  tag: string;
  status: number;
  headers: HeaderList;
  /** When its age was zero, in milliseconds. */
  generatedAt: number;
  /** Absent if it may not be stored. For a shared request, `uncacheableReason` then says why. */
  lifetime?: Lifetime;
  uncacheableReason?: string;
  /** Absent unless it was fetched to be stored. */
  fetch?: FetchMetadata;
  /** The value, on the fetch, of each request header that the entry varies on. */
  vary: [name: string, value: string | null][];
  /** The `Origin` of the fetch, which its CORS headers answer. */
  webOrigin: string | null;
  /** Of the decoded body, once that is known. */
  length?: number;
  /** True if the origin sent a `Cache-Tag`, which is ignored. */
  hasIgnoredTags?: boolean;
  /** True if the body is known to have no integer beyond 2^53. */
  safeIntegers?: boolean;
}

/** Everything about a variant but its bytes. */
export interface VariantMetadata {
  meta: ResponseMetadata;
  format: string;
  coding: Coding;
  effort: Effort;
  /** The length before compression, once that is known. */
  plainLength?: number;
}

export function getHeader({ headers }: ResponseMetadata, name: string): string | undefined {
  return headers.find(([each]) => each === name)?.[1];
}

const DIGEST_LENGTH = 22;

/** `digest` is base64url. Until a body has ended it has a random one. An unchanged body keeps the `previous` tag. */
export function createVersionTag(
  digest: string | undefined,
  originTag: string | undefined,
  previous?: ResponseMetadata,
): string {
  const name = (digest ?? crypto.randomUUID()).slice(0, DIGEST_LENGTH);
  if (previous?.tag.startsWith(`${name}.`)) return previous.tag;
  return `${name}.${Buffer.from(originTag ?? "").toString("base64url")}`;
}

export const getTagDigest = (tag: string): string => tag.slice(0, DIGEST_LENGTH);

export function getOriginEtag(tag: string): string {
  return Buffer.from(tag.slice(DIGEST_LENGTH + 1), "base64url").toString();
}

export function addValidators(request: Headers, stored: ResponseMetadata): void {
  const [etag, modified] = [getHeader(stored, "etag"), getHeader(stored, "last-modified")];
  if (etag) request.set("if-none-match", etag);
  // A date has whole seconds, so it misses a second change within the second of the fetch (RFC 9110, section 8.8.2.2).
  else if (
    modified &&
    Date.parse(modified) + 1000 <= (Date.parse(getHeader(stored, "date") ?? "") || stored.generatedAt)
  )
    request.set("if-modified-since", modified);
}

/** The stored headers as a 304 updates them. CORS headers answer one web origin, and never carry over to another. */
export function mergeNotModifiedHeaders(
  stored: ResponseMetadata,
  update: Headers,
  webOrigin: string | null,
): HeaderList {
  const isReplaced = (name: string): boolean => update.has(name) && name !== "content-type";
  const isForOtherOrigin = (name: string): boolean =>
    name.startsWith("access-control-") && webOrigin !== stored.webOrigin;
  // The stored `Date` would make the confirmed response look old.
  const kept = stored.headers.filter(([name]) => !isReplaced(name) && !isForOtherOrigin(name) && name !== "date");
  return [...kept, ...[...update].filter(([name]) => isReplaced(name))];
}

export const isCorsHeader = (name: string): boolean =>
  name.startsWith("access-control-") || name === "timing-allow-origin";
