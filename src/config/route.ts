// One route's options, compiled at start-up into what requests use.

import type { Env } from "../env.ts";
import { hasCode, WireshiftError } from "../errors.ts";
import { formats } from "../formats/registry.ts";
import { MAX_BODY_BYTES } from "../limits.ts";
import { type CacheRules, ENCODING_VERSION } from "../policy/key.ts";
import { compileRequestBodies, type RequestBodies } from "../request-body/index.ts";
import { hashValue } from "../runtime/text.ts";
import { loadSchema } from "../schema/load.ts";
import type { Schema } from "../schema/model.ts";
import { compileTranscoders } from "../variant/transcode.ts";
import type { RepresentationSet } from "../variant/variant.ts";
import { compileView, type View } from "../views/view.ts";
import type { Admission, CorsOptions, RouteOptions, SchemaOptions } from "./options.ts";
import { parseQuery, type Query } from "./query.ts";
import { createOptionError } from "./validate.ts";

export const DEFAULT_TIMEOUT_SECONDS = 30;
const DEFAULT_WARM_FORMATS = ["json", "columns", "msgpack", "protobuf"];

export interface RouteOffer extends RepresentationSet {
  schema?: Schema;
  publish: boolean;
  /**
   * For the response to a write, if the schema may drop or default values. That schema was written for reads, and applied
   * to another response it could silently lose a field, such as a new record's id.
   */
  exact?: RouteOffer;
}

export interface Route extends CacheRules {
  /** Its option path, such as `routes[0]`. */
  name: string;
  path: string;
  /** In upper case. */
  methods?: string[];
  /** The methods whose requests have a body and may be reads, in upper case. */
  safeMethods: string[];
  offers: Map<string, RouteOffer>;
  wholeDocument: RouteOffer;
  cors?: CorsOptions;
  requestBodies?: RequestBodies;
  authorize?: (request: Request, env: Env) => Admission | Promise<Admission>;
  /** A digest of that function's text. */
  authorizerDigest: string;
  warm: NonNullable<RouteOptions["warm"]>;
  parseQuery(url: URL): Query;
}

/** Gives a "config" error the name of the option that caused it. */
function withOptionName<T>(option: string, compile: () => T): T {
  try {
    return compile();
  } catch (error) {
    throw hasCode(error, "config") ? createOptionError(option, error.message) : error;
  }
}

function compileOffer(source: SchemaOptions | undefined, names: RouteOptions["formats"], view?: View): RouteOffer {
  const enabledFormats = formats.filter(
    ({ kind, name }) => kind === "verbatim" || (names?.some((each) => each === name) ?? true),
  );
  const schema = source && loadSchema(source);
  const transcoders = compileTranscoders(schema, source, enabledFormats);
  for (const format of formats)
    if (!enabledFormats.includes(format)) transcoders.unavailable.set(format.name, "the route does not offer it");
  const isLossy = source?.unknownFields === "drop" || source?.nulls === "default";
  return {
    ...transcoders,
    name: view?.name ?? "",
    view,
    schema,
    publish: source?.publish ?? false,
    fingerprint: hashValue([
      ENCODING_VERSION,
      schema?.fingerprint,
      source?.unknownFields,
      source?.nulls,
      view?.fingerprint,
    ]).slice(0, 8),
    exact: isLossy ? compileOffer({ ...source, unknownFields: undefined, nulls: undefined }, names, view) : undefined,
  };
}

function compileRouteRequestBodies({ requestBodies, schema }: RouteOptions): RequestBodies | undefined {
  if (typeof requestBodies !== "object") return requestBodies ? compileRequestBodies() : undefined;
  if (!schema) throw new WireshiftError("config", "its `message` needs the route's `schema`");
  return compileRequestBodies(loadSchema({ ...schema, message: requestBodies.message }));
}

function checkCombinations(options: RouteOptions, { name, offers, wholeDocument, share, methods }: Route): void {
  for (const option of ["formats", "warmFormats"] as const) {
    const unavailableFormat = options[option]?.find(
      (format) => ![...offers.values()].some(({ available }) => available.has(format)),
    );
    if (unavailableFormat)
      throw createOptionError(
        `${name}.${option}`,
        `${unavailableFormat} cannot be made: ${wholeDocument.unavailable.get(unavailableFormat)}`,
      );
  }
  if (options.originHeaders && (share === "auto" || share === "user")) {
    throw createOptionError(
      `${name}.originHeaders`,
      'it needs a `share` that says who may read what those credentials fetch: "public" or a function',
    );
  }
  const hasWarmUrls = typeof options.warm === "function" || Boolean(options.warm?.length);
  if (options.warmFormats && !hasWarmUrls)
    throw createOptionError(`${name}.warmFormats`, "it needs at least one URL in `warm`");
  if (hasWarmUrls && methods && !methods.includes("GET"))
    throw createOptionError(`${name}.warm`, 'it needs "GET" in `methods`');
  if (hasWarmUrls && options.graphql)
    throw createOptionError(`${name}.warm`, "a route with `graphql` cannot be warmed");
  if (options.cors?.credentials && options.cors.origin === "*")
    throw createOptionError(`${name}.cors`, 'browsers refuse credentials with origin "*"; list the web origins');
}

export function compileRoute(options: RouteOptions, name: string): Route {
  const { path, ttl, staleWhileRevalidate, staleIfError, share = "auto", originHeaders, cors, query } = options;
  const wholeDocument = withOptionName(`${name}.schema`, () => compileOffer(options.schema, options.formats));
  const views = Object.entries(options.views ?? {}).map(([viewName, view]) =>
    withOptionName(`${name}.views.${viewName}`, () =>
      compileOffer(view?.schema, options.formats, compileView(viewName, view)),
    ),
  );
  const offers = new Map([wholeDocument, ...views].map((offer) => [offer.name, offer]));
  const rules = {
    share: typeof share === "function" ? ("guarded" as const) : share,
    ttl,
    staleWhileRevalidate,
    staleIfError,
    maxBodyBytes: options.maxBodyBytes ?? MAX_BODY_BYTES,
    expectsJson: [...offers.values()].some(({ schema }) => schema !== undefined),
    ownsCors: cors !== undefined,
    deltas: options.deltas ?? false,
    // Undefined stays out of the fingerprint.
    graphql: options.graphql || undefined,
  };
  const offerFingerprints = [...offers.values()].map((offer) => [offer.name, offer.fingerprint]);
  const route: Route = {
    ...rules,
    name,
    path,
    methods: options.methods?.map((method) => method.toUpperCase()),
    safeMethods: ["QUERY", ...(options.graphql ? ["POST"] : []), ...(options.safeMethods ?? [])].map((method) =>
      method.toUpperCase(),
    ),
    offers,
    wholeDocument,
    cors,
    originHeaders,
    requestBodies: withOptionName(`${name}.requestBodies`, () => compileRouteRequestBodies(options)),
    authorize: typeof share === "function" ? share : undefined,
    authorizerDigest: hashValue(String(share)),
    timeout: options.timeout ?? DEFAULT_TIMEOUT_SECONDS,
    warm: options.warm ?? [],
    warmFormats: options.warmFormats ?? DEFAULT_WARM_FORMATS,
    fingerprint: hashValue([rules, offerFingerprints, query, originHeaders?.toString()]).slice(0, 20),
    parseQuery: (url) => parseQuery(url, options),
  };
  checkCombinations(options, route);
  return route;
}
