// A list's elements are contiguous, so each batch is split into its elements and the objects that they point to. The
// message is one segment, emitted as chunks in this order:
//
//   the root and everything outside the main list | the elements of every batch | the pointer targets of every batch

import type { MainListRef } from "../../schema/code.ts";
import { findMainArray } from "../../schema/entries.ts";
import type { Schema, Value } from "../../schema/model.ts";
import type { RowSink } from "../../schema/rows.ts";
import { ChunkList, emitChunks } from "../chunk-list.ts";
import { checkBufferedSize, type Emit } from "../format.ts";
import { FORMAT_NAME, relocatePointer, SegmentWriter, WORD_BYTES } from "./segment.ts";
import type { Writers } from "./writers.ts";

const WORD_BITS = 64;

export function createEncoder(schema: Schema, writers: Writers, emit: Emit): RowSink {
  const { kind, bits, pointerCount, size } = writers.element;
  const itemsPerWord = Math.ceil(WORD_BITS / (bits || WORD_BITS));
  const writer = new SegmentWriter();
  const main: MainListRef = { array: undefined, offset: 0 };
  const elements = new ChunkList();
  const targets = new ChunkList();
  /** Items narrower than a word that do not fill one yet. */
  let pendingItems: Value[] = [];
  let itemCount = 0;

  /** Buffers the first `count` items. The rest are encoded too, so that an invalid one fails in its own batch. */
  function bufferItems(items: Value[], count: number): void {
    const elementsStart = writer.allocate((items.length * bits) / 8);
    const targetsStart = writer.length;
    writers.writeItems(writer, elementsStart, items, main);
    elements.add(writer.getBytes().slice(elementsStart, Math.ceil((count * bits) / WORD_BITS) * WORD_BYTES));
    targets.add(writer.getBytes().slice(targetsStart));
    writer.clear();
    itemCount += count;
    // Empty structs have no bytes, but readers count a word for each against their traversal limit.
    checkBufferedSize(FORMAT_NAME, bits === 0 ? itemCount * WORD_BYTES : elements.byteLength + targets.byteLength);
  }

  /** In the output, later elements and earlier targets lie between a batch's elements and their targets. */
  function relocatePointers(): void {
    const itemBytes = bits / 8;
    let distance = elements.byteLength;
    for (const [batch, chunk] of elements.chunks.entries()) {
      const view = new DataView(chunk.buffer);
      distance -= chunk.length;
      for (let end = itemBytes; end <= chunk.length; end += itemBytes) {
        for (let offset = end - pointerCount * WORD_BYTES; offset < end; offset += WORD_BYTES)
          relocatePointer(view, offset, distance);
      }
      distance += targets.chunks[batch].length;
    }
  }

  return {
    writeItems(items) {
      const allItems = pendingItems.concat(items);
      const alignedCount = allItems.length - (allItems.length % itemsPerWord);
      bufferItems(allItems, alignedCount);
      pendingItems = allItems.slice(alignedCount);
    },
    end(root) {
      bufferItems(pendingItems, pendingItems.length);
      if (pointerCount > 0) relocatePointers();
      const header = writer.allocate(WORD_BYTES);
      main.array = findMainArray(schema, root);
      writers.writeRoot(writer, writer.allocate(WORD_BYTES), root, main);
      if (main.offset > 0) writer.initList(main.offset, kind, itemCount, 0, size);
      // The header is the segment count minus one, then each segment's size in words.
      writer.segment.setUint32(header + 4, (writer.length + elements.byteLength + targets.byteLength) / WORD_BYTES - 1);
      emitChunks(FORMAT_NAME, emit, [writer.getBytes()], elements.chunks, targets.chunks);
    },
  };
}
