// Runs a route's `share` function.

import type { Admission } from "../config/options.ts";
import type { Route } from "../config/route.ts";
import { WireshiftError } from "../errors.ts";
import { createNamedPartition } from "../policy/access.ts";
import type { Partition } from "../policy/key.ts";
import { discardBody } from "../runtime/streams.ts";
import { withTimeout } from "../runtime/timeout.ts";
import type { RequestContext } from "./context.ts";
import { makePrivate } from "./response-headers.ts";

type ShareFunction = NonNullable<Route["authorize"]>;

/** Timeout for the `share` function of another route, called after a write. */
const OTHER_ROUTES_TIMEOUT_MS = 2000;

async function callShareFunction(share: ShareFunction, { request, env, scope }: RequestContext): Promise<Admission> {
  try {
    return await share(request, env);
  } catch (error) {
    // Its message may quote the token.
    scope.suppressedErrors.push(`share threw ${error instanceof Error ? error.name : "a value"}`);
    return false;
  }
}

/** The authorize phase. Returns the request's partition, undefined for the shared entries, or a response to send. Throws "forbidden". */
export async function authorizeRequest(
  context: RequestContext,
  route: Route,
): Promise<Partition | undefined | Response> {
  const admission = await callShareFunction(route.authorize as ShareFunction, context);
  if (admission === true) return undefined;
  if (admission instanceof Response) {
    // Its own headers may be immutable.
    const response = new Response(admission.body, admission);
    makePrivate(response.headers);
    return response;
  }
  if (typeof admission !== "object" || admission === null || !("partition" in admission))
    throw new WireshiftError("forbidden", "this request may not read this route");
  // Otherwise all users whose tenant is undefined would share one partition.
  if (typeof admission.partition === "string" && admission.partition.trim() !== "")
    return createNamedPartition(admission.partition, route.authorizerDigest);
  throw new WireshiftError("config", "the route's `share` function returned a partition that is empty or not a string");
}

/**
 * The partition names that other routes' `share` functions return for a write. A write to `/checkout` may change
 * `/orders`, and its user must see that. These functions cannot reject the write: a rejection only yields no name.
 */
export async function findWriterPartitions(context: RequestContext): Promise<string[]> {
  const others = context.proxy.config.readShareFunctions.filter((share) => share !== context.address.route?.authorize);
  const admissions = await Promise.all(
    others.map((share) => withTimeout(callShareFunction(share, context), OTHER_ROUTES_TIMEOUT_MS, () => false)),
  );
  return admissions.flatMap((admission) => {
    if (admission instanceof Response) discardBody(admission.body);
    const partition = (admission as { partition?: unknown } | null)?.partition;
    return typeof partition === "string" ? partition : [];
  });
}
