// `JSON.parse` gives the same number for `2.0` as for `2`, but a typed decoder of MessagePack or CBOR refuses an
// integer where it expects a float.

import { Buffer } from "node:buffer";
import { retainHiddenClasses } from "../runtime/hidden-classes.ts";
import { quoteNumbers } from "./quote.ts";
import { CLOSE_ARRAY, CLOSE_OBJECT, COMMA, isSpace } from "./scan.ts";
import type { JsonValue } from "./value.ts";

/** A safe integer that was written with a fraction or an exponent. Only sinks with `keepsFloats` receive one. */
export class WholeFloat {
  [key: string]: JsonValue;
  readonly value: number;

  constructor(value: number) {
    this.value = value;
  }
}

retainHiddenClasses(WholeFloat, () => new WholeFloat(-0));

const POINT = 0x2e;
const ZERO = 0x30;
const NINE = 0x39;
const MINUS = 0x2d;
/** A double keeps this many digits, so a fraction that starts within them is not rounded away. */
const EXACT_DIGITS = 14;
const NUMBER = /(?<=[\t\n\r ,:[])-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?(?=[\t\n\r ]*[,\]}])/y;

const TERMINATOR = 1;
const NON_NUMERIC = 2;
/** The class of each byte: `TERMINATOR` ends a number, 0 is a digit or a sign, and any other byte is `NON_NUMERIC`. */
const BYTE_CLASSES = Uint8Array.from({ length: 256 }, (_, byte) => {
  if (byte === COMMA || byte === CLOSE_ARRAY || byte === CLOSE_OBJECT || isSpace(byte)) return TERMINATOR;
  return /[-+\d]/.test(String.fromCharCode(byte)) ? 0 : NON_NUMERIC;
});

const isDigit = (byte: number): boolean => byte >= ZERO && byte <= NINE;

function findDigitsStart(bytes: Uint8Array, end: number): number {
  let start = end;
  while (isDigit(bytes[start - 1])) start--;
  return start;
}

/** Adds the number whose first digit is at `start`, if there are only digits from `tail` to a terminator. */
function addCandidate(bytes: Uint8Array, start: number, tail: number, starts: number[]): void {
  let end = tail;
  while (isDigit(bytes[end])) end++;
  if (BYTE_CLASSES[bytes[end]] === TERMINATOR) starts.push(bytes[start - 1] === MINUS ? start - 1 : start);
}

function checkFraction(bytes: Uint8Array, pointOffset: number, hasLarge: boolean, starts: number[]): void {
  const first = bytes[pointOffset + 1];
  if (!hasLarge && bytes[pointOffset + 2] !== first && isDigit(bytes[pointOffset + 2])) return;
  let runEnd = pointOffset + 1;
  if (first === ZERO || first === NINE) while (bytes[runEnd] === first) runEnd++;
  const start = findDigitsStart(bytes, pointOffset);
  if ((first === ZERO && !isDigit(bytes[runEnd])) || runEnd - start > EXACT_DIGITS)
    addCandidate(bytes, start, runEnd, starts);
}

function checkExponent(bytes: Uint8Array, letterOffset: number, starts: number[]): void {
  // Hexadecimal ids contain many such letters. One branch rejects them, where an early exit would be mispredicted.
  let classes = 0;
  for (let offset = letterOffset + 1; offset < letterOffset + 8 && offset < bytes.length; offset++)
    classes |= BYTE_CLASSES[bytes[offset]];
  if (classes === NON_NUMERIC || BYTE_CLASSES[bytes[letterOffset + 1]] !== 0) return;
  const start = findDigitsStart(bytes, letterOffset);
  addCandidate(bytes, bytes[start - 1] === POINT ? findDigitsStart(bytes, start - 1) : start, letterOffset + 2, starts);
}

/**
 * Skips, four bytes at a time, to the next digit before an E, or the next point before a 0 or a 9, as in 2.0 and in
 * 1.99999999999999999. With a `digitMask` of 0 it stops at every point. It may also stop in the last four bytes.
 * Every batch is scanned, and V8 compiles this loop to faster code when it contains no calls.
 */
function skipToCandidate(view: DataView, start: number, end: number, digitMask: number): number {
  let offset = start | 0;
  for (const last = (end - 5) | 0; offset <= last; offset = (offset + 4) | 0) {
    const word = view.getInt32(offset, true);
    const next = view.getInt32((offset + 1) | 0, true);
    // Each of these has a zero byte at the offset of a matching pair.
    const exponent = ((word & 0x70707070) ^ 0x30303030) | ((next & 0x5f5f5f5f) ^ 0x45454545);
    const fraction = (word ^ 0x2e2e2e2e) | ((next ^ ((next >>> 3) & 0x01010101)) & digitMask);
    const matchBits = ((exponent - 0x01010101) | (fraction - 0x01010101)) & ~word & 0x80808080;
    if (matchBits !== 0) return offset + ((31 - Math.clz32(matchBits & -matchBits)) >> 3);
  }
  return offset;
}

/** Returns the start offsets of the numbers that may be whole floats. */
function findCandidates(bytes: Uint8Array, hasLarge: boolean): number[] {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const starts: number[] = [];
  for (let offset = 0; offset < bytes.length - 2; offset++) {
    offset = skipToCandidate(view, offset, bytes.length, hasLarge ? 0 : 0x07070707);
    if (bytes[offset] === POINT) checkFraction(bytes, offset, hasLarge, starts);
    else if ((bytes[offset + 1] | 0x20) === 0x65) checkExponent(bytes, offset + 1, starts);
  }
  return starts;
}

function findWholeFloatSpans(text: string, starts: number[]): number[] {
  const spans: number[] = [];
  let end = 0;
  for (const start of starts) {
    NUMBER.lastIndex = start;
    if (start < end || !NUMBER.test(text)) continue;
    end = NUMBER.lastIndex;
    const number = text.slice(start, end);
    if (Number.isSafeInteger(Number(number)) && /[.eE]/.test(number)) spans.push(start, end);
  }
  return spans;
}

/** `bytes` is the UTF-8 of `text`. `hasLarge` says that a number may be large enough to lose any fraction. */
export function quoteWholeFloats(text: string, bytes: Buffer, marker: string, hasLarge: boolean): string {
  const starts = findCandidates(bytes, hasLarge);
  if (starts.length === 0) return text;
  // Byte offsets are string indices only if each byte is one character.
  const latin1 = text.length === bytes.length ? text : bytes.toString("latin1");
  const quoted = quoteNumbers(latin1, marker, findWholeFloatSpans(latin1, starts));
  if (quoted.length === latin1.length) return text;
  return latin1 === text ? quoted : Buffer.from(quoted, "latin1").toString();
}
