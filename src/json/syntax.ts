import { mismatch } from "../errors.ts";
import { retainHiddenClasses } from "../runtime/hidden-classes.ts";
import { createMalformedError, findCause } from "./diagnose.ts";
import * as grammar from "./grammar.ts";
import * as scan from "./scan.ts";

// V8 reloads an imported binding at each use, but folds a constant of this module into the loop.
const { OPENED_ARRAY, OPENED_OBJECT, CLOSED, AFTER_COMMA, IN_KEY, IN_STRING, FIRST_DIGIT, IN_INTEGER } = grammar;
const { IN_FRACTION, START, BEFORE_VALUE, BEFORE_FIRST_ITEM, BEFORE_KEY, BEFORE_FIRST_KEY, AFTER_VALUE } = grammar;
const { VALUE_END_STATES: COMPLETE, TRANSITIONS: NEXT } = grammar;
const { CLOSE_ARRAY, CLOSE_OBJECT } = scan;

/** The maximum nesting depth of a syntax check. Each level takes one byte. */
export const MAX_CHECKED_DEPTH = 1_000_000;
/** 2^53 has this many digits, and starts with a 9. */
const SAFE_DIGITS = 16;
const NINE = 0x39;

/** Nonzero if `word` has a quote, backslash or control character. The lowest set bit is in the first such byte. */
export const findSpecialBytes = (word: number): number =>
  // A subtraction sets the top bit of a byte that was smaller, and `~word` clears those that were set before.
  ((word - 0x20202020) | ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & ~word & 0x80808080;

/** Skips, four bytes at a time, text that has no quote, backslash or control character. */
function skipText(view: DataView, start: number, end: number): number {
  let offset = start;
  for (; offset + 4 <= end; offset += 4) {
    const matchBits = findSpecialBytes(view.getInt32(offset, true));
    if (matchBits !== 0) return offset + ((31 - Math.clz32(matchBits & -matchBits)) >> 3);
  }
  return offset;
}

/** Skips digits, four bytes at a time. */
function skipDigits(view: DataView, start: number, end: number): number {
  let offset = start;
  for (; offset + 4 <= end; offset += 4) {
    const values = view.getInt32(offset, true) ^ 0x30303030;
    const matchBits = ((values + 0x76767676) | values) & 0x80808080;
    if (matchBits !== 0) return offset + ((31 - Math.clz32(matchBits & -matchBits)) >> 3);
  }
  return offset;
}

/** Checks that bytes are one JSON document. It builds no value and keeps no text, so a string may be of any length. */
export class SyntaxChecker {
  hasWideIntegers = false;
  #state: number = START;
  /** The bracket that closes each open container, after a zero for the document. */
  #closingBrackets = new Uint8Array(64);
  #depth = 0;
  /** Of the last integer. A leading 9 counts twice, so that any integer past 2^53 has more than `SAFE_DIGITS`. */
  #digitCount = 0;
  #position = 0;

  /** To check many short ranges of `bytes`, pass one `view`: creating a DataView is slow. */
  write(
    bytes: Uint8Array,
    start = 0,
    end: number = bytes.length,
    view: DataView = new DataView(bytes.buffer, bytes.byteOffset, bytes.length),
  ): void {
    let state = this.#state;
    for (let offset = start; offset < end;) {
      const byte = bytes[offset++];
      const previousState = state;
      state = NEXT[(state << 8) | byte];
      if (state >= START) continue;
      if (state === IN_STRING || state === IN_KEY) {
        offset = skipText(view, offset, end);
      } else if (state === AFTER_COMMA && this.#depth > 0) {
        state = this.#closingBrackets[this.#depth] === CLOSE_ARRAY ? BEFORE_VALUE : BEFORE_KEY;
      } else if (state === FIRST_DIGIT || state === IN_INTEGER) {
        const next = skipDigits(view, offset, end);
        this.#digitCount = (state === IN_INTEGER ? this.#digitCount : byte === NINE ? 1 : 0) + 1 + next - offset;
        if (this.#digitCount > SAFE_DIGITS) this.hasWideIntegers = true;
        offset = next;
        state = IN_INTEGER;
      } else if (state === IN_FRACTION) {
        offset = skipDigits(view, offset, end);
      } else if (state === OPENED_ARRAY || state === OPENED_OBJECT) {
        if (++this.#depth === this.#closingBrackets.length) this.#growStack();
        this.#closingBrackets[this.#depth] = state === OPENED_ARRAY ? CLOSE_ARRAY : CLOSE_OBJECT;
        state = state === OPENED_ARRAY ? BEFORE_FIRST_ITEM : BEFORE_FIRST_KEY;
      } else if (state === CLOSED && byte === this.#closingBrackets[this.#depth]) {
        this.#depth--;
        state = AFTER_VALUE;
      } else {
        throw createMalformedError(
          this.#findCause(previousState, bytes.subarray(offset - 1)),
          this.#position + offset - start - 1,
        );
      }
    }
    this.#state = state;
    this.#position += end - start;
  }

  end(): void {
    if (this.#depth > 0 || !COMPLETE.includes(this.#state)) {
      throw createMalformedError(this.#position === 0 ? "it is empty" : "it ends early", this.#position);
    }
  }

  /** Consumes a line feed between documents, after which another may start. */
  nextLine(): void {
    this.#state = BEFORE_VALUE;
    this.#position++;
  }

  #growStack(): void {
    if (this.#depth > MAX_CHECKED_DEPTH) throw mismatch(`at most ${MAX_CHECKED_DEPTH} levels of nesting`, "more");
    const closingBrackets = new Uint8Array(Math.min(this.#depth * 2, MAX_CHECKED_DEPTH + 1));
    closingBrackets.set(this.#closingBrackets);
    this.#closingBrackets = closingBrackets;
  }

  /** `rest` starts with the byte that cannot follow `state`. */
  #findCause(state: number, rest: Uint8Array): string {
    if (this.#depth === 0 && COMPLETE.includes(state)) return "text after the document";
    if (state === IN_STRING || state === IN_KEY) return "a control character in a string";
    const isAfterComma =
      state === BEFORE_KEY || (state === BEFORE_VALUE && this.#closingBrackets[this.#depth] === CLOSE_ARRAY);
    if (isAfterComma && rest[0] === this.#closingBrackets[this.#depth]) return "a trailing comma";
    return findCause(String.fromCharCode(...rest.subarray(0, 8)));
  }
}

retainHiddenClasses(SyntaxChecker, () => new SyntaxChecker());
