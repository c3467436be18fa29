// The pipeline: read, apply a view, conform, encode. The Worker, the WarmStore and the command line all run this one.

import { hasCode } from "../errors.ts";
import type { Emit, Format, TableEncoding } from "../formats/format.ts";
import { compilePack } from "../formats/protobuf/index.ts";
import { formats } from "../formats/registry.ts";
import { createValidatingSink } from "../json/exact.ts";
import { createJsonPrinter } from "../json/print.ts";
import { JsonReader } from "../json/reader.ts";
import type { JsonSink } from "../json/value.ts";
import { BATCH_BYTES, BLOCK_BYTES } from "../limits.ts";
import { type Chunks, toBlocks, yieldPeriodically } from "../runtime/chunks.ts";
import { retainHiddenClasses } from "../runtime/hidden-classes.ts";
import { type ConformOptions, compileConformer } from "../schema/conform.ts";
import type { Schema } from "../schema/model.ts";
import { RowAssembler } from "../schema/rows.ts";
import { ViewSink } from "../views/sink.ts";
import type { View } from "../views/view.ts";
import { inferTableTypes } from "./infer-table.ts";

type SinkFactory = (emit: Emit, lowMemory?: boolean) => JsonSink;

/** A format compiled for one route. */
export interface Transcoder {
  format: Format;
  /** Whether it buffers its output until the end. */
  buffersOutput: boolean;
  /** Absent for JSON, which without a view is the input itself, and with `inferredTable`. */
  createSink?: SinkFactory;
  /** How to encode a table whose types are inferred from the document. */
  inferredTable?: TableEncoding;
  /** As in `Codec`. */
  bufferBytes?: number;
}

export interface Transcoders {
  available: Map<string, Transcoder>;
  /** Why each of the other formats is unavailable. */
  unavailable: Map<string, string>;
}

/** Keeps one unused pipeline from the first use on, so that V8 keeps the code of all of them optimized. */
function withRetainedPipeline(createSink: SinkFactory): SinkFactory {
  return (emit, lowMemory) => {
    retainHiddenClasses(createSink, () => new JsonReader(createSink(() => {})));
    return createSink(emit, lowMemory);
  };
}

/** Generates code, so a Worker must call it during start-up. */
export function compileTranscoders(
  schema: Schema | undefined,
  options: ConformOptions = {},
  requestedFormats: readonly Format[] = formats,
): Transcoders {
  const available = new Map<string, Transcoder>();
  const unavailable = new Map<string, string>();
  const conformer = schema && compileConformer(schema, options, compilePack(schema));
  for (const format of requestedFormats) {
    if (format.kind === "verbatim") {
      available.set(format.name, { format, buffersOutput: false });
    } else if (format.kind === "plain") {
      const createSink = withRetainedPipeline((emit, lowMemory) =>
        createValidatingSink(format.createEncoder(emit, lowMemory)),
      );
      available.set(format.name, { format, buffersOutput: format.buffersOutput, createSink });
    } else if (!schema && format.table) {
      // The input is kept between the two passes, and the memory budget meters it like a buffered output.
      const { table } = format;
      available.set(format.name, { format, buffersOutput: true, bufferBytes: table.bufferBytes, inferredTable: table });
    } else if (!schema || !conformer) {
      unavailable.set(format.name, "it needs a schema");
    } else {
      try {
        const codec = format.compile(schema);
        const createSink = withRetainedPipeline(
          (emit) => new RowAssembler(schema, conformer, codec.createEncoder(emit)),
        );
        available.set(format.name, {
          format,
          buffersOutput: codec.buffersOutput,
          bufferBytes: codec.bufferBytes,
          createSink,
        });
      } catch (error) {
        if (!hasCode(error, "unsupported")) throw error;
        unavailable.set(format.name, error.message);
      }
    }
  }
  return { available, unavailable };
}

/** Empties `chunks` from the front, in slices of at most BLOCK_BYTES, so that each chunk can be freed once it is consumed. */
function* drainBlocks(chunks: Uint8Array[]): Generator<Uint8Array> {
  for (let chunk = chunks.shift(); chunk; chunk = chunks.shift()) {
    for (let offset = 0; offset < chunk.length; offset += BLOCK_BYTES)
      yield chunk.subarray(offset, offset + BLOCK_BYTES);
  }
}

/** The second pass over a table reads from memory, so it yields to the event loop after this much input. */
const REPLAY_YIELD_BYTES = 4 * BLOCK_BYTES;

export interface TranscodeOptions {
  /** Yields this view of the document. A typed format's transcoder must then be compiled from the view's schema. */
  view?: View;
  /** Called once the whole document has been read, with those of the view's paths that matched nothing: often none. */
  onUnmatched?(paths: string[]): void;
  /** Use as little memory as possible, at some cost in size. */
  lowMemory?: boolean;
  /** Observes the encoder's output before it is yielded. */
  onEmit?: Emit;
  /** Lets tests put batch boundaries at every offset. */
  batchBytes?: number;
}

/**
 * Yields the document in the transcoder's format. Throws "malformed" or "mismatch", perhaps after some output, which
 * must then not be treated as complete.
 */
export async function* transcode(
  json: Chunks,
  transcoder: Transcoder,
  options: TranscodeOptions = {},
): AsyncGenerator<Uint8Array> {
  const { format, inferredTable, createSink } = transcoder;
  if (!inferredTable && !format.isPrecompressed) return yield* readDocument(json, createSink, options);
  // The order of integer-like keys depends on batch boundaries. Ranges need stable bytes, so the boundaries are fixed.
  const { view, onUnmatched, onEmit, batchBytes } = options;
  if (!inferredTable) return yield* readDocument(toBlocks(json), createSink, { view, onUnmatched, onEmit, batchBytes });
  const input = view ? readDocument(toBlocks(json), undefined, { view, onUnmatched }) : json;
  const secondPass = await inferTableTypes(input, format.name, inferredTable);
  yield* readDocument(yieldPeriodically(secondPass.json, REPLAY_YIELD_BYTES), secondPass.createSink, {
    onEmit,
    batchBytes,
  });
}

/** Yields the output of a sink from `createSink`, or JSON if that is undefined. */
async function* readDocument(
  json: Chunks,
  createSink: SinkFactory | undefined,
  { view, onUnmatched, onEmit, lowMemory, batchBytes = lowMemory ? BATCH_BYTES / 4 : BATCH_BYTES }: TranscodeOptions,
): AsyncGenerator<Uint8Array> {
  const output: Uint8Array[] = [];
  const emit: Emit = (bytes, textBytes) => {
    output.push(bytes);
    onEmit?.(bytes, textBytes);
  };
  const viewSink = view && new ViewSink(view, createSink?.(emit, lowMemory) ?? createJsonPrinter(emit));
  const jsonSink = viewSink ?? createSink?.(emit, lowMemory);
  const reader = new JsonReader(jsonSink, batchBytes);
  for await (const chunk of json) {
    for (const block of drainBlocks([chunk])) {
      reader.write(block);
      if (!jsonSink) output.push(block);
      yield* drainBlocks(output);
    }
  }
  reader.end();
  if (viewSink) onUnmatched?.(viewSink.unmatched);
  yield* drainBlocks(output);
}

/** Throws "malformed" unless the chunks are one JSON document. */
export function checkSyntax(json: Iterable<Uint8Array>): void {
  const reader = new JsonReader();
  for (const chunk of json) reader.write(chunk);
  reader.end();
}
