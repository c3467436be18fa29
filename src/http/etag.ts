// The proxy's entity tags: `ResponseMetadata.tag`, which embeds the origin's ETag, then a suffix for the representation.

import type { Coding } from "../compression/codings.ts";
import { getHeader, getOriginEtag, type ResponseMetadata } from "../origin/metadata.ts";
import type { VariantRequest } from "../policy/key.ts";
import { isVerbatim, type RepresentationSet } from "../variant/variant.ts";

const ENTITY_TAG = /(?:W\/)?"[^"]*"/g;
const PROXY_TAG = /^(?:W\/)?"([\w-]{22}\.[\w-]*)~([\w.]+)"$/;

/** All compressed codings share one suffix, so that a client which switches coding can still revalidate. */
const getTagSuffix = ({ fingerprint }: RepresentationSet, format: string, coding: Coding): string =>
  `${fingerprint}.${format}${coding === "identity" ? "" : ".z"}`;

/** Compressed bytes differ with the coding and the effort spent on them, so their tags are weak. */
export function formatEtag(meta: ResponseMetadata, offer: RepresentationSet, format: string, coding: Coding): string {
  return `${coding === "identity" ? "" : "W/"}"${meta.tag}~${getTagSuffix(offer, format, coding)}"`;
}

export interface ClientTag {
  text: string;
  /** Absent if the proxy did not create the tag. */
  suffix?: string;
  /** The origin's ETag for that version, if any. */
  originTag?: string;
}

export function parseEntityTags(header: string | null): ClientTag[] {
  return (header?.match(ENTITY_TAG) ?? []).map((text) => {
    const [, tag, suffix] = PROXY_TAG.exec(text) ?? [];
    return { text, suffix, originTag: tag ? getOriginEtag(tag) || undefined : text };
  });
}

/** The tags in `If-None-Match` that match the requested variant. A tag of the origin matches only its unchanged JSON. */
export function getMatchingTags(request: Headers, { variant, orJson }: VariantRequest): ClientTag[] {
  const { offer, transcoder, coding } = variant;
  const suffixes = [transcoder.format.name, ...(orJson ? ["json"] : [])].map((format) =>
    getTagSuffix(offer, format, coding),
  );
  return parseEntityTags(request.get("if-none-match")).filter(({ suffix }) =>
    suffix ? suffixes.includes(suffix) : isVerbatim(variant),
  );
}

const getOpaqueTag = (tag: string): string => tag.replace(/^W\//, "");

export function isNotModified(request: Headers, response: Headers): boolean {
  const tags = request.get("if-none-match");
  if (tags !== null)
    return (
      tags.trim() === "*" ||
      parseEntityTags(tags).some(({ text }) => getOpaqueTag(text) === getOpaqueTag(response.get("etag") ?? ""))
    );
  const since = request.get("if-modified-since");
  return since !== null && Date.parse(response.get("last-modified") ?? "") <= Date.parse(since);
}

/** A weak ETag is the proxy's doing, so a client that returns one is not refused for its weakness. */
export function isPreconditionFailed(request: Headers, response: Headers, meta: ResponseMetadata): boolean {
  const tags = request.get("if-match");
  if (tags === null || tags.trim() === "*") return false;
  const current = [response.get("etag"), getHeader(meta, "etag")];
  return !parseEntityTags(tags).some(({ text }) => current.includes(text));
}
