// Sends a client's own request to the origin, including its credentials.

import { fetchOrigin, JSON_ACCEPT_HEADERS } from "../origin/fetch.ts";
import { getCredentials } from "../policy/credentials.ts";
import type { Partition, Resource, VariantRequest } from "../policy/key.ts";
import { parseHeaderList } from "../runtime/text.ts";
import { isVerbatim } from "../variant/variant.ts";
import { isRead, isWrite, type RequestContext } from "./context.ts";
import { getMatchingTags, parseEntityTags } from "./etag.ts";
import { getEndToEndHeaders } from "./passthrough.ts";
import { prepareUpload } from "./upload.ts";
import { invalidateAfterWrite } from "./write.ts";

function createForwardedHeaders({ headers: clientHeaders, address: { url }, codings }: RequestContext): Headers {
  const headers = getEndToEndHeaders(clientHeaders);
  // Dictionary headers refer to the proxy's responses, and a client's `Forwarded` cannot be trusted.
  for (const name of ["host", "expect", "available-dictionary", "dictionary-id", "forwarded"]) headers.delete(name);
  headers.set(
    "accept-encoding",
    codings.ranked.filter((coding) => coding === "gzip" || coding === "br").join(", ") || "identity",
  );
  headers.set("x-forwarded-host", url.host);
  headers.set("x-forwarded-proto", url.protocol.slice(0, -1));
  headers.append("via", "1.1 wireshift");
  const client = clientHeaders.get("cf-connecting-ip");
  if (client && parseHeaderList(headers.get("x-forwarded-for")).at(-1) !== client)
    headers.append("x-forwarded-for", client);
  if (clientHeaders.get("upgrade")?.toLowerCase() === "websocket") headers.set("upgrade", "websocket");
  const expected = parseEntityTags(headers.get("if-match"));
  if (expected.length > 0) headers.set("if-match", expected.map(({ text, originTag }) => originTag ?? text).join(", "));
  return headers;
}

/** The client's headers, changed to request the whole document as JSON. */
function createJsonRequestHeaders(context: RequestContext, vendorAccept: string | undefined): Headers {
  const headers = createForwardedHeaders(context);
  headers.set("accept", vendorAccept ?? JSON_ACCEPT_HEADERS.accept);
  headers.set("accept-encoding", JSON_ACCEPT_HEADERS["accept-encoding"]);
  if (isRead(context))
    for (const name of ["range", "if-range", "if-none-match", "if-modified-since"]) headers.delete(name);
  return headers;
}

async function sendToOrigin(
  context: RequestContext,
  method: string,
  headers: Headers,
  partition: Partition | undefined,
): Promise<Response> {
  const { address, origin, scope, content } = context;
  const { forwarded: target, route } = address;
  // A request without a route, such as for an image, may use the zone's cache as it would without the proxy.
  const useZoneCache = !route && isRead(context) && getCredentials(context.headers, target).length === 0;
  const request = { target, method, content, headers, timeout: route?.timeout, useZoneCache };
  if (isRead(context)) return scope.measureTime("origin", fetchOrigin(origin, request));
  // A body that is refused never reaches the origin, and so invalidates nothing.
  const upload = await prepareUpload(context, headers);
  const pendingResponse = scope.measureTime("origin", fetchOrigin(origin, { ...request, ...upload }));
  return isWrite(context) ? invalidateAfterWrite(context, partition, pendingResponse) : pendingResponse;
}

/** For a response that will be passed through. */
export function forwardRequest(context: RequestContext, partition?: Partition): Promise<Response> {
  return sendToOrigin(context, context.method, createForwardedHeaders(context), partition);
}

/** For a response that will be transcoded. Only validators that match the requested representation are forwarded. */
export async function forwardForJson(
  context: RequestContext,
  requested: VariantRequest,
  { vendorAccept, partition }: Resource,
): Promise<Response> {
  const headers = createJsonRequestHeaders(context, vendorAccept);
  if (!isRead(context) || context.content) return sendToOrigin(context, context.method, headers, partition);
  const clientTags = getMatchingTags(context.headers, requested);
  const tags = clientTags.flatMap(({ originTag }) => originTag ?? []);
  const since = context.headers.get("if-modified-since");
  if (tags.length > 0) headers.set("if-none-match", tags.join(", "));
  if (since && isVerbatim(requested.variant) && !context.headers.has("if-none-match"))
    headers.set("if-modified-since", since);
  // The headers of a HEAD depend on the body.
  const response = await sendToOrigin(context, "GET", headers, partition);
  if (response.status !== 304) return response;
  // The origin's 304 has the origin's ETag, and the client knows only the proxy's.
  const confirmed = new Response(null, response);
  const tag =
    clientTags.find(({ originTag }) => originTag === response.headers.get("etag")) ??
    clientTags.find(({ suffix }) => suffix);
  if (tag) confirmed.headers.set("etag", tag.text);
  return confirmed;
}

/** For a fill. A browser that requests a patch sends `no-cache`, which would refresh upstream caches and stop Express's 304. */
export function createFillRequestHeaders(context: RequestContext, { vendorAccept }: Resource): Headers {
  const headers = createJsonRequestHeaders(context, vendorAccept);
  for (const name of ["cache-control", "pragma", "if-match"]) headers.delete(name);
  return headers;
}
