// The headers of a transcoded response. `Content-Encoding`, `Vary` and `Cache-Control` are decided here and nowhere else.

import { PREFIX } from "../config/compile.ts";
import type { RouteOffer } from "../config/route.ts";
import { negotiatesBySize } from "../formats/format.ts";
import { getVersion, getVersionId } from "../history/patch.ts";
import { getHeader, isCorsHeader, type ResponseMetadata, type VariantMetadata } from "../origin/metadata.ts";
import { getSharingMode } from "../policy/access.ts";
import type { Resource } from "../policy/key.ts";
import { TARGETED_HEADERS } from "../policy/lifetime.ts";
import { createNameSet, parseHeaderList } from "../runtime/text.ts";
import type { Schema } from "../schema/model.ts";
import type { Transcoder } from "../variant/transcode.ts";
import type { RequestContext } from "./context.ts";
import { formatEtag } from "./etag.ts";
import type { Exchange } from "./exchange.ts";
import { getEndToEndHeaders, rewriteOriginReferences } from "./passthrough.ts";

/** Headers that describe the origin's bytes, not the transcoded ones, or that are addressed to a CDN. */
const DROPPED_HEADERS = createNameSet(
  "content-length content-encoding content-range accept-ranges use-as-dictionary",
  "alt-svc cache-status cf-cache-status cf-ray cache-tag surrogate-key server-timing",
  "wireshift-length wireshift-integers wireshift-version wireshift-content-type",
  ...TARGETED_HEADERS,
);

const isForwardedHeader = ([name]: [string, string]): boolean => !DROPPED_HEADERS.has(name) && !isCorsHeader(name);

export function addVary(headers: Headers, names: string[]): void {
  const present = parseHeaderList(headers.get("vary"));
  if (present.includes("*")) return;
  const missing = names.filter((name) => !present.includes(name.toLowerCase()));
  if (missing.length > 0) headers.append("vary", missing.join(", "));
}

/** Keeps a response out of every shared cache downstream. */
export function makePrivate(headers: Headers): void {
  const kept = parseHeaderList(headers.get("cache-control")).filter(
    (directive) => !/^(public|private|s-maxage)/.test(directive),
  );
  headers.set(
    "cache-control",
    ["private", ...(kept.length > 0 || headers.has("expires") ? kept : ["no-cache"])].join(", "),
  );
  for (const name of TARGETED_HEADERS) headers.delete(name);
}

function setCacheControl(headers: Headers, { lifetime }: ResponseMetadata, resource: Resource): void {
  const { share, ttl } = resource.rules;
  const sharing = getSharingMode(resource);
  if (lifetime && (ttl !== undefined || sharing !== "origin" || !headers.has("cache-control"))) {
    // In a partition the browser must revalidate, or its cache would hide the user's writes and outlast a change of user.
    const directives =
      sharing === "partition" ? "no-cache" : `${share === "public" ? "public, " : ""}max-age=${lifetime.fresh}`;
    headers.set("cache-control", directives);
    for (const name of ["expires", "pragma"]) headers.delete(name);
    // The proxy set this lifetime, so it must stop a browser from reusing the response after its user signs in.
    if (sharing === "origin") addVary(headers, ["Authorization", "Cookie"]);
  }
  if (!lifetime || share === "guarded" || sharing === "partition") makePrivate(headers);
}

export const getSchemaPath = (schema: Schema, extension: string): string =>
  `${PREFIX}/schemas/${schema.root.fullName}.${extension}?fingerprint=${schema.fingerprint}`;

/** Tells a client which schema its bytes follow, and where to get it. */
function addSchemaHeaders(headers: Headers, { schema, publish }: RouteOffer, { format }: Transcoder): void {
  if (!schema || !publish) return;
  headers.set("wireshift-schema", `${schema.root.fullName}; fingerprint="${schema.fingerprint}"`);
  // The .proto describes the JSON too, and every format that has no schema language of its own.
  const extension = (format.kind === "typed" && format.derived?.extension) || "proto";
  headers.append("link", `<${getSchemaPath(schema, extension)}>; rel="describedby"`);
}

export function createEntryHeaders({ context, resource, offer, mediaType }: Exchange, entry: VariantMetadata): Headers {
  const { meta, format, coding, effort, plainLength } = entry;
  const transcoder = offer.available.get(format) as Transcoder;
  const isJson = transcoder.format.kind === "verbatim";
  const headers = getEndToEndHeaders(meta.headers.filter(isForwardedHeader));
  rewriteOriginReferences(headers, context);
  // Unchanged JSON keeps the origin's Content-Type.
  if (!isJson || offer.view) headers.set("content-type", isJson ? "application/json" : mediaType);
  // Lets a client that decodes another format, or a patch, restore the origin's type.
  const originType = getHeader(meta, "content-type") ?? "application/json";
  if ((!isJson || resource.rules.deltas) && !offer.view && originType !== "application/json")
    headers.set("wireshift-content-type", originType);
  if (coding !== "identity") headers.set("content-encoding", coding);
  headers.set("wireshift-effort", coding === "identity" ? "none" : effort);
  // An intermediary may recompress the body, as `wrangler dev` does. `Wireshift-Effort` applies only to this coding.
  headers.set("wireshift-coding", coding);
  if (plainLength !== undefined) headers.set("wireshift-length", String(plainLength));
  if (isJson && meta.safeIntegers && !offer.view) headers.set("wireshift-integers", "safe");
  // Until a body has ended it has no length, and only a provisional tag.
  if (
    resource.rules.deltas &&
    meta.lifetime &&
    meta.length !== undefined &&
    (isJson || negotiatesBySize(transcoder.format))
  )
    headers.set("wireshift-version", getVersionId(getVersion(meta), offer));
  headers.set("etag", formatEtag(meta, offer, format, coding));
  addVary(headers, ["Accept", "Accept-Encoding", ...(meta.lifetime && !resource.rules.ownsCors ? ["Origin"] : [])]);
  setCacheControl(headers, meta, resource);
  // DuckDB downloads a file whole, up to 2 MiB, if it may reuse it without revalidation. Otherwise it reads ranges.
  if (transcoder.format.isPrecompressed && !/no-cache|no-store/i.test(headers.get("cache-control") ?? ""))
    headers.append("cache-control", "no-cache");
  addSchemaHeaders(headers, offer, transcoder);
  return headers;
}

/** Adds `no-transform` to stop Cloudflare from recompressing the body, unless the client needs or would benefit from that. */
export function forbidTransform(headers: Headers, { codings, address }: RequestContext, isPrecompressed = false): void {
  const isUncompressed = !isPrecompressed && !headers.has("content-encoding") && address.encoding !== "identity";
  const couldBeSmaller = isUncompressed && (codings.ranked[0] ?? "identity") !== "identity";
  if (
    (codings.exact || isPrecompressed) &&
    !couldBeSmaller &&
    !/no-transform/i.test(headers.get("cache-control") ?? "")
  )
    headers.append("cache-control", "no-transform");
}
