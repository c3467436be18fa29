// The purge journal: a short list of recent purges. One Durable Object keeps it, and every cache tier reads it.
// A journal entry deletes nothing: a lookup ignores a cache entry that was fetched before a purge that covers it.

import querystring from "node:querystring";
import { crc32 } from "node:zlib";
import { JOURNAL } from "../limits.ts";
import type { ResponseMetadata } from "../origin/metadata.ts";
import { normalizeUrl } from "../runtime/text.ts";

export interface Journal {
  /** When the latest entry was made, in milliseconds by the Durable Object's clock. No two entries share a time. */
  at: number;
  /** Journal entries up to this time were dropped to bound the list. Every cache entry fetched before it counts as purged. */
  floor: number;
  /** When each subject was last purged. A subject is a path prefix, or the digest of a URL ("=") or of a tag ("#"). */
  purges: Record<string, number>;
  /** The lengths of the prefixes among them, so that a look-up need not go through every entry. */
  prefixLengths: number[];
  /** What each route's `warm` function last returned, by the route's path. The same readers need it. */
  warmLists: Record<string, WarmList>;
}

export interface WarmList {
  paths: string[];
  lastError?: { at: string; message: string };
}

export interface JournalChange {
  /** What to purge: see `getUrlSubject`, `getPrefixSubject` and `getTagSubject`. */
  subjects?: string[];
  /** For every route that has a function. One that failed has no paths, and keeps those that it had. */
  warmLists?: Record<string, Partial<WarmList>>;
}

export const EMPTY_JOURNAL: Journal = { at: 0, floor: 0, purges: {}, prefixLengths: [], warmLists: {} };

/** How far the clocks of two machines are assumed to differ at most. */
const CLOCK_SKEW_MS = 1000;

/** Cloudflare's tags are separated by commas, and Fastly's by spaces. Letter case does not count. */
export const parseTags = (header: string | null | undefined): string[] => header?.toLowerCase().match(/[^\s,]+/g) ?? [];

/**
 * A tag may name a user and a query may hold a token, so the journal has only their digests. A hit may need one for
 * each of its tags, so they are cheap: a collision only purges an extra cache entry.
 */
const getDigest = (text: string): string => crc32(text).toString(36);

export const getTagSubject = (tag: string): string => `#${getDigest(tag)}`;
/** Clients encode one path in several ways, such as `a@b` and `a%40b`, and a purge must cover each. */
export const getPrefixSubject = (path: string): string => querystring.unescape(path);
export const getUrlSubject = (target: string): string => `=${getDigest(normalizeUrl(target))}`;
/** Invalidates every edge entry that was read from a WarmStore, but not the WarmStores themselves. */
export const REWARM_SUBJECT = "warm";

function mergeWarmLists(before: Journal["warmLists"], lists: JournalChange["warmLists"]): Journal["warmLists"] {
  if (!lists) return before;
  const after = Object.fromEntries(
    Object.entries(lists).map(([route, list]) => [route, { paths: before[route]?.paths ?? [], ...list }]),
  );
  return JSON.stringify(after) === JSON.stringify(before) ? before : after;
}

/** The same object if nothing changes. */
export function applyJournalChange(
  journal: Journal,
  { subjects = [], warmLists: lists }: JournalChange,
  now: number,
): Journal {
  const warmLists = mergeWarmLists(journal.warmLists, lists);
  if (subjects.length === 0 && warmLists === journal.warmLists) return journal;
  const at = Math.max(now, journal.at + 1);
  const all = Object.entries({ ...journal.purges, ...Object.fromEntries(subjects.map((subject) => [subject, at])) });
  all.sort(([, a], [, b]) => b - a);
  const floor = all[JOURNAL.entries]?.[1] ?? journal.floor;
  const kept = all.filter(([, time]) => time > floor);
  const prefixLengths = [...new Set(kept.flatMap(([subject]) => (subject.startsWith("/") ? subject.length : [])))];
  return { at, floor, purges: Object.fromEntries(kept), prefixLengths, warmLists };
}

/** The time of the latest purge that covers this URL, whatever its tags. */
export function getLastPurgeTime(
  { at, floor, purges, prefixLengths }: Journal,
  { target }: { target: string },
): number {
  if (at === 0) return 0;
  const decodedTarget = getPrefixSubject(target);
  // Journals that 0.2 wrote name a URL by its decoded spelling, without normalizing the query.
  let last = Math.max(floor, purges[getUrlSubject(target)] ?? 0, purges[`=${getDigest(decodedTarget)}`] ?? 0);
  for (const length of prefixLengths)
    if (length <= decodedTarget.length) last = Math.max(last, purges[decodedTarget.slice(0, length)] ?? 0);
  return last;
}

/** Lists a response's purge tags. It is removed from responses to clients. */
export const TAG_HEADER = "wireshift-tag";

export const getTags = ({ headers }: Pick<ResponseMetadata, "headers">): string[] =>
  headers.flatMap(([name, value]) =>
    [TAG_HEADER, "surrogate-key", "cache-tag"].includes(name) ? parseTags(value) : [],
  );

/** Whether a `REWARM_SUBJECT` entry has invalidated a response that the edge read from a WarmStore. */
export const isRewarmed = ({ purges }: Journal, { fetch }: ResponseMetadata): boolean =>
  fetch?.copiedAt !== undefined && purges[REWARM_SUBJECT] > fetch.journalAt;

export function isPurged(journal: Journal, url: { target: string }, meta: ResponseMetadata): boolean {
  const { requestedAt = 0, journalAt = 0 } = meta.fetch ?? {};
  // A fetch follows a purge if its journal had the purge, or if it began at least `CLOCK_SKEW_MS` later.
  const isAfterFetch = (purgedAt: number): boolean => purgedAt > journalAt && purgedAt + CLOCK_SKEW_MS > requestedAt;
  if (!isAfterFetch(journal.at)) return false;
  const tags = getTags(meta);
  return (
    isAfterFetch(getLastPurgeTime(journal, url)) ||
    tags.some((tag) => isAfterFetch(journal.purges[getTagSubject(tag)] ?? 0))
  );
}
