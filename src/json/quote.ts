// `JSON.parse` discards a number's source text, and a reviver that can read it is eight times slower. So the few
// numbers whose text matters are quoted before parsing, prefixed with a random marker, and revived afterwards.

import { BACKSLASH, QUOTE } from "./scan.ts";

/** DEL is legal in a JSON string but starts no real one, so nearly all strings are ruled out by one comparison. */
export const MARKER_START = 0x7f;

export function createMarker(): string {
  // The client runs this too, and a page on plain HTTP has no `randomUUID`.
  return String.fromCharCode(MARKER_START) + crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
}

const isLetter = (code: number): boolean => (code | 0x20) >= 0x61 && (code | 0x20) <= 0x7a;

/** Returns the index after the string whose opening quote is at `open`, or the length of `text`. */
function findStringEnd(text: string, open: number): number {
  for (let close = text.indexOf('"', open + 1); close >= 0; close = text.indexOf('"', close + 1)) {
    let backslashCount = 0;
    while (text.charCodeAt(close - 1 - backslashCount) === BACKSLASH) backslashCount++;
    if (backslashCount % 2 === 0) return close + 1;
  }
  return text.length;
}

/**
 * Quotes numbers in an array or object, but never inside a string. `spans` has the start and end index of each, in
 * order. Malformed text stays malformed.
 */
export function quoteNumbers(text: string, marker: string, spans: number[]): string {
  const opening = `"${marker}`;
  let quoted = "";
  let copiedEnd = 0;
  let stringEnd = 0;
  let nextString = text.indexOf('"');
  for (let index = 0; index < spans.length; index += 2) {
    const start = spans[index];
    const end = spans[index + 1];
    // Only a closing quote can follow a letter, so a number after a key such as `"id":` is outside any string.
    if (start > 2 && text.charCodeAt(start - 2) === QUOTE && isLetter(text.charCodeAt(start - 3)))
      nextString = text.indexOf('"', start);
    for (; nextString >= 0 && nextString < start; nextString = text.indexOf('"', stringEnd)) {
      stringEnd = findStringEnd(text, nextString);
    }
    if (start < stringEnd) continue;
    quoted += `${text.slice(copiedEnd, start)}${opening}${text.slice(start, end)}"`;
    copiedEnd = end;
  }
  return quoted + text.slice(copiedEnd);
}
