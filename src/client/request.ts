// The first phase of every call: normalizes `fetch`'s arguments, negotiates the format and sends the request.

import type * as layout from "../patch/layout.ts";
import type { Decoder } from "./decoder.ts";

// A value import would make bundlers put layout.ts, which the lazy patch code uses too, in an extra startup chunk.
export const PATCH_MEDIA_TYPE: typeof layout.PATCH_MEDIA_TYPE = "application/vnd.wireshift.patch";
const PATCH_VERSION: typeof layout.PATCH_VERSION = 1;

/** Browsers send a CORS preflight for a longer `Accept`. */
export const MAX_ACCEPT_LENGTH = 128;
/** A JSON media range that can select a different document at the origin, such as an API version. */
export const VENDOR_JSON: RegExp =
  /^(?!application\/problem\+)[^;]+\+json\b|^application\/json\s*;(?!\s*(charset|q)=)/i;
/** Members of a `Request` that the client reads, or that `fetch` resets when it is also given an `init`. */
const REQUEST_MEMBERS = ["method", "headers", "signal", "cache", "referrer", "referrerPolicy"];

export type RequestInput = string | URL | Request;

export interface RequestOptions extends RequestInit {
  /** False does not accept JSON, so a mismatch gives a stale cache entry or an error. */
  fallback?: boolean;
  /** Replaces the global `fetch`, for the data and its schema. */
  fetch?(input: RequestInput, init?: RequestInit): Promise<Response>;
}

export interface ClientRequest {
  input: RequestInput;
  url: string;
  /** In upper case. */
  method: string;
  init: RequestInit;
  acceptsFallback: boolean;
  /** Whether the proxy may send columns before it has validated the document. A truncated body needs `retryRequest`. */
  acceptsStream: boolean;
  fetch: Required<RequestOptions>["fetch"] & { polyfill?: boolean };
}

export const isRequest = (input: RequestInput): input is Request => typeof input === "object" && "headers" in input;

export function createRequest(input: RequestInput, options: RequestOptions): ClientRequest {
  const { fallback: acceptsFallback = true, fetch: send = fetch, ...init } = options;
  if (isRequest(input)) for (const name of REQUEST_MEMBERS) init[name as "method"] ??= input[name as "method"];
  const url = isRequest(input) ? input.url : `${input}`;
  const method = init.method?.toUpperCase() ?? "GET";
  // React Native's fetch gives the body only after it has ended.
  const acceptsStream = method === "GET" && "body" in Response.prototype && !(send as ClientRequest["fetch"]).polyfill;
  return { input, url, method, init, acceptsFallback, acceptsStream, fetch: send };
}

export const parseRanges = (accept: string): string[] => accept.match(/[^\s,](?:[^,"]|"[^"]*")*/g) ?? [];

function buildAccept(accept: string, acceptsFallback: boolean, decoder: Decoder<unknown>, base?: string): string {
  const patch = base && `${PATCH_MEDIA_TYPE};v=${PATCH_VERSION};base=${base}`;
  const format = decoder.name === "json" ? "" : (decoder.accept ?? decoder.mediaTypes[0]);
  const ranges = parseRanges(accept);
  const vendor = ranges.some((range) => VENDOR_JSON.test(range)) && ranges.filter((range) => /json\b/i.test(range));
  const json = format && !decoder.accept ? "application/json;q=0.5" : "application/json";
  const full = [patch, format, ...(vendor || [(acceptsFallback || !format) && json])].filter(Boolean).join(", ");
  if (full.length <= MAX_ACCEPT_LENGTH || !vendor) return full;
  // To avoid a preflight, omit `v=1`, which is the default, and then the types that save the fewest bytes.
  const candidates = [[patch, format], [patch], [format], []].map((types) =>
    [...types.flatMap((type) => type?.replace(/;v=1\b/, "") || []), ...vendor].join(),
  );
  return candidates.find(({ length }) => length <= MAX_ACCEPT_LENGTH) ?? full;
}

/** With `baseVersion`, also accepts a patch from that version, or a 304 if it is current. */
export function sendRequest(
  { input, init, acceptsFallback, acceptsStream, fetch: send }: ClientRequest,
  decoder: Decoder<unknown>,
  baseVersion?: string,
): Promise<Response> {
  const headers = new Headers(init.headers);
  const accept = buildAccept(headers.get("accept") ?? "", acceptsFallback, decoder, baseVersion);
  const streamAccept = accept.replace(/wireshift\.columns;v=1/, "$&;stream=1");
  headers.set("accept", acceptsStream && streamAccept.length <= MAX_ACCEPT_LENGTH ? streamAccept : accept);
  // A 304 must refer to `baseVersion`, so neither the caller nor the browser's cache may add a validator.
  if (baseVersion) for (const name of ["if-none-match", "if-modified-since"]) headers.delete(name);
  const cache = baseVersion ? "no-store" : init.cache;
  if (!send.polyfill && "cache" in Request.prototype) return send(input, { ...init, headers, cache });
  // React Native's whatwg-fetch implements `cache` by appending `?_=<time>`, which changes the proxy's cache key.
  if (cache === "no-store" || cache === "no-cache") headers.set("cache-control", "no-cache");
  return send(input, { ...init, headers: Object.fromEntries(headers), cache: undefined });
}

/** Repeats a GET whose streamed response was truncated. The proxy then validates the whole document before it responds. */
export const retryRequest = (request: ClientRequest, decoder: Decoder<unknown>): Promise<Response> =>
  sendRequest({ ...request, acceptsStream: false, init: { ...request.init, cache: "no-store" } }, decoder);
