// The options of `createProxy`. docs/configuration.md describes them.

import type { Env } from "../env.ts";
import type { FormatName } from "../formats/registry.ts";
import type { OriginOption } from "../origin/fetch.ts";
import type { ConformOptions } from "../schema/conform.ts";
import type { SchemaSource } from "../schema/read.ts";
import type { ViewOptions } from "../views/view.ts";

export interface SchemaOptions extends SchemaSource, ConformOptions {
  /** Serve the derived schemas under `/_wireshift/schemas`, and link to them. */
  publish?: boolean;
}

export interface CorsOptions {
  /** `"*"`, or the web origins that may read responses, such as `"https://app.example"`. */
  origin: string | string[];
  credentials?: boolean;
  /** By default, the headers that the preflight requests. */
  allowHeaders?: string[];
  allowMethods?: string[];
  exposeHeaders?: string[];
  maxAge?: number;
}

export interface RouteViewOptions extends ViewOptions {
  /** For the typed formats. It describes the view, not the whole document. */
  schema?: SchemaOptions;
}

/** `true` admits the request to the shared entries, and `{ partition }` to that partition's. A Response is sent as it is. */
export type Admission = boolean | { partition: string } | Response;

export interface RouteOptions<E = Env> {
  /** A Hono pattern. The first route that matches wins. */
  path: string;
  /** The methods that it matches. By default, all. */
  methods?: string[];
  /** Methods that only read, as `QUERY` always does. They are cached like a `GET`, with the body in the key. */
  safeMethods?: string[];
  /** A request is a read if it selects a GraphQL query, and otherwise a write. A response with `errors` is not stored. */
  graphql?: boolean;
  schema?: SchemaOptions;
  /** Smaller documents derived from the origin's, requested with `?_view=name`. */
  views?: Record<string, RouteViewOptions>;
  /** Lets clients send MessagePack and CBOR, and with a `message` of the route's schema protobuf. The origin gets JSON. */
  requestBodies?: boolean | { message: string };
  /** Seconds fresh. By default the origin's headers decide, and without them nothing is stored. */
  ttl?: number;
  staleWhileRevalidate?: number;
  staleIfError?: number;
  /** Paths, with their queries, that every cron run refreshes. A function is called at each run. */
  warm?: string[] | ((env: E) => string[] | Promise<string[]>);
  warmFormats?: FormatName[];
  /** Which requests share cache entries. A function decides for each request; one that it does not admit gets 403. */
  share?: "auto" | "public" | "user" | ((request: Request, env: E) => Admission | Promise<Admission>);
  /** The proxy's own credentials, sent only on shared fills and by cron. */
  originHeaders?: (env: E) => HeadersInit | Promise<HeadersInit>;
  /** The formats offered beside JSON, which always is. */
  formats?: FormatName[];
  cors?: CorsOptions;
  /** The query parameters in the cache key: only these, or all but these. A final `*` matches any suffix. */
  query?: string[] | { ignore: string[] };
  /** Send returning visitors only what changed: patches, and on warmed URLs `dcz` too. */
  deltas?: boolean;
  /** Seconds to wait for the origin's headers, and for each chunk of its body. */
  timeout?: number;
  maxBodyBytes?: number;
}

export interface ProxyOptions<E = Env> {
  /** By default, the variable `ORIGIN_URL`. */
  origin?: OriginOption<E>;
  routes: RouteOptions<E>[];
  /** Serve the inspector page at `/_wireshift/`. */
  inspector?: boolean;
  /** Write one line of JSON for each request. On by default. */
  log?: boolean;
}
