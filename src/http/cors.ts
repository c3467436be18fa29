// CORS: the route's own policy if it has one, and otherwise the origin's CORS headers.

import { getOriginCorsHeaders } from "../cache/cors.ts";
import type { CorsOptions } from "../config/options.ts";
import type { ResponseMetadata } from "../origin/metadata.ts";
import type { Resource } from "../policy/key.ts";
import type { RequestContext } from "./context.ts";

/** The response headers that cross-origin scripts may read. */
const EXPOSED_HEADERS = [
  ...[
    "etag",
    "age",
    "date",
    "cache-status",
    "content-encoding",
    "link",
    "retry-after",
    "accept-ranges",
    "content-range",
  ],
  ...["fallback", "schema", "length", "integers", "version", "error", "content-type"].map(
    (name) => `wireshift-${name}`,
  ),
];

/** A route with its own policy gets its headers from Hono's middleware instead. */
export async function addCorsHeaders(
  headers: Headers,
  context: RequestContext,
  resource: Resource,
  meta?: ResponseMetadata,
): Promise<void> {
  if (resource.rules.ownsCors) return;
  const pairs = await getOriginCorsHeaders(context, resource, meta);
  for (const [name, value] of pairs) headers.append(name, value);
  if (pairs.some(([name]) => name === "access-control-allow-origin"))
    headers.append("access-control-expose-headers", EXPOSED_HEADERS.join(", "));
}

export const withExposedHeaders = (exposed: string[] = []): string[] => [...exposed, ...EXPOSED_HEADERS];

/** What a route's own policy will put in `Access-Control-Allow-Origin`. */
export function getAllowedOrigin({ origin }: CorsOptions, request: Headers): string | null {
  return [origin].flat().find((allowed) => allowed === "*" || allowed === request.get("origin")) ?? null;
}
