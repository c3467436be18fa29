// Downloads a URL without the browser cache or deltas, and measures its size on the wire.

import { forEachChunk } from "../../client/body.ts";
import { createReplyError, getMediaType } from "../../client/failure.ts";
import { ERROR_HEADER } from "../../errors.ts";
import { formatBytes, truncateText } from "./labels.ts";

/** Bounds the tab's memory if a response never ends. */
const MAX_RESPONSE_BYTES = 256e6;
const MAX_ERROR_LENGTH = 600;

export interface Target {
  url: URL;
  authorization: string;
  signal: AbortSignal;
}

export interface Download {
  response: Response;
  bytes: Uint8Array<ArrayBuffer>;
  wireBytes: number;
  ms: number;
}

export class RedirectError extends Error {
  readonly location: URL;

  constructor(location: URL) {
    super(`It redirects to ${location.pathname}${location.search}.`);
    this.location = location;
  }
}

/** Sets or removes one query parameter. The others are not re-encoded, since origins differ on escaping. */
export function withParameter(url: URL, name: string, value: string | undefined): URL {
  const kept = url.search.slice(1).split("&");
  const added = value === undefined ? [] : [`${name}=${encodeURIComponent(value)}`];
  const changed = new URL(url);
  changed.search = [...kept.filter((pair) => pair && !pair.startsWith(`${name}=`)), ...added].join("&");
  return changed;
}

/** Observes the next request to `url`. Its entry may arrive after the body, and the timeline buffer is bounded. */
function observeTiming(url: string, signal: AbortSignal): Promise<PerformanceResourceTiming> {
  const now = performance.now();
  return new Promise((resolve, reject) => {
    const observer = new PerformanceObserver((list) => {
      const entry = list.getEntriesByName(url).find(({ startTime }) => startTime >= now);
      if (entry) resolve(entry as PerformanceResourceTiming);
    });
    observer.observe({ type: "resource" });
    signal.addEventListener("abort", () => {
      observer.disconnect();
      reject(signal.reason);
    });
  });
}

/** Builds an error from the status and the first `MAX_ERROR_LENGTH` characters of the body. */
async function readErrorResponse(response: Response): Promise<Error> {
  if (response.headers.has(ERROR_HEADER)) return createReplyError(response);
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  while (reader && text.length <= MAX_ERROR_LENGTH) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (value === undefined) break;
    text += value;
  }
  const status = `${response.status} ${response.statusText}`.trim();
  const excerpt = truncateText(text.replace(/\s+/g, " ").trim(), MAX_ERROR_LENGTH);
  const retryAfter = response.headers.get("retry-after");
  return new Error(`${status}${retryAfter ? ` (Retry-After: ${retryAfter})` : ""}${excerpt && `: ${excerpt}`}`);
}

/** `fetch` rejects with the same error for a redirect that the CSP blocks and for an unreachable proxy. */
async function diagnoseNetworkError(url: string, init: RequestInit): Promise<never> {
  const response = await fetch(url, { ...init, redirect: "manual" }).catch(() => undefined);
  init.signal?.throwIfAborted();
  if (response?.type !== "opaqueredirect") throw new Error("The proxy did not respond. Is it still running?");
  throw new Error("It redirects to another host, or in a loop. This page follows only redirects on this host.");
}

export const isPassedThrough = ({ headers }: Response): boolean => !headers.has("wireshift-effort");

async function fetchBody(url: string, init: RequestInit): Promise<Pick<Download, "response" | "bytes">> {
  const response = await fetch(url, init).catch(() => diagnoseNetworkError(url, init));
  if (response.redirected) throw new RedirectError(new URL(response.url));
  if (response.status >= 300 && response.status !== 304) throw await readErrorResponse(response);
  const type = getMediaType(response) || "no Content-Type";
  // NDJSON is passed through to a client that requests JSON, and transcoded for any other.
  const mayBeLines = type.includes("json") && new Headers(init.headers).get("accept") === "application/json";
  if (response.ok && isPassedThrough(response) && !mayBeLines)
    throw new Error(`The response is ${response.status} with ${type}, which the proxy passes through unchanged.`);
  const chunks: BlobPart[] = [];
  let length = 0;
  function appendChunk(chunk: Uint8Array<ArrayBuffer>): void {
    length += chunk.length;
    if (length > MAX_RESPONSE_BYTES)
      throw new Error(`The response is over ${formatBytes(MAX_RESPONSE_BYTES)}, too large for this page.`);
    chunks.push(chunk);
  }
  await forEachChunk(response, appendChunk, () => {
    throw new Error(`The response was interrupted after ${formatBytes(length)}.`);
  });
  return { response, bytes: new Uint8Array(await new Blob(chunks).arrayBuffer()) };
}

export async function downloadUrl(target: Target, requestHeaders: HeadersInit = {}): Promise<Download> {
  const { url, authorization, signal } = target;
  // A browser offers a dictionary even with `cache: "no-store"`. Any `_encoding` turns deltas off.
  const { href } = url.searchParams.has("_encoding") ? url : withParameter(url, "_encoding", "auto");
  const headers = new Headers(requestHeaders);
  if (authorization) headers.set("authorization", authorization);
  const controller = new AbortController();
  const init = { headers, cache: "no-store", signal: AbortSignal.any([signal, controller.signal]) } as const;
  try {
    const [timing, result] = await Promise.all([observeTiming(href, init.signal), fetchBody(href, init)]);
    return { ...result, wireBytes: timing.encodedBodySize, ms: timing.duration };
  } finally {
    controller.abort();
  }
}

/** Creates an unread `Response` from the buffered body. */
export function replayResponse({ response, bytes }: Download): Response {
  return new Response(response.status === 304 ? null : bytes, response);
}
