// The base of the MessagePack and CBOR readers. The stock libraries cannot give the origin's document: they reject
// or rename the key `__proto__`, drop U+FEFF from the start of long strings, and make bigints of small integers.

import { narrowInteger } from "../json/wide-integers.ts";
import { check } from "./columns/column.ts";
import { setMember } from "./columns/containers.ts";
import { utf8 } from "./columns/strings.ts";

/** A call to the text decoder costs as much as checking this many bytes for ASCII. */
const SHORT_STRING_BYTES = 128;
/** Short strings are slices of a window of this size, and keep it in memory. */
const WINDOW_BYTES = 16 * 1024;
const KEY_CACHE_SIZE = 1024;
/** A declared count is untrusted, so at most this many items are allocated in advance. */
const MAX_PREALLOCATED_ITEMS = 256;

export abstract class SchemalessReader {
  readonly bytes: Uint8Array;
  readonly view: DataView;
  offset = 0;
  /** `bytes` from `#windowStart` to `#windowEnd` as text, with the high bits cleared. */
  #window = "";
  #windowStart = 0;
  #windowEnd = 0;
  /** A repeated key reuses one string, which the engine has already interned. */
  readonly #keyCache: string[] = new Array(KEY_CACHE_SIZE).fill("");

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  abstract readValue(isKey: boolean): unknown;

  readDocument(): unknown {
    const value = this.readValue(false);
    check(this.offset === this.bytes.length, `the end at offset ${this.offset}`, "extra bytes");
    return value;
  }

  /** Advances `offset` by `length`, and returns its previous value. */
  consumeBytes(length: number): number {
    const start = this.offset;
    this.offset += length;
    if (this.offset > this.bytes.length) throw new Error(`the body is truncated at ${this.bytes.length} bytes`);
    return start;
  }

  /** `length` is 1, 2, 4 or 8. */
  readUnsigned(length: number): number | bigint {
    const offset = this.consumeBytes(length);
    if (length === 1) return this.bytes[offset];
    if (length === 2) return this.view.getUint16(offset);
    const high = this.view.getUint32(offset);
    if (length === 4) return high;
    return high < 2 ** 21
      ? high * 2 ** 32 + this.view.getUint32(offset + 4)
      : narrowInteger(this.view.getBigUint64(offset));
  }

  readString(length: number, isKey: boolean): string {
    const { bytes } = this;
    const start = this.consumeBytes(length);
    const end = start + length;
    let hash = 0;
    let bits = length > SHORT_STRING_BYTES ? 0x80 : 0;
    if (isKey && bits === 0 && length > 0) {
      hash = ((length * 31 + bytes[start]) * 31 + bytes[start + (length >> 1)]) * 31 + bytes[end - 1];
      const cached = this.#keyCache[hash % KEY_CACHE_SIZE];
      let matchLength = cached.length === length ? 0 : length + 1;
      while (matchLength < length && cached.charCodeAt(matchLength) === bytes[start + matchLength]) matchLength++;
      if (matchLength === length) return cached;
    }
    for (let offset = start; offset < end && bits < 0x80; offset++) bits |= bytes[offset];
    if (bits >= 0x80) return utf8.decode(bytes.subarray(start, end));
    if (end > this.#windowEnd) this.#moveWindow(start);
    const text = this.#window.slice(start - this.#windowStart, end - this.#windowStart);
    if (isKey) this.#keyCache[hash % KEY_CACHE_SIZE] = text;
    return text;
  }

  #moveWindow(start: number): void {
    const bytes = this.bytes.subarray(start, start + WINDOW_BYTES);
    const words = new Int32Array(Math.ceil(bytes.length / 4));
    new Uint8Array(words.buffer).set(bytes);
    for (let index = 0; index < words.length; index++) words[index] &= 0x7f7f7f7f;
    this.#window = utf8.decode(words);
    this.#windowStart = start;
    this.#windowEnd = start + bytes.length;
  }

  readArray(count: number): unknown[] {
    const array = new Array(Math.min(count, MAX_PREALLOCATED_ITEMS));
    for (let index = 0; index < count; index++) array[index] = this.readValue(false);
    return array;
  }

  readMember(object: object): void {
    const key = this.readValue(true);
    setMember(object, key as string, this.readValue(false));
  }

  readObject(count: number): object {
    const object = {};
    for (let index = 0; index < count; index++) this.readMember(object);
    return object;
  }

  throwUnsupported(typeByte: number): never {
    throw new Error(
      `expected a JSON value at offset ${this.offset - 1}, found the type byte 0x${typeByte.toString(16)}`,
    );
  }
}
