// Builds the response of the status endpoint.

import type { Route } from "../config/route.ts";
import { isBypassed } from "../env.ts";
import { getErrorMessage } from "../errors.ts";
import type { RequestContext } from "../http/context.ts";
import { hasWarmFunction, type WarmReport } from "./warm.ts";

/** How long a mismatch on a URL that is not warmed keeps the status unhealthy. */
const MISMATCH_WINDOW_MS = 600_000;

/** Each but `unmatchedPaths` and `tagWarning` makes the status unhealthy. */
export interface Problem {
  route?: string;
  url?: string;
  view?: string;
  journalError?: string;
  cacheError?: string;
  tagWarning?: string;
  warmListError?: { at?: string; message: string };
  mismatch?: string;
  unmatchedPaths?: string[];
}

/** Refreshes the journal, and with it the lists of the `warm` functions. Returns the failure, if any. */
export async function checkJournal(context: RequestContext): Promise<Problem[]> {
  if (!context.journal.isEnabled && context.proxy.config.routes.some(hasWarmFunction))
    return [{ journalError: "a `warm` function needs a Durable Object bound as WARM_STORE" }];
  return context.journal.update(context).then(
    () => [],
    (error) => [{ journalError: getErrorMessage(error) }],
  );
}

export async function checkEdgeCache(context: RequestContext): Promise<Problem[]> {
  if (isBypassed(context.env) || (await context.state.cacheApi.probe(context))) return [];
  return [
    {
      cacheError:
        "the Cache API stores nothing on this host name, so every request reaches the WarmStore or the origin",
    },
  ];
}

const TAG_WARNING =
  "the origin's Cache-Tag is ignored, because Cloudflare removes it in production; send Wireshift-Tag";

export function getWarmListProblems({ proxy, journal }: RequestContext): Problem[] {
  return proxy.config.routes.filter(hasWarmFunction).flatMap(({ path }) => {
    const list = journal.current.warmLists[path];
    // With no list there are no URLs, and a cron that never runs would look healthy.
    const warmListError = list ? list.lastError : { message: "no cron run has called the function yet" };
    return warmListError ? { route: path, warmListError } : [];
  });
}

/** The problems that this isolate has recorded for URLs that are not warmed. */
function getRouteProblems({ state }: RequestContext, { path, offers }: Route): Problem[] {
  return [...offers.values()].flatMap((offer) => {
    const { unmatchedPaths, lastMismatch, hasIgnoredTags } = state.diagnostics.get(offer) ?? {};
    const mismatch =
      lastMismatch && Date.now() - lastMismatch.at < MISMATCH_WINDOW_MS ? lastMismatch.message : undefined;
    const details = {
      mismatch,
      unmatchedPaths: unmatchedPaths?.length ? unmatchedPaths : undefined,
      tagWarning: hasIgnoredTags ? TAG_WARNING : undefined,
    };
    return Object.values(details).some(Boolean) ? { route: path, view: offer.name || undefined, ...details } : [];
  });
}

export function buildStatus(context: RequestContext, urls: WarmReport[], checkProblems: Problem[]): object {
  const { proxy, journal, env } = context;
  const problems: Problem[] = [
    ...checkProblems,
    ...getWarmListProblems(context),
    ...proxy.config.routes.flatMap((route) => getRouteProblems(context, route)),
    ...urls.flatMap((url) => ("hasIgnoredTags" in url ? { url: url.url, tagWarning: TAG_WARNING } : [])),
  ];
  const isFailing = problems.some(
    ({ journalError, cacheError, warmListError, mismatch }) => journalError || cacheError || warmListError || mismatch,
  );
  const { purges, floor } = journal.current;
  return {
    healthy: !isFailing && urls.every(({ healthy }) => healthy),
    bypass: isBypassed(env) || undefined,
    urls,
    journal: journal.isEnabled
      ? { entries: Object.keys(purges).length, purgedAllBefore: floor ? new Date(floor).toISOString() : null }
      : undefined,
    problems,
  };
}
