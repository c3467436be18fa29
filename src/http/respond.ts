// The respond phase: turns an outcome into the origin's own response, a 304, a patch, a delta, or an entry's bytes.

import { type CacheEntry, discardEntry, type EntryOutcome, type PassthroughOutcome } from "../cache/entry.ts";
import { getErrorMessage } from "../errors.ts";
import type { Cursor } from "../memory/body.ts";
import { isCorsHeader, type ResponseMetadata } from "../origin/metadata.ts";
import { getSharingMode } from "../policy/access.ts";
import { isPrivateFetch } from "../policy/cache-status.ts";
import { getAgeSeconds } from "../policy/freshness.ts";
import type { Resource } from "../policy/key.ts";
import type { RequestScope } from "../runtime/scope.ts";
import { createBodyStream } from "../runtime/streams.ts";
import type { Address } from "./address.ts";
import { isRead, type RequestContext } from "./context.ts";
import { addCorsHeaders } from "./cors.ts";
import type { Delta } from "./delta.ts";
import { detectBrowser, isDictionaryEligible, offerAsDictionary } from "./dictionary.ts";
import { isNotModified, isPreconditionFailed } from "./etag.ts";
import type { Exchange } from "./exchange.ts";
import { dropBrokenIntegrityHeaders, isIntegrityHeader } from "./integrity.ts";
import { passThrough } from "./passthrough.ts";
import { toUpdateHeaders } from "./patch.ts";
import { acceptsRanges, selectRange, sliceEntry } from "./range.ts";
import { addCacheStatus, toHeaderText } from "./report.ts";
import { addVary, createEntryHeaders, forbidTransform, makePrivate } from "./response-headers.ts";

export function respondWithPassthrough(
  context: RequestContext,
  resource: Resource,
  outcome: PassthroughOutcome,
): Response {
  const response = passThrough(outcome.response, context);
  if (response.webSocket) return response;
  const { headers } = response;
  const { share, ownsCors } = resource.rules;
  const wasFill = !isPrivateFetch(outcome.status);
  if (ownsCors) for (const name of [...headers.keys()].filter(isCorsHeader)) headers.delete(name);
  // The cookie would belong to the proxy's own credentials.
  if (wasFill && getSharingMode(resource) === "route") headers.delete("set-cookie");
  if (share === "guarded" || resource.partition || (response.status === 304 && !wasFill)) makePrivate(headers);
  addVary(headers, ["Accept", "Accept-Encoding"]);
  addCacheStatus(headers, outcome);
  return response;
}

/** The last header template of each stored response, and the request properties that it depends on. */
const headerTemplates = new WeakMap<ResponseMetadata, { address: Address; key: string; headers: Headers }>();

/** The headers that do not change between equal requests for one entry. Copying them is faster than creating them. */
function getHeaderTemplate(exchange: Exchange, entry: CacheEntry): Headers {
  const { context, mediaType, offer } = exchange;
  const { address, codings } = context;
  const isDictionary = isDictionaryEligible(exchange, entry);
  const key = `${mediaType} ${entry.format} ${entry.coding} ${entry.effort} ${entry.plainLength} ${isDictionary} ${isDictionary && detectBrowser(context)} ${codings.exact} ${codings.ranked[0]}`;
  const cached = headerTemplates.get(entry.meta);
  if (cached?.address === address && cached.key === key) return cached.headers;
  const headers = createEntryHeaders(exchange, entry);
  if (isDictionary) offerAsDictionary(headers, context);
  forbidTransform(headers, context, offer.available.get(entry.format)?.format.isPrecompressed);
  dropBrokenIntegrityHeaders(headers, entry, offer);
  headerTemplates.set(entry.meta, { address, key, headers });
  return headers;
}

export async function createResponseHeaders(exchange: Exchange, outcome: EntryOutcome): Promise<Headers> {
  const { entry, requesterHeaders = [], fallbackReason } = outcome;
  const headers = new Headers(getHeaderTemplate(exchange, entry));
  for (const [name, value] of requesterHeaders) headers.append(name, value);
  if (entry.meta.lifetime) headers.set("age", String(Math.floor(getAgeSeconds(entry.meta))));
  if (acceptsRanges(exchange, entry)) headers.set("accept-ranges", "bytes");
  if (fallbackReason) headers.set("wireshift-fallback", toHeaderText(fallbackReason));
  addCacheStatus(headers, outcome);
  await addCorsHeaders(headers, exchange.context, exchange.resource, entry.meta);
  return headers;
}

