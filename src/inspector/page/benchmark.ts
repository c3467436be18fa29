// Downloads and decodes the formats round-robin, so that changes in network or CPU load affect all equally.

import { arrow, type Table } from "../../client/arrow.ts";
import { cbor } from "../../client/cbor.ts";
import { readColumns } from "../../client/columns/document.ts";
import { createSchemalessDecoder, type Decoder } from "../../client/decoder.ts";
import { getMediaType } from "../../client/failure.ts";
import { columns, type Loaded, load } from "../../client/index.ts";
import { msgpack } from "../../client/msgpack.ts";
import { protobuf } from "../../client/protobuf.ts";
import { getErrorMessage } from "../../errors.ts";
import type { RouteListing } from "../listing.ts";
import { waitForPaint } from "./dom.ts";
import { type Download, downloadUrl, isPassedThrough, replayResponse, type Target } from "./download.ts";

export const ROUND_COUNT = 3;
/** The series for `load(url)`, for which the proxy chooses columns or JSON. */
export const LOAD = "load";
/** Plain `JSON.parse`. The client's own JSON decoder also scans for integers beyond 2^53. */
const plainJson = createSchemalessDecoder("json", [], (bytes) => JSON.parse(new TextDecoder().decode(bytes)));
export const decoders = new Map<string, Decoder<unknown>>(
  [plainJson, msgpack(), cbor(), columns(), protobuf(), arrow()].map((decoder) => [decoder.name, decoder]),
);

export interface Measurement {
  wireBytes: number;
  downloadMs: number;
  decodeMs?: number;
  /** Time to decode to columns without building objects. */
  columnsMs?: number;
  /** The format of the response. */
  format: string;
  headers: Headers;
}

type Timing = Pick<Measurement, "decodeMs" | "columnsMs">;

export interface Series {
  format: string;
  mediaType?: string;
  measurements: Measurement[];
  /** The error that ended the series. */
  failure?: string;
  decodeError?: string;
}

export interface Inspection extends Target {
  /** Aborts when another URL is measured. Unlike `signal`, the Stop button does not abort it. */
  displaySignal: AbortSignal;
  /** Starts a new inspection of `url`. */
  navigateTo(url: URL): void;
}

export interface Benchmark extends Inspection {
  route: RouteListing;
  /** JSON comes first, and `load` second. */
  seriesList: Series[];
  /** The latest body of the JSON series, if it parses. */
  json?: Uint8Array;
  /** The latest result of `load`, which has the origin's document. */
  loaded?: Loaded<unknown>;
  /** The document decoded with its schema, which names the columns of positional rows. */
  typed?: { format: string; data: unknown };
}

export function computeMedian(values: number[]): number | undefined {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** Times are medians. The size is the latest, since a cache entry may be recompressed between rounds. */
export function summarizeSeries({ measurements, failure }: Series): Measurement | undefined {
  const last = measurements.at(-1);
  if (!last || failure) return undefined;
  const getMedian = (key: "downloadMs" | "decodeMs" | "columnsMs") =>
    computeMedian(measurements.flatMap((measurement) => measurement[key] ?? []));
  const [decodeMs, columnsMs] = [getMedian("decodeMs"), getMedian("columnsMs")];
  return { ...last, downloadMs: getMedian("downloadMs") ?? 0, decodeMs, columnsMs };
}

const createMeasurement = ({ wireBytes, ms, response }: Download, format: string): Measurement => ({
  wireBytes,
  downloadMs: ms,
  format,
  headers: response.headers,
});

/** Runs the client's `load` on a fully buffered response, so that `decodeMs` excludes the download. */
export async function measureLoad(target: Target): Promise<{ measurement: Measurement; loaded: Loaded<unknown> }> {
  let download!: Download;
  let start = 0;
  const loaded = await load(target.url, {
    async fetch(_, init) {
      download = await downloadUrl(target, init?.headers);
      const buffered = replayResponse(download);
      start = performance.now();
      return buffered;
    },
  });
  const decodeMs = performance.now() - start;
  return { measurement: { ...createMeasurement(download, loaded.format), decodeMs }, loaded };
}

/** The listing names a schema only if it is published, but protobuf is offered only with one. */
export const hasSchema = ({ message, formats }: Benchmark["route"]): boolean =>
  message !== undefined || formats.some(({ name }) => name === "protobuf");

async function measureDecoding(benchmark: Benchmark, format: string, { response, bytes }: Download): Promise<Timing> {
  const decoder = decoders.get(format);
  if (!decoder) throw new Error("no decoder here");
  if (isPassedThrough(response)) throw new Error(`it is ${getMediaType(response)}`);
  if (format === "protobuf" && !benchmark.route.message) throw new Error("the schema is not published");
  const read =
    (await decoder.createBytesDecoder?.({ response, fetch: (link) => fetch(link, { signal: benchmark.signal }) })) ??
    readColumns;
  const start = performance.now();
  let data = read(bytes);
  let columnsMs: number | undefined;
  if (format === "arrow") {
    columnsMs = performance.now() - start;
    data = (data as Table).document();
  }
  const decodeMs = performance.now() - start;
  // Without a schema, Arrow has the same values as JSON, which the preview already has.
  if (format === "protobuf" || (format === "arrow" && hasSchema(benchmark.route))) benchmark.typed ??= { format, data };
  if (format === "json") benchmark.json = bytes;
  return { decodeMs, columnsMs };
}

async function measureFormat(benchmark: Benchmark, series: Series): Promise<Measurement> {
  const { format, mediaType } = series;
  if (format === LOAD) {
    const { measurement, loaded } = await measureLoad(benchmark);
    benchmark.loaded = loaded;
    return measurement;
  }
  // With JSON also accepted, a mismatch returns its reason in `Wireshift-Fallback`.
  const accept = format === "json" ? `${mediaType}` : `${mediaType}, application/json;q=0.5`;
  const download = await downloadUrl(benchmark, { accept });
  const reason = download.response.headers.get("wireshift-fallback");
  if (reason) throw new Error(`Sent as JSON instead. ${reason}`);
  const decoded = await measureDecoding(benchmark, format, download).catch((error) => {
    series.decodeError = getErrorMessage(error);
  });
  return { ...createMeasurement(download, format), ...decoded };
}

/**
 * Fills `seriesList`, calling `onProgress` before each measurement. Rejects on abort, or if the first request fails,
 * since every other series would fail with the same error.
 */
export async function runBenchmark(
  benchmark: Benchmark,
  onProgress: (round: number, format: string) => void,
): Promise<void> {
  for (let round = 1; round <= ROUND_COUNT; round++) {
    for (const series of benchmark.seriesList.filter(({ failure }) => !failure)) {
      onProgress(round, series.format);
      await waitForPaint();
      try {
        series.measurements.push(await measureFormat(benchmark, series));
      } catch (error) {
        benchmark.signal.throwIfAborted();
        if (benchmark.seriesList.every(({ measurements }) => measurements.length === 0)) throw error;
        series.failure = getErrorMessage(error);
      }
      benchmark.signal.throwIfAborted();
    }
  }
}
