// The fallback phase: what to do when a fill fails. Serve a stale entry, make a simpler attempt, or throw the error.

import { getErrorMessage, hasCode, WireshiftError } from "../errors.ts";
import type { CacheStatus } from "../policy/cache-status.ts";
import { getStaleAction, isFresh, isUsableOnError } from "../policy/freshness.ts";
import { getVariantKey } from "../policy/key.ts";
import { discardBody } from "../runtime/streams.ts";
import { isJson, SOURCE_VARIANT, toJsonVariant } from "../variant/variant.ts";
import type { FillResult } from "./coalesce.ts";
import { discardEntry, type EntryOutcome, isUnread, type Outcome, type StoredEntry } from "./entry.ts";
import { type Attempt, coalesceOutput, type FillOutcome, openOutput } from "./fill.ts";
import { buildOutput } from "./outputs.ts";
import type { CacheRequest } from "./request.ts";
import { openStoredSource, type Source } from "./source.ts";

const STALE_IF_ERROR: CacheStatus = { fwd: "stale", detail: "stale-if-error" };

/** The requested variant's own stale entry, or one built from stale JSON. */
async function findStaleOutcome(
  request: CacheRequest,
  { requested, usesCache }: Attempt,
  stale: StoredEntry | undefined,
): Promise<Outcome | undefined> {
  if (stale && isUnread(stale) && isUsableOnError(stale.meta))
    return { kind: "stale", entry: stale, status: STALE_IF_ERROR };
  const json = usesCache ? await request.edge.get(SOURCE_VARIANT) : undefined;
  try {
    if (!json || isFresh(json.meta) || !isUsableOnError(json.meta)) return undefined;
    const variantKey = getVariantKey(requested);
    const result = await coalesceOutput(request, `stale ${variantKey}`, async () => ({
      value: buildOutput(request, openStoredSource(request, json), requested, variantKey),
      status: {},
    }));
    return { ...((await openOutput(request, result)) as EntryOutcome), kind: "stale", status: STALE_IF_ERROR };
  } catch {
    return undefined; // the caller reports the original failure
  } finally {
    discardEntry(json);
  }
}

/** The next attempt after `error`, if there is one. The response to a write is never lost. */
function planNextAttempt(
  { isNonRetryable }: CacheRequest,
  attempt: Attempt,
  error: unknown,
  source: FillResult<Source> | undefined,
): Attempt | undefined {
  // The request or the entry that it was reading went away, so it fetches for itself.
  if (hasCode(error, "abandoned"))
    return attempt.usesCache ? { ...attempt, usesCache: false, source: undefined } : undefined;
  const { variant, acceptsJson, orBrotli } = attempt.requested;
  const isReadable = source && "document" in source.value && (isNonRetryable || source.value.body?.isReplayable);
  const next = { ...attempt, source: isReadable ? source : undefined };
  const isBusy = hasCode(error, "busy");
  // Uncompressed JSON takes almost no memory.
  if (isJson(variant))
    return isBusy && variant.coding !== "identity"
      ? { ...next, requested: { variant: { ...variant, coding: "identity" }, acceptsJson } }
      : undefined;
  if (!(isBusy || hasCode(error, "mismatch") || hasCode(error, "malformed")) || !(acceptsJson || isNonRetryable))
    return undefined;
  return {
    ...next,
    requested: { variant: toJsonVariant(variant), acceptsJson: true, orBrotli },
    fallbackReason: getErrorMessage(error),
  };
}

/** Returns the request's outcome, or the attempt to make next. Throws the fill's error if there is neither. */
export async function selectFallback(
  request: CacheRequest,
  attempt: Attempt,
  stale: StoredEntry | undefined,
  filled: FillOutcome,
): Promise<Outcome | Attempt> {
  if ("outcome" in filled) {
    const { outcome } = filled;
    if (outcome.kind !== "passthrough" || getStaleAction(outcome.response.status) !== "serve") return outcome;
    const staleOutcome = await findStaleOutcome(request, attempt, stale);
    if (staleOutcome) discardBody(outcome.response.body);
    return staleOutcome ?? outcome;
  }
  const { error, source } = filled;
  // For a client that accepts it, current data as JSON is better than stale data in the preferred format.
  const prefersRetry = hasCode(error, "abandoned") || (hasCode(error, "mismatch") && attempt.requested.acceptsJson);
  const staleOutcome =
    error instanceof WireshiftError && !prefersRetry ? await findStaleOutcome(request, attempt, stale) : undefined;
  const fallback = staleOutcome ?? planNextAttempt(request, attempt, error, source);
  if (!fallback) throw error;
  if (staleOutcome || hasCode(error, "abandoned")) request.context.scope.suppressedErrors.push(getErrorMessage(error));
  return fallback;
}
