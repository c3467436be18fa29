// The HTTP side of patches. docs/patches.md has the protocol.

import type { Coding } from "../compression/codings.ts";
import type { VariantMetadata } from "../origin/metadata.ts";
import { PATCH_MEDIA_TYPE } from "../patch/layout.ts";
import type { RequestContext } from "./context.ts";
import { isIntegrityHeader } from "./integrity.ts";
import { chooseCoding } from "./negotiate.ts";

/** Brotli makes a patch smaller than zstd does, and a patch is small enough for its slowest level. */
export const choosePatchCoding = ({ codings, address }: RequestContext): Coding =>
  chooseCoding(codings.isBrotliPreferred ? { ...codings, ranked: ["br"] } : codings, address.encoding);

const FULL_RESPONSE_HEADERS = [
  ...["expires", "content-encoding", "content-disposition", "use-as-dictionary"],
  ...["length", "integers", "fallback", "coding"].map((name) => `wireshift-${name}`),
];

/** Converts the full response's headers to those of `patch`, or without it to those of a 304. Both are `no-store`, and keep the
 * validators of the version that the client then holds, which it may need for `If-Match`. */
export function toUpdateHeaders(headers: Headers, patch?: VariantMetadata): Headers {
  const kept = headers.get("cache-control")?.match(/\b(private|no-transform)\b/gi) ?? [];
  headers.set("cache-control", [...kept, "no-store"].join(", "));
  for (const name of FULL_RESPONSE_HEADERS) headers.delete(name);
  for (const name of [...headers.keys()].filter(isIntegrityHeader)) headers.delete(name);
  if (patch) headers.set("content-type", PATCH_MEDIA_TYPE);
  if (patch && patch.coding !== "identity") headers.set("content-encoding", patch.coding);
  return headers;
}
