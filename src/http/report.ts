// Reports on a request: Cache-Status, Server-Timing, problem details, the log and the metrics.

import { getPath } from "hono/utils/url";
import type { Env } from "../env.ts";
import { ERROR_HEADER, type ErrorCode, getErrorMessage, WireshiftError } from "../errors.ts";
import type { CacheStatus, CacheStatuses } from "../policy/cache-status.ts";
import type { RequestScope } from "../runtime/scope.ts";

const MAX_HEADER_TEXT_LENGTH = 400;

/** Keys of the origin's JSON appear in messages, and must not be able to break a header. */
export function toHeaderText(text: string): string {
  return text.slice(0, MAX_HEADER_TEXT_LENGTH).replace(/[^ -~]/g, "?");
}

function formatCacheStatus(cache: string, { fwd, stored, collapsed, detail }: CacheStatus): string {
  const quoted = detail ? `; detail=${JSON.stringify(toHeaderText(detail))}` : "";
  return `${cache}; ${fwd ? `fwd=${fwd}` : "hit"}${stored ? "; stored" : ""}${collapsed ? "; collapsed" : ""}${quoted}`;
}

/** The cache nearest the origin comes first. */
export function addCacheStatus(headers: Headers, { status, warmStatus }: CacheStatuses): void {
  if (warmStatus) headers.append("cache-status", formatCacheStatus("WarmStore", warmStatus));
  headers.append("cache-status", formatCacheStatus("Wireshift", status));
}

const PROBLEMS: Record<ErrorCode | "internal", [status: number, title: string]> = {
  "bad-request": [400, "Bad request"],
  "request-too-large": [413, "The request's body is too large"],
  "unsupported-media-type": [415, "Unsupported media type"],
  unauthorized: [401, "Unauthorized"],
  forbidden: [403, "Forbidden"],
  "not-found": [404, "Not found"],
  "not-acceptable": [406, "Not acceptable"],
  unsupported: [406, "Not acceptable"],
  config: [500, "The proxy is not set up correctly"],
  internal: [500, "The proxy failed"],
  mismatch: [502, "The origin's data does not fit the format"],
  malformed: [502, "The origin sent broken JSON"],
  "too-large": [502, "The origin's reply is too large"],
  origin: [502, "The origin failed"],
  busy: [503, "The proxy is busy"],
  abandoned: [503, "The proxy lost the reply that it was sharing"],
  loop: [508, "The origin leads back to the proxy"],
  timeout: [504, "The origin timed out"],
};

/** Maps an error to problem details (RFC 9457). The message of an unexpected error is only logged. */
export function createProblemResponse(error: unknown, scope: RequestScope): Response {
  scope.suppressedErrors.push(getErrorMessage(error));
  scope.metrics.outcome = "error";
  const knownError = error instanceof WireshiftError ? error : undefined;
  const code = knownError?.code ?? "internal";
  const [status, title] = PROBLEMS[code];
  const headers = new Headers({
    "content-type": "application/problem+json",
    "cache-control": "no-store",
    vary: "Accept",
    [ERROR_HEADER]: code,
  });
  if (status === 503) headers.set("retry-after", "5");
  if (code === "unauthorized") headers.set("www-authenticate", "Bearer");
  return new Response(JSON.stringify({ title, status, code, detail: knownError?.message, ...knownError?.mismatch }), {
    status,
    headers,
  });
}

/** Omits the query and the request headers, which may contain tokens. */
function logRequest(
  request: Request,
  status: number,
  headers: Headers,
  { suppressedErrors, timings, metrics }: RequestScope,
): void {
  const line = {
    wireshift: "request",
    method: request.method,
    path: getPath(request),
    status,
    type: headers.get("content-type") ?? undefined,
    coding: headers.get("content-encoding") ?? undefined,
    bytes: Number(headers.get("content-length") ?? Number.NaN),
    cache: headers.get("cache-status") ?? undefined,
    fallback: headers.get("wireshift-fallback") ?? undefined,
    mismatch: metrics.mismatch,
    waitedMs: Object.fromEntries(timings),
    problems: suppressedErrors.length > 0 ? suppressedErrors : undefined,
  };
  console.log(JSON.stringify(line));
}

/** One point for each request, with no URL and no header of it. docs/operating.md has the columns. */
function writeMetrics(
  dataset: AnalyticsEngineDataset,
  method: string,
  response: Response,
  { metrics }: RequestScope,
): void {
  const { route = "", format = "", mismatch = "", originBytes, sentBytes } = metrics;
  const outcome = metrics.outcome ?? (method === "OPTIONS" ? "preflight" : "admin");
  // The length of a document that streamed was not known when its response began.
  const jsonBytes = format && method !== "HEAD" ? (metrics.jsonBytes ?? (originBytes || sentBytes)) : sentBytes;
  try {
    dataset.writeDataPoint({
      // An index takes 96 bytes at most.
      indexes: [toHeaderText(route).slice(0, 96)],
      blobs: [
        route,
        format,
        outcome,
        toHeaderText(mismatch),
        response.headers.get("content-encoding") ?? "identity",
        method,
      ],
      doubles: [originBytes, sentBytes, jsonBytes, response.status],
    });
  } catch (error) {
    // A binding of another kind under this name must not fail every request.
    console.warn(JSON.stringify({ wireshift: "metrics", error: getErrorMessage(error) }));
  }
}

export function reportRequest(
  request: Request,
  response: Response,
  scope: RequestScope,
  isLogEnabled: boolean,
  { METRICS }: Env,
): void {
  const { status, headers } = response;
  // The headers of a WebSocket's response cannot be changed.
  if (status !== 101) for (const [name, ms] of scope.timings) headers.append("server-timing", `${name};dur=${ms}`);
  if (isLogEnabled) logRequest(request, status, headers, scope);
  if (METRICS) scope.runAtEnd(() => writeMetrics(METRICS, request.method, response, scope));
}
