import type { JsonValue } from "../json/value.ts";
import { narrowInteger } from "../json/wide-integers.ts";
import { createSchemalessDecoder, type Decoder } from "./decoder.ts";
import { SchemalessReader } from "./schemaless.ts";

// RFC 8949, section 3.
const [UNSIGNED, NEGATIVE, BYTES, TEXT, ARRAY, MAP, TAG, SIMPLE] = [0, 1, 2, 3, 4, 5, 6, 7];
const INDEFINITE = 31;
const BREAK = 0xff;

function decodeHalfFloat(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  if (exponent === 31) throw new Error("expected a finite half-precision float, found infinity or NaN");
  return (bits >> 15 ? -1 : 1) * (exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25));
}

class CborReader extends SchemalessReader {
  readValue(isKey: boolean): unknown {
    const initialByte = this.bytes[this.consumeBytes(1)];
    const type = initialByte >> 5;
    const info = initialByte & 31;
    if (type === SIMPLE) return this.#readSimple(initialByte);
    if (info > 27) return info === INDEFINITE ? this.#readIndefinite(initialByte) : this.throwUnsupported(initialByte);
    if (type === BYTES || type === TAG) return this.throwUnsupported(initialByte);
    const argument = info < 24 ? info : this.readUnsigned(1 << (info - 24));
    if (type === UNSIGNED) return argument;
    if (type === NEGATIVE) return argument < 2 ** 52 ? -1 - Number(argument) : narrowInteger(-1n - BigInt(argument));
    if (type === TEXT) return this.readString(Number(argument), isKey);
    return type === ARRAY ? this.readArray(Number(argument)) : this.readObject(Number(argument));
  }

  #readSimple(initialByte: number): unknown {
    if (initialByte === 0xfb) return this.view.getFloat64(this.consumeBytes(8));
    if (initialByte === 0xf4 || initialByte === 0xf5) return initialByte === 0xf5;
    if (initialByte === 0xf6) return null;
    if (initialByte === 0xf9) return decodeHalfFloat(this.readUnsigned(2) as number);
    return initialByte === 0xfa ? this.view.getFloat32(this.consumeBytes(4)) : this.throwUnsupported(initialByte);
  }

  #readIndefinite(initialByte: number): unknown {
    const type = initialByte >> 5;
    if (type < TEXT || type > MAP) return this.throwUnsupported(initialByte);
    const object = {};
    const items = [];
    while (this.bytes[this.offset] !== BREAK) {
      if (type === MAP) this.readMember(object);
      else items.push(this.readValue(false));
    }
    this.consumeBytes(1);
    return type === MAP ? object : type === ARRAY ? items : items.join("");
  }
}

/** Gives the origin's JSON document. An integer beyond 2^53 is an exact bigint. */
export function cbor<Data = JsonValue>(): Decoder<Data> {
  return createSchemalessDecoder("cbor", ["application/cbor"], (bytes) => new CborReader(bytes).readDocument());
}
