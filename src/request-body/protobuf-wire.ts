// Protobuf's wire format: varints, skipping, and each scalar as JSON.

import { QUOTE } from "../json/scan.ts";
import type { EnumType, ScalarKind } from "../schema/model.ts";
import type { BodyReader } from "./input.ts";
import type { JsonWriter } from "./output.ts";

export const [VARINT, FIXED_64, LENGTH_DELIMITED, START_GROUP, END_GROUP, FIXED_32] = [0, 1, 2, 3, 4, 5];

/** Converts the next value of `input`. */
export type WriteValue = (input: BodyReader, output: JsonWriter) => void;

/** The high 32 bits of the last varint. Returning both halves would allocate for each varint. */
const varintHigh = new Int32Array(1);

/** Returns the low 32 bits, unsigned. */
function readVarint(input: BodyReader): number {
  const first = input.readByte();
  varintHigh[0] = 0;
  return first < 0x80 ? first : readLongVarint(input, first);
}

function readLongVarint(input: BodyReader, first: number): number {
  let low = first & 0x7f;
  for (let shift = 7; shift < 64; shift += 7) {
    const byte = input.readByte();
    if (shift < 32) low |= (byte & 0x7f) << shift;
    if (shift >= 28) varintHigh[0] |= shift === 28 ? (byte & 0x7f) >> 4 : (byte & 0x7f) << (shift - 32);
    if (byte < (shift === 63 ? 2 : 0x80)) return low >>> 0;
  }
  throw input.createMalformedError("a varint of over 64 bits");
}

const createOverflowError = (input: BodyReader): Error =>
  input.createMalformedError("a number of over 32 bits where 32 are expected");

/** Reads a tag, a length or a uint32. Protobuf's own decoders silently truncate a wider number. */
export function readUint32(input: BodyReader): number {
  const low = readVarint(input);
  if (varintHigh[0] !== 0) throw createOverflowError(input);
  return low;
}

/** Most encoders sign-extend a negative int32 to 64 bits, but not all. */
export function readInt32(input: BodyReader): number {
  const value = readVarint(input) | 0;
  if (varintHigh[0] !== 0 && varintHigh[0] !== value >> 31) throw createOverflowError(input);
  return value;
}

/** Rounded past 2^53. */
export function readInt64(input: BodyReader): number {
  const low = readVarint(input);
  return varintHigh[0] * 2 ** 32 + low;
}

/** Skips the value of the field whose `tag` has been read. Returns its end offset, before a group's closing tag. */
export function skipField(input: BodyReader, tag: number, depth: number): number {
  const wireType = tag & 7;
  if (tag < 8) throw input.createMalformedError("a field with the number 0");
  if (wireType === LENGTH_DELIMITED) input.advance(readUint32(input));
  else if (wireType === VARINT) readVarint(input);
  else if (wireType === FIXED_64) input.advance(8);
  else if (wireType === FIXED_32) input.advance(4);
  else if (wireType !== START_GROUP) throw input.createMalformedError(`a field with the wire type ${wireType}`);
  else {
    input.checkDepth(depth);
    for (;;) {
      const end = input.offset;
      const innerTag = readUint32(input);
      if (innerTag === tag + 1) return end;
      input.countFields(1);
      skipField(input, innerTag, depth + 1);
    }
  }
  return input.offset;
}

/** The number with the fewest decimal places that is the same float, so that 0.1 does not become 0.10000000149. */
function findShortestDecimal(float: number): number {
  for (let power = 1; power < 1e22 && float !== 0; power *= 10) {
    const candidate = Math.round(float * power) / power;
    if (Math.fround(candidate) === float) return candidate;
  }
  return float;
}

const readFixed32 = (input: BodyReader): number => input.view.getUint32(input.advance(4), true);

function createFixed64Writer(isSigned: boolean): WriteValue {
  return (input, output) => {
    const low = readFixed32(input);
    output.writeInt64(isSigned ? readFixed32(input) | 0 : readFixed32(input), low);
  };
}

export const SCALAR_WRITERS: Record<ScalarKind, WriteValue> = {
  double: (input, output) => output.writeFloat(input.checkFinite(input.view.getFloat64(input.advance(8), true))),
  float: (input, output) =>
    output.writeFloat(findShortestDecimal(input.checkFinite(input.view.getFloat32(input.advance(4), true)))),
  int32: (input, output) => output.writeInteger(readInt32(input)),
  uint32: (input, output) => output.writeInteger(readUint32(input)),
  sint32(input, output) {
    const zigzag = readUint32(input);
    output.writeInteger((zigzag >>> 1) ^ -(zigzag & 1));
  },
  fixed32: (input, output) => output.writeInteger(readFixed32(input)),
  sfixed32: (input, output) => output.writeInteger(readFixed32(input) | 0),
  int64(input, output) {
    const low = readVarint(input);
    output.writeInt64(varintHigh[0], low);
  },
  uint64(input, output) {
    const low = readVarint(input);
    output.writeInt64(varintHigh[0] >>> 0, low);
  },
  sint64(input, output) {
    const low = readVarint(input);
    const sign = -(low & 1);
    output.writeInt64((varintHigh[0] >>> 1) ^ sign, (((low >>> 1) | (varintHigh[0] << 31)) ^ sign) >>> 0);
  },
  fixed64: createFixed64Writer(false),
  sfixed64: createFixed64Writer(true),
  bool: (input, output) => output.writeRaw(readVarint(input) !== 0 || varintHigh[0] !== 0 ? "true" : "false"),
  string: (input, output) => output.writeString(input, readUint32(input)),
  bytes(input, output) {
    const start = input.advance(readUint32(input));
    output.writeByte(QUOTE);
    output.writeRaw(input.bytes.toString("base64", start, input.offset));
    output.writeByte(QUOTE);
  },
};

/** Returns the JSON of each named number. Among aliases, the first name wins. */
export function getEnumJsonByNumber({ fullName, values }: EnumType): Map<number, string> {
  if (fullName === "google.protobuf.NullValue") return new Map([[0, "null"]]);
  return new Map(values.toReversed().map(({ name, number }) => [number, `"${name}"`]));
}

export function createEnumWriter(type: EnumType): WriteValue {
  const jsonByNumber = getEnumJsonByNumber(type);
  return (input, output) => {
    const number = readInt32(input);
    const text = jsonByNumber.get(number);
    if (text) output.writeRaw(text);
    else if (type.open) output.writeInteger(number);
    else throw input.createRequestError(`has a number that is no value of ${type.fullName}`);
  };
}
