// The classify phase: whether a request is a read, where its method alone does not decide that.

import { createHash } from "node:crypto";
import type { Route } from "../config/route.ts";
import { MAX_READ_BODY_BYTES } from "../limits.ts";
import type { Lease } from "../memory/budget.ts";
import type { RequestContent } from "../origin/fetch.ts";
import { classifyOperation, type OperationKind } from "../policy/graphql.ts";
import { TARGETED_HEADERS } from "../policy/lifetime.ts";
import { isGetOrHead, type RequestContext } from "./context.ts";
import { bufferUpload, CONVERTED_HEADERS } from "./upload.ts";

const METHOD_OVERRIDE_HEADERS = ["x-http-method-override", "x-http-method", "x-method-override"];
/** Only the origin can evaluate these for a method other than GET. */
const PRECONDITION_HEADERS = ["if-match", "if-unmodified-since", "if-modified-since"];

/** Undefined if the body is too large, before or after its conversion to JSON. */
async function createContent(
  { method, headers: clientHeaders }: RequestContext,
  route: Route,
  bytes: Uint8Array,
): Promise<RequestContent | undefined> {
  const convert = bytes.length > 0 && route.requestBodies?.(clientHeaders);
  const body = convert ? await convert([bytes]) : bytes;
  if (body.length > MAX_READ_BODY_BYTES) return undefined;
  const headers = convert
    ? CONVERTED_HEADERS
    : Object.fromEntries(["content-type", "content-encoding"].map((name) => [name, clientHeaders.get(name)]));
  // No probe can request the origin's CORS headers for another web origin without repeating the request.
  const webOrigin = route.ownsCors ? null : clientHeaders.get("origin");
  const prefix = JSON.stringify([method, headers["content-type"], headers["content-encoding"] ?? null, webOrigin]);
  return { method, headers, body, digest: createHash("sha256").update(prefix).update(body).digest("hex").slice(0, 32) };
}

function getOperationKind({ method, address }: RequestContext, content: RequestContent | undefined): OperationKind {
  if (!isGetOrHead(method) && (!content || content.headers["content-encoding"])) return "write";
  const typed = content && { body: content.body, type: content.headers["content-type"] };
  const kind = classifyOperation(address.forwarded, typed);
  // A fill sends only the parameters that the route's `query` option keeps.
  return kind === "query" && address.target !== address.forwarded ? classifyOperation(address.target, typed) : kind;
}

export const needsClassification = ({ method }: RequestContext, { graphql, safeMethods }: Route): boolean =>
  isGetOrHead(method) ? graphql === true : safeMethods.includes(method);

/** Returns the context for the later phases. `lease` covers the buffered body. */
export async function classifyRequest(context: RequestContext, route: Route, lease: Lease): Promise<RequestContext> {
  const { method, headers, address } = context;
  const mayBeRead =
    !isGetOrHead(method) &&
    !METHOD_OVERRIDE_HEADERS.some((name) => headers.has(name)) &&
    !address.url.searchParams.has("_method");
  const { bytes, upload } = mayBeRead ? await bufferUpload(context, lease) : {};
  const content = bytes && (await createContent(context, route, bytes));
  if (content && content.body !== bytes) lease.setBytes(lease.bytes + content.body.buffer.byteLength);
  if (!route.graphql && !content) return { ...context, upload };

  const kind = route.graphql ? getOperationKind(context, content) : "query";
  if (kind === "write" || kind === "subscription") {
    const acceptsParts = /text\/event-stream|multipart\/mixed/i.test(headers.get("accept") ?? "");
    return { ...context, upload, effect: "write", isRelayed: kind === "subscription" || acceptsParts };
  }
  const hasPrecondition =
    content !== undefined &&
    (PRECONDITION_HEADERS.some((name) => headers.has(name)) || headers.get("if-none-match") === "*");
  return { ...context, content, effect: "read", isRelayed: kind === "incremental" || hasPrecondition };
}

/** A cache downstream keys by URL alone, and may use the response to a POST for a GET (RFC 9110, section 9.3.3). */
export function forbidDownstreamStorage(headers: Headers): void {
  const kept = headers.get("cache-control")?.match(/\b(private|no-transform)\b/gi) ?? [];
  headers.set("cache-control", [...kept, "no-store"].join(", "));
  for (const name of ["expires", ...TARGETED_HEADERS]) headers.delete(name);
}
