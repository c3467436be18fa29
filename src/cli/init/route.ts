// Plans the route for a URL with the proxy's own cache policy, and explains each decision in `advice`.

import { getPath } from "hono/utils/url";
import { compileConfig } from "../../config/compile.ts";
import { MAX_WARM_BYTES } from "../../limits.ts";
import { getVaryNames } from "../../policy/access.ts";
import { evaluateCacheability, isReusable } from "../../policy/cacheability.ts";
import { createUsageError } from "../errors.ts";
import type { Sample } from "../sample.ts";

/** The shortest freshness lifetime that a cron run every two minutes renews in time. */
export const SUGGESTED_TTL_SECONDS = 180;
const MIN_CRON_INTERVAL_SECONDS = 60;

export interface RouteSettings {
  share: "auto" | "public";
  ttl?: number;
  keepQuery?: boolean;
  unknownFields: "mismatch" | "drop";
  header?: Record<string, string>;
}

export interface RoutePlan extends Pick<RouteSettings, "share" | "ttl" | "unknownFields"> {
  path: string;
  /** Whether the origin gives no usable lifetime and the user gave no `ttl`. */
  lacksLifetime: boolean;
  warm?: string[];
  cron: string;
  /** The path and query that the example page loads. */
  target: string;
  /** Whether anyone may read the schema, which has the names of the fields. */
  publish: boolean;
  /** The name of the secret for each header in `originHeaders`. */
  secrets: Record<string, string>;
  advice: string[];
}

function getRoutePattern(url: URL): string {
  const path = getPath({ url: url.href } as Request);
  if (/[*{}?#]|\/:/.test(path))
    throw createUsageError("the URL's path would be read as a route pattern; start from another URL");
  return path;
}

export function planRoute(url: URL, { headers = new Headers(), bytes }: Sample, settings: RouteSettings): RoutePlan {
  // `ttl` is never defaulted: an origin that gives no lifetime may answer by client address.
  const { share, ttl, keepQuery, unknownFields } = settings;
  const path = getRoutePattern(url);
  const compileRules = (overrides?: Partial<RouteSettings>) =>
    compileConfig({ routes: [{ path, share, ttl, ...overrides }] }).routes[0];
  // Sharing and lifetime are evaluated separately, so that one run reports both.
  const sharing = evaluateCacheability(compileRules({ ttl: SUGGESTED_TTL_SECONDS }), 200, headers);
  const cacheability = evaluateCacheability(compileRules({ share: "public" }), 200, headers);
  const isFresh = "lifetime" in cacheability && isReusable(cacheability.lifetime);
  const varyNames = getVaryNames(compileRules(), headers.get("vary"), true);
  const headerNames = Object.keys(settings.header ?? {});
  const shareHint = 'if it is the same for everyone, set share: "public"';

  const blockers: string[] = [];
  if ("uncacheableReason" in sharing) blockers.push(`${sharing.uncacheableReason} (--share public)`);
  if (!isFresh) {
    const reason =
      "lifetime" in cacheability ? "its lifetime is zero" : "the origin gives no lifetime, so it is not cached";
    blockers.push(`${reason}; if the response does not depend on the client's IP address, set ttl (--ttl <seconds>)`);
  }
  if (varyNames.length > 0)
    blockers.push(`the origin varies it by ${varyNames.join(", ")}; ${shareHint} (--share public)`);
  if (headerNames.length > 0 && share === "auto")
    blockers.push(`cron would not send your --header; ${shareHint} and originHeaders (--share public sets both)`);
  if (url.search && !keepQuery)
    blockers.push("its query may contain a secret, so it was omitted; if it has none, add it to warm (--keep-query)");
  if (bytes > MAX_WARM_BYTES) blockers.push(`its body exceeds ${MAX_WARM_BYTES} bytes`);

  const advice = blockers.map((blocker) => `The URL is not warmed: ${blocker}.`);
  const toSecretName = (name: string): string => `ORIGIN_HEADER_${name.toUpperCase().replace(/\W/g, "_")}`;
  const secrets = share === "public" ? Object.fromEntries(headerNames.map((name) => [name, toSecretName(name)])) : {};
  for (const [header, secret] of Object.entries(secrets)) {
    const instructions = `run \`npx wrangler secret put ${secret}\`, and put it in .dev.vars for \`npm start\``;
    advice.push(`Every client of this path can read what your ${header} header fetches. To set it, ${instructions}.`);
  }
  const fresh =
    "lifetime" in cacheability && blockers.length === 0 ? cacheability.lifetime.fresh : SUGGESTED_TTL_SECONDS;
  if (fresh <= MIN_CRON_INTERVAL_SECONDS)
    advice.push(`Cron runs at most once a minute; between runs, a request refreshes an entry older than ${fresh} s.`);
  const target = url.pathname + (keepQuery ? url.search : "");
  return {
    path,
    share,
    ttl,
    lacksLifetime: !isFresh && ttl === undefined,
    warm: blockers.length === 0 ? [target] : undefined,
    cron: fresh < SUGGESTED_TTL_SECONDS ? "* * * * *" : "*/2 * * * *",
    target,
    unknownFields,
    publish: share === "public" || (headerNames.length === 0 && (keepQuery === true || !url.search)),
    secrets,
    advice,
  };
}
