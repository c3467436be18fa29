// A string too long for a batch is parsed in chunks. Parsed whole, it would be in memory as bytes, text and value.

import { BACKSLASH, COLON, isSpace, QUOTE } from "./scan.ts";
import type { Batch, JsonSink, TextSink } from "./value.ts";

const LETTER_U = 0x75;
/** Bytes by which a chunk may exceed its size to complete an escape or a character. */
export const MAX_CHUNK_OVERRUN = 6;

/**
 * Returns the offset of the closing quote, or of the first character boundary at or past `minEnd` if that is earlier.
 */
export function findChunkEnd(window: Uint8Array, start: number, minEnd: number): number {
  let position = start;
  while (position < minEnd && window[position] !== QUOTE)
    position += window[position] !== BACKSLASH ? 1 : window[position + 1] === LETTER_U ? 6 : 2;
  while (position < minEnd + 3 && (window[position] & 0xc0) === 0x80) position++;
  return Math.min(position, window.length);
}

/** Returns the offset of the first member's value, which may be past the end of `window`. */
export function findValueStart(window: Uint8Array, hasKey: boolean): number {
  if (!hasKey) return 0;
  let position = findChunkEnd(window, 1, window.length) + 1;
  while (isSpace(window[position]) || window[position] === COLON) position++;
  return position;
}

/** An escape can leave a high surrogate at the end of a chunk. */
export const endsWithHighSurrogate = (text: string): boolean => (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800;

/** Starts a long string. A sink without a `text` method receives the whole string as a batch of one member. */
export function openTextSink(sink: JsonSink, key: string | undefined, offset: number): TextSink {
  if (sink.text) return sink.text(key, offset);
  const chunks: string[] = [];
  return {
    write: (chunk) => void chunks.push(chunk),
    end(textBytes) {
      const text = chunks.splice(0).join("");
      const members: Batch["members"] = key === undefined ? [text] : { [key]: text };
      const heapBytes = text.length + (key?.length ?? 0);
      sink.batch({ members, offset, count: 1, textBytes, heapBytes, needsValidation: !text.isWellFormed() });
    },
  };
}
