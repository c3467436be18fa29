// Strings of one length with few characters at each position: dates in any format, UUIDs, hashes, and URLs that contain
// them. The positions that vary are read as the digits of integers, so consecutive times have small differences.

import { Buffer } from "node:buffer";
import type { Group } from "./group.ts";
import { MAX_INTEGER, writeIntegers } from "./integers.ts";
import type { ColumnId } from "./layout.ts";

const ASCII_SIZE = 128;
const MAX_ALPHABET_SIZE = 16;
const MAX_LENGTH = 256;
/** With fewer strings the alphabets cost more than they save, and arbitrary text also has small alphabets. */
export const MIN_PATTERN_COUNT = 48;
/** Six hexadecimal digits fill three byte planes. */
const MAX_HEX_PART = 2 ** 24;

/** `ranks` has a row of `ASCII_SIZE` entries per position. Sets the entry of each character that occurs there to 1. */
function markCharacters(bytes: Uint8Array, length: number, ranks: Uint8Array): void {
  for (let offset = 0; offset < bytes.length;) {
    for (let row = 0; row < length * ASCII_SIZE; row += ASCII_SIZE) ranks[row + bytes[offset++]] = 1;
  }
}

/** Returns the sorted characters at each position, and replaces each 1 in `ranks` with that character's rank. */
function buildAlphabets(ranks: Uint8Array): string[] {
  const alphabets: string[] = [];
  for (let row = 0; row < ranks.length; row += ASCII_SIZE) {
    let alphabet = "";
    for (let code = 0; code < ASCII_SIZE; code++) {
      if (ranks[row + code] === 0) continue;
      ranks[row + code] = alphabet.length;
      alphabet += String.fromCharCode(code);
    }
    alphabets.push(alphabet);
  }
  return alphabets;
}

/** Returns each integer's end position. Positions are grouped from the right, since the last digits change together. */
function findPartEnds(alphabets: string[]): number[] {
  const limit = alphabets.some((alphabet) => alphabet.length > 10) ? MAX_HEX_PART : MAX_INTEGER;
  const ends = [alphabets.length];
  for (let position = alphabets.length - 1, range = 1; position >= 0; position--) {
    const radix = alphabets[position].length;
    range *= radix;
    if (range <= limit) continue;
    ends.unshift(position + 1);
    range = radix;
  }
  return ends;
}

/** Reads the characters at `positions` of each string as the digits of an integer. */
function packDigits(bytes: Uint8Array, count: number, positions: Int32Array, ranks: Uint8Array, radixes: Int32Array) {
  const length = (bytes.length / count) | 0;
  const integers = new Float64Array(count);
  for (let index = 0, start = 0; index < integers.length; index++, start += length) {
    let integer = 0;
    for (let digit = 0; digit < positions.length; digit++) {
      const position = positions[digit];
      integer = integer * radixes[position] + ranks[position * ASCII_SIZE + bytes[start + position]];
    }
    integers[index] = integer;
  }
  return integers;
}

/** All `values` must have the same length. Returns undefined if they do not form a pattern. */
export function writePattern(group: Group, values: string[]): ColumnId | undefined {
  const { length } = values[0];
  if (length > MAX_LENGTH) return undefined;
  const bytes = Buffer.from(values.join(""));
  if (bytes.length !== length * values.length) return undefined;
  const ranks = new Uint8Array(length * ASCII_SIZE);
  markCharacters(bytes, length, ranks);
  const alphabets = buildAlphabets(ranks);
  if (alphabets.some((alphabet) => alphabet.length > MAX_ALPHABET_SIZE)) return undefined;
  const radixes = new Int32Array(alphabets.map((alphabet) => alphabet.length));
  const varyingPositions = new Int32Array(radixes.keys()).filter((position) => radixes[position] > 1);
  const parts = findPartEnds(alphabets).map((end, index, ends) => {
    const start = ends[index - 1] ?? 0;
    const positions = varyingPositions.filter((position) => position >= start && position < end);
    const integers = packDigits(bytes, values.length, positions, ranks, radixes);
    return [writeIntegers(group, integers), alphabets.slice(start, end)];
  });
  return group.add("pattern", values.length, [parts]);
}
