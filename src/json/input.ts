import { Buffer } from "node:buffer";

/** Reserved at each end of the buffer, for `readEnclosed`. */
const PADDING_BYTES = 1;

/** The received bytes that are not yet parsed. */
export class InputBuffer {
  /** The document offset of the first unread byte. */
  position = 0;
  #buffer: Buffer = Buffer.alloc(0);
  #start = 0;
  #end = 0;

  get length(): number {
    return this.#end - this.#start;
  }

  get firstByte(): number {
    return this.#buffer[this.#start];
  }

  /** Copies `chunk`. The buffer grows by the unread length too, so that small chunks seldom cause a move. */
  append(chunk: Uint8Array): void {
    if (this.#end + chunk.length + PADDING_BYTES > this.#buffer.length) {
      const unread = this.#buffer.subarray(this.#start, this.#end);
      const requiredBytes = unread.length + chunk.length + 2 * PADDING_BYTES;
      if (requiredBytes > this.#buffer.length) this.#buffer = Buffer.allocUnsafe(requiredBytes + unread.length);
      this.#buffer.set(unread, PADDING_BYTES);
      [this.#start, this.#end] = [PADDING_BYTES, PADDING_BYTES + unread.length];
    }
    this.#buffer.set(chunk, this.#end);
    this.#end += chunk.length;
  }

  peek(length: number): Buffer {
    return this.#buffer.subarray(this.#start, Math.min(this.#end, this.#start + length));
  }

  consume(length: number): void {
    this.#start += length;
    this.position += length;
  }

  /**
   * Calls `read` with the next `length` bytes between `before` and `after`, which are written in place to avoid a copy.
   */
  readEnclosed<T>(before: number, length: number, after: number, read: (bytes: Buffer) => T): T {
    const bytes = this.#buffer.subarray(this.#start - 1, this.#start + length + 1);
    const next = bytes[length + 1];
    [bytes[0], bytes[length + 1]] = [before, after];
    try {
      return read(bytes);
    } finally {
      bytes[length + 1] = next;
    }
  }
}
