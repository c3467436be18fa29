// Whether a stored response may be served (RFC 9111, RFC 5861), for the edge and the WarmStore alike. No I/O.

import type { ResponseMetadata } from "../origin/metadata.ts";

export const getAgeSeconds = ({ generatedAt }: ResponseMetadata): number =>
  Math.max(0, (Date.now() - generatedAt) / 1000);

export type Freshness = "fresh" | "stale-while-revalidate" | "stale-if-error" | "expired";

export function getFreshness(meta: ResponseMetadata | undefined): Freshness {
  if (!meta?.lifetime) return "expired";
  const staleSeconds = getAgeSeconds(meta) - meta.lifetime.fresh;
  if (staleSeconds < 0) return "fresh";
  if (staleSeconds < meta.lifetime.staleWhileRevalidate) return "stale-while-revalidate";
  return staleSeconds < meta.lifetime.staleIfError ? "stale-if-error" : "expired";
}

export const isFresh = (meta: ResponseMetadata | undefined): boolean => getFreshness(meta) === "fresh";

/** Whether it may be served without waiting for the origin. */
export const isServable = (meta: ResponseMetadata | undefined): boolean =>
  ["fresh", "stale-while-revalidate"].includes(getFreshness(meta));

export const isUsableOnError = (meta: ResponseMetadata | undefined): boolean => getFreshness(meta) !== "expired";

/** Ends freshness at `time`, in milliseconds, and leaves only the stale-if-error window. */
export function markStale(meta: ResponseMetadata, time: number): ResponseMetadata {
  if (!meta.lifetime) return meta;
  const fresh = Math.min(meta.lifetime.fresh, Math.max(0, Math.floor((time - meta.generatedAt) / 1000)));
  return { ...meta, lifetime: { ...meta.lifetime, fresh, staleWhileRevalidate: 0 } };
}

/** What a refresh that gets `status`, and no document, does with the stale response. */
export function getStaleAction(status: number): "serve" | "evict" | "keep" {
  if (status >= 500) return "serve";
  return [401, 403, 404, 410].includes(status) ? "evict" : "keep";
}

/** A stale response whose refresh is failing is retried at most this often. */
export const MIN_REFRESH_INTERVAL_MS = 1000;
