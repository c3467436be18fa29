// The interfaces that every format implements.

import { mismatch, WireshiftError } from "../errors.ts";
import type { JsonSink } from "../json/value.ts";
import { MAX_BUFFERED_OUTPUT_BYTES } from "../limits.ts";
import type { Field, Schema } from "../schema/model.ts";
import type { RowSink } from "../schema/rows.ts";
import type { Evolution } from "./evolution.ts";
import type { Table, TableSink } from "./table/table.ts";

/**
 * Receives the next output and takes ownership of it: the encoder must not write to `bytes` again. A format that is
 * negotiated by size passes `textBytes`, the approximate JSON size encoded so far, if its output may be the larger.
 */
export type Emit = (bytes: Uint8Array, textBytes?: number) => void;

interface FormatIdentity {
  /** As in `?_format=` and the `formats` option. */
  name: string;
  /** Lower case, the registered or most common one first. */
  mediaTypes: readonly string[];
  /** The version that it writes, for a format whose clients list the versions that they read, as in `;v=1`. */
  version?: number;
  /** Whether it compresses its own contents, so that it gets no content coding. */
  isPrecompressed?: boolean;
}

/** The origin's bytes, unchanged. */
export interface VerbatimFormat extends FormatIdentity {
  kind: "verbatim";
}

/** Has the structure of the JSON, and needs no schema. Its encoder receives only values that it can represent. */
export interface PlainFormat extends FormatIdentity {
  kind: "plain";
  /** Whether it buffers its whole output until the end, which counts against the memory budget. */
  buffersOutput: boolean;
  /** Whether a client that accepts both this format and JSON gets the smaller of the two. */
  negotiatesBySize?: boolean;
  /** With `lowMemory` the encoder buffers less input before it writes, and its output is larger. */
  createEncoder(emit: Emit, lowMemory?: boolean): JsonSink;
}

/** A format compiled for one schema. Encoders of one codec run interleaved, so they share no state. */
export interface Codec {
  buffersOutput: boolean;
  /** How many bytes an encoder buffers before it writes, if that is more than one batch. */
  bufferBytes?: number;
  /** The output must not depend on how the values are split into batches. */
  createEncoder(emit: Emit): RowSink;
}

/** Throws a mismatch if the format cannot represent `value`. */
export type ValueCheck = (value: never) => unknown;

export interface TableEncoding {
  /** As in `Codec`. */
  bufferBytes: number;
  /** Generates no code, so a request may call it. */
  createEncoder(table: Table, emit: Emit): TableSink;
}

export interface TypedFormat extends FormatIdentity {
  kind: "typed";
  /** Runs at start-up, the only time that code may be generated. Throws "unsupported" with the reason. */
  compile(schema: Schema): Codec;
  /** The schema in the format's own language, for formats that have one. Called only if `compile` succeeded. */
  derived?: { extension: string; print(schema: Schema): string };
  evolution: Evolution;
  /** For a format that is one table. Without a schema, the table's types are inferred from the document. */
  table?: TableEncoding;
  /** Returns the encoder's check for `field`, if it has one, so that `wireshift check` can count every rejected value. */
  createValueCheck?(field: Field): ValueCheck | undefined;
}

export type Format = VerbatimFormat | PlainFormat | TypedFormat;

export const negotiatesBySize = (format: Format): boolean =>
  format.kind === "plain" && format.negotiatesBySize === true;

export const createUnsupportedError = (problem: string, detail: string): WireshiftError =>
  new WireshiftError("unsupported", `${problem}: ${detail}`);

/** Every encoder that buffers its output calls this as the output grows. */
export function checkBufferedSize(formatName: string, byteCount: number): void {
  if (byteCount <= MAX_BUFFERED_OUTPUT_BYTES) return;
  const expected = `at most ${MAX_BUFFERED_OUTPUT_BYTES} bytes as ${formatName}, which cannot stream`;
  throw mismatch(expected, "more (request a streaming format, such as cbor)");
}
