// The path of a request. Each phase returns a value, and none calls an earlier one:
//
//   authorize ─ classify ─ negotiate ─ key ─ lookup ─ fill ─ fallback ─ delta ─ respond

import { recompressIfPopular, revalidateInBackground } from "../cache/background.ts";
import { discardEntry, type Outcome } from "../cache/entry.ts";
import { selectFallback } from "../cache/fallback.ts";
import { type Attempt, fillEntry } from "../cache/fill.ts";
import { canUseCache, type LookupResult, lookupEntry } from "../cache/lookup.ts";
import { CacheRequest } from "../cache/request.ts";
import { openPrivateSource } from "../cache/source.ts";
import type { Route } from "../config/route.ts";
import { hasCode, WireshiftError } from "../errors.ts";
import { countLoops } from "../origin/fetch.ts";
import type { Partition, Resource } from "../policy/key.ts";
import { discardBody } from "../runtime/streams.ts";
import { isJson } from "../variant/variant.ts";
import { authorizeRequest } from "./authorize.ts";
import { classifyRequest, forbidDownstreamStorage, needsClassification } from "./classify.ts";
import { getResource, isGetOrHead, isRead, type RequestContext } from "./context.ts";
import { addCorsHeaders } from "./cors.ts";
import { selectDelta } from "./delta.ts";
import { type Exchange, negotiateFormat, resolveKey } from "./exchange.ts";
import { createFillRequestHeaders, forwardForJson, forwardRequest } from "./forward.ts";
import { passThrough, rewriteOriginReferences } from "./passthrough.ts";
import { createProblemResponse } from "./report.ts";
import { createResponseHeaders, respondWithEntry, respondWithPassthrough } from "./respond.ts";

/** Passes the client's request and the origin's response through, on a route. */
async function relayRequest(context: RequestContext, resource: Resource): Promise<Response> {
  const response = await forwardRequest(context, resource.partition);
  return respondWithPassthrough(context, resource, {
    kind: "passthrough",
    response,
    status: { fwd: isRead(context) ? "bypass" : "method" },
  });
}

/** The lookup, fill and fallback phases. They repeat while the fallback phase returns a simpler attempt. */
async function obtainOutcome(request: CacheRequest, exchange: Exchange): Promise<Outcome> {
  const { context, resource, privateStatus } = exchange;
  let attempt: Attempt = { requested: exchange.requested, usesCache: !privateStatus && canUseCache(request) };
  for (;;) {
    const { requested, usesCache, fallbackReason } = attempt;
    const { hit, stale }: LookupResult = usesCache ? await lookupEntry(request, requested) : {};
    if (hit?.kind === "hit") recompressIfPopular(request, requested, hit.entry);
    if (hit?.kind === "stale")
      revalidateInBackground(request, requested, hit.entry, createFillRequestHeaders(context, resource));
    if (privateStatus)
      attempt.source ??= openPrivateSource(
        request,
        requested,
        await forwardForJson(context, requested, resource),
        privateStatus,
      );

    let next: Outcome | Attempt | undefined = hit;
    try {
      next ??= await selectFallback(
        request,
        attempt,
        stale,
        await fillEntry(
          request,
          attempt,
          stale,
          privateStatus ? context.headers : createFillRequestHeaders(context, resource),
        ),
      );
    } finally {
      if (!next || !("entry" in next) || next.entry !== stale) discardEntry(stale);
    }
    // Only an Attempt has `requested`.
    if (!("requested" in next))
      return fallbackReason && "entry" in next ? { ...next, kind: "mismatch", fallbackReason } : next;
    attempt = next;
  }
}

async function handleRoute(context: RequestContext, route: Route, sharedResource: Resource): Promise<Response> {
  const { method, headers, scope } = context;
  if (method === "OPTIONS" && headers.has("access-control-request-method"))
    return passThrough(await forwardRequest(context), context);

  const authorization = route.authorize && (await authorizeRequest(context, route));
  if (authorization instanceof Response) {
    scope.metrics.outcome = "refused";
    if (!authorization.headers.has("access-control-allow-origin"))
      await addCorsHeaders(authorization.headers, context, sharedResource);
    return authorization;
  }

  if (!needsClassification(context, route)) return serveRequest(context, route, sharedResource, authorization);
  using lease = context.state.budget.openLease({ owner: scope.startHeartbeat() }, "upload");
  const classified = await classifyRequest(context, route, lease);
  const response = await serveRequest(classified, route, sharedResource, authorization);
  if (isRead(classified) !== isGetOrHead(method) && !response.webSocket) forbidDownstreamStorage(response.headers);
  return response;
}

/** The phases from negotiate on. `authorization` is the partition that the route's `share` function chose. */
async function serveRequest(
  context: RequestContext,
  route: Route,
  sharedResource: Resource,
  authorization: Partition | undefined,
): Promise<Response> {
  const { headers, origin, isRelayed } = context;
  const negotiated = negotiateFormat(context, route);
  if (
    !negotiated ||
    isRelayed ||
    countLoops(origin, headers) > 0 ||
    headers.get("upgrade")?.toLowerCase() === "websocket"
  )
    return relayRequest(context, { ...sharedResource, partition: authorization });

  const exchange = resolveKey(context, sharedResource, authorization, negotiated);
  const { resource, requested, patchBase } = exchange;
  const request = new CacheRequest(context, resource, {
    isNonRetryable: !isRead(context),
    needsHistory: patchBase !== undefined,
  });
  const outcome = await obtainOutcome(request, exchange).finally(() => request[Symbol.dispose]());
  if (outcome.kind === "passthrough") {
    if (outcome.response.status !== 406 || !isRead(context) || !isJson(requested.variant))
      return respondWithPassthrough(context, resource, outcome);
    // The origin has no plain JSON, but may have something that the client's own `Accept` allows.
    discardBody(outcome.response.body);
    return relayRequest(context, resource);
  }

  if (outcome.requesterHeaders?.some(([name]) => name === "set-cookie")) {
    const requesterHeaders = new Headers(outcome.requesterHeaders);
    rewriteOriginReferences(requesterHeaders, context);
    outcome.requesterHeaders = [...requesterHeaders];
  }
  const responseHeaders = await createResponseHeaders(exchange, outcome);
  const delta = resource.rules.deltas
    ? await selectDelta(exchange, request.edge, outcome.entry, responseHeaders)
    : undefined;
  return respondWithEntry(exchange, outcome, responseHeaders, delta);
}

export async function handleRequest(context: RequestContext): Promise<Response> {
  const {
    address: { route, target },
    origin,
    headers,
    scope,
  } = context;
  // If the origin has the proxy's host name, a fetch from cron or the WarmStore can arrive here. It must not be answered
  // from the entry that it is meant to refresh. Forwarded once more, it reaches the origin, or there is none.
  if (countLoops(origin, headers) > 1)
    throw new WireshiftError(
      "loop",
      "requests to the origin come back to this Worker; give the origin a host name of its own",
    );
  if (!route) return passThrough(await forwardRequest(context), context);

  scope.metrics.route = route.path;
  // The list that a `warm` function returned is stored in the journal.
  if (typeof route.warm === "function" && !context.journal.isCurrent()) await context.journal.refresh(context);
  const sharedResource = getResource(context, route, target);
  try {
    return await handleRoute(context, route, sharedResource);
  } catch (error) {
    const response = createProblemResponse(error, scope);
    // Without CORS headers a script could not read the error. An origin that is down cannot be probed for them.
    if (!hasCode(error, "origin") && !hasCode(error, "timeout"))
      await addCorsHeaders(response.headers, context, sharedResource);
    return response;
  }
}
