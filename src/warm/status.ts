import { getAgeSeconds, isFresh } from "../policy/freshness.ts";
import type { Resource } from "../policy/key.ts";
import { type Manifest, parseVariantName } from "./manifest.ts";
import type { WarmStatus } from "./protocol.ts";

const toIsoTime = (time: number): string => new Date(time).toISOString();

export function getWarmStatus({ target }: Resource, { state, current, history, blobs }: Manifest): WarmStatus {
  const variants: WarmStatus["variants"] = {};
  for (const [name, { blob }] of Object.entries(current?.variants ?? {})) {
    const [representation, coding] = parseVariantName(name);
    variants[representation] = { ...variants[representation], [coding]: blob.length };
  }
  const mismatches = Object.entries(current?.mismatches ?? {}).map(([name, { message }]) => [name, message]);
  return {
    url: target,
    // An invalidated URL is healthy until the refresh that was due anyway is overdue.
    healthy:
      (isFresh(current?.meta) || Date.now() < (state.freshUntil ?? 0)) && !state.lastError && mismatches.length === 0,
    lastSuccess: state.lastSuccess ? toIsoTime(state.lastSuccess) : null,
    lastError: state.lastError ? { ...state.lastError, at: toIsoTime(state.lastError.at) } : null,
    ageSeconds: current ? Math.floor(getAgeSeconds(current.meta)) : null,
    variants,
    mismatches: Object.fromEntries(mismatches),
    unmatchedPaths: current?.unmatchedPaths ?? {},
    hasIgnoredTags: current?.meta.hasIgnoredTags,
    dictionaries: Object.fromEntries(history.chains.keys().map((name) => [name, history.listRecords(name).length])),
    storedBytes: blobs.storedBytes,
    transcodes: state.transcodes,
  };
}
