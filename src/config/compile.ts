// Options, compiled once at start-up into what requests use.

import { Buffer } from "node:buffer";
import { TrieRouter } from "hono/router/trie-router";
import { getPath } from "hono/utils/url";
import type { Env } from "../env.ts";
import { MAX_WARM_LIST_BYTES, MAX_WARM_PATHS } from "../limits.ts";
import { type Origin, parseBaseUrl, resolveOrigin } from "../origin/fetch.ts";
import { getResourceKeys, type Resource } from "../policy/key.ts";
import { EMPTY_JOURNAL, type Journal } from "../purge/journal.ts";
import type { ProxyOptions } from "./options.ts";
import { parsePath } from "./query.ts";
import { compileRoute, type Route } from "./route.ts";
import { checkOptions, checkWarmPaths, createOptionError } from "./validate.ts";

/** Everything under this path is Wireshift's own, and never reaches the origin. */
export const PREFIX = "/_wireshift";

/** For each warmed target of a route, the names of the offers that are built at each refresh. */
type WarmTargets = Map<string, string[]>;

const acceptsMethod = ({ methods }: Route, method: string): boolean =>
  !methods || methods.includes(method) || (method === "HEAD" && methods.includes("GET"));

const getReadMethods = (route: Route): string[] =>
  ["GET", ...route.safeMethods].filter((method) => acceptsMethod(route, method));

/** A route's own pattern, such as `/items/:id`, matches that route, but is not a real URL. */
export const isRoutePattern = (route: Route, path: string): boolean => path === route.path && path.includes("/:");

export class Config {
  readonly routes: Route[];
  readonly inspector: boolean;
  readonly log: boolean;
  /** Whether any route has `share: "user"`, whose entries that user's writes must invalidate. */
  readonly hasUserRoutes: boolean;
  /** The distinct `share` functions of the routes that accept reads. */
  readonly readShareFunctions: NonNullable<Route["authorize"]>[];
  /** The methods that some route may cache, GET first. */
  readonly readMethods: string[];
  readonly #options: ProxyOptions;
  readonly #router = new TrieRouter<Route>();
  readonly #origins = new WeakMap<Env, Origin>();
  /** Keyed by the array of paths that they were parsed from. */
  readonly #warmTargets = new WeakMap<string[], WarmTargets>();

  constructor(options: ProxyOptions) {
    checkOptions(options);
    if (typeof options.origin === "string" || options.origin instanceof URL) parseBaseUrl("origin", options.origin);
    this.#options = options;
    this.routes = options.routes.map((route, index) => compileRoute(route, `routes[${index}]`));
    this.inspector = options.inspector ?? false;
    this.log = options.log ?? true;
    this.hasUserRoutes = this.routes.some(({ share }) => share === "user");
    this.readMethods = [...new Set(["GET", ...this.routes.flatMap(getReadMethods)])];
    this.readShareFunctions = [
      ...new Set(this.routes.flatMap((route) => (getReadMethods(route).length > 0 && route.authorize) || [])),
    ];
    for (const route of this.routes) this.#router.add("ALL", route.path, route);
    for (const route of this.routes) if (Array.isArray(route.warm)) this.checkWarmList(route, route.warm);
  }

  /** Throws a "config" error if no origin is configured. */
  getOrigin(env: Env): Origin {
    const cached = this.#origins.get(env) ?? resolveOrigin(this.#options.origin, env);
    this.#origins.set(env, cached);
    return cached;
  }

  findRoute(method: string, url: URL): Route | undefined {
    const [matches] = this.#router.match("GET", getPath({ url: url.href } as Request));
    return matches.map(([route]) => route).find((route) => acceptsMethod(route, method));
  }

  /** Throws a "config" error that names the first path which this route cannot warm. */
  checkWarmList(route: Route, paths: string[]): void {
    const option = `${route.name}.warm`;
    checkWarmPaths(paths, option);
    if (!Array.isArray(route.warm) && paths.length > MAX_WARM_PATHS)
      throw createOptionError(option, `it returned ${paths.length} paths, and the limit is ${MAX_WARM_PATHS}`);
    if (!Array.isArray(route.warm) && Buffer.byteLength(paths.join("")) > MAX_WARM_LIST_BYTES)
      throw createOptionError(option, `its paths are over the limit of ${MAX_WARM_LIST_BYTES} bytes in all`);
    for (const path of paths) {
      const problem = this.#getWarmPathProblem(route, path);
      if (problem) throw createOptionError(option, `"${path}" ${problem}`);
    }
  }

  /** `journal` has the lists that `warm` functions last returned. */
  getWarmTargets(route: Route, journal: Journal): WarmTargets | undefined {
    const paths = Array.isArray(route.warm) ? route.warm : journal.warmLists[route.path]?.paths;
    if (!paths) return undefined;
    const cached = this.#warmTargets.get(paths);
    if (cached) return cached;
    const targets: WarmTargets = new Map();
    // A list from before a deploy may have been made for other routes.
    for (const path of paths.filter((each) => !this.#getWarmPathProblem(route, each))) {
      const { target, view = "" } = route.parseQuery(parsePath(path));
      targets.set(target, [...new Set(targets.get(target)).add(view)]);
    }
    this.#warmTargets.set(paths, targets);
    return targets;
  }

  listWarmResources(env: Env, journal: Journal = EMPTY_JOURNAL): Resource[] {
    return this.routes.flatMap((rules) =>
      [...(this.getWarmTargets(rules, journal) ?? [])].map(([target, warmViews]) => {
        const origin = this.getOrigin(env);
        return { rules, origin, env, target, ...getResourceKeys(origin.base + target), warmViews };
      }),
    );
  }

  #getWarmPathProblem(route: Route, path: string): string | undefined {
    const matchedRoute = this.findRoute("GET", parsePath(path));
    if (isRoutePattern(route, path)) return "is a pattern: list each URL, or give `warm` a function that lists them";
    if (!matchedRoute) return `does not match the path "${route.path}"`;
    if (matchedRoute !== route) return `goes to the route "${matchedRoute.path}", which matches first`;
    return route.offers.has(route.parseQuery(parsePath(path)).view ?? "")
      ? undefined
      : "names a view that the route does not have";
  }
}

export const compileConfig = (options: ProxyOptions): Config => new Config(options);
