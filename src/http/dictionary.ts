// The HTTP side of Compression Dictionary Transport (RFC 9842).

import { Buffer } from "node:buffer";
import { MAX_HISTORY_SECONDS } from "../limits.ts";
import type { VariantMetadata } from "../origin/metadata.ts";
import type { RequestContext } from "./context.ts";
import type { Exchange } from "./exchange.ts";
import { addVary } from "./response-headers.ts";

/** The first with `dcz` on by default. Earlier ones keep the route's lifetime. */
const MIN_FIREFOX_VERSION = 161;

/** `match` is a URL pattern. An escaped colon still ends a protocol unless it is in braces. */
const escapeUrlPattern = (text: string): string =>
  text.replace(/[\\:*?+(){}]/g, (special) => (special === ":" ? "{\\:}" : `\\${special}`));

/** Only Chromium sends `Sec-CH-UA`. Firefox on iOS is WebKit, and says `FxiOS`. */
export function detectBrowser({ headers }: RequestContext): "chromium" | "firefox" | undefined {
  if (headers.has("sec-ch-ua")) return "chromium";
  return Number(/\bFirefox\/(\d+)/.exec(headers.get("user-agent") ?? "")?.[1]) >= MIN_FIREFOX_VERSION
    ? "firefox"
    : undefined;
}

/**
 * Chromium keeps a dictionary only while it could serve that response, so a long stale-while-revalidate is needed. Alone,
 * that would show a returning visitor old data. `Vary: *` forces revalidation, and does not affect the dictionary.
 * Firefox takes a dictionary's lifetime from `max-age` alone, and `no-cache` forces revalidation there.
 * Other clients get neither, because Safari and OkHttp would then cache nothing.
 */
export function offerAsDictionary(headers: Headers, context: RequestContext): void {
  const { url } = context.address;
  headers.set(
    "use-as-dictionary",
    `match=${JSON.stringify(`${escapeUrlPattern(url.pathname)}\\?${escapeUrlPattern(url.search.slice(1))}`)}`,
  );
  addVary(headers, ["Available-Dictionary"]);
  const browser = detectBrowser(context);
  // With `private`, no shared cache downstream gives this lifetime to another client.
  if (browser === "firefox") headers.set("cache-control", `private, no-cache, max-age=${MAX_HISTORY_SECONDS}`);
  if (browser !== "chromium") return;
  headers.set("cache-control", `max-age=0, stale-while-revalidate=${MAX_HISTORY_SECONDS}`);
  addVary(headers, ["*"]);
}

/** Section 9.3.3: a page that may not read the response must not learn from the size of a delta either. */
function isReadable(request: Headers, allowedOrigin: string | null): boolean {
  const mode = request.get("sec-fetch-mode") ?? "same-origin";
  if (
    (request.get("sec-fetch-site") ?? "same-origin") === "same-origin" ||
    mode === "navigate" ||
    mode === "same-origin"
  )
    return true;
  const webOrigin = request.get("origin");
  return mode === "cors" && webOrigin !== null && (allowedOrigin === "*" || allowedOrigin === webOrigin);
}

/** Cloudflare may drop dictionary codings from `Accept-Encoding`. There, a client that names a dictionary takes `dcz`. */
function acceptsDcz({ cf, headers }: Request): boolean {
  const accepted = `${cf?.clientAcceptEncoding ?? ""},${headers.get("accept-encoding")}`;
  return /\bdc[bz]\b/i.test(accepted) ? /\bdcz\b(?!\s*;\s*q\s*=\s*0(\.0*)?\s*(,|$))/i.test(accepted) : cf !== undefined;
}

/** The SHA-256, in base64url, of a dictionary that the response may use. `allowedOrigin` is its `Access-Control-Allow-Origin`. */
export function getUsableDictionary(
  { headers, request }: RequestContext,
  allowedOrigin: string | null,
): string | undefined {
  const hash = /^:([A-Za-z0-9+/]{43})=?:$/.exec(headers.get("available-dictionary") ?? "")?.[1];
  if (!hash || !acceptsDcz(request) || !isReadable(headers, allowedOrigin)) return undefined;
  return Buffer.from(hash, "base64").toString("base64url");
}

/** A private response is never a dictionary, and `_encoding` disables deltas. */
export function isDictionaryEligible(
  { context, resource: { rules, warmViews } }: Exchange,
  { meta }: VariantMetadata,
): boolean {
  const isShared = warmViews !== undefined && rules.share !== "guarded" && meta.lifetime !== undefined;
  return rules.deltas && isShared && context.address.encoding === undefined;
}
