import { BebopView } from "bebop";
import { findMainArray } from "../../schema/entries.ts";
import type { MessageType, Schema } from "../../schema/model.ts";
import { findSkippedNumbers, formatRange, getReservedRanges } from "../../schema/retired.ts";
import type { RowSink } from "../../schema/rows.ts";
import { ChunkList, emitChunks } from "../chunk-list.ts";
import { checkFieldNumbers } from "../fixed-width.ts";
import { checkBufferedSize, createUnsupportedError, type Emit, type TypedFormat } from "../format.ts";
import { evolution } from "./evolution.ts";
import { printBop } from "./print.ts";
import { createValueCheck } from "./values.ts";
import { compileWriters, type Splice, type Write, type Writers } from "./writers.ts";

const FORMAT_NAME = "Bebop";
const MAX_FIELD_NUMBER = 255;

/** A Bebop field has no length prefix, so an older reader could not skip a field that later used a skipped number. */
function checkSkippedNumbers(message: MessageType): void {
  const gap = findSkippedNumbers(message.fields, getReservedRanges(message));
  if (!gap) return;
  const problem = `${message.fullName} skips ${formatRange(gap)}, and Bebop readers would misread a field added there later`;
  throw createUnsupportedError(problem, `add \`reserved ${formatRange(gap)};\``);
}

function createEncoder(schema: Schema, writers: Writers, emit: Emit): RowSink {
  const itemChunks = new ChunkList();
  const splice: Splice = { array: undefined, count: 0, byteLength: 0, offset: 0 };
  let scratch: Uint8Array = new Uint8Array(1024);

  /** BebopView is a singleton, so it keeps no state between calls. The result is valid until the next call. */
  function encodeValue<T>(write: Write<T>, value: T): Uint8Array {
    const view = BebopView.getInstance();
    // The only way to supply a buffer. `startWriting` resets it to 256 bytes, which would regrow for every batch.
    view.startReading(scratch);
    view.length = 0;
    try {
      write(view, value, splice);
      const bytes = view.toArray();
      scratch = new Uint8Array(bytes.buffer);
      return bytes;
    } finally {
      view.startWriting();
    }
  }

  return {
    writeItems(items) {
      itemChunks.add(encodeValue(writers.writeItems, items).slice());
      splice.count += items.length;
      checkBufferedSize(FORMAT_NAME, itemChunks.byteLength);
    },
    end(root) {
      splice.array = findMainArray(schema, root);
      splice.byteLength = itemChunks.byteLength;
      const bytes = encodeValue(writers.writeRoot, root);
      const [before, after] = [bytes.subarray(0, splice.offset), bytes.subarray(splice.offset)];
      emitChunks(FORMAT_NAME, emit, [before], itemChunks.chunks, [after]);
    },
  };
}

export const bebop: TypedFormat = {
  kind: "typed",
  name: "bebop",
  mediaTypes: ["application/bebop"],
  evolution,
  createValueCheck,
  compile(schema) {
    checkFieldNumbers(schema, MAX_FIELD_NUMBER, "Bebop's field index is one byte");
    for (const message of schema.messages) checkSkippedNumbers(message);
    const writers = compileWriters(schema);
    return { buffersOutput: true, createEncoder: (emit) => createEncoder(schema, writers, emit) };
  },
  derived: { extension: "bop", print: printBop },
};
