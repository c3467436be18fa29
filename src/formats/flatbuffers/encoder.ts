// One Builder for the whole document would double its buffer, to 96 MB for a 33 MB response. Offsets are relative, so
// the Builder is flushed into chunks instead, which are emitted in this order:
//
//   the root and everything outside the main list | the main vector | its items, the last chunk first

import { Builder } from "flatbuffers";
import type { MainListRef } from "../../schema/code.ts";
import { findMainArray, getMainListField } from "../../schema/entries.ts";
import type { Schema, Value } from "../../schema/model.ts";
import type { RowSink } from "../../schema/rows.ts";
import { ChunkList, emitChunks } from "../chunk-list.ts";
import { getPrimitive } from "../fixed-width.ts";
import { checkBufferedSize, type Emit } from "../format.ts";
import { getInlineBytes } from "./tables.ts";
import type { Writers } from "./writers.ts";

const FORMAT_NAME = "FlatBuffers";
/** Each chunk has its own vtables, which also bounds the Builder's linear search among them. */
const CHUNK_BYTES = 64 * 1024;
const ALIGNMENT = 8;
const OFFSET_BYTES = 4;

/** Removes and returns the bytes that `builder` has written. */
function takeChunk(builder: Builder): Uint8Array {
  const buffer = builder.dataBuffer().bytes();
  const chunk = buffer.slice(buffer.length - builder.offset());
  builder.clear();
  return chunk;
}

/** Converts each element from a distance from the end of the document to a relative offset. */
function relocateOffsets(vector: ChunkList, bytesAfterVector: number): void {
  let distanceFromEnd = vector.byteLength + bytesAfterVector;
  for (const chunk of vector.chunks) {
    const view = new DataView(chunk.buffer);
    for (let offset = 0; offset < chunk.length; offset += OFFSET_BYTES, distanceFromEnd -= OFFSET_BYTES) {
      view.setUint32(offset, distanceFromEnd - view.getUint32(offset, true), true);
    }
  }
}

export function createEncoder(schema: Schema, writers: Writers, emit: Emit): RowSink {
  const itemType = getMainListField(schema)?.type ?? schema.root;
  const isInline = getPrimitive(itemType) !== undefined;
  const elementBytes = getInlineBytes(itemType);
  const builder = new Builder();
  const main: MainListRef = { array: undefined, offset: 0 };
  const vector = new ChunkList();
  const targets = new ChunkList();
  /** Elements not yet in `vector`: scalars, or the items' distances from the end of the document. */
  const pendingElements: Value[] = [];
  let itemCount = 0;

  function flushChunk(): void {
    builder.prep(ALIGNMENT, 0);
    targets.add(takeChunk(builder));
    for (const element of pendingElements.splice(0).reverse()) {
      if (isInline) writers.writeItem(builder, element, main);
      else builder.addInt32(element as number);
    }
    vector.add(takeChunk(builder));
    checkBufferedSize(FORMAT_NAME, targets.byteLength + vector.byteLength);
  }

  return {
    writeItems(items) {
      for (const item of items) {
        pendingElements.push(isInline ? item : targets.byteLength + writers.writeItem(builder, item, main));
        if (builder.offset() + pendingElements.length * elementBytes >= CHUNK_BYTES) flushChunk();
      }
      itemCount += items.length;
    },
    end(root) {
      flushChunk();
      const padding = new Uint8Array(-vector.byteLength & (ALIGNMENT - 1));
      if (!isInline) relocateOffsets(vector, padding.length + targets.byteLength);
      builder.startVector(0, itemCount, ALIGNMENT);
      main.offset = builder.endVector();
      main.array = findMainArray(schema, root);
      builder.finish(writers.writeRoot(builder, root, main));
      emitChunks(FORMAT_NAME, emit, [builder.asUint8Array()], vector.chunks, [padding], targets.chunks.reverse());
    },
  };
}
