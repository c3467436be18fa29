import { checkBufferedSize, type Emit } from "./format.ts";

/** Encoded chunks that are buffered until the end. They are never concatenated, which would double the memory. */
export class ChunkList {
  byteLength = 0;
  readonly chunks: Uint8Array[] = [];

  add(chunk: Uint8Array): void {
    this.chunks.push(chunk);
    this.byteLength += chunk.length;
  }
}

/** Emits the chunks and empties `chunkLists`, so that each chunk can be garbage-collected once it is sent. */
export function emitChunks(formatName: string, emit: Emit, ...chunkLists: Uint8Array[][]): void {
  const chunks = chunkLists.flatMap((list) => list.splice(0));
  const byteLength = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  checkBufferedSize(formatName, byteLength);
  for (const chunk of chunks) emit(chunk);
}
