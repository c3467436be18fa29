// The origin's digests and signatures, which are passed on only where they still describe the response.

import { getHeader, type VariantMetadata } from "../origin/metadata.ts";
import type { RepresentationSet } from "../variant/variant.ts";

/** Computed over the body in its content coding (RFC 9530, RFC 3230). */
const CODED_DIGEST = /^(content-md5|digest|content-digest|repr-digest|x-goog-hash|x-amz-checksum-.*)$/;
/** Computed over the body without any content coding. */
const UNCODED_DIGEST = /^(unencoded-digest|x-signature|x-jws-signature)$/;

export const isIntegrityHeader = (name: string): boolean =>
  CODED_DIGEST.test(name) || UNCODED_DIGEST.test(name) || name === "signature" || name === "signature-input";

/** The header fields that `Signature-Input` (RFC 9421), or an older signature's `headers` parameter, lists. */
function getSignedFields(headers: Headers): string[] {
  const lists =
    headers.get("signature-input")?.match(/\(.*?\)/g) ?? headers.get("signature")?.match(/(?<=headers=)".*?"/) ?? [];
  return lists.flatMap((list) => list.toLowerCase().match(/(?<=[" ])[a-z][\w-]*(?=[" ])(?!";req)/g) ?? []);
}

/** Call it when `headers` are otherwise final. */
export function dropBrokenIntegrityHeaders(
  headers: Headers,
  { meta, format, coding }: VariantMetadata,
  offer: RepresentationSet,
): void {
  const isSameDocument = format === "json" && !offer.view;
  const isSameBytes =
    isSameDocument && coding === "identity" && /^(identity)?$/i.test(getHeader(meta, "content-encoding") ?? "");
  for (const [name] of meta.headers)
    if (isIntegrityHeader(name) && !(CODED_DIGEST.test(name) ? isSameBytes : isSameDocument)) headers.delete(name);
  const isUnchanged = (name: string): boolean =>
    name === "content-length" ? isSameBytes : headers.get(name) === (getHeader(meta, name) ?? null);
  if (!getSignedFields(headers).every(isUnchanged))
    for (const name of ["signature", "signature-input"]) headers.delete(name);
}
