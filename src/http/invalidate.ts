// Invalidates one URL everywhere that a write or a purge by URL reaches directly: its WarmStores, then this data centre.

import type { Route } from "../config/route.ts";
import type { InvalidationReason } from "../purge/generations.ts";
import { getUrlSubject } from "../purge/journal.ts";
import { retryInBackground, suppressError } from "../runtime/scope.ts";
import { normalizeUrl } from "../runtime/text.ts";
import { callWarmStore } from "../warm/protocol.ts";
import { getResource, type RequestContext } from "./context.ts";

const WARM_STORE_TIMEOUT_MS = 5000;

/** Adds `subjects` to the purge journal, which every data centre reads, and refreshes this isolate's copy. False if that failed. */
export const updateJournal = (context: RequestContext, subjects: string[]): Promise<boolean> =>
  suppressError(context.scope, "purge journal", context.journal.update(context, { subjects }));

/** The warmed targets that normalize to the same URL as `target`. Each has its own WarmStore. */
function findWarmedSpellings(context: RequestContext, route: Route, target: string): string[] {
  const warmed = [...(context.proxy.config.getWarmTargets(route, context.journal.current)?.keys() ?? [])];
  // Without the journal, the list that a `warm` function returned is unknown.
  if (typeof route.warm === "function" && !context.journal.isCurrent() && !warmed.includes(target)) warmed.push(target);
  const normalized = normalizeUrl(target);
  return warmed.filter((candidate) => normalizeUrl(candidate) === normalized);
}

/** Returns whether each tier succeeded. `warmStore` is undefined if the URL is not warmed. */
export async function invalidateUrl(
  context: RequestContext,
  route: Route,
  target: string,
  reason: InvalidationReason,
): Promise<{ warmStore?: boolean; edge: boolean }> {
  // The WarmStores go first, or the edge would refill with the old data.
  const results = await Promise.all(
    findWarmedSpellings(context, route, target).map((warmed) => {
      const call = callWarmStore<"invalidate">(
        getResource(context, route, warmed),
        { op: "invalidate", reason },
        WARM_STORE_TIMEOUT_MS,
      );
      return suppressError(context.scope, "WarmStore", call);
    }),
  );
  const warmStore = results.length > 0 ? results.every(Boolean) : undefined;
  if (warmStore === false && reason !== "purge") await purgeWithRetries(context, [getUrlSubject(target)]);
  return {
    warmStore,
    edge: await context.state.generations.invalidate(context, getResource(context, route, target), reason),
  };
}

/** For a purge whose failure no caller would see. */
export async function purgeWithRetries(context: RequestContext, subjects: string[]): Promise<void> {
  if (subjects.length === 0 || (await updateJournal(context, subjects))) return;
  retryInBackground(context.scope, "recording a write's purge in the journal", () => updateJournal(context, subjects));
}
