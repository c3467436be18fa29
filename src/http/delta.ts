// The delta phase: whether a client that holds an earlier version gets less than the full entry.

import { findDcz, findPatch } from "../cache/deltas.ts";
import type { EdgeCache } from "../cache/edge.ts";
import { type CacheEntry, discardEntry } from "../cache/entry.ts";
import { CacheRequest } from "../cache/request.ts";
import { getAllowedOrigin } from "./cors.ts";
import { getUsableDictionary, isDictionaryEligible } from "./dictionary.ts";
import { isNotModified } from "./etag.ts";
import type { Exchange } from "./exchange.ts";
import { choosePatchCoding } from "./patch.ts";

export type Delta = { kind: "current" } | { kind: "patch" | "dcz"; entry: CacheEntry };

/** `headers` are those of the full response. */
export async function selectDelta(
  exchange: Exchange,
  edge: EdgeCache,
  full: CacheEntry,
  headers: Headers,
): Promise<Delta | undefined> {
  const { context, resource, offer, patchBase: baseId } = exchange;
  using request = new CacheRequest(context, resource, { edge });
  const nextId = headers.get("wireshift-version");
  if (baseId && nextId) {
    if (baseId === nextId) return { kind: "current" };
    const patch = await findPatch(request, full, { offer, coding: choosePatchCoding(context), baseId, nextId });
    if (patch && (full.length === undefined || (patch.length ?? 0) < full.length))
      return { kind: "patch", entry: patch };
    discardEntry(patch);
  }
  // A delta shares the ETag of the response that it replaces, and only compressed responses have weak ETags.
  if (!isDictionaryEligible(exchange, full) || full.coding === "identity" || isNotModified(context.headers, headers))
    return undefined;
  const cors = context.address.route?.cors;
  const dictionary = getUsableDictionary(
    context,
    cors ? getAllowedOrigin(cors, context.headers) : headers.get("access-control-allow-origin"),
  );
  const entry = dictionary && (await findDcz(request, offer, full, dictionary));
  return entry ? { kind: "dcz", entry } : undefined;
}
