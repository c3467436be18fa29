// The compressor and the decompressor of each content coding. policy.ts selects the settings.

import { Buffer } from "node:buffer";
import type { Transform } from "node:stream";
import zlib from "node:zlib";
import { BLOCK_BYTES } from "../limits.ts";
import { type Chunks, toAsyncGenerator } from "../runtime/chunks.ts";
import { withTimeout } from "../runtime/timeout.ts";
import { type Coding, type Settings, selectSettings, type Workload } from "./policy.ts";

export { type Coding, codings, type Effort, efforts } from "./policy.ts";

const { constants } = zlib;
const FLUSHES = { zstd: constants.ZSTD_e_flush, br: constants.BROTLI_OPERATION_FLUSH, gzip: constants.Z_SYNC_FLUSH };
const SMALL_BLOCK_BYTES = 32 * 1024;

/**
 * A compressor's native memory, which counts towards the isolate's limit. `size` is the input's, if the compressor is told.
 * The terms are each library's allocations for its window, its hash table and its block buffers.
 */
export function estimateCompressorBytes(coding: Coding, settings: Settings, size: number = 2 ** 24): number {
  const { level, windowLog = 21, hashLog = 17, memLevel = 8, flushesChunks } = settings;
  const window = 2 ** Math.min(windowLog, Math.ceil(Math.log2(size + 16)));
  if (coding === "identity") return 0;
  if (coding === "gzip") return 2 ** 17 + 2 ** (memLevel + 9) + 2 ** 16;
  if (coding === "zstd")
    return window + 5 * Math.min(2 ** hashLog, 2 * window) + 6 * Math.min(window, 2 ** 17) + 2 ** 15;
  if (level === 1) return Math.min(4 * window, 7 * BLOCK_BYTES);
  if (level >= 10) return 10 * window + 2 ** 21;
  const hashBytes = windowLog > 16 ? 2 ** (level + 16) : level < 9 ? 2 ** 19 : 5 * 2 ** 18;
  return 2 * window + hashBytes + 3 * Math.min(size, 2 * window, flushesChunks ? 2 ** 19 : 2 ** 21);
}

/** Given the input's `size`, a compressor allocates for that. A dense zstd would otherwise take 15 MB for any input. */
function createCompressor(coding: Coding, settings: Settings, size: number | undefined): Transform {
  const { level, windowLog = 0, hashLog = 0, minMatch = 0, blockLog = 0, memLevel, flushesChunks } = settings;
  const chunkSize = level === 1 || (size ?? BLOCK_BYTES) < BLOCK_BYTES ? 16 * 1024 : 64 * 1024;
  const options = { chunkSize, flush: flushesChunks ? FLUSHES[coding as "gzip"] : undefined };
  if (coding === "gzip") return zlib.createGzip({ ...options, level, memLevel });
  if (coding === "zstd") {
    // Zero selects the level's default.
    const params = {
      [constants.ZSTD_c_compressionLevel]: level,
      [constants.ZSTD_c_windowLog]: windowLog,
      [constants.ZSTD_c_hashLog]: hashLog,
      [constants.ZSTD_c_minMatch]: minMatch,
    };
    return zlib.createZstdCompress({ ...options, params, pledgedSrcSize: size });
  }
  const params = {
    [constants.BROTLI_PARAM_QUALITY]: level,
    [constants.BROTLI_PARAM_LGWIN]: Math.min(windowLog, Math.max(16, Math.ceil(Math.log2((size ?? 2 ** 24) + 16)))),
    [constants.BROTLI_PARAM_LGBLOCK]: blockLog,
    // Without a hint, brotli takes the first write for the whole input. From 1 MiB it hashes 5 bytes, too many for columns.
    [constants.BROTLI_PARAM_SIZE_HINT]: size ?? (flushesChunks ? 2 ** 19 : 2 ** 22),
  };
  return zlib.createBrotliCompress({ ...options, params });
}

/** The longest that a streaming body's first bytes, and then later ones, stay buffered in the compressor. */
const FIRST_FLUSH_MS = 10;
const LATER_FLUSH_MS = 100;