/** A failure can no longer become a status code, so it is logged and aborts the transfer. */
async function* countSentBytes(cursor: Cursor, { metrics }: RequestScope): AsyncGenerator<Uint8Array> {
  try {
    for await (const chunk of cursor) {
      yield chunk;
      metrics.sentBytes += chunk.length;
    }
  } catch (error) {
    metrics.outcome = "broken";
    console.warn(JSON.stringify({ wireshift: "transfer", route: metrics.route, error: getErrorMessage(error) }));
    throw error;
  }
}

function sendEntry(
  entry: CacheEntry,
  headers: Headers,
  { method, scope }: RequestContext,
  status: number = entry.meta.status,
): Response {
  const { body, length } = entry;
  // "manual" tells the runtime that the body is already in its Content-Encoding.
  const init: ResponseInit = { status, headers, encodeBody: "manual" };
  if (length !== undefined) headers.set("content-length", String(length));
  if (method === "HEAD") {
    discardEntry(entry);
    return new Response(null, init);
  }
  if (body instanceof Uint8Array || body instanceof ReadableStream) {
    scope.metrics.sentBytes = length ?? 0;
    return new Response(body, init);
  }
  const { body: stream, sent } = createBodyStream(countSentBytes(body, scope), length);
  scope.trackTransfer(sent.finally(body.close));
  return new Response(stream, init);
}

/** For a 412 or a 416. The headers that describe the body, or let a cache store it, are removed. */
function refuseRequest(status: number, entry: CacheEntry, headers: Headers): Response {
  discardEntry(entry);
  if (status === 416) headers.set("content-range", `bytes */${entry.length}`);
  headers.delete("content-type");
  return new Response(null, { status, headers: toUpdateHeaders(headers) });
}

async function sendFullOrRange(exchange: Exchange, entry: CacheEntry, headers: Headers): Promise<Response> {
  const range = selectRange(exchange.context, entry, headers);
  if (!range) return sendEntry(entry, headers, exchange.context);
  if (range === "unsatisfiable") return refuseRequest(416, entry, headers);
  for (const name of [...headers.keys()].filter(isIntegrityHeader)) headers.delete(name);
  headers.set("content-range", `bytes ${range.start}-${range.end - 1}/${entry.length}`);
  return sendEntry(await sliceEntry(exchange, entry, range), headers, exchange.context, 206);
}

/** `headers` are those of the full response. */
export async function respondWithEntry(
  exchange: Exchange,
  outcome: EntryOutcome,
  headers: Headers,
  delta: Delta | undefined,
): Promise<Response> {
  const { context } = exchange;
  const { entry } = outcome;
  const format = delta?.kind === "patch" ? delta.entry.format : entry.format;
  Object.assign(context.scope.metrics, { outcome: outcome.kind, format, jsonBytes: entry.meta.length });
  // The origin has evaluated the preconditions of a private request.
  if (!exchange.privateStatus && isPreconditionFailed(context.headers, headers, entry.meta)) {
    if (delta?.kind !== "current") discardEntry(delta?.entry);
    return refuseRequest(412, entry, headers);
  }
  if (!delta && !(isRead(context) && entry.meta.status === 200 && isNotModified(context.headers, headers)))
    return sendFullOrRange(exchange, entry, headers);
  discardEntry(entry);
  if (delta?.kind === "patch") return sendEntry(delta.entry, toUpdateHeaders(headers, delta.entry), context);
  if (delta?.kind === "dcz") {
    const deltaHeaders = await createResponseHeaders(exchange, { ...outcome, entry: delta.entry });
    deltaHeaders.set("content-encoding", "dcz");
    return sendEntry(delta.entry, deltaHeaders, context);
  }
  for (const name of ["content-type", "content-encoding", "content-language"]) headers.delete(name);
  return new Response(null, { status: 304, headers: delta ? toUpdateHeaders(headers) : headers });
}
