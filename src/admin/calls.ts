// The admin endpoints: status, warm, tags and purge. Without ADMIN_TOKEN they return 404.

import { type Context, Hono } from "hono";
import { timingSafeEqual } from "hono/utils/buffer";
import { isBypassed } from "../env.ts";
import { WireshiftError } from "../errors.ts";
import { type App, createRequestContext, type ProxyState, type RequestContext } from "../http/context.ts";
import { updateJournal } from "../http/invalidate.ts";
import type { Resource } from "../policy/key.ts";
import { getGenerationKey } from "../purge/generations.ts";
import { REWARM_SUBJECT } from "../purge/journal.ts";
import { getSingleParameter, resolveResource, runPurge } from "./purge.ts";
import { buildStatus, checkEdgeCache, checkJournal, getWarmListProblems } from "./status.ts";
import { fetchTags } from "./tags.ts";
import { callWarmStores, createErrorRecord, updateWarmLists } from "./warm.ts";

async function authorizeAdmin(c: Context<App>, proxy: ProxyState): Promise<RequestContext> {
  const token = c.env.variables.ADMIN_TOKEN?.trim();
  if (!token) throw new WireshiftError("not-found", "there is nothing here");
  const bearerToken = /^Bearer +(.+)$/i.exec(c.req.header("authorization") ?? "")?.[1] ?? "";
  if (!(await timingSafeEqual(token, bearerToken)))
    throw new WireshiftError("unauthorized", "send the admin token as `Authorization: Bearer`");
  return createRequestContext(c, proxy);
}

/** Each takes up to three of the 50 Cache API calls that a request may make. */
const MAX_EXPIRED_URLS = 12;

/** Makes the edge read refreshed URLs from their WarmStores again. For many, one journal entry does it within 10 s. */
function expireEdgeEntries(context: RequestContext, resources: Resource[]): Promise<boolean> {
  if (resources.length > MAX_EXPIRED_URLS) return updateJournal(context, [REWARM_SUBJECT]);
  return context.state.generations.replace(
    context,
    resources.map((resource) => getGenerationKey(resource, "freshness")),
  );
}

export function createAdminRoutes(proxy: ProxyState): Hono<App> {
  const { config } = proxy;
  const app = new Hono<App>();
  const createJsonResponse = (body: object, ok: boolean): Response =>
    Response.json(body, { status: ok ? 200 : 502, headers: { "cache-control": "no-store" } });

  app.get("/status", async (c) => {
    const context = await authorizeAdmin(c, proxy);
    const problems = [...(await checkJournal(context)), ...(await checkEdgeCache(context))];
    const journal = context.journal.current;
    const urls = await callWarmStores(config.listWarmResources(context.env, journal), { op: "status" }, journal);
    return createJsonResponse(buildStatus(context, urls, problems), true);
  });

  app.post("/warm", async (c) => {
    const context = await authorizeAdmin(c, proxy);
    const [, requestedUrl] = getSingleParameter(context, ["url"]) ?? [];
    if (isBypassed(context.env))
      throw new WireshiftError("bad-request", "nothing is warmed while WIRESHIFT_BYPASS is set");
    if (requestedUrl === undefined) await updateWarmLists(config, context.env);
    const problems = await checkJournal(context);
    const journal = context.journal.current;
    const resources =
      requestedUrl === undefined
        ? config.listWarmResources(context.env, journal)
        : [resolveResource(context, requestedUrl)];
    if (!resources.every(({ warmViews }) => warmViews))
      throw new WireshiftError("not-found", "that URL is not in any route's `warm`");
    const urls = await callWarmStores(resources, { op: "refresh", isForced: true }, journal);
    if (!(await expireEdgeEntries(context, resources)))
      for (const url of urls)
        url.lastError ??= createErrorRecord("it was refreshed, but the edge's entries could not be expired");
    const areListsHealthy = requestedUrl !== undefined || getWarmListProblems(context).length === 0;
    return createJsonResponse(
      buildStatus(context, urls, problems),
      areListsHealthy && urls.every(({ lastError }) => !lastError),
    );
  });

  app.get("/tags", async (c) => {
    const context = await authorizeAdmin(c, proxy);
    const [, path = ""] = getSingleParameter(context, ["url"]) ?? [];
    return createJsonResponse(await fetchTags(resolveResource(context, path)), true);
  });

  app.post("/purge", async (c) => {
    const report = await runPurge(await authorizeAdmin(c, proxy));
    const { url: _url, tag: _tag, prefix: _prefix, ...results } = report;
    return createJsonResponse(report, !Object.values(results).some((result) => String(result).startsWith("failed")));
  });

  return app;
}
