// A variant is a document in one format and one content coding. These functions name, encode and compress it.

import { compress, estimateCompressorBytes } from "../compression/codings.ts";
import {
  type Coding,
  type Effort,
  getYieldIntervalBytes,
  selectSettings,
  type Workload,
} from "../compression/policy.ts";
import { type Format, negotiatesBySize } from "../formats/format.ts";
import { BLOCK_BYTES, MAX_BUFFERED_OUTPUT_BYTES } from "../limits.ts";
import { type Chunks, yieldPeriodically } from "../runtime/chunks.ts";
import type { View } from "../views/view.ts";
import { decodeJson } from "./decode.ts";
import { type TranscodeOptions, type Transcoder, type Transcoders, transcode } from "./transcode.ts";

/** The formats in which a route offers its whole document, or one view of it. */
export interface RepresentationSet extends Transcoders {
  /** The view's name. Empty for the whole document. */
  name: string;
  /** A hash of the options that determine the bytes. It is part of entity tags. */
  fingerprint: string;
  view?: View;
}

export interface Variant {
  offer: RepresentationSet;
  transcoder: Transcoder;
  coding: Coding;
}

/** A representation is a format of the whole document or of a view: `columns`, or `columns@map`. */
export const formatRepresentationName = (format: string, view: string): string => (view ? `${format}@${view}` : format);
export const getRepresentationName = ({ offer, transcoder }: Omit<Variant, "coding">): string =>
  formatRepresentationName(transcoder.format.name, offer.name);
export const formatVariantName = (representation: string, coding: string): string => `${representation}.${coding}`;
export const getVariantName = (variant: Variant): string =>
  formatVariantName(getRepresentationName(variant), variant.coding);

export const isJson = ({ transcoder }: Variant): boolean => transcoder.format.kind === "verbatim";
export const withFormat = (variant: Variant, format: string): Variant => ({
  ...variant,
  transcoder: variant.offer.available.get(format) as Transcoder,
});
export const toJsonVariant = (variant: Variant): Variant => withFormat(variant, "json");

/** The variant that is the origin's own bytes, from which every other one is made. */
export const SOURCE_VARIANT: string = formatVariantName("json", "identity");

/** Whether the variant has the origin's bytes. Those need no validation before they are sent, so they can stream. */
export const isVerbatim = (variant: Variant): boolean => isJson(variant) && variant.offer.name === "";

/** An encoder yields to the event loop after this much input, about every 15 ms. Only then is its output sent. */
const YIELD_INTERVAL_BYTES = { columns: 2 * BLOCK_BYTES, other: 12 * BLOCK_BYTES };

export interface BuildOptions extends Omit<TranscodeOptions, "view" | "lowMemory">, Pick<Workload, "memory"> {
  /** The origin's `Content-Type`, which gives the charset and tells JSON Lines from JSON. */
  contentType?: string;
  effort: Effort;
  /** Whether a client reads the output while the input is still arriving. */
  isStreaming?: boolean;
}

export const getWorkload = (format: Format, effort: Effort, memory?: Workload["memory"]): Workload => ({
  content: format.kind === "verbatim" ? "json" : negotiatesBySize(format) ? "columns" : "rows",
  effort,
  memory,
});

/** Compresses bytes that are already in the variant's format. `size` is theirs, if it is known. */
export function compressVariant(
  bytes: Chunks,
  { transcoder, coding }: Variant,
  { effort, memory, isStreaming }: BuildOptions,
  size?: number,
): AsyncGenerator<Uint8Array> {
  const workload = getWorkload(transcoder.format, effort, memory);
  return compress(yieldPeriodically(bytes, getYieldIntervalBytes(workload)), coding, workload, { size, isStreaming });
}

/** The most heap that `encodeVariant` takes for a document of `jsonBytes` with records of ordinary size. */
export const estimateEncoderBytes = ({ transcoder }: Variant, jsonBytes: number): number =>
  Math.min(
    jsonBytes,
    transcoder.buffersOutput ? MAX_BUFFERED_OUTPUT_BYTES : 12 * BLOCK_BYTES + (transcoder.bufferBytes ?? 0),
  );

/** The native memory of `compressVariant` with the same arguments. */
export const estimateVariantCompressorBytes = (
  { transcoder, coding }: Variant,
  { effort, memory }: BuildOptions,
  size?: number,
): number =>
  estimateCompressorBytes(coding, selectSettings(coding, getWorkload(transcoder.format, effort, memory), size), size);

/** The variant's uncompressed bytes. Unless it is verbatim, throws "malformed" or "mismatch", perhaps after some output. */
export function encodeVariant(json: Chunks, variant: Variant, { contentType, ...options }: BuildOptions): Chunks {
  if (isVerbatim(variant)) return json;
  const intervalBytes = YIELD_INTERVAL_BYTES[negotiatesBySize(variant.transcoder.format) ? "columns" : "other"];
  const text = decodeJson(yieldPeriodically(json, intervalBytes), contentType);
  return transcode(text, variant.transcoder, {
    ...options,
    lowMemory: options.memory === "exhausted",
    view: variant.offer.view,
  });
}

export const buildVariant = (json: Chunks, variant: Variant, options: BuildOptions): AsyncGenerator<Uint8Array> =>
  compressVariant(encodeVariant(json, variant, options), variant, options);
