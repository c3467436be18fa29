// Finds batch boundaries. It validates nothing: every byte that it skips goes to `JSON.parse` afterwards.

export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const COLON = 0x3a;
export const BACKSLASH = 0x5c;
export const OPEN_ARRAY = 0x5b;
export const CLOSE_ARRAY = 0x5d;
export const OPEN_OBJECT = 0x7b;
export const CLOSE_OBJECT = 0x7d;
export const BRACKETS = { list: [OPEN_ARRAY, CLOSE_ARRAY], object: [OPEN_OBJECT, CLOSE_OBJECT] };

export function isSpace(byte: number): boolean {
  return byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09;
}

/**
 * Scans members from the start of one, stopping early at a comma at or past `minOffset`. `splitOffset` is the
 * container's closing bracket, else its last comma; `nestedOffset` is the first opening bracket. Each may be -1.
 */
export function scanMembers(window: Uint8Array, minOffset: number): { splitOffset: number; nestedOffset: number } {
  const end = window.length;
  let splitOffset = -1;
  let nestedOffset = -1;
  let depth = 0;
  for (let offset = 0; offset < end; offset++) {
    let byte = window[offset];
    if (byte === QUOTE) {
      for (offset++; offset < end; offset++) {
        byte = window[offset];
        if (byte === QUOTE) break;
        if (byte === BACKSLASH) offset++;
      }
    } else if (byte === COMMA) {
      if (depth > 0) continue;
      splitOffset = offset;
      if (offset >= minOffset) break;
    } else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
      if (depth++ === 0 && nestedOffset < 0) nestedOffset = offset;
    } else if ((byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) && depth-- === 0) {
      return { splitOffset: offset, nestedOffset };
    }
  }
  return { splitOffset, nestedOffset };
}

const MAX_SEPARATOR_BYTES = 96;

/** Returns the text at `commaOffset` that probably separates all records of the array, such as `,{"id":`. */
export function extractSeparator(window: Uint8Array, commaOffset: number): Uint8Array | undefined {
  const text = window.subarray(commaOffset, commaOffset + MAX_SEPARATOR_BYTES);
  const first = text.findIndex((byte, offset) => offset > 0 && !isSpace(byte));
  if (first < 0) return undefined;
  const opensValue = text[first] === OPEN_ARRAY || text[first] === QUOTE;
  const last = text[first] === OPEN_OBJECT ? text.indexOf(COLON) : opensValue ? first : 0;
  return last < 0 ? undefined : Uint8Array.from(text.subarray(0, last + 1));
}
