// The inspector's page, and the calls that it makes.

import { Hono } from "hono";
import { PREFIX } from "../config/compile.ts";
import { parsePath } from "../config/query.ts";
import type { Route, RouteOffer } from "../config/route.ts";
import { WireshiftError } from "../errors.ts";
import type { App, ProxyState } from "../http/context.ts";
import { readChunks } from "../runtime/streams.ts";
import { measureCdnSize } from "./cdn-size.ts";
import type { RouteListing } from "./listing.ts";
import { html, scriptHash, styleHash } from "./page.generated.ts";

const HEADERS = { "cache-control": "no-cache", "x-content-type-options": "nosniff" };

// Hashes rather than 'self': this host also serves whatever the origin sends, scripts included.
const POLICY = [
  "default-src 'none'",
  `script-src ${scriptHash}`,
  `style-src ${styleHash}`,
  "connect-src 'self'",
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const PAGE_HEADERS = {
  ...HEADERS,
  "content-security-policy": POLICY,
  "referrer-policy": "no-referrer",
  // Denies the origin's own pages a reference to this window, and gives the benchmark high-resolution timers.
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};

function describeRoute(
  { path, offers, deltas, cors }: Route,
  { available, schema, publish }: RouteOffer,
): RouteListing {
  return {
    path,
    formats: [...available].map(([name, { format }]) => ({ name, mediaType: format.mediaTypes[0] })),
    message: publish ? schema?.root.fullName : undefined,
    views: [...offers.keys()].filter(Boolean),
    deltas,
    cors: cors !== undefined,
  };
}

/** To be mounted at `PREFIX`. */
export function createInspectorRoutes({ config, state }: ProxyState): Hono<App> {
  const app = new Hono<App>();
  const listings = config.routes.map((route) => describeRoute(route, route.wholeDocument));
  app.get("/", (c) => c.redirect(`${PREFIX}/`));
  app.get("/routes", (c) => c.json(listings, 200, HEADERS));
  app.get("/route", (c) => {
    const path = c.req.query("path");
    const route = path?.startsWith("/") ? config.findRoute("GET", parsePath(path)) : undefined;
    if (!route) throw new WireshiftError("not-found", "no route matches that path");
    return c.json(
      describeRoute(route, route.offers.get(c.req.query("view") ?? "") ?? route.wholeDocument),
      200,
      HEADERS,
    );
  });
  app.post("/cdn-size", async (c) => {
    // No other site's page can send this type without a preflight, which is refused.
    if (c.req.header("content-type") !== "application/json")
      throw new WireshiftError("unsupported-media-type", "send application/json");
    const { body } = c.req.raw;
    return c.json(
      await measureCdnSize(body ? readChunks(body) : [], state.budget.openLease({ owner: c.env.scope })),
      200,
      HEADERS,
    );
  });
  // Hono drops the final slash of a mounted "/", so no pattern matches only this path.
  app.get("/*", async (c, next) => (c.req.path === `${PREFIX}/` ? c.html(html, 200, PAGE_HEADERS) : next()));
  return app;
}
