// What a write invalidates, whichever route it matched, if any.

import { isBypassed } from "../env.ts";
import { getPartitionOwnerId } from "../policy/access.ts";
import { getCredentials, getOwnerIds } from "../policy/credentials.ts";
import type { Partition } from "../policy/key.ts";
import { getOwnerGenerationKey, type InvalidationReason } from "../purge/generations.ts";
import { getTagSubject, parseTags } from "../purge/journal.ts";
import { findWriterPartitions } from "./authorize.ts";
import { findReadAddresses, type RequestContext } from "./context.ts";
import { invalidateUrl, purgeWithRetries, updateJournal } from "./invalidate.ts";
import { PURGE_HEADER, resolveReference } from "./passthrough.ts";

/** A gateway's error, Cloudflare's 52x among them, does not say whether the origin made the change. */
const isOutcomeUnknown = (status: number): boolean =>
  status === 502 || status === 504 || (status >= 520 && status <= 530);

/** Runs for every status: after a 409 or a 412 the writer needs the current version too. */
async function invalidateWriterEntries(context: RequestContext, partition: Partition | undefined): Promise<void> {
  const users = context.proxy.config.hasUserRoutes
    ? getOwnerIds(getCredentials(context.headers, context.address.forwarded))
    : [];
  const tenants = (await findWriterPartitions(context)).map(getPartitionOwnerId);
  await context.state.generations.replace(
    context,
    [...(partition?.owners ?? []), ...users, ...tenants].map(getOwnerGenerationKey),
  );
}

async function invalidateHref(context: RequestContext, href: string, reason: InvalidationReason): Promise<void> {
  for (const { route, target } of findReadAddresses(context, href)) {
    // Only the journal says whether the URL is warmed, and a write that matched another route has not read it.
    if (typeof route.warm === "function" && !context.journal.isCurrent()) await updateJournal(context, []);
    await invalidateUrl(context, route, target, reason);
  }
}

/** RFC 9111, section 4.4. `response` is absent if the origin was unreachable or timed out. */
async function invalidateSharedEntries(context: RequestContext, response?: Response): Promise<void> {
  const { url, host } = context.address;
  if (!response || isOutcomeUnknown(response.status)) return invalidateHref(context, url.href, "unknown");
  if (response.status >= 400) return;
  const referenced = ["location", "content-location"]
    .flatMap((name) => response.headers.get(name) ?? [])
    .flatMap((reference) => URL.parse(resolveReference(reference, context).split("#")[0])?.href ?? [])
    .filter((href) => href.startsWith(`${host}/`));
  // A reference that the proxy refuses as a request has no entries, and must not fail the write.
  await Promise.allSettled(
    [...new Set([url.href, ...referenced])].map((href) => invalidateHref(context, href, "write")),
  );
}

/** Settles as `pendingResponse` does, after invalidation. `partition` is the one that the route's `share` function chose. */
export async function invalidateAfterWrite(
  context: RequestContext,
  partition: Partition | undefined,
  pendingResponse: Promise<Response>,
): Promise<Response> {
  const invalidation = pendingResponse
    .catch(() => undefined)
    .then((response) =>
      Promise.all([
        invalidateWriterEntries(context, partition),
        invalidateSharedEntries(context, response),
        purgeWithRetries(context, parseTags(response?.headers.get(PURGE_HEADER)).map(getTagSubject)),
      ]),
    );
  // The origin applies the write even if the client disconnects.
  context.scope.runInBackground(invalidation);
  // WIRESHIFT_BYPASS may have been set because a store hangs, so the response does not wait.
  if (!isBypassed(context.env)) await invalidation;
  return pendingResponse;
}
