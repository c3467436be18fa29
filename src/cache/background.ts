// Work that follows a hit: revalidating a stale entry, and recompressing one that was compressed while a client waited.

import { estimateRebuildMs, selectCoding, selectStoredEffort } from "../compression/policy.ts";
import { isFresh, MIN_REFRESH_INTERVAL_MS } from "../policy/freshness.ts";
import { getVariantKey, type VariantRequest } from "../policy/key.ts";
import { discardBody } from "../runtime/streams.ts";
import { getWorkload, SOURCE_VARIANT, withFormat } from "../variant/variant.ts";
import { discardEntry, type StoredEntry } from "./entry.ts";
import { fillEntry } from "./fill.ts";
import { buildOutput } from "./outputs.ts";
import { CacheRequest } from "./request.ts";
import { openStoredSource } from "./source.ts";

function getActivity(
  { context, edge }: CacheRequest,
  requested: VariantRequest,
  { meta }: StoredEntry,
): { isRecompressed: boolean; revalidatedAt: number } {
  const key = `${edge.keyPrefix} ${getVariantKey(requested)} ${meta.generatedAt}`;
  const activity = context.state.entryActivity.get(key) ?? { isRecompressed: false, revalidatedAt: 0 };
  context.state.entryActivity.set(key, activity);
  return activity;
}

/** Runs `work` after the response, with a new read of `variantKey`, since the request's own is going to the client. */
function runAfterResponse(
  { context, resource }: CacheRequest,
  variantKey: string,
  work: (request: CacheRequest, entry?: StoredEntry) => Promise<void>,
): void {
  async function run(): Promise<void> {
    await context.scope.handled;
    using request = new CacheRequest(context, resource, { isBackground: true });
    const entry = await request.edge.get(variantKey);
    await work(request, entry).finally(() => discardEntry(entry));
  }
  context.scope.runInBackground(run());
}

export function revalidateInBackground(
  foreground: CacheRequest,
  requested: VariantRequest,
  entry: StoredEntry,
  clientHeaders: Headers,
): void {
  const activity = getActivity(foreground, requested, entry);
  if (Date.now() - activity.revalidatedAt < MIN_REFRESH_INTERVAL_MS) return;
  activity.revalidatedAt = Date.now();
  runAfterResponse(foreground, getVariantKey(requested), async (request, stale) => {
    if (isFresh(stale?.meta)) return;
    const attempt = { requested: { ...requested, acceptsJson: true }, usesCache: true };
    const filled = await fillEntry(request, attempt, stale, clientHeaders);
    if ("error" in filled) throw filled.error;
    if (filled.outcome.kind === "passthrough") discardBody(filled.outcome.response.body);
    else discardEntry(filled.outcome.entry);
  });
}

/** An entry that a client waited for was compressed quickly. On a hit it is rebuilt densely, within a CPU budget. */
export function recompressIfPopular(foreground: CacheRequest, requested: VariantRequest, entry: StoredEntry): void {
  const {
    context: { state, scope },
    resource,
  } = foreground;
  const { meta, format, length, plainLength = length } = entry;
  if (entry.effort !== "fast" || entry.coding === "identity" || resource.warmViews) return;
  const coding = selectCoding(entry.coding, requested.orBrotli, "dense");
  const variant = { ...withFormat(requested.variant, format), coding };
  const effort = selectStoredEffort(coding, getWorkload(variant.transcoder.format, "dense").content, plainLength);
  const cpuMs = estimateRebuildMs(effort, meta.length ?? plainLength, plainLength);
  const activity = getActivity(foreground, requested, entry);
  // A rebuild that is refused is tried again on a later hit.
  if (activity.isRecompressed || !state.budget.isLowLoad || !state.recompressionBudget.trySpend(cpuMs)) return;
  activity.isRecompressed = true;
  runAfterResponse(foreground, SOURCE_VARIANT, async (request, json) => {
    // The JSON is stored after the variant, so an early hit may not find it yet.
    activity.isRecompressed = json !== undefined;
    if (json?.meta.tag !== meta.tag) return state.recompressionBudget.refund(cpuMs);
    await scope.waitForResponseSent();
    const source = openStoredSource(request, json);
    buildOutput(request, source, { variant, acceptsJson: false }, getVariantKey(requested), effort, length);
  });
}
