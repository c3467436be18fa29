import type { Pack } from "../../schema/conform.ts";
import type { MessageType, Row, Schema, Value } from "../../schema/model.ts";
import type { RowSink } from "../../schema/rows.ts";
import { ChunkList, emitChunks } from "../chunk-list.ts";
import { checkBufferedSize, type Emit, type TypedFormat } from "../format.ts";
import { evolution } from "./evolution.ts";
import { printProto } from "./print.ts";
import { RowWriter } from "./row-writer.ts";
import { compileWriters, encodeFrame, encodeValue, type Write, type Writers } from "./writers.ts";

const BUFFERED_FORMAT_NAME = "protobuf with a nested main list";
/** A packed main list is emitted in runs of this many numbers, which decoders concatenate. */
const PACKED_RUN_LENGTH = 65_536;

/**
 * The main list is written first and the other fields after it, an order that protobuf allows. A list inside a nested
 * message is buffered until that message's length is known. Repeating the message per batch would stream, and is legal,
 * but some decoders then keep only the last occurrence.
 */
function createEncoder(schema: Schema, writers: Writers, emit: Emit): RowSink {
  const writer = new RowWriter();
  const ancestorFields = schema.mainList.slice(0, -1);
  const isPacked = schema.mainList.at(-1)?.packed;
  const run: Value[] = [];
  const buffered = new ChunkList();

  function bufferChunk(bytes: Uint8Array): void {
    buffered.add(bytes);
    checkBufferedSize(BUFFERED_FORMAT_NAME, buffered.byteLength);
  }

  const writeItems = (items: Value[]): void =>
    (ancestorFields.length > 0 ? bufferChunk : emit)(encodeValue(writer, writers.writeItems, items));
  const encodeMessage = (message: MessageType, row: Row): Uint8Array =>
    encodeValue(writer, writers.messages.get(message) as Write<Row>, row);

  /** Frames the main list's ancestors, innermost first, and removes each from its parent so that it is written once. */
  function frameAncestors(parent: MessageType, parentRow: Row, depth: number): void {
    const field = ancestorFields[depth];
    const index = parent.fields.indexOf(field);
    const row = parentRow[index] as Row | undefined;
    if (!row) return;
    parentRow[index] = undefined;
    frameAncestors(field.type as MessageType, row, depth + 1);
    bufferChunk(encodeMessage(field.type as MessageType, row));
    const [before, after] = encodeFrame(field, buffered.byteLength);
    buffered.chunks.unshift(before);
    buffered.byteLength += before.length;
    bufferChunk(after);
  }

  return {
    writeItems(items) {
      if (!isPacked) writeItems(items);
      else for (const item of items) if (run.push(item) === PACKED_RUN_LENGTH) writeItems(run.splice(0));
    },
    end(root) {
      if (run.length > 0) writeItems(run);
      frameAncestors(schema.root, root, 0);
      emitChunks(BUFFERED_FORMAT_NAME, emit, buffered.chunks);
      emit(encodeMessage(schema.root, root));
    },
  };
}

export const protobuf: TypedFormat = {
  kind: "typed",
  name: "protobuf",
  mediaTypes: ["application/protobuf", "application/x-protobuf"],
  evolution,
  compile(schema) {
    const writers = compileWriters(schema, schema.messages);
    return { buffersOutput: schema.mainList.length > 1, createEncoder: (emit) => createEncoder(schema, writers, emit) };
  },
  derived: { extension: "proto", print: (schema) => printProto(schema) },
};

/** Encodes the content of `google.protobuf.Any` values. */
export function compilePack(schema: Schema): Pack {
  const writers = schema.packable.length > 0 ? compileWriters(schema, schema.packable) : undefined;
  return (message, row) => encodeValue(new RowWriter(), writers?.messages.get(message) as Write<Row>, row);
}
