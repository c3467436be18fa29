import { Hono } from "hono";
import { cors } from "hono/cors";
import { createAdminRoutes } from "./admin/calls.ts";
import { createSchemaRoutes } from "./admin/schemas.ts";
import { runCron } from "./admin/warm.ts";
import { compileConfig, PREFIX } from "./config/compile.ts";
import type { ProxyOptions } from "./config/options.ts";
import type { Env } from "./env.ts";
import { WireshiftError } from "./errors.ts";
import { type App, createRequestContext, ProxyState } from "./http/context.ts";
import { withExposedHeaders } from "./http/cors.ts";
import { handleRequest } from "./http/handle.ts";
import { createProblemResponse, reportRequest } from "./http/report.ts";
import { createInspectorRoutes } from "./inspector/index.ts";
import { RequestScope } from "./runtime/scope.ts";
import { createWarmStoreClass, type WarmStoreClass } from "./warm/warm-store.ts";

export type {
  Admission,
  CorsOptions,
  ProxyOptions,
  RouteOptions,
  RouteViewOptions,
  SchemaOptions,
} from "./config/options.ts";
export type { Env } from "./env.ts";
export { WireshiftError } from "./errors.ts";
export type { FormatName } from "./formats/registry.ts";

export interface Wireshift<E> {
  worker: {
    fetch(request: Request, env: E, context: Pick<ExecutionContext, "waitUntil">): Promise<Response>;
    scheduled(controller: ScheduledController, env: E, context?: unknown): Promise<void>;
  };
  /** Export it, and bind it as WARM_STORE, to warm URLs and to purge in every data centre. */
  WarmStore: WarmStoreClass<E>;
}

function createApp(proxy: ProxyState): Hono<App> {
  const { config } = proxy;
  const app = new Hono<App>();
  app.onError((error, c) => createProblemResponse(error, c.env.scope));
  app.route(PREFIX, createAdminRoutes(proxy));
  app.route(`${PREFIX}/schemas`, createSchemaRoutes(config.routes));
  if (config.inspector) app.route(PREFIX, createInspectorRoutes(proxy));
  app.all(`${PREFIX}/*`, () => {
    throw new WireshiftError("not-found", "there is nothing here");
  });

  const corsMiddlewares = new Map(
    config.routes.map((route) => [
      route,
      route.cors && cors({ ...route.cors, exposeHeaders: withExposedHeaders(route.cors.exposeHeaders) }),
    ]),
  );
  app.all("*", (c) => {
    const context = createRequestContext(c, proxy);
    const corsMiddleware = context.address.route && corsMiddlewares.get(context.address.route);
    if (!corsMiddleware) return handleRequest(context);
    const next = async (): Promise<void> => {
      c.res = await handleRequest(context);
    };
    return corsMiddleware(c, next).then((preflight) => preflight ?? c.res);
  });
  return app;
}

/** Call it at the top level of the Worker's module: it compiles schemas, which Workers allow only during start-up. */
export function createProxy<E extends object = Env>(options: ProxyOptions<E>): Wireshift<E> {
  const config = compileConfig(options as ProxyOptions);
  const proxy = new ProxyState(config);
  const app = createApp(proxy);
  return {
    worker: {
      // Not a middleware: Hono is quicker when only one handler matches.
      async fetch(request, env, context) {
        const scope = new RequestScope(context);
        const response = await app.fetch(request, { variables: env, scope });
        reportRequest(request, response, scope, config.log, env);
        scope.markHandled();
        return response;
      },
      scheduled: (_, env) => runCron(config, env),
    },
    WarmStore: createWarmStoreClass((env, journal) => config.listWarmResources(env, journal), proxy.state.budget),
  };
}
