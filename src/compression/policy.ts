// The compression policy: pure functions from a body's content, size and use to a content coding and its settings.
//
// The figures are times fewer bytes than JSON from a CDN. "Pages" are 18 API responses of 1 to 45 KB, and "tables" are six
// of 0.3 to 1.2 MB, as protobuf. The `pageBytes` and `tableBytes` benchmarks repeat the chosen settings on any files.

import { BLOCK_BYTES, COMPARE_BYTES, DENSEST_ANY_BYTES, DENSEST_BYTES } from "../limits.ts";

/** In order of preference among those that a client weights equally, unless `selectCoding` has a reason to differ. */
export const codings = ["zstd", "br", "gzip", "identity"] as const;
export type Coding = (typeof codings)[number];

/** "fast" while a client waits. "dense" and "densest" are for stored entries, and differ only under brotli. */
export const efforts = ["fast", "dense", "densest"] as const;
export type Effort = (typeof efforts)[number];

export interface Workload {
  /** "rows" is any binary format but columns. "history" is JSON that is kept to build patches, and never sent. */
  content: "json" | "rows" | "columns" | "patch" | "history";
  effort: Effort;
  /** Set if the memory budget refused the usual compressor ("limited"), or a small one too ("exhausted"). */
  memory?: "limited" | "exhausted";
}

export interface Settings {
  /** The compression level, which brotli calls quality. */
  level: number;
  /** Browsers refuse a zstd window above 8 MB (RFC 9659). */
  windowLog?: number;
  hashLog?: number;
  minMatch?: number;
  /** Brotli's input block, which cannot be interrupted. */
  blockLog?: number;
  memLevel?: number;
  /** Flushes after each input chunk, which gives each column its own entropy tables. */
  flushesChunks?: boolean;
}

/** The baseline that the inspector compares with. */
export const CDN_SETTINGS: Record<Coding, Settings> = {
  zstd: { level: 3 },
  br: { level: 4, windowLog: 22 },
  gzip: { level: 6, memLevel: 8 },
  identity: { level: 0 },
};

/**
 * `orBrotli`: the client weights brotli as highly as `requested`. On pages, brotli gives 1.14 and zstd 9 gives 1.05, in
 * under 1 ms each. On tables, brotli is 5% smaller than zstd for twice the CPU time, which pays only if no client waits.
 */
export function selectCoding(
  requested: Coding,
  orBrotli: boolean | undefined,
  effort: Effort,
  jsonBytes?: number,
): Coding {
  return orBrotli && (effort !== "fast" || (jsonBytes ?? Infinity) <= COMPARE_BYTES) ? "br" : requested;
}

/** Brotli 10 and 11 take over a second for each megabyte. Columns are small for their data, so they get more of it. */
export function selectStoredEffort(coding: Coding, content: Workload["content"], size: number): Effort {
  return coding === "br" && size <= (content === "columns" ? DENSEST_BYTES : DENSEST_ANY_BYTES) ? "densest" : "dense";
}

/** An upper estimate of the CPU time to transcode `jsonBytes` and compress the `size` bytes that result. */
export const estimateRebuildMs = (effort: Effort, jsonBytes: number, size: number): number =>
  (30 * jsonBytes + (effort === "densest" ? 1500 : 120) * size) / 2 ** 20;

function selectBrotliSettings({ content, effort, memory }: Workload, size: number): Settings {
  if (memory === "exhausted") return { level: 1, windowLog: 16 };
  // Pages: 1.25 at quality 11, and 1.23 at 10 in a third of the time. A client waits for a patch, and large columns gain nothing.
  if (effort === "densest")
    return { level: size <= DENSEST_ANY_BYTES && content !== "patch" ? 11 : 10, windowLog: 22, blockLog: 16 };
  // With a 64 KiB window brotli has a small hash table, and quality 9 takes 0.1 ms more than 5. Pages: 1.145 against 1.135.
  if (size <= 2 ** 16) return { level: 9, windowLog: 16 };
  if (memory) return { level: 6, windowLog: 16 };
  // Tables: 0.99 at quality 4, 1.10 at 5, 1.11 at 6. Quality 7 gains 1 to 3% more, but triples the time on random values.
  if (effort !== "fast") return { level: 6, windowLog: 22 };
  return { level: content === "rows" ? 6 : 5, windowLog: 20 };
}

function selectZstdSettings({ content, effort, memory }: Workload): Settings {
  if (memory === "exhausted") return { level: 1, windowLog: 14, hashLog: 12, minMatch: 6 };
  if (content === "history") return { level: 1, windowLog: 21, hashLog: 17, minMatch: 6 };
  // In JSON, a match of 5 bytes is mostly punctuation and costs more than its literals.
  const minMatch = content === "json" ? 6 : 5;
  if (effort !== "fast") return { level: 9, windowLog: 22, hashLog: 21, minMatch };
  if (memory) return { level: 6, windowLog: 18, hashLog: 15, minMatch };
  // Tables: 1.00 at level 1, 1.09 at 6, 1.10 at 7, and 1.12 at 12 for three times the CPU time. Rows repeat their strings
  // at long distances: on the trips workload, the larger window and hash table give 1.50 against 1.31.
  if (content === "rows") return { level: 7, windowLog: 21, hashLog: 19, minMatch };
  return { level: 6, windowLog: 20, hashLog: 17, minMatch };
}

function selectGzipSettings({ content, effort, memory }: Workload): Settings {
  if (memory === "exhausted") return { level: 1, memLevel: 7 };
  // Tables as protobuf and MessagePack: 0.99 at level 6, 1.00 at 7, and 1.01 at 8 for half as much time again.
  return { level: effort !== "fast" ? 9 : content === "rows" ? 7 : 6, memLevel: 9 };
}

/** `size` is that of the uncompressed body, if it is known. Only "exhausted" memory gets a lower level than a CDN uses. */
export function selectSettings(coding: Coding, workload: Workload, size: number = Infinity): Settings {
  const select = { br: selectBrotliSettings, zstd: selectZstdSettings, gzip: selectGzipSettings };
  if (coding === "identity") return { level: 0 };
  const settings = select[coding](workload, size);
  // From quality 9, brotli does up to 3% better without flushes.
  const isSelfSplitting = coding === "br" && settings.level >= 9;
  return {
    ...settings,
    flushesChunks: workload.content === "columns" && workload.memory !== "exhausted" && !isSelfSplitting,
  };
}

/** The input that takes about 15 ms to compress, after which a build yields to the event loop. */
export function getYieldIntervalBytes({ effort }: Workload): number {
  return { fast: 3 * BLOCK_BYTES, dense: BLOCK_BYTES, densest: BLOCK_BYTES / 16 }[effort];
}
