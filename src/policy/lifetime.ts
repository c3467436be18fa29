// Freshness lifetime and age, from the origin's headers (RFC 9111, section 4.2, and RFC 9213). No I/O.

import { parseHeaderList } from "../runtime/text.ts";

export type Directives = Map<string, string>;

/** The first of these with a lifetime replaces `Cache-Control`'s. */
const CDN_HEADERS = ["cloudflare-cdn-cache-control", "cdn-cache-control"];
/** Cache directives addressed to a CDN. `Surrogate-Control`'s lifetimes usually rely on purges that the proxy never gets. */
export const TARGETED_HEADERS: string[] = [...CDN_HEADERS, "surrogate-control"];

export function parseDirectives(headers: Headers, header: string): Directives {
  const pairs = parseHeaderList(headers.get(header)).map((directive) =>
    directive.split("=").map((part) => part.trim()),
  );
  // Of a repeated directive the first counts.
  return new Map(pairs.reverse().map(([name, value = ""]) => [name, value.replaceAll('"', "")]));
}

export const hasLifetime = (directives: Directives): boolean =>
  ["max-age", "s-maxage", "no-cache"].some((name) => directives.has(name));

export function getGoverningDirectives(headers: Headers): Directives {
  const targeted = CDN_HEADERS.map((header) => parseDirectives(headers, header)).find(hasLifetime);
  return targeted ?? parseDirectives(headers, "cache-control");
}

const MAX_SECONDS = 2 ** 31;

export function parseSeconds(value: string | undefined): number | undefined {
  return value && /^\d+$/.test(value) ? Math.min(Number(value), MAX_SECONDS) : undefined;
}

/** The three forms of RFC 9110, section 5.6.7. `Date.parse` alone would accept "0" or "2099" as a date. */
const HTTP_DATES = [
  /^[a-z]{3}, (?<day>\d\d?) (?<month>[a-z]{3}) (?<year>\d{4}) (?<time>\d\d:\d\d:\d\d) GMT$/i,
  /^[a-z]+, (?<day>\d\d)-(?<month>[a-z]{3})-(?<year>\d\d) (?<time>\d\d:\d\d:\d\d) GMT$/i,
  /^[a-z]{3} (?<month>[a-z]{3}) +(?<day>\d\d?) (?<time>\d\d:\d\d:\d\d) (?<year>\d{4})$/i,
];

/** In milliseconds, or NaN. */
function parseHttpDate(date: string | null, now: number): number {
  const parts = HTTP_DATES.map((form) => form.exec(date ?? "")?.groups).find(Boolean);
  if (!parts) return Number.NaN;
  // A year of two digits is the latest one that is no more than 50 years ahead.
  const latest = new Date(now).getUTCFullYear() + 50;
  const year = parts.year.length === 2 ? latest - ((latest - Number(parts.year)) % 100) : parts.year;
  return Date.parse(`${parts.day} ${parts.month} ${year} ${parts.time} GMT`);
}

/** In seconds. An invalid value means that the response has already expired. */
export function getFreshnessLifetime(headers: Headers, directives: Directives, now: number): number {
  if (directives.has("no-cache")) return 0;
  const maxAge = directives.get("s-maxage") ?? directives.get("max-age");
  if (maxAge !== undefined) return parseSeconds(maxAge) ?? 0;
  const seconds =
    (parseHttpDate(headers.get("expires"), now) - (parseHttpDate(headers.get("date"), now) || now)) / 1000;
  return seconds > 0 ? Math.floor(seconds) : 0;
}

/** Caches on the way may each have added an `Age`. The first counts. */
export const parseAge = (headers: Headers): number => parseSeconds(parseHeaderList(headers.get("age"))[0]) ?? 0;

/** `corrected_initial_age` of RFC 9111, section 4.2.3, in whole seconds. Times are in milliseconds. */
export function getInitialAge(headers: Headers, requestTime: number, responseTime: number): number {
  const apparentAgeMs = responseTime - parseHttpDate(headers.get("date"), responseTime) || 0;
  const correctedAgeMs = parseAge(headers) * 1000 + responseTime - requestTime;
  return Math.max(0, Math.floor(Math.max(apparentAgeMs, correctedAgeMs) / 1000));
}
