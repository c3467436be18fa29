// Strings of one length, such as dates and UUIDs. They are written into one byte array, and decoded with one call.

import type { ColumnId } from "../../formats/columns/layout.ts";
import { allocateArray, type Column, type Numbers, useNumbers, type Values } from "./column.ts";
import { STRING_BYTES, VALUE_BYTES } from "./estimates.ts";
import type { Arena } from "./memory.ts";
import { utf8 } from "./strings.ts";

/** Every pair of characters from two alphabets, in order, as a high and a low byte. */
function buildPairs(first: string, second: string, memory: Arena): number[] {
  memory.reserveBytes(VALUE_BYTES * first.length * second.length);
  const pairs: number[] = [];
  for (let high = 0; high < first.length; high++)
    for (let low = 0; low < second.length; low++) pairs.push((first.charCodeAt(high) << 8) | second.charCodeAt(low));
  return pairs;
}

/** Writes two characters of each string, `gap` apart. The integer's digit of value `weight` is the index into `pairs`. */
function writePairs(
  bytes: Uint8Array,
  offset: number,
  gap: number,
  integers: Numbers,
  pairs: number[],
  weight: number,
) {
  const length = bytes.length / integers.length;
  const radix = pairs.length;
  for (let row = 0; row < integers.length; row++, offset += length) {
    const integer = integers[row];
    // The remainder is small, so the low 32 bits of the two quotients give it. `%` on a double is a slow call.
    const pair = pairs[(((integer / weight) | 0) - Math.imul(integer / (weight * radix), radix)) | 0];
    bytes[offset] = pair >> 8;
    bytes[offset + gap] = pair;
  }
}

function splitFixedWidth(text: string, count: number, length: number): Values {
  const values = allocateArray(count);
  for (let row = 0; row < count; row++) values[row] = text.slice(row * length, (row + 1) * length);
  return values;
}

export function readPattern(column: Column, parts: [ColumnId, string[]][]): Values {
  const { count, memory } = column;
  const template = parts.flatMap((part) => part[1]).map((alphabet) => alphabet.charCodeAt(0));
  const { length } = template;
  memory.reserveBytes(count * (STRING_BYTES + 2 * length));
  const bytes = memory.allocateBytes(count * length);
  bytes.set(template);
  for (let filled = length; filled < bytes.length; filled *= 2) bytes.copyWithin(filled, 0, filled);
  const tables = new Map<string, number[]>();
  let start = 0;
  for (const [id, alphabets] of parts) {
    const integers = useNumbers(column, id, count);
    for (let position = alphabets.length - 1, weight = 1; position >= 0; position--) {
      const second = alphabets[position];
      if (second.length < 2) continue;
      // A part's first character has no predecessor. It is paired with a dummy, which a `gap` of 0 overwrites.
      const gap = position && 1;
      const first = alphabets[--position] ?? "0";
      // Alphabets are ASCII, so this key is unambiguous.
      const key = `${first}\xff${second}`;
      const pairs = tables.get(key) ?? buildPairs(first, second, memory);
      tables.set(key, pairs);
      writePairs(bytes, start + position + 1 - gap, gap, integers, pairs, weight);
      weight *= pairs.length;
    }
    start += alphabets.length;
  }
  return splitFixedWidth(utf8.decode(bytes), count, length);
}
