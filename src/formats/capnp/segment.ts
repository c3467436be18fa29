// Uses capnp-es's segment and pointer encoders without its struct and list classes, which allocate several objects per
// field and fail after eight million.

import { ListElementSize, Message, type ObjectSize, type Pointer, utils } from "capnp-es";
import { MAX_BUFFERED_OUTPUT_BYTES } from "../../limits.ts";
import { checkBufferedSize } from "../format.ts";

export const FORMAT_NAME = "Cap'n Proto";
export const WORD_BYTES = 8;

/** The offset of a struct with no fields. With 0 its pointer would be null. */
const EMPTY_STRUCT_OFFSET = -1;

/** Offsets are in bytes. A method with a `pointer` parameter allocates an object and writes a pointer to it there. */
export class SegmentWriter {
  length = 0;
  #bytes = new Uint8Array(1024);
  readonly segment: Pointer["segment"] = new Message(this.#bytes.buffer, false, true).getSegment(0);
  readonly #cursor = { segment: this.segment, byteOffset: 0 } as Pointer;

  /** Rounds `byteCount` up to whole zeroed words, and returns their offset. */
  allocate(byteCount: number): number {
    const offset = this.length;
    this.length += Math.ceil(byteCount / WORD_BYTES) * WORD_BYTES;
    if (this.length > this.#bytes.length) this.#grow();
    return offset;
  }

  initStruct(pointer: number, size: ObjectSize): number {
    const offset = this.allocate(size.dataByteLength + size.pointerLength * WORD_BYTES);
    const wordOffset = offset === this.length ? EMPTY_STRUCT_OFFSET : getWordOffset(pointer, offset);
    utils.setStructPointer(wordOffset, size, this.#moveCursor(pointer));
    return offset;
  }

  /** `size` is the size of one item, for a list of structs. Returns the offset of the first item. */
  initList(pointer: number, kind: ListElementSize, count: number, byteCount: number, size?: ObjectSize): number {
    utils.setListPointer(getWordOffset(pointer, this.length), kind, count, this.#moveCursor(pointer), size);
    if (size) utils.setStructPointer(count, size, this.#moveCursor(this.allocate(WORD_BYTES)));
    return this.allocate(byteCount);
  }

  /** `terminatorBytes` is 1 for text, which ends with a zero byte, and 0 for data. */
  writeBlob(pointer: number, bytes: Uint8Array, terminatorBytes: number): void {
    const byteCount = bytes.length + terminatorBytes;
    const offset = this.initList(pointer, ListElementSize.BYTE, byteCount, byteCount);
    this.#bytes.set(bytes, offset);
  }

  setBit(offset: number, bit: number, value: boolean): void {
    if (value) this.#bytes[offset + (bit >>> 3)] |= 1 << (bit & 7);
  }

  /** The result is valid until the next write. */
  getBytes(): Uint8Array {
    return this.#bytes.subarray(0, this.length);
  }

  clear(): void {
    this.getBytes().fill(0);
    this.length = 0;
  }

  #moveCursor(byteOffset: number): Pointer {
    this.#cursor.byteOffset = byteOffset;
    return this.#cursor;
  }

  #grow(): void {
    checkBufferedSize(FORMAT_NAME, this.length);
    const bytes = new Uint8Array(Math.min(Math.max(this.length, this.#bytes.length * 2), MAX_BUFFERED_OUTPUT_BYTES));
    bytes.set(this.#bytes);
    this.#bytes = bytes;
    this.segment.replaceBuffer(bytes.buffer);
  }
}

function getWordOffset(pointer: number, target: number): number {
  return (target - pointer) / WORD_BYTES - 1;
}

/** Adds `byteCount` to the pointer at `offset`. Skips null and empty-struct pointers, whose high half is 0. */
export function relocatePointer(view: DataView, offset: number, byteCount: number): void {
  const low = view.getInt32(offset, true);
  if (view.getInt32(offset + 4, true) !== 0) view.setInt32(offset, low + ((byteCount / WORD_BYTES) << 2), true);
}
