// The buffers of the record batch being built.

import { mismatch } from "../../errors.ts";
import { getHigh32, getLow32 } from "../fixed-width.ts";
import { getMaxUtf8Bytes, writeUtf8 } from "../utf8.ts";

/** A record batch ends once it reaches this size. It is large because only a one-batch stream is zero-copy. */
export const RECORD_BATCH_BYTES: number = 4 * 1024 * 1024;
/** A null takes as many bytes as a value, so a small JSON record can become a very large row. */
const MAX_RECORD_BATCH_BYTES = 28 * 1024 * 1024;

const MIN_GROWTH_BYTES = 256;
const EMPTY_ARRAY = new Uint8Array();
const EMPTY_VIEW = new DataView(EMPTY_ARRAY.buffer);

/** Shared by all columns of a table. */
export class MemoryUsage {
  bytes = 0;
}

/** A growable buffer that is reused for the next batch. */
export class ByteBuffer {
  array: Uint8Array = EMPTY_ARRAY;
  length = 0;
  #view = EMPTY_VIEW;
  readonly #usage: MemoryUsage;

  constructor(usage: MemoryUsage) {
    this.#usage = usage;
  }

  /** Appends `count` uninitialized bytes and returns their offset. A negative `count` truncates. May replace `array`. */
  allocate(count: number): number {
    const start = this.length;
    this.length += count;
    this.#usage.bytes += count;
    if (this.length > this.array.length) this.#grow();
    return start;
  }

  #grow(): void {
    if (this.#usage.bytes > MAX_RECORD_BATCH_BYTES) {
      throw mismatch(`at most ${MAX_RECORD_BATCH_BYTES} bytes in one Arrow record batch`, "a record that exceeds it");
    }
    const growthBytes = Math.max(MIN_GROWTH_BYTES, Math.min(this.length, RECORD_BATCH_BYTES / 2));
    const larger = new Uint8Array(this.length + growthBytes);
    larger.set(this.array);
    this.array = larger;
    this.#view = new DataView(larger.buffer);
  }

  /** Also writes unsigned values, which have the same bits. */
  writeInt32(value: number): void {
    const offset = this.allocate(4);
    this.#view.setInt32(offset, value, true);
  }

  writeInt64(value: number | bigint): void {
    const offset = this.allocate(8);
    this.#view.setInt32(offset, getLow32(value), true);
    this.#view.setInt32(offset + 4, getHigh32(value), true);
  }

  writeFloat32(value: number): void {
    const offset = this.allocate(4);
    this.#view.setFloat32(offset, value, true);
  }

  writeFloat64(value: number): void {
    const offset = this.allocate(8);
    this.#view.setFloat64(offset, value, true);
  }

  writeBytes(value: Uint8Array): void {
    const offset = this.allocate(value.length);
    this.array.set(value, offset);
  }

  writeString(value: string): void {
    const maxBytes = getMaxUtf8Bytes(value);
    const offset = this.allocate(maxBytes);
    this.allocate(writeUtf8(value, this.array, offset) - maxBytes);
  }

  /** Empties the buffer and returns a view of its content, valid until the next write. */
  flush(): Uint8Array {
    const content = this.array.subarray(0, this.length);
    // Otherwise every column would retain the capacity of its largest batch.
    if (this.array.length > 4 * this.length || this.length > 2 * RECORD_BATCH_BYTES) {
      this.array = EMPTY_ARRAY;
      this.#view = EMPTY_VIEW;
    }
    this.length = 0;
    return content;
  }
}

/** A bitmap, least significant bit first. */
export class Bitmap {
  length = 0;
  zeroCount = 0;
  readonly #buffer: ByteBuffer;

  constructor(usage: MemoryUsage) {
    this.#buffer = new ByteBuffer(usage);
  }

  push(bit: boolean): void {
    const index = this.length++;
    if (index % 8 === 0) {
      const offset = this.#buffer.allocate(1);
      this.#buffer.array[offset] = 0;
    }
    if (bit) this.#buffer.array[index >> 3] |= 1 << (index % 8);
    else this.zeroCount++;
  }

  flush(): Uint8Array {
    this.length = 0;
    this.zeroCount = 0;
    return this.#buffer.flush();
  }
}

/** Appends the end offset of a list, map, string or bytes value. Arrow's offsets start with a zero. */
export function pushOffset(offsets: ByteBuffer, end: number): void {
  if (offsets.length === 0) offsets.writeInt32(0);
  offsets.writeInt32(end);
}

export function flushOffsets(offsets: ByteBuffer): { length: number; offsets: Int32Array } {
  if (offsets.length === 0) offsets.writeInt32(0);
  const { buffer, length } = offsets.flush();
  return { length: length / 4 - 1, offsets: new Int32Array(buffer, 0, length / 4) };
}
