// The fill phase: produces the requested variant when the edge has none to serve. Equal requests share one output.

import { hasCode } from "../errors.ts";
import type { ResponseMetadata } from "../origin/metadata.ts";
import { isPrivateFetch } from "../policy/cache-status.ts";
import { isUsableOnError } from "../policy/freshness.ts";
import { getVariantKey, type VariantRequest } from "../policy/key.ts";
import { coalesceFill, type FillResult } from "./coalesce.ts";
import type { Outcome, StoredEntry } from "./entry.ts";
import { startFromSource, startFromWarmStore } from "./outputs.ts";
import type { CacheRequest } from "./request.ts";
import type { SharedOutput } from "./shared-output.ts";
import { obtainSource, type Source } from "./source.ts";

/** One try at answering a request. The fallback phase may derive a simpler one from it. */
export interface Attempt {
  requested: VariantRequest;
  /** Whether it may use stored entries and other requests' fetches. */
  usesCache: boolean;
  /** JSON that is already at hand: a private response, or the source of an earlier attempt. */
  source?: FillResult<Source>;
  /** Why an earlier attempt could not build the format that the client preferred. */
  fallbackReason?: string;
}

/** With an error, `source` is the JSON that the fill had obtained, if any. */
export type FillOutcome = { outcome: Outcome } | { error: unknown; source?: FillResult<Source> };

export const coalesceOutput = (
  request: CacheRequest,
  name: string,
  work: () => Promise<FillResult<SharedOutput>>,
  stale?: ResponseMetadata,
): Promise<FillResult<SharedOutput>> => coalesceFill(request, name, work, (output) => output.describe(), stale);

/** Waits until the output may be sent. Throws the build's error if that comes first. */
export async function openOutput(
  request: CacheRequest,
  { value, ...rest }: FillResult<SharedOutput>,
  hasStaleEntry = false,
  canRecover = false,
): Promise<Outcome> {
  const { status } = rest;
  if ("response" in value)
    return {
      ...rest,
      kind: "passthrough",
      response: value.response,
      status: { ...status, detail: value.status < 300 ? value.reason : status.detail },
    };
  const { source } = value.pending;
  const entry = await value.open(request, hasStaleEntry || source?.hasFallback === true, canRecover);
  const kind = isPrivateFetch(status) ? "bypass" : status.fwd || status.detail ? "filled" : "hit";
  const syntaxError = source?.document.syntaxError;
  // With the route's lifetime, browsers would keep the malformed body.
  if (syntaxError) entry.meta = { ...entry.meta, lifetime: undefined };
  const stored = status.stored && !syntaxError && request.context.state.cacheApi.isWorking;
  return { ...rest, kind, entry, status: { ...status, stored, detail: syntaxError?.message ?? status.detail } };
}

/** `clientHeaders` is as in `SourceRequest`. Never throws. */
export async function fillEntry(
  request: CacheRequest,
  attempt: Attempt,
  stale: StoredEntry | undefined,
  clientHeaders: Headers,
): Promise<FillOutcome> {
  const { requested, usesCache } = attempt;
  const usesWarmStore = usesCache && request.resource.warmViews !== undefined;
  let { source } = attempt;

  async function startOutput(): Promise<FillResult<SharedOutput>> {
    const warm = usesWarmStore ? await startFromWarmStore(request, requested, stale) : undefined;
    // Without `value`, the WarmStore has nothing to serve, and the origin is used.
    if (warm && "value" in warm) return warm;
    source ??= await obtainSource(request, { requested, usesCache, clientHeaders, stale: stale?.meta });
    const result = await startFromSource(request, requested, source, stale);
    return { ...result, warmStatus: warm && { fwd: "bypass", detail: warm.bypass } };
  }

  try {
    // Only the WarmStore gives a different result to a client that does not accept JSON.
    const name = `${getVariantKey(requested)} ${usesWarmStore && requested.acceptsJson}`;
    const result = await (usesCache ? coalesceOutput(request, name, startOutput, stale?.meta) : startOutput());
    const sharedSource = "pending" in result.value ? result.value.pending.source : undefined;
    source ??= sharedSource && { value: sharedSource, status: result.status };
    const canRecover = requested.canRecover && !request.isBackground;
    return { outcome: await openOutput(request, result, isUsableOnError(stale?.meta), canRecover) };
  } catch (error) {
    // The client may never notice a mismatch, since it can get JSON or a stale entry instead.
    if (!hasCode(error, "mismatch")) return { error, source };
    const { state, scope } = request.context;
    scope.metrics.mismatch = error.message;
    // A WarmStore reports its own, and the response to a write need not fit the schema of reads.
    if (!usesWarmStore && !request.isNonRetryable)
      state.recordDiagnostics(requested.variant.offer, { lastMismatch: { at: Date.now(), message: error.message } });
    return { error, source };
  }
}
