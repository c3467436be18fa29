// Purges by URL, by prefix or by tag. The response reports the result for each cache tier.

import { isRoutePattern } from "../config/compile.ts";
import { parsePath } from "../config/query.ts";
import { WireshiftError } from "../errors.ts";
import { findReadAddresses, getResource, type RequestContext } from "../http/context.ts";
import { invalidateUrl, updateJournal } from "../http/invalidate.ts";
import { JOURNAL } from "../limits.ts";
import { getCacheTag, type Resource } from "../policy/key.ts";
import { getPrefixSubject, getTagSubject, getUrlSubject, parseTags } from "../purge/journal.ts";
import { purgeZoneTag } from "./purge-api.ts";

const MAX_PREFIX_LENGTH = 200;
const MAX_TAGS = 100;
/** Every isolate applies a journal entry within this time. */
const WITHIN_SECONDS = JOURNAL.maxAgeMs / 1000 + 1;

type PurgeReport = Record<string, string | number>;

const createBadRequestError = (message: string): Error => new WireshiftError("bad-request", message);
const formatResult = (isPurged: boolean): string => (isPurged ? "purged" : "failed");

/** The single query parameter of an admin call, if any. Rejects a value that was evidently not percent-encoded. */
export function getSingleParameter(
  { address }: RequestContext,
  names: string[],
): [name: string, text: string] | undefined {
  const [first, ...rest] = address.url.searchParams;
  if (rest.length > 0 || (first && !names.includes(first[0])))
    throw createBadRequestError(`give one parameter, ${names.join(" or ")}, and percent-encode its value (& is %26)`);
  if (first && /\s/.test(first[1].replace(/,\s+/g, ",").trim()))
    throw createBadRequestError(
      `\`${first[0]}\` has a space: percent-encode its value (+ is %2B), and put commas between tags`,
    );
  return first && [first[0], first[1].trim()];
}

/** The resource that an admin call's `url` names. */
export function resolveResource(context: RequestContext, path: string): Resource {
  if (!path.startsWith("/"))
    throw createBadRequestError('give the path and query as the parameter `url`, starting with "/"');
  const address = findReadAddresses(context, context.host + path).at(0);
  if (path.includes("*") || (address && isRoutePattern(address.route, path)))
    throw createBadRequestError(
      "`url` is one URL, not a pattern: to purge many, use `prefix` or `tag` (a real * is %252A)",
    );
  if (!address) throw new WireshiftError("not-found", "no route matches that URL");
  return getResource(context, address.route, address.target);
}

/** The journal reaches every data centre within seconds. `invalidateUrl` reaches the WarmStore and this one at once. */
async function purgeUrl(context: RequestContext, path: string): Promise<PurgeReport> {
  const { env, journal } = context;
  const resource = resolveResource(context, path);
  const [{ route, forwarded }] = findReadAddresses(context, context.host + path);
  // Also purge the unfiltered query: a rollback may restore a `query` option that puts more parameters in the key.
  const subjects = [resource.target, forwarded].map(getUrlSubject);
  const isJournalled = journal.isEnabled && (await updateJournal(context, subjects));
  const { warmStore, edge } = await invalidateUrl(context, route, resource.target, "purge");
  const zoneApiResult = await purgeZoneTag(env, getCacheTag(resource));
  const remoteResult = journal.isEnabled ? formatResult(isJournalled || zoneApiResult === "purged") : zoneApiResult;
  return {
    url: resource.target,
    thisDataCentre: formatResult(edge),
    warmStore: warmStore === undefined ? "not warmed" : formatResult(warmStore),
    otherDataCentres: remoteResult,
    // Partitions cannot be enumerated, so even in this data centre only the journal or the zone's API purges them.
    ...(["user", "guarded"].includes(resource.rules.share) && { partitions: remoteResult }),
    ...(isJournalled && { withinSeconds: WITHIN_SECONDS }),
  };
}

function parseSubjects(parameter: string, text: string): string[] {
  if (text.includes("*"))
    throw createBadRequestError(
      `\`${parameter}\` takes no *: a \`prefix\` such as /items/ already covers all that starts with it`,
    );
  if (parameter === "tag") {
    const tags = parseTags(text);
    if (tags.length === 0 || tags.length > MAX_TAGS) throw createBadRequestError(`give 1 to ${MAX_TAGS} tags`);
    return tags.map(getTagSubject);
  }
  if (/^\/[^?#]*$/.test(text) && text.length <= MAX_PREFIX_LENGTH) return [getPrefixSubject(parsePath(text).pathname)];
  throw createBadRequestError(
    `\`prefix\` is the start of a path: it starts with "/", has no query, and at most ${MAX_PREFIX_LENGTH} characters`,
  );
}

export async function runPurge(context: RequestContext): Promise<PurgeReport> {
  const [parameter, text] = getSingleParameter(context, ["url", "prefix", "tag"]) ?? [];
  if (!parameter || text === undefined)
    throw createBadRequestError("give one of the parameters `url`, `prefix` and `tag`");
  if (parameter === "url") return purgeUrl(context, text);
  const subjects = parseSubjects(parameter, text);
  if (!context.journal.isEnabled)
    throw createBadRequestError(`to purge by ${parameter}, bind the Durable Object WarmStore as WARM_STORE`);
  const isPurged = await updateJournal(context, subjects);
  return { [parameter]: text, everywhere: formatResult(isPurged), ...(isPurged && { withinSeconds: WITHIN_SECONDS }) };
}
