// Decides which requests `createFetch` negotiates. Any other is passed on untouched.

import { type ClientRequest, createRequest, isRequest, type RequestInput } from "../request.ts";
import { mergeAccept, prefersJson } from "./accept.ts";

export interface PreparedRequest {
  request: ClientRequest;
  /** The caller's. */
  headers: Headers;
}

/** The response to these has no body, or is never a cached document. */
const UNTOUCHED_METHOD = /^(HEAD|OPTIONS|PUT|PATCH|DELETE)$/;
/** A URL that has a scheme other than HTTP's, or that selects a format. */
const UNTOUCHED_URL = /^(?!https?:)[a-z][\w+.-]*:|[?&]_format=/i;
const QUERY_CONTENT_TYPE = /^application\/([^;]*json|graphql|x-www-form-urlencoded)\s*(;|$)/i;

export const getAccept = (headers: Headers): string => headers.get("accept") ?? "*/*";

/** Undefined if the request is not for JSON, needs the origin's exact bytes, or is rejected by `match`. */
export function prepareRequest(
  input: RequestInput,
  callerInit: RequestInit | undefined,
  send: ClientRequest["fetch"],
  match?: (request: Request) => boolean,
): PreparedRequest | undefined {
  // Spreading would lose inherited members, as when a `Request` is passed as `init`.
  if (Object.getPrototypeOf(Object.getPrototypeOf(callerInit ?? {}) ?? Object.prototype)) return undefined;
  const request = createRequest(input, { ...callerInit, fetch: send });
  const { url, method, init } = request;
  const headers = new Headers(init.headers);
  const accept = getAccept(headers);
  const getMember = (name: string): unknown => init[name as never] ?? (isRequest(input) && input[name as never]);
  const needsExactBytes = headers.has("range") || getMember("integrity") || getMember("mode") === "no-cors";
  if (UNTOUCHED_METHOD.test(method) || UNTOUCHED_URL.test(url) || needsExactBytes || !prefersJson(accept))
    return undefined;
  if (match && !match(new Request(url, { method, headers }))) return undefined;

  if (callerInit?.signal === null) init.signal = null;
  if (init.body instanceof URLSearchParams) init.body = new URLSearchParams(init.body);
  init.headers = [...headers].filter(([name]) => name !== "accept");
  let nextInput = isRequest(input) ? input : url;
  function sendMerged(_: RequestInput, negotiated: RequestInit = {}): Promise<Response> {
    const merged = new Headers(negotiated.headers);
    merged.set("accept", mergeAccept(accept, getAccept(merged)));
    // Sending a `Request` consumes its body, so a retry needs a clone.
    const current = nextInput;
    if (isRequest(current) && method !== "GET" && !init.body) nextInput = current.clone() as Request;
    return send(current, { ...negotiated, headers: Object.fromEntries(merged) });
  }
  request.fetch = Object.assign(sendMerged, { polyfill: send.polyfill });
  return { request, headers };
}

async function readRequestBody(request: Request): Promise<string | undefined> {
  const copy = request.clone() as Request;
  try {
    // In this mode the constructor throws if the body is a stream, which may not end before the response starts.
    const text = await new Request(copy, { method: "POST", mode: "no-cors" } as RequestInit).text();
    // Two bodies that are not UTF-8 could have the same text.
    return text.includes("\ufffd") ? undefined : text;
  } catch {
    copy.body?.cancel().catch(() => {});
    return undefined;
  }
}

/** The body, for the history key. Undefined if it is an upload, such as a stream, a file or `FormData`. */
export function getBodyText(
  { input, init: { body }, method }: ClientRequest,
  headers: Headers,
): string | undefined | Promise<string | undefined> {
  if (body != null) return typeof body === "string" || body instanceof URLSearchParams ? `${body}` : undefined;
  if (method === "GET" || !isRequest(input)) return "";
  return QUERY_CONTENT_TYPE.test(headers.get("content-type") ?? "") ? readRequestBody(input) : undefined;
}
