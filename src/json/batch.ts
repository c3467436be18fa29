import { mismatch } from "../errors.ts";
import { MAX_DEPTH } from "../limits.ts";
import { CONTAINER_HEAP_BYTES, KeyMeter, SLOT_HEAP_BYTES, STRING_HEAP_BYTES } from "./heap.ts";
import { createMarker, MARKER_START } from "./quote.ts";
import { type Batch, fits64Bits, type JsonObject, type JsonValue } from "./value.ts";
import { quoteWholeFloats, WholeFloat } from "./whole-floats.ts";
import { narrowInteger, quoteWideIntegers } from "./wide-integers.ts";

/** Below this magnitude, a double keeps every fraction that does not start with 00 or 99. */
const LARGE_MAGNITUDE = 1e14;

/** Follows the marker in a quoted float. */
const FLOAT_TAG = "f";

export function createDepthError(): Error {
  return mismatch(`at most ${MAX_DEPTH} levels of nesting`, "more");
}

/** Parses the batches of one document with native `JSON.parse`, keeping integers exact and nesting bounded. */
export class BatchParser {
  #marker = "";
  /**
   * The largest magnitude so far, from `LARGE_MAGNITUDE` up. Later batches are then quoted before their first parse.
   */
  #maxMagnitude = 0;
  #hasMarkers = false;
  #needsValidation = false;
  #heapBytes = 0;
  /** Separate from `#heapBytes`, because a second parse of the same batch finds no new keys. */
  #keyBytes = 0;
  readonly #keyMeter = new KeyMeter();

  /**
   * Parses an array or object that is `depth` levels into the document. Throws `JSON.parse`'s SyntaxError. To get whole
   * floats as `WholeFloat`, pass the UTF-8 of `text` as `floatSource`.
   */
  parse(text: string, depth: number, floatSource?: Buffer): Omit<Batch, "offset" | "textBytes"> {
    const hasWide = this.#maxMagnitude > Number.MAX_SAFE_INTEGER;
    const hasLarge = this.#maxMagnitude >= LARGE_MAGNITUDE;
    if (hasWide || floatSource) this.#marker ||= createMarker();
    const marked = floatSource ? quoteWholeFloats(text, floatSource, this.#marker + FLOAT_TAG, hasLarge) : text;
    const quoted = hasWide ? quoteWideIntegers(marked, this.#marker) : marked;
    const members = JSON.parse(quoted);
    this.#hasMarkers = quoted.length > text.length;
    this.#needsValidation = false;
    this.#heapBytes = 0;
    const count = this.#visitContainer(members, depth);
    const wasRounded = !hasWide && this.#maxMagnitude > Number.MAX_SAFE_INTEGER;
    if (wasRounded || (floatSource && !hasLarge && this.#maxMagnitude >= LARGE_MAGNITUDE))
      return this.parse(text, depth, floatSource);
    // Valid UTF-8 has no surrogates, so a lone one can only come from an escape.
    const needsValidation = this.#needsValidation || (text.includes("\\u") && /\\u[dD]/.test(text));
    const heapBytes = this.#heapBytes + this.#keyBytes;
    this.#keyBytes = 0;
    return { members, count, heapBytes, needsValidation };
  }

  #visitContainer(container: JsonValue[] | JsonObject, depth: number): number {
    if (depth > MAX_DEPTH) throw createDepthError();
    let count = 0;
    if (Array.isArray(container)) {
      for (; count < container.length; count++) {
        const revived = this.#visitValue(container[count], depth);
        if (revived !== undefined) container[count] = revived;
      }
    } else {
      for (const key in container) {
        const revived = this.#visitValue(container[key], depth);
        if (revived !== undefined) container[key] = revived;
        this.#keyBytes += this.#keyMeter.measureKey(key, count++, depth);
      }
    }
    this.#heapBytes += CONTAINER_HEAP_BYTES + count * SLOT_HEAP_BYTES;
    return count;
  }

  /** Returns a replacement for the value, if it needs one. */
  #visitValue(value: JsonValue, depth: number): JsonValue | undefined {
    if (typeof value === "string") {
      this.#heapBytes += STRING_HEAP_BYTES + value.length;
      if (this.#hasMarkers && value.length > 2 && value.charCodeAt(0) === MARKER_START)
        return this.#reviveNumber(value);
    } else if (typeof value === "number") {
      if (Math.abs(value) >= LARGE_MAGNITUDE) {
        this.#maxMagnitude = Math.max(this.#maxMagnitude, Math.abs(value));
        this.#needsValidation ||= !Number.isFinite(value);
      }
    } else if (typeof value === "object" && value !== null) {
      this.#visitContainer(value, depth + 1);
    }
    return undefined;
  }

  #reviveNumber(text: string): JsonValue | undefined {
    if (!text.startsWith(this.#marker)) return undefined;
    if (text[this.#marker.length] === FLOAT_TAG) return new WholeFloat(Number(text.slice(this.#marker.length + 1)));
    const integer = BigInt(text.slice(this.#marker.length));
    this.#needsValidation ||= !fits64Bits(integer);
    return narrowInteger(integer);
  }
}
