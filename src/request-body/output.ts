import { Buffer, isUtf8 } from "node:buffer";
import { WireshiftError } from "../errors.ts";
import { formatFloat } from "../json/print.ts";
import { COMMA, QUOTE } from "../json/scan.ts";
import { findSpecialBytes } from "../json/syntax.ts";
import { MAX_REQUEST_JSON_BYTES } from "../limits.ts";
import { retainHiddenClasses } from "../runtime/hidden-classes.ts";
import { type BodyReader, createTooLargeError } from "./input.ts";

const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
/** The escape sequence of each byte that needs one in a JSON string. */
const ESCAPES = Array.from({ length: 256 }, (_, byte) => {
  const text = JSON.stringify(String.fromCharCode(byte)).slice(1, -1);
  return text.length > 1 ? text : undefined;
});

/** Writes JSON text to a buffer that grows up to `MAX_REQUEST_JSON_BYTES`. */
export class JsonWriter {
  bytes: Buffer;
  offset = 0;
  #view: DataView;

  constructor(expectedBytes: number) {
    this.bytes = Buffer.allocUnsafeSlow(Math.min(expectedBytes, MAX_REQUEST_JSON_BYTES));
    this.#view = new DataView(this.bytes.buffer);
  }

  writeByte(writeByte: number): void {
    this.#reserve(1);
    this.bytes[this.offset++] = writeByte;
  }

  /** Each character of `text` is one byte. */
  writeRaw(text: string): void {
    const { length } = text;
    this.#reserve(length);
    const { bytes, offset } = this;
    for (let index = 0; index < length; index++) bytes[offset + index] = text.charCodeAt(index);
    this.offset = offset + length;
  }

  /** Writes the first `length` bytes of `words`, four at a time. */
  writeWords(writeWords: Int32Array, length: number): void {
    this.#reserve(writeWords.length * 4);
    const { offset } = this;
    for (let index = 0; index < writeWords.length; index++)
      this.#view.setInt32(offset + index * 4, writeWords[index], true);
    this.offset = offset + length;
  }

  /** Writes `bracket`, replacing the comma that follows the last member. */
  closeContainer(bracket: number): void {
    if (this.bytes[this.offset - 1] === COMMA) this.offset--;
    this.writeByte(bracket);
  }

  /** `value` is a safe integer. */
  writeInteger(value: number): void {
    if (value < 0) this.writeByte(MINUS);
    const magnitude = Math.abs(value);
    const billions = magnitude < 1e9 ? 0 : Math.floor(magnitude / 1e9);
    if (billions > 0) this.#writeDigits(billions, 1);
    this.#writeDigits(magnitude - billions * 1e9, billions > 0 ? 9 : 1);
  }

  /** Writes a 64-bit integer from its halves. `high` has the sign, and `low` is unsigned. */
  writeInt64(high: number, low: number): void {
    const value = high * 2 ** 32 + low;
    if (Number.isSafeInteger(value)) this.writeInteger(value);
    else this.writeRaw(String((BigInt(high) << 32n) + BigInt(low)));
  }

  /** JavaScript's encoders write an integer past 32 bits as a float, and a typed origin would reject it with ".0". */
  writeFloat(value: number): void {
    const magnitude = Math.abs(value);
    const millionths = Math.round(magnitude * 1e6);
    if (magnitude >= 2 ** 31 && Number.isSafeInteger(value)) this.writeInteger(value);
    else if (magnitude > 0 && magnitude < 1e9 && millionths / 1e6 === magnitude)
      this.#writeDecimal(value < 0, millionths);
    else this.writeRaw(formatFloat(value));
  }

  /** Writes the next `length` bytes of `input` as a quoted string. */
  writeString(input: BodyReader, length: number): void {
    this.writeByte(QUOTE);
    this.writeStringContent(input, length);
    this.writeByte(QUOTE);
  }

  /** Writes the next `length` bytes of `input`, escaped. `finish` checks that they are UTF-8. */
  writeStringContent(input: BodyReader, length: number): void {
    const { bytes, view } = input;
    let sourceOffset = input.advance(length);
    const end = sourceOffset + length;
    while (sourceOffset < end) {
      this.#reserve(end - sourceOffset);
      const target = this.#view;
      let { offset } = this;
      for (; sourceOffset + 4 <= end; sourceOffset += 4, offset += 4) {
        const word = view.getInt32(sourceOffset, true);
        if (findSpecialBytes(word) !== 0) break;
        target.setInt32(offset, word, true);
      }
      while (sourceOffset < end && ESCAPES[bytes[sourceOffset]] === undefined)
        target.setUint8(offset++, bytes[sourceOffset++]);
      this.offset = offset;
      if (sourceOffset < end) this.writeRaw(ESCAPES[bytes[sourceOffset++]] as string);
    }
  }

  finish(): Uint8Array {
    const json = this.bytes.subarray(0, this.offset);
    if (!isUtf8(json)) throw new WireshiftError("bad-request", "the request's body has a string that is not UTF-8");
    return json;
  }

  /** Most numbers in APIs have few decimal places, and this is several times as fast as `String`. */
  #writeDecimal(isNegative: boolean, millionths: number): void {
    const integerPart = Math.floor(millionths / 1e6);
    if (isNegative) this.writeByte(MINUS);
    this.#writeDigits(integerPart, 1);
    this.writeByte(POINT);
    this.#writeDigits(millionths - integerPart * 1e6, 6);
    while (this.bytes[this.offset - 1] === ZERO && this.bytes[this.offset - 2] !== POINT) this.offset--;
  }

  /** `value` has at most nine digits. */
  #writeDigits(value: number, minDigits: number): void {
    let rest = value | 0;
    let count = minDigits;
    if (count === 1) for (let power = 10; power <= rest; power *= 10) count++;
    this.#reserve(count);
    const { bytes, offset } = this;
    for (let index = offset + count - 1; index >= offset; index--) {
      const tens = (rest / 10) | 0;
      bytes[index] = ZERO + rest - tens * 10;
      rest = tens;
    }
    this.offset = offset + count;
  }

  #reserve(length: number): void {
    if (this.offset + length > this.bytes.length) this.#grow(this.offset + length);
  }

  #grow(requiredBytes: number): void {
    if (requiredBytes > MAX_REQUEST_JSON_BYTES)
      throw createTooLargeError(`is over ${MAX_REQUEST_JSON_BYTES} bytes as JSON`);
    const larger = Buffer.allocUnsafeSlow(Math.min(requiredBytes * 2, MAX_REQUEST_JSON_BYTES));
    larger.set(this.bytes.subarray(0, this.offset));
    this.bytes = larger;
    this.#view = new DataView(larger.buffer);
  }
}

retainHiddenClasses(JsonWriter, () => new JsonWriter(0));
