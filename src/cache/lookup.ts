// The lookup phase: whether a request may use stored entries, and whether the edge has one to serve at once.

import { isBypassed } from "../env.ts";
import { MAX_VENDOR_TYPES } from "../limits.ts";
import { isAlwaysRevalidated } from "../policy/cacheability.ts";
import { getFreshness } from "../policy/freshness.ts";
import { getVariantKey, type Resource, type VariantRequest } from "../policy/key.ts";
import { hashValue } from "../runtime/text.ts";
import type { EntryOutcome, StoredEntry } from "./entry.ts";
import type { CacheRequest } from "./request.ts";
import type { IsolateState } from "./state.ts";

/** With no freshness, stale window or patches, a shared entry could never be used without the origin. */
const storesNothing = ({ rules, partition }: Resource): boolean =>
  isAlwaysRevalidated(rules) && !rules.deltas && !partition;

/** Bounds the entries that clients can create by inventing media types. */
function isWithinVendorLimit({ vendorTypes }: IsolateState, { key, vendorAccept }: Resource): boolean {
  if (!vendorAccept) return true;
  const digests = vendorTypes.get(key) ?? new Set();
  const digest = hashValue(vendorAccept);
  if (digests.size < MAX_VENDOR_TYPES) vendorTypes.set(key, digests.add(digest));
  return digests.has(digest);
}

/** Whether a request that is not private may use stored entries and other requests' fetches. */
export function canUseCache({ context: { state, env }, resource, edge }: CacheRequest): boolean {
  // A warmed URL's WarmStore decides for itself.
  const isUncacheable =
    !resource.warmViews && (state.sharingHints.get(edge.keyPrefix)?.isUncacheable || storesNothing(resource));
  return !isUncacheable && !isBypassed(env) && isWithinVendorLimit(state, resource);
}

export interface LookupResult {
  /** Set if an entry may be served without waiting for the origin. */
  hit?: EntryOutcome & { entry: StoredEntry };
  /** Otherwise the entry, if any, that the origin may confirm or that may replace an error. */
  stale?: StoredEntry;
}

export async function lookupEntry({ edge }: CacheRequest, requested: VariantRequest): Promise<LookupResult> {
  const entry = await edge.get(getVariantKey(requested));
  const freshness = getFreshness(entry?.meta);
  if (entry && freshness === "fresh") return { hit: { kind: "hit", entry, status: {} } };
  if (entry && freshness === "stale-while-revalidate")
    return { hit: { kind: "stale", entry, status: { detail: freshness } } };
  return { stale: entry };
}
