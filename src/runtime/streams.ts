// Converts between the runtime's streams and iterables of chunks.

import { BLOCK_BYTES } from "../limits.ts";
import type { Chunks } from "./chunks.ts";
import { withTimeout } from "./timeout.ts";

const SMALL_READ_BYTES = 16 * 1024;

export interface ReadOptions {
  /** Wraps each read, to add a timeout and to translate its error. */
  wrapRead?<T>(read: Promise<T>): Promise<T>;
  /** Whether a whole block may be allocated for a read. Many readers that all wait would hold one each. */
  useLargeBuffers?(): boolean;
}

/** Yields whatever has arrived, up to a block at a time. The default reader gives 4 KB at most, and is much slower. */
export async function* readChunks(
  stream: ReadableStream,
  { wrapRead, useLargeBuffers }: ReadOptions = {},
): AsyncGenerator<Uint8Array> {
  const reader = stream.getReader({ mode: "byob" });
  try {
    // Most bodies are small, and should not pay for a whole block.
    for (let buffer = new Uint8Array(SMALL_READ_BYTES); ;) {
      const capacity = buffer.length;
      const read = reader.read(buffer);
      const { value, done } = await (wrapRead ? wrapRead(read) : read);
      if (done) return;
      const isFull = value.length === capacity;
      // A view of a buffer would keep all of it alive.
      yield isFull ? value : value.slice();
      const size = useLargeBuffers?.() === false ? SMALL_READ_BYTES : isFull ? BLOCK_BYTES : capacity;
      buffer = isFull || size !== capacity ? new Uint8Array(size) : new Uint8Array(value.buffer);
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

export interface BodyStream {
  body: ReadableStream;
  /** Settles when the body has been read, or abandoned. */
  sent: Promise<void>;
}

/**
 * Streams `chunks` with backpressure. An error aborts the stream, so that no reader mistakes a prefix for the whole body.
 * With `stallMs`, so does a reader that reads nothing for that long.
 */
export function createBodyStream(chunks: Chunks, length: number | undefined, stallMs?: number): BodyStream {
  const { readable, writable } = length === undefined ? new IdentityTransformStream() : new FixedLengthStream(length);
  const writer = writable.getWriter();
  async function writeChunks(): Promise<void> {
    for await (const chunk of chunks) {
      const written = writer.write(chunk);
      await (stallMs
        ? withTimeout(written, stallMs, () => Promise.reject(new Error(`no read for ${stallMs} ms`)))
        : written);
    }
    await writer.close();
  }
  return { body: readable, sent: writeChunks().catch((error) => void writer.abort(error).catch(() => {})) };
}

/** An unread body holds a connection open. */
export function discardBody(body: ReadableStream | null | undefined): void {
  if (!body?.locked) body?.cancel().catch(() => {});
}
