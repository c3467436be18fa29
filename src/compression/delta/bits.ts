// zstd's bit stream (RFC 8878, section 4.1): written forwards, closed by a 1 bit, and read from the end.

import { WireshiftError } from "../../errors.ts";

export const createCorruptionError = (problem: string): WireshiftError =>
  new WireshiftError("malformed", `the delta is corrupt: ${problem}`);

export class BitWriter {
  private readonly bytes: Uint8Array;
  private offset: number;
  private pendingBits = 0;
  private pendingCount = 0;

  constructor(bytes: Uint8Array, offset: number) {
    this.bytes = bytes;
    this.offset = offset;
  }

  /** `width` is at most 25, which with seven pending bits fills an integer. */
  write(value: number, width: number): void {
    this.pendingBits |= value << this.pendingCount;
    for (this.pendingCount += width; this.pendingCount >= 8; this.pendingCount -= 8) {
      this.bytes[this.offset++] = this.pendingBits;
      this.pendingBits >>>= 8;
    }
  }

  /** Returns the offset after the stream. */
  close(): number {
    this.write(1, 8 - this.pendingCount);
    return this.offset;
  }
}

export class BitReader {
  private readonly bytes: Uint8Array;
  remainingBits: number;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
    this.remainingBits = (bytes.length - 1) * 8 + 31 - Math.clz32(bytes.at(-1) ?? 0);
  }

  read(width: number): number {
    this.remainingBits -= width;
    if (this.remainingBits < 0)
      throw createCorruptionError(`a block's sequences are truncated by ${-this.remainingBits} bits`);
    let word = 0;
    for (let offset = (this.remainingBits + width - 1) >> 3; offset >= this.remainingBits >> 3; offset--)
      word = (word << 8) | this.bytes[offset];
    return (word >>> (this.remainingBits & 7)) & ((1 << width) - 1);
  }
}
