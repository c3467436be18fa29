// The negotiate and key phases: which representation a request gets, and which entries it may use.

import type { Route, RouteOffer } from "../config/route.ts";
import { WireshiftError } from "../errors.ts";
import { type Access, resolveAccess } from "../policy/access.ts";
import type { CacheStatus } from "../policy/cache-status.ts";
import type { Partition, Resource, VariantRequest } from "../policy/key.ts";
import { isRead, type RequestContext } from "./context.ts";
import type { FormatChoice } from "./negotiate.ts";
import { createVariantRequest } from "./variant-request.ts";

export interface Negotiated extends FormatChoice {
  offer: RouteOffer;
}

/** Everything that the later phases need to know about a request. */
export interface Exchange {
  context: RequestContext;
  resource: Resource;
  offer: RouteOffer;
  requested: VariantRequest;
  /** Of the requested format, as the client spelled it. */
  mediaType: string;
  /** The version that the client holds, if it accepts a patch. */
  patchBase: string | undefined;
  /** Set if the request is forwarded as the client sent it, and its response is never stored or shared. */
  privateStatus: CacheStatus | undefined;
}

/** Undefined if the client accepts only types that the proxy does not produce, such as images. */
export function negotiateFormat(context: RequestContext, route: Route): Negotiated | undefined {
  const { proxy, address, headers, method } = context;
  const viewOffer = route.offers.get(address.view ?? "");
  if (!viewOffer)
    throw new WireshiftError("bad-request", `_view must be one of: ${[...route.offers.keys()].slice(1).join(", ")}`);
  // A write uses the lossless schema, unless `methods` shows that the schema was written for it.
  const offer = isRead(context) || route.methods?.includes(method) ? viewOffer : (viewOffer.exact ?? viewOffer);
  const choice = proxy.negotiation.chooseFormat(offer, headers.get("accept"), address.format);
  return choice && Object.assign(choice, { offer });
}

/** `authorizedPartition` is the partition that the route's `share` function chose, if any. */
export function resolveKey(
  context: RequestContext,
  sharedResource: Resource,
  authorizedPartition: Partition | undefined,
  negotiated: Negotiated,
): Exchange {
  const { headers, content } = context;
  const { offer, mediaType, base } = negotiated;
  // GraphQL clients list their own media type first, and a server that predates it needs plain JSON too.
  const vendorAccept = negotiated.vendorAccept?.replace(/^application\/graphql.*/i, "$&, application/json;q=0.9");
  const { partition = authorizedPartition, privateReason } =
    isRead(context) && !authorizedPartition ? resolveAccess(sharedResource, headers) : ({} as Access);
  const resource =
    partition || vendorAccept || content
      ? { ...sharedResource, warmViews: undefined, partition, vendorAccept, content }
      : sharedResource;
  const requested = createVariantRequest(context, negotiated);
  const privateStatus: CacheStatus | undefined = !isRead(context)
    ? { fwd: "method" }
    : privateReason
      ? { fwd: "bypass", detail: privateReason }
      : undefined;
  return { context, resource, offer, requested, mediaType, patchBase: base, privateStatus };
}
