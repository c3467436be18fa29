// Sends requests to the origin, whether that is a URL, a service binding or a function.

import type { Env } from "../env.ts";
import { WireshiftError } from "../errors.ts";
import { hashValue, parseHeaderList } from "../runtime/text.ts";
import { withTimeout } from "../runtime/timeout.ts";

export type FetchFunction<E> = (request: Request, env: E) => Response | Promise<Response>;
export type OriginOption<E> = string | URL | { fetch(request: Request): Promise<Response> } | FetchFunction<E>;

export interface Origin {
  /** Scheme, host and base path, without a final slash. */
  base: string;
  /** The value of `LOOP_HEADER` on requests to it. Absent for a service binding or a function. */
  loopMark?: string;
  send(request: Request): Promise<Response>;
}

/** `fetch` does not decode zstd. */
export const JSON_ACCEPT_HEADERS = { accept: "application/json", "accept-encoding": "gzip, br" };

/** Not `Via`, because nginx by default compresses no response to a request that has one. */
export const LOOP_HEADER = "wireshift-loop";

/** A binding or a function is not reached by name, but a Request needs one. */
const PLACEHOLDER_ORIGIN = "https://origin.invalid";

export function parseBaseUrl(name: string, url: string | URL): string {
  const parsed = URL.parse(String(url).trim());
  if (
    !parsed ||
    !/^https?:$/.test(parsed.protocol) ||
    parsed.search ||
    parsed.hash ||
    parsed.username ||
    parsed.password
  ) {
    throw new WireshiftError("config", `${name} must be an http or https URL with no query, fragment or credentials`);
  }
  return parsed.origin + parsed.pathname.replace(/\/+$/, "");
}

/** `readChunks` needs a native byte stream, which a function's own Response may not have. */
function withByteStream(response: Response): Response {
  if (!response.body || response.webSocket) return response;
  const { readable, writable } = new IdentityTransformStream();
  response.body.pipeTo(writable).catch(() => {}); // the reader of `readable` sees the failure
  return new Response(readable, response);
}

const createNetworkOrigin = (base: string): Origin => ({
  base,
  loopMark: hashValue(base).slice(0, 8),
  send: (request) => fetch(request),
});

export function resolveOrigin<E extends Env>(option: OriginOption<E> | undefined, env: E): Origin {
  if (typeof option === "string" || option instanceof URL) return createNetworkOrigin(parseBaseUrl("origin", option));
  const base = env.ORIGIN_URL ? parseBaseUrl("ORIGIN_URL", env.ORIGIN_URL) : PLACEHOLDER_ORIGIN;
  if (typeof option === "function")
    return { base, send: async (request) => withByteStream(await option(request, env)) };
  if (option) return { base, send: (request) => option.fetch(request) };
  if (env.ORIGIN_URL) return createNetworkOrigin(base);
  throw new WireshiftError("config", "there is no origin: set the variable ORIGIN_URL, or the `origin` option");
}

/** How many times the proxy has already sent this request to the origin and received it back. */
export function countLoops({ loopMark }: Origin, headers: Headers): number {
  const marks = headers.get(LOOP_HEADER);
  return marks === null ? 0 : parseHeaderList(marks).filter((each) => each === loopMark).length;
}

/** Fails as "origin" or "timeout". The cause is left out: it may name hosts that clients should not learn. */
export function awaitOrigin<T>(step: Promise<T>, seconds: number | undefined, failure: string): Promise<T> {
  const classified = step.catch(() => Promise.reject(new WireshiftError("origin", failure)));
  if (seconds === undefined) return classified;
  return withTimeout(classified, seconds * 1000, () => {
    throw new WireshiftError("timeout", `the origin was silent for ${seconds} s`);
  });
}

/** The method and body of a read that is not a GET. */
export interface RequestContent {
  method: string;
  /** The headers that describe `body`. Null removes one. */
  headers: Record<string, string | null>;
  body: Uint8Array;
  /** Its part of the cache key. */
  digest: string;
}

export function replaceHeaders(headers: Headers, replacements: RequestContent["headers"]): void {
  for (const [name, value] of Object.entries(replacements))
    if (value === null) headers.delete(name);
    else headers.set(name, value);
}

export interface OriginRequest {
  /** A path and query. It is appended as text, so `//host/x` cannot name another host. */
  target: string;
  method?: string;
  headers: Headers;
  body?: BodyInit;
  /** Replaces `method` and `body`. */
  content?: RequestContent;
  /** Seconds to wait for the response's headers, counted from when `uploaded` settles. Without it there is no limit. */
  timeout?: number;
  uploaded?: Promise<void>;
  /** Only for a request without credentials, whose response the proxy does not store. */
  useZoneCache?: boolean;
}

export async function fetchOrigin(origin: Origin, request: OriginRequest): Promise<Response> {
  const { target, content, timeout, uploaded, useZoneCache } = request;
  const { method, body } = content ?? request;
  const controller = new AbortController();
  const headers = new Headers(request.headers);
  if (content) replaceHeaders(headers, content.headers);
  if (origin.loopMark) headers.append(LOOP_HEADER, origin.loopMark);
  // A Worker's fetch goes through the zone's cache, which stores by file extension and would give one user's response to
  // the next. Turning it off adds `Cache-Control: no-cache` unless there is one, and Express then never answers 304.
  if (!useZoneCache && !headers.has("cache-control")) headers.set("cache-control", "max-age=0");
  const cache = useZoneCache ? undefined : "no-store";
  const init = { method, headers, body, cache, redirect: "manual", signal: controller.signal } as const;
  try {
    const pendingResponse = origin.send(new Request(origin.base + target, init));
    if (uploaded) await Promise.race([pendingResponse, uploaded]).catch(() => {}); // a failure shows in the response
    return await awaitOrigin(pendingResponse, timeout, "the origin could not be reached");
  } catch (error) {
    controller.abort();
    throw error;
  }
}
