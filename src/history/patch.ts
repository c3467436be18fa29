// Builds a patch from two versions of the origin's document, for the edge and for the WarmStore.

import { buffer } from "node:stream/consumers";
import { type Coding, compress } from "../compression/codings.ts";
import { hasCode } from "../errors.ts";
import { DENSEST_ANY_BYTES, MAX_PATCH_HEAP_BYTES } from "../limits.ts";
import { getHeader, getTagDigest, type ResponseMetadata } from "../origin/metadata.ts";
import { buildPatch } from "../patch/index.ts";
import { type Chunks, yieldPeriodically } from "../runtime/chunks.ts";
import { hashValue } from "../runtime/text.ts";
import { decodeJson } from "../variant/decode.ts";
import type { Transcoder } from "../variant/transcode.ts";
import { buildVariant, type RepresentationSet } from "../variant/variant.ts";

/** One body of the origin, as a history lists it. */
export interface Version {
  digest: string;
  contentType?: string;
}

export const getVersion = (meta: ResponseMetadata): Version => ({
  digest: getTagDigest(meta.tag),
  contentType: getHeader(meta, "content-type"),
});

/** The `Wireshift-Version`. A view's depends on its definition, so that none outlives a deploy that changes it. */
export const getVersionId = ({ digest }: Version, { view }: RepresentationSet): string =>
  view ? hashValue([digest, view.fingerprint]).slice(0, digest.length) : digest;

/** The memory to reserve for a patch to a document of this size. */
export const estimatePatchBytes = (jsonBytes: number): number => Math.min(jsonBytes * 3, MAX_PATCH_HEAP_BYTES);

/** `baseId` and `nextId` are values of `Wireshift-Version`. */
export interface PatchRequest {
  offer: RepresentationSet;
  coding: Coding;
  baseId: string;
  nextId: string;
}

type OpenVersion = Version & { open(): Chunks };

function readVersionJson({ open, contentType }: OpenVersion, offer: RepresentationSet): AsyncIterable<Uint8Array> {
  if (!offer.view) return decodeJson(open(), contentType);
  const transcoder = offer.available.get("json") as Transcoder;
  return buildVariant(open(), { offer, transcoder, coding: "identity" }, { contentType, effort: "fast" });
}

/** Undefined if no patch is possible between these versions, so a retry is pointless. */
export async function buildCompressedPatch(
  base: OpenVersion,
  next: OpenVersion,
  offer: RepresentationSet,
  coding: Coding,
): Promise<Uint8Array | undefined> {
  const patch = await buildPatch({
    base: () => readVersionJson(base, offer),
    next: () => readVersionJson(next, offer),
    baseVersion: getVersionId(base, offer),
    nextVersion: getVersionId(next, offer),
  }).catch((error) => (hasCode(error, "malformed") ? undefined : Promise.reject(error)));
  if (!patch) return undefined;
  const effort = patch.length > DENSEST_ANY_BYTES ? "dense" : "densest";
  return buffer(
    compress(
      yieldPeriodically([patch], 4 * DENSEST_ANY_BYTES),
      coding,
      { content: "patch", effort },
      { size: patch.length },
    ),
  );
}
