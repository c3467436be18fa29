import { type Coding, codings, type Effort, measureCompressedLength } from "../../compression/codings.ts";
import type { Workload } from "../../compression/policy.ts";
import { getErrorMessage } from "../../errors.ts";
import { type Transcoder, transcode } from "../../variant/transcode.ts";
import { getWorkload } from "../../variant/variant.ts";
import { catchMismatch } from "../errors.ts";
import { showProgress } from "../terminal.ts";
import type { Decoder } from "./decoders.ts";

/** Decoded objects take several times the memory of their JSON. */
export const MAX_DECODED_BYTES = 64 * 1024 * 1024;
const MAX_RUNS = 7;
/** No further run starts after this time. On a large input, one run is enough to warm up the JIT. */
const TIMING_BUDGET_MS = 300;

type SizeByCoding = Record<Coding, number>;

export interface Measurement {
  format: string;
  bytes: SizeByCoding;
  /** Transcoding time, without compression. Absent for JSON itself. */
  encodeMs?: number;
  decodeMs?: number;
  /** Time to decode to columns instead of objects. */
  columnsMs?: number;
  decoder?: string;
  /** Why there is no `decodeMs`. */
  notDecoded?: string;
}

const sumLengths = (chunks: Uint8Array[]): number => chunks.reduce((sum, chunk) => sum + chunk.length, 0);

/** Returns the minimum time, which is the least affected by JIT compilation and other processes. */
async function measureTime<T>(action: () => T | Promise<T>): Promise<{ ms: number; result: T }> {
  const firstStart = performance.now();
  let ms = Number.POSITIVE_INFINITY;
  for (let run = 1; ; run++) {
    const start = performance.now();
    const result = await action();
    const now = performance.now();
    ms = Math.min(ms, Math.round((now - start) * 100) / 100);
    if (run === MAX_RUNS || now - firstStart > TIMING_BUDGET_MS) return { ms, result };
  }
}

async function timeDecoding(output: Uint8Array[], jsonBytes: number, decoder?: Decoder): Promise<Partial<Measurement>> {
  if (!decoder) return { notDecoded: "the readers need generated code or a data frame library" };
  if (jsonBytes > MAX_DECODED_BYTES) return { notDecoded: "the document is over 64 MiB" };
  const bytes = Buffer.concat(output);
  const { library, decode, columns } = decoder;
  try {
    const { ms } = await measureTime(() => decode(bytes));
    return { decoder: library, decodeMs: ms, columnsMs: columns && (await measureTime(() => columns(bytes))).ms };
  } catch (error) {
    return { notDecoded: `${library} with its default settings fails: ${getErrorMessage(error)}` };
  }
}

/** `label` appears in the progress line. */
export async function measureSizes(input: Uint8Array[], label: string, workload: Workload): Promise<SizeByCoding> {
  function* readInput(): Generator<Uint8Array> {
    for (const chunk of input) {
      showProgress(`compressing ${label}`);
      yield chunk;
    }
  }
  const bytes = { identity: 0, gzip: 0, br: 0, zstd: 0 };
  // The compressors run in parallel on the thread pool; no timing is in progress.
  const sizes = await Promise.all(codings.map((coding) => measureCompressedLength(readInput(), coding, workload)));
  for (const [index, coding] of codings.entries()) bytes[coding] = sizes[index];
  return bytes;
}

/** Returns the mismatch message if the format cannot encode the document. */
export async function measureFormat(
  json: Uint8Array[],
  transcoder: Transcoder,
  effort: Effort,
  decoder: Decoder | undefined,
): Promise<Measurement | string> {
  const format = transcoder.format.name;
  showProgress(`encoding ${format}`);
  const encoded = await measureTime(() => Array.fromAsync(transcode(json, transcoder))).catch(catchMismatch);
  if (encoded instanceof Error) return encoded.message;

  const length = sumLengths(encoded.result);
  const bytes = transcoder.format.isPrecompressed
    ? { identity: length, gzip: length, br: length, zstd: length }
    : await measureSizes(encoded.result, format, getWorkload(transcoder.format, effort));
  const decoding = await timeDecoding(encoded.result, sumLengths(json), decoder);
  return { format, bytes, encodeMs: transcoder.format.kind === "verbatim" ? undefined : encoded.ms, ...decoding };
}
