// The blocks of a body that are in memory: a window that moves forward, whose blocks can be compressed in place.

import { Buffer } from "node:buffer";
import zlib from "node:zlib";

/** The heap that a block takes beside its bytes, which is most of it when an origin sends a few bytes at a time. */
export const BLOCK_OVERHEAD_BYTES = 200;
const MIN_COMPRESSIBLE_BYTES = 2048;
const ZSTD_OPTIONS = { params: { [zlib.constants.ZSTD_c_compressionLevel]: 1 } };

interface Block {
  bytes: Uint8Array;
  isCompressed: boolean;
}

const readBlock = ({ bytes, isCompressed }: Block): Uint8Array =>
  isCompressed ? zlib.zstdDecompressSync(bytes) : bytes;

export class BlockBuffer {
  /** Blocks `startIndex` up to, but not including, `endIndex` are in memory. */
  startIndex = 0;
  endIndex = 0;
  memoryBytes = 0;
  readonly #blocks: Block[] = [];
  /** `compress` has already seen the blocks before this one. */
  #compressIndex = 0;

  push(bytes: Uint8Array): void {
    this.#blocks.push({ bytes, isCompressed: false });
    this.endIndex++;
    this.memoryBytes += bytes.length + BLOCK_OVERHEAD_BYTES;
  }

  get(index: number): Uint8Array {
    return readBlock(this.#blocks[index - this.startIndex]);
  }

  concat(): Uint8Array {
    return Buffer.concat(this.#blocks.map(readBlock));
  }

  dropBefore(index: number): void {
    for (; this.startIndex < index; this.startIndex++)
      this.memoryBytes -= (this.#blocks.shift() as Block).bytes.length + BLOCK_OVERHEAD_BYTES;
  }

  /** Returns the number of bytes freed. Any request may call it, since it does no I/O. */
  compress(): number {
    const previousBytes = this.memoryBytes;
    for (const block of this.#blocks.slice(Math.max(0, this.#compressIndex - this.startIndex))) {
      if (block.bytes.length < MIN_COMPRESSIBLE_BYTES) continue;
      // The result is copied because it may be a small view of a larger buffer.
      const bytes = new Uint8Array(zlib.zstdCompressSync(block.bytes, ZSTD_OPTIONS));
      this.memoryBytes += bytes.length - block.bytes.length;
      Object.assign(block, { bytes, isCompressed: true });
    }
    this.#compressIndex = this.endIndex;
    return previousBytes - this.memoryBytes;
  }
}
