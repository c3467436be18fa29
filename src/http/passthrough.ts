// Header handling for every response: removes hop-by-hop headers, and rewrites origin URLs to the proxy's.

import { ERROR_HEADER } from "../errors.ts";
import { TAG_HEADER } from "../purge/journal.ts";
import { createNameSet, parseHeaderList } from "../runtime/text.ts";
import type { RequestContext } from "./context.ts";

/** In the origin's response to a write, it lists tags to purge everywhere. Clients never see it. */
export const PURGE_HEADER = "wireshift-purge";

const HOP_BY_HOP = createNameSet(
  "connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer transfer-encoding upgrade",
  PURGE_HEADER,
  TAG_HEADER,
  ERROR_HEADER,
);

export function getEndToEndHeaders(source: Iterable<[string, string]>): Headers {
  const pairs = [...source];
  const connectionOptions = parseHeaderList(pairs.find(([name]) => name === "connection")?.[1]);
  return new Headers(pairs.filter(([name]) => !HOP_BY_HOP.has(name) && !connectionOptions.includes(name)));
}

/** What follows `base` in `text`, if that starts with it. */
function stripBase(base: string, text: string | undefined): string | undefined {
  const rest = text?.startsWith(base) ? text.slice(base.length) : undefined;
  return rest !== undefined && /^($|[/?#])/.test(rest) ? rest : undefined;
}

const coversHost = (domain: string, host: string): boolean => `.${host}`.endsWith(`.${domain.toLowerCase()}`);

function rewriteCookie(cookie: string, origin: URL, proxy: URL): string {
  const base = origin.pathname.replace(/\/$/, "");
  return cookie
    .replace(/(;\s*domain\s*=\s*)\.?([^;\s]*)/i, (match, attribute, domain) =>
      coversHost(domain, origin.hostname) && !coversHost(domain, proxy.hostname) ? attribute + proxy.hostname : match,
    )
    .replace(
      /(;\s*path\s*=\s*)([^;\s]*)/i,
      (_, attribute, path) => attribute + ((stripBase(base, path) ?? path) || "/"),
    );
}

/** The proxy's absolute URL for a reference to the origin. A reference to another host is returned as it is. */
export function resolveReference(reference: string, { address, origin }: RequestContext): string {
  const href = URL.parse(reference, origin.base + address.forwarded)?.href;
  // An application behind a load balancer that terminates TLS reports its scheme as http.
  const rest = stripBase(origin.base, href) ?? stripBase(origin.base.replace(/^https:/, "http:"), href);
  return rest === undefined ? reference : address.host + rest;
}

/** Makes references to the origin refer to the proxy. */
export function rewriteOriginReferences(headers: Headers, context: RequestContext): void {
  const {
    address: { url },
    origin,
  } = context;
  const rewriteReference = (reference: string): string => resolveReference(reference, context);
  for (const name of ["location", "content-location"]) {
    const value = headers.get(name);
    if (value) headers.set(name, rewriteReference(value));
  }
  const link = headers.get("link");
  // A quoted parameter may have angle brackets of its own.
  if (link)
    headers.set(
      "link",
      link.replace(/=\s*"(?:[^"\\]|\\.)*"|<([^<>]*)>/g, (match, target) =>
        target ? `<${rewriteReference(target)}>` : match,
      ),
    );
  const cookies = headers.getSetCookie();
  if (cookies.length > 0) headers.delete("set-cookie");
  for (const cookie of cookies) headers.append("set-cookie", rewriteCookie(cookie, new URL(origin.base), url));
}

/** The origin's response, unbuffered. */
export function passThrough(response: Response, context: RequestContext): Response {
  const { metrics } = context.scope;
  metrics.outcome = "passthrough";
  if (response.webSocket) return new Response(null, response);
  const headers = getEndToEndHeaders(response.headers);
  rewriteOriginReferences(headers, context);
  metrics.sentBytes = metrics.originBytes = Number(headers.get("content-length"));
  const coding = headers.get("content-encoding");
  // Without the header, the runtime decodes the body.
  if ((coding === "gzip" || coding === "br") && !context.codings.ranked.includes(coding)) {
    headers.delete("content-encoding");
    headers.delete("content-length");
  }
  return new Response(response.body, { status: response.status, statusText: response.statusText, headers });
}
