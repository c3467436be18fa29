// The derived schemas of routes that set `schema.publish`. They need no token.

import { Hono } from "hono";
import type { Route, RouteOffer } from "../config/route.ts";
import { WireshiftError } from "../errors.ts";
import { formats } from "../formats/registry.ts";
import type { App } from "../http/context.ts";
import { getSchemaPath } from "../http/response-headers.ts";

const PUBLIC_HEADERS = { "access-control-allow-origin": "*", "x-content-type-options": "nosniff" };

interface SchemaFile {
  route: string;
  view?: string;
  format: string;
  url: string;
  name: string;
  fingerprint: string;
  print(): string;
}

function listSchemaFiles(path: string, { name: view, schema, publish, available }: RouteOffer): SchemaFile[] {
  if (!schema || !publish) return [];
  return formats.flatMap((format) => {
    const derived = format.kind === "typed" ? format.derived : undefined;
    if (!derived || !(available.has(format.name) || derived.extension === "proto")) return [];
    return {
      route: path,
      view: view || undefined,
      format: format.name,
      url: getSchemaPath(schema, derived.extension),
      name: `${schema.root.fullName}.${derived.extension}`,
      fingerprint: schema.fingerprint,
      print: () => derived.print(schema),
    };
  });
}

export function createSchemaRoutes(routes: Route[]): Hono<App> {
  const app = new Hono<App>();
  const files = routes.flatMap(({ path, offers }) =>
    [...offers.values()].flatMap((offer) => listSchemaFiles(path, offer)),
  );

  app.get("/", (c) =>
    c.json(
      files.map(({ route, view, format, url }) => ({ route, view, format, url })),
      200,
      { ...PUBLIC_HEADERS, "cache-control": "no-cache" },
    ),
  );

  app.get("/:file", (c) => {
    const fingerprint = c.req.query("fingerprint");
    const found = files.find(
      (file) => file.name === c.req.param("file") && (!fingerprint || fingerprint === file.fingerprint),
    );
    if (!found) throw new WireshiftError("not-found", "no route publishes that schema");
    return c.text(found.print(), 200, {
      ...PUBLIC_HEADERS,
      "cache-control": fingerprint ? "public, max-age=86400" : "no-cache",
    });
  });

  return app;
}
