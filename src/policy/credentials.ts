// Which headers and query parameters may identify a client. No I/O.

import { LOOP_HEADER } from "../origin/fetch.ts";
import { createNameSet, hashValue } from "../runtime/text.ts";

const NON_CREDENTIAL_HEADERS = createNameSet(
  // Browsers and HTTP libraries.
  "accept accept-charset accept-encoding accept-language available-dictionary cache-control connection content-length",
  "content-type dictionary-id dnt early-data host if-match if-modified-since if-none-match if-range keep-alive origin",
  "postman-token pragma priority purpose range referer save-data sec-gpc sec-purpose te upgrade-insecure-requests",
  "user-agent x-requested-with transfer-encoding content-encoding expect",
  // Tracing.
  "b3 baggage newrelic request-context request-id sentry-trace traceparent tracestate uber-trace-id x-amzn-trace-id",
  "x-cloud-trace-context x-correlation-id x-request-id",
  // Cloudflare's network and other proxies.
  "cdn-loop cf-connecting-ip cf-connecting-ipv6 cf-connecting-o2o cf-ew-via cf-ipcity cf-ipcontinent cf-ipcountry",
  "cf-iplatitude cf-iplongitude cf-metro-code cf-postal-code cf-pseudo-ipv4 cf-ray cf-region cf-region-code cf-timezone",
  "cf-visitor cf-worker forwarded true-client-ip via x-forwarded-for x-forwarded-host x-forwarded-port x-forwarded-proto",
  "x-real-ip cf-bot-score cf-verified-bot cf-ja3-hash cf-ja4 cf-threat-score",
  LOOP_HEADER,
);
const NON_CREDENTIAL_PREFIXES = /^(sec-fetch-|sec-ch-|x-b3-|x-datadog-)/;

export const isNonCredentialHeader = (name: string): boolean =>
  NON_CREDENTIAL_HEADERS.has(name) || NON_CREDENTIAL_PREFIXES.test(name);

/** They serve bot checks, load balancing and waiting rooms. `CF_Authorization`, which names a user, is not among them. */
const CLOUDFLARE_COOKIE =
  /^\s*(__cf_bm|_cfuvid|cf_clearance|__cflb|__cfruid|__cfseq|cf_chl_\w+|cf_ob_info|cf_use_ob|__cfwaitingroom\w*)=/;

/** Takes one pair of a `Cookie`, or a `Set-Cookie`. */
export const isCloudflareCookie = (cookie: string): boolean => CLOUDFLARE_COOKIE.test(cookie);

/** They name a server, not a user. `AWSELBAuthSessionCookie`, which does name one, is not among them. */
const AFFINITY_COOKIE =
  /^\s*(AWS(ALB|ALBTG|ELB)(CORS)?|AWSALBAPP-\d|ARRAffinity(SameSite)?|ApplicationGatewayAffinity(CORS)?|ASLBSA(CORS)?|GCI?LB|BIGipServer[^=]*|INGRESSCOOKIE)=/;

/** Whether a load balancer set it. Takes the same as `isCloudflareCookie`. */
export const isAffinityCookie = (cookie: string): boolean => AFFINITY_COOKIE.test(cookie);

/** Of Google, Meta, Microsoft, Hotjar, Matomo, HubSpot, TikTok, Mixpanel, Amplitude, PostHog and Datadog. */
const ANALYTICS_COOKIE =
  /^\s*(_ga(_\w+)?|_gid|_gat(_[\w-]+)?|_gac_[\w-]+|_gcl_\w+|__utm[a-z]|_fb[pc]|_cl[cs]k|_uet[sv]id|_hj\w+|_pk_(id|ses|ref)[\w.]*|__hs(tc|sc|src)|hubspotutk|_ttp|mp_\w+_mixpanel|AMP_(MKTG_)?[\da-f]{10}|ph_\w+_posthog|_dd_s)=/;

/** A header's value, less the cookies for which `isIgnored` is true. Null if nothing is left. */
function omitCookies(name: string, value: string, isIgnored: (cookie: string) => boolean): string | null {
  if (name !== "cookie") return value;
  const cookies = value.split(";").filter((cookie) => !isIgnored(cookie));
  return cookies.join(";").trim() || null;
}

/** Query parameters that carry a token, an API key or a URL's signature, in lower case and without `-` and `_`. */
const CREDENTIAL_PARAMETERS = createNameSet(
  "accesstoken idtoken authtoken oauthtoken privatetoken apitoken sessiontoken token auth authorization jwt bearer",
  "apikey xapikey key appkey appid accesskey subscriptionkey clientsecret secret password",
  "session sessionid sid jsessionid phpsessid",
  "signature sig hmac verify oauthsignature xamzsignature xamzsecuritytoken xgoogsignature",
);

export type Credentials = [name: string, value: string][];

/** Every header, and every parameter of `target`, that may identify the client. */
export function getCredentials(headers: Headers, target: string): Credentials {
  const credentials: Credentials = [];
  // These change by themselves, and mean nothing to the application.
  const isIgnored = (cookie: string): boolean => isCloudflareCookie(cookie) || isAffinityCookie(cookie);
  for (const name of headers.keys()) {
    const value = isNonCredentialHeader(name) ? null : omitCookies(name, headers.get(name) as string, isIgnored);
    if (value !== null) credentials.push([name, value]);
  }
  const queryStart = target.indexOf("?");
  if (queryStart < 0) return credentials;
  for (const [name, value] of new URLSearchParams(target.slice(queryStart)))
    if (CREDENTIAL_PARAMETERS.has(name.toLowerCase().replace(/[-_]/g, ""))) credentials.push([`?${name}`, value]);
  return credentials;
}

/** Analytics cookies change often. Without another credential they stay, since the origin may know a visitor by them. */
export function omitAnalyticsCookies(credentials: Credentials): Credentials {
  const kept = credentials.flatMap(([name, value]): Credentials => {
    const rest = omitCookies(name, value, (cookie) => ANALYTICS_COOKIE.test(cookie));
    return rest === null ? [] : [[name, rest]];
  });
  return kept.length > 0 ? kept : credentials;
}

/** Patterns for header and cookie names, in descending order of how likely they are to identify the user. */
const IDENTITY_PATTERNS = [
  /^authorization$/,
  /^(?!.*[cx]srf).*(sess|sid\b|auth|jwt)/i,
  /^(?!.*[cx]srf).*token/i,
  /key|user/i,
  /(?:)/,
];
const MAX_OWNERS = 8;

/**
 * A write often has headers and cookies that reads lack, such as a CSRF token. So each credential yields its own owner id.
 * Among equals the longest comes first, since `theme=dark` would give many users one owner.
 */
export function getOwnerIds(credentials: Credentials, maxCount = MAX_OWNERS): string[] {
  return credentials
    .flatMap(([name, value]) => (name === "cookie" ? value.split(";") : `${name}=${value}`))
    .map((text) => text.trim())
    .map((text) => ({
      text,
      rank: ANALYTICS_COOKIE.test(text)
        ? IDENTITY_PATTERNS.length
        : IDENTITY_PATTERNS.findIndex((pattern) => pattern.test(text.split("=", 1)[0].slice(0, 100))),
    }))
    .sort((a, b) => a.rank - b.rank || b.text.length - a.text.length)
    .slice(0, maxCount)
    .map(({ text }) => hashValue([text]));
}