/** Yields the chunks, and "flush" whenever one of them has been buffered for the maximum time. */
async function* insertFlushes(input: Chunks): AsyncGenerator<Uint8Array | "flush"> {
  const chunks = toAsyncGenerator(input);
  let flushTime: number | undefined;
  try {
    for (let waitMs = FIRST_FLUSH_MS; ;) {
      const next = chunks.next();
      next.catch(() => {}); // thrown where it is awaited
      const remainingMs = flushTime === undefined ? undefined : flushTime - Date.now();
      if (remainingMs !== undefined && (remainingMs <= 0 || !(await withTimeout(next, remainingMs, () => false)))) {
        yield "flush";
        [flushTime, waitMs] = [undefined, LATER_FLUSH_MS];
      }
      const { value, done } = await next;
      if (done) return;
      flushTime ??= Date.now() + waitMs;
      yield value;
    }
  } finally {
    chunks.return().catch(() => {});
  }
}

export interface CompressOptions {
  /** Of the whole input, if that is known. It must be exact. */
  size?: number;
  /** Whether a client reads the output while the input is still arriving. */
  isStreaming?: boolean;
}

/**
 * Yields one gzip member or one zstd frame, because some decoders stop silently after the first. For a `Workload`, the
 * policy selects the settings at the first write, by which time a small input has ended and its size is known.
 */
export async function* compress(
  input: Chunks,
  coding: Coding,
  workload: Workload | Settings,
  { size, isStreaming }: CompressOptions = {},
): AsyncGenerator<Uint8Array> {
  if (coding === "identity") return yield* input;
  const getSettings = (inputBytes: number | undefined): Settings =>
    "level" in workload ? workload : selectSettings(coding, workload, inputBytes);
  const { level, flushesChunks } = getSettings(size);
  // A streaming input whose chunks are flushed anyway needs no timer. Large writes take memory, or block for long.
  const isUnbuffered = isStreaming && flushesChunks;
  const writeBytes = isUnbuffered ? 1 : level === 1 || level >= 10 ? SMALL_BLOCK_BYTES : BLOCK_BYTES;
  let stream: Transform | undefined;
  const output: Uint8Array[] = [];
  const pending: Uint8Array[] = [];
  let pendingBytes = 0;

  async function writePending(mode: "more" | "flush" | "end"): Promise<void> {
    const inputBytes = mode === "end" ? pendingBytes : size;
    stream ??= createCompressor(coding, getSettings(inputBytes), inputBytes).on("data", (chunk) => output.push(chunk));
    const compressor = stream as zlib.Gzip;
    const writeChunk = (bytes: Uint8Array, chunkMode: typeof mode): Promise<void> =>
      new Promise((resolve, reject) => {
        compressor.removeAllListeners("error").on("error", reject);
        if (chunkMode === "end") compressor.on("end", resolve).end(bytes);
        else compressor.write(bytes, () => chunkMode === "more" && resolve());
        if (chunkMode === "flush") compressor.flush(FLUSHES[coding as "gzip"], resolve);
      });
    // Each is awaited, since zstd adds an empty frame to a stream that is ended while writes are queued.
    while (flushesChunks && pending.length > 1) await writeChunk(pending.shift() as Uint8Array, "more");
    const bytes = pending.length === 1 ? pending[0] : Buffer.concat(pending);
    [pending.length, pendingBytes] = [0, 0];
    await writeChunk(bytes, mode);
  }

  try {
    for await (const chunk of isStreaming && !isUnbuffered ? insertFlushes(input) : input) {
      if (chunk !== "flush") {
        pending.push(chunk);
        pendingBytes += chunk.length;
        if (pendingBytes < writeBytes) continue;
      }
      await writePending(chunk === "flush" ? "flush" : "more");
      yield* output.splice(0);
    }
    await writePending("end");
  } finally {
    stream?.destroy();
  }
  yield* output;
}

export async function measureCompressedLength(...parameters: Parameters<typeof compress>): Promise<number> {
  let length = 0;
  for await (const chunk of compress(...parameters)) length += chunk.length;
  return length;
}

const DECOMPRESSORS = new Map<string, () => Transform>([
  ["gzip", zlib.createGunzip],
  ["x-gzip", zlib.createGunzip],
  ["deflate", zlib.createInflate],
  ["br", zlib.createBrotliDecompress],
  ["zstd", zlib.createZstdDecompress],
]);

/** Returns the decompressor factory for a `Content-Encoding` in any letter case, if it is supported. */
export const findDecompressor = (coding: string): (() => Transform) | undefined =>
  DECOMPRESSORS.get(coding.toLowerCase());
