import { Encoder } from "@msgpack/msgpack";
import type { Container, JsonObject, JsonValue } from "../json/value.ts";
import { WholeFloat } from "../json/whole-floats.ts";
import type { PlainFormat } from "./format.ts";
import { createLengthPrefixedEncoder } from "./length-prefixed.ts";
import { copyAscii, encodeUtf8, SHORT_STRING_LENGTH } from "./utf8.ts";

/** The library's writer, which its types mark private. The version is pinned, and the tests compare with `encode`. */
interface Writer {
  bytes: Uint8Array;
  view: DataView;
  pos: number;
  resizeBuffer(size: number): void;
  writeStringHeader(byteLength: number): void;
  writeU8(byte: number): void;
  writeU16(value: number): void;
  writeU32(value: number): void;
  writeU8a(bytes: Uint8Array): void;
  encodeNil(): void;
  encodeBoolean(value: boolean): void;
  encodeNumber(value: number): void;
  encodeBigInt64(value: bigint): void;
  encode(value: JsonValue): Uint8Array;
}
const LibraryEncoder = Encoder as unknown as new () => Writer;

interface CachedKey {
  text: string;
  byteLength: number;
  /** The encoded key, eight bytes to a double. None is a NaN, whose bits could change: UTF-8 has no such byte pair. */
  words: number[];
  /** The key that followed this one most recently. */
  next: CachedKey | undefined;
}

/** Bounds the key cache for objects that are keyed by id. */
const MAX_CACHED_KEYS = 256;

/** The library's options give either exact bigints or 2^40 as an integer, not both, and it reads each string twice. */
class JsonEncoder extends LibraryEncoder {
  readonly #cachedKeys = new Map<string, CachedKey>();
  #lastKey: CachedKey = { text: "", byteLength: 0, words: [], next: undefined };

  doEncode(value: JsonValue): void {
    if (typeof value === "string") this.encodeString(value);
    else if (typeof value === "number")
      Number.isInteger(value) && !Object.is(value, -0) ? this.encodeNumber(value) : this.encodeNumberAsFloat(value);
    else if (value === null) this.encodeNil();
    else if (Array.isArray(value)) this.encodeArray(value);
    else if (value instanceof WholeFloat) this.encodeNumberAsFloat(value.value);
    else if (typeof value === "object") this.encodeMap(value);
    else if (typeof value === "boolean") this.encodeBoolean(value);
    else this.encodeBigInt64(value);
  }

  /** The library's version reads `DataView#byteLength`, which is slower, before every write. */
  ensureBufferSizeToWrite(size: number): void {
    if (this.pos + size > this.bytes.length) this.resizeBuffer((this.pos + size) * 2);
  }

  #writeHeader(isArray: boolean, count: number): void {
    if (count < 16) {
      this.writeU8((isArray ? 0x90 : 0x80) + count);
    } else {
      this.writeU8((isArray ? 0xdc : 0xde) + (count < 0x10000 ? 0 : 1));
      count < 0x10000 ? this.writeU16(count) : this.writeU32(count);
    }
  }

  encodeHeader(kind: Container | "text", count: number): Uint8Array {
    this.pos = 0;
    kind === "text" ? this.writeStringHeader(count) : this.#writeHeader(kind === "list", count);
    return this.bytes.slice(0, this.pos);
  }

  /** The library's version checks the buffer size twice. */
  encodeNumberAsFloat(value: number): void {
    this.ensureBufferSizeToWrite(9);
    this.bytes[this.pos] = 0xcb;
    this.view.setFloat64(this.pos + 1, value);
    this.pos += 9;
  }

  encodeArray(array: JsonValue[]): void {
    this.#writeHeader(true, array.length);
    for (let index = 0; index < array.length; index++) this.doEncode(array[index]);
  }

  encodeString(text: string): void {
    const { length } = text;
    if (length < SHORT_STRING_LENGTH) {
      this.ensureBufferSizeToWrite(2 + length);
      const { bytes } = this;
      let { pos } = this;
      if (length >= 32) bytes[pos++] = 0xd9;
      bytes[pos++] = length < 32 ? 0xa0 + length : length;
      if (copyAscii(text, bytes, pos)) {
        this.pos = pos + length;
        return;
      }
    }
    const encoded = encodeUtf8(text);
    this.writeStringHeader(encoded.length);
    this.writeU8a(encoded);
  }

  /** Records repeat their keys, mostly in one order, so the encoded key is copied from a cache. */
  #encodeKey(text: string): void {
    const { next } = this.#lastKey;
    const key =
      next !== undefined && next.text === text ? next : (this.#cachedKeys.get(text) ?? this.#encodeNewKey(text));
    if (key === undefined) return;
    if (key !== next) this.#lastKey.next = key;
    this.#lastKey = key;
    const { words } = key;
    this.ensureBufferSizeToWrite(words.length * 8);
    const { view, pos } = this;
    for (let index = 0; index < words.length; index++) view.setFloat64(pos + index * 8, words[index], true);
    this.pos = pos + key.byteLength;
  }

  #encodeNewKey(text: string): undefined {
    const start = this.pos;
    this.encodeString(text);
    if (this.#cachedKeys.size === MAX_CACHED_KEYS || text.length >= SHORT_STRING_LENGTH) return;
    const byteLength = this.pos - start;
    const words = new Float64Array(Math.ceil(byteLength / 8));
    new Uint8Array(words.buffer).set(this.bytes.subarray(start, this.pos));
    this.#cachedKeys.set(text, { text, byteLength, words: [...words], next: undefined });
  }

  /** `for in` reads each value by its slot, where the library's `Object.keys` costs a lookup for each. */
  encodeMap(object: JsonObject): void {
    let count = 0;
    for (const _ in object) count++;
    this.#writeHeader(false, count);
    for (const key in object) {
      this.#encodeKey(key);
      this.doEncode(object[key]);
    }
  }
}

export const msgpack: PlainFormat = {
  kind: "plain",
  name: "msgpack",
  mediaTypes: ["application/vnd.msgpack", "application/msgpack", "application/x-msgpack"],
  buffersOutput: true,
  createEncoder(emit) {
    const encoder = new JsonEncoder();
    const [encode, encodeHeader] = [encoder.encode.bind(encoder), encoder.encodeHeader.bind(encoder)];
    return createLengthPrefixedEncoder({ name: "MessagePack", encode, encodeHeader }, emit);
  },
};
