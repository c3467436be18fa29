// Range requests and `If-Match` (RFC 9110, sections 13 and 14), for entries whose bytes are fixed by a strong ETag.

import { EdgeCache } from "../cache/edge.ts";
import { type CacheEntry, discardEntry, readEntry } from "../cache/entry.ts";
import { negotiatesBySize } from "../formats/format.ts";
import { isReusable } from "../policy/cacheability.ts";
import { hasWarmStore } from "../policy/key.ts";
import type { ByteRange } from "../runtime/cache-api.ts";
import type { Chunks } from "../runtime/chunks.ts";
import type { Transcoder } from "../variant/transcode.ts";
import type { RequestContext } from "./context.ts";
import type { Exchange } from "./exchange.ts";

/** Whether every request for this version gets the same bytes without another fetch from the origin. */
export function acceptsRanges(
  { context, resource, offer }: Exchange,
  { meta, format, coding, length }: CacheEntry,
): boolean {
  if (coding !== "identity" || length === undefined || meta.length === undefined) return false;
  const isStored =
    meta.lifetime && isReusable(meta.lifetime) && (context.state.cacheApi.isWorking || hasWarmStore(resource));
  // Columns are split into smaller groups under memory pressure, so two builds of one version may differ.
  const isDeterministic = !negotiatesBySize((offer.available.get(format) as Transcoder).format);
  return Boolean(isStored) && isDeterministic && (context.method === "GET" || context.method === "HEAD");
}

/** Undefined if the whole body should be sent, as it is for several ranges or an invalid header. */
export function parseRange(header: string, length: number): ByteRange | "unsatisfiable" | undefined {
  const [, first, last] = /^bytes=\s*(\d*)-(\d*)\s*$/i.exec(header) ?? [];
  if ((!first && !last) || (first && last && Number(last) < Number(first))) return undefined;
  const start = first ? Number(first) : Math.max(0, length - Number(last));
  const end = first && last ? Math.min(Number(last) + 1, length) : length;
  return start < end ? { start, end } : "unsatisfiable";
}

/** `headers` are those of the full response. A date in `If-Range` never matches, since a deploy can change the bytes. */
export function selectRange(
  { method, headers: request }: RequestContext,
  { length = 0 }: CacheEntry,
  headers: Headers,
): ReturnType<typeof parseRange> {
  const range = method === "GET" ? request.get("range") : null;
  if (!range || headers.get("accept-ranges") !== "bytes") return undefined;
  const condition = request.get("if-range");
  return condition === null || condition === headers.get("etag") ? parseRange(range, length) : undefined;
}

async function* sliceChunks(chunks: Chunks, { start, end }: ByteRange): AsyncGenerator<Uint8Array> {
  let offset = 0;
  for await (const chunk of chunks) {
    if (offset + chunk.length > start) yield chunk.subarray(Math.max(0, start - offset), end - offset);
    offset += chunk.length;
    if (offset >= end) return;
  }
}

/** The Cache API reads only the range. Any other stream is read from its start, and discarded up to the range. */
export async function sliceEntry(
  { context, resource }: Exchange,
  entry: CacheEntry,
  range: ByteRange,
): Promise<CacheEntry> {
  const { body, bodyRef } = entry;
  const length = range.end - range.start;
  if (body instanceof Uint8Array) return { ...entry, length, body: body.subarray(range.start, range.end) };
  const partial =
    bodyRef && body instanceof ReadableStream && (await new EdgeCache(context, resource).openBody(bodyRef, range));
  if (partial) {
    discardEntry(entry);
    return { ...entry, length, body: partial };
  }
  const chunks = body instanceof ReadableStream ? readEntry({ body, length: entry.length as number }, context) : body;
  return {
    ...entry,
    length,
    body: { [Symbol.asyncIterator]: () => sliceChunks(chunks, range), close: () => discardEntry(entry) },
  };
}
