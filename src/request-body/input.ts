import { Buffer } from "node:buffer";
import { WireshiftError } from "../errors.ts";
import { MAX_DEPTH, MAX_REQUEST_FIELDS } from "../limits.ts";
import { retainHiddenClasses } from "../runtime/hidden-classes.ts";

export const createTooLargeError = (problem: string): WireshiftError =>
  new WireshiftError("request-too-large", `the request's body ${problem}`);

/** A cursor in a request body. Every read and every declared length is checked against `end`. */
export class BodyReader {
  readonly bytes: Buffer;
  readonly view: DataView;
  readonly #format: string;
  #fieldCount = 0;
  offset = 0;
  end: number;

  constructor(format: string, bytes: Buffer) {
    this.#format = format;
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.end = bytes.length;
  }

  /** Skips `length` bytes, and returns their start offset. */
  advance(length: number): number {
    const start = this.offset;
    if (length > this.end - start)
      throw this.createMalformedError(this.bytes.length === 0 ? "it is empty" : "a value is cut short");
    this.offset = start + length;
    return start;
  }

  readByte(): number {
    return this.bytes[this.advance(1)];
  }

  /** Reads a big-endian length or count of `size` bytes. A value past 2^53 is rounded, and exceeds `end` anyway. */
  readUnsigned(size: number): number {
    const start = this.advance(size);
    if (size === 1) return this.bytes[start];
    if (size === 2) return this.view.getUint16(start);
    const word = this.view.getUint32(start);
    return size === 4 ? word : word * 2 ** 32 + this.view.getUint32(start + 4);
  }

  checkFinite(value: number): number {
    if (!Number.isFinite(value)) throw this.createValueError("NaN or an infinity");
    return value;
  }

  /** `depth` includes the array or object that is about to be read. */
  checkDepth(depth: number): void {
    if (depth > MAX_DEPTH) throw this.createRequestError(`has more than ${MAX_DEPTH} levels of nesting`);
  }

  /**
   * Bounds the work for empty messages of a wide type and for nested groups, which is not linear in the body's size.
   */
  countFields(count: number): void {
    this.#fieldCount += count;
    if (this.#fieldCount > MAX_REQUEST_FIELDS)
      throw createTooLargeError(`has over ${MAX_REQUEST_FIELDS} fields, absent ones included`);
  }

  createMalformedError(cause: string): WireshiftError {
    return this.createRequestError(`is not valid ${this.#format}: ${cause}`);
  }

  createValueError(description: string): WireshiftError {
    return this.createRequestError(`has ${description}, which JSON cannot hold`);
  }

  createRequestError(problem: string): WireshiftError {
    return new WireshiftError("bad-request", `the request's body ${problem} (near byte ${this.offset})`);
  }
}

retainHiddenClasses(BodyReader, () => new BodyReader("", Buffer.alloc(0)));
