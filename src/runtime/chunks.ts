import { BLOCK_BYTES } from "../limits.ts";
import { sleep } from "./timeout.ts";

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** For a consumer that calls `next` itself. */
export async function* toAsyncGenerator(chunks: Chunks): AsyncGenerator<Uint8Array, void> {
  yield* chunks;
}

/** Empties `head` as it goes, so that each chunk can be freed once it has been consumed. */
export async function* prependChunks(head: Uint8Array[], rest: Chunks): AsyncGenerator<Uint8Array> {
  while (head.length > 0) yield head.shift() as Uint8Array;
  yield* rest;
}

/** Regroups chunks into full blocks and a last, shorter one. Each is valid only until the next is requested. */
export async function* toBlocks(chunks: Chunks): AsyncGenerator<Uint8Array> {
  let block = new Uint8Array();
  let filledBytes = 0;
  for await (const chunk of chunks) {
    for (let offset = 0; offset < chunk.length;) {
      const piece = chunk.subarray(offset, offset + BLOCK_BYTES - filledBytes);
      if (filledBytes + piece.length > block.length) {
        const larger = new Uint8Array(filledBytes === 0 ? piece.length : BLOCK_BYTES);
        larger.set(block.subarray(0, filledBytes));
        block = larger;
      }
      block.set(piece, filledBytes);
      filledBytes += piece.length;
      offset += piece.length;
      if (filledBytes < BLOCK_BYTES) continue;
      yield block;
      filledBytes = 0;
    }
  }
  if (filledBytes > 0) yield block.subarray(0, filledBytes);
}

/** Yields to the event loop after each `intervalBytes`. Work on bytes that are in memory would otherwise block it. */
export async function* yieldPeriodically(chunks: Chunks, intervalBytes: number): AsyncGenerator<Uint8Array> {
  let bytesSinceYield = 0;
  for await (const chunk of chunks) {
    for (let offset = 0; offset < chunk.length; offset += intervalBytes) {
      if (bytesSinceYield >= intervalBytes) {
        await sleep(0);
        bytesSinceYield = 0;
      }
      const piece = chunk.subarray(offset, offset + intervalBytes);
      bytesSinceYield += piece.length;
      yield piece;
    }
  }
}

export async function drainChunks(chunks: Chunks): Promise<void> {
  for await (const _ of chunks);
}
