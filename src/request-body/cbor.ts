// Converts CBOR (RFC 8949) directly to JSON text. The library's decoder interprets tags, and accepts repeated keys.

import { QUOTE } from "../json/scan.ts";
import { BREAK, readContainer } from "./containers.ts";
import type { BodyReader } from "./input.ts";
import type { KeyChecker } from "./keys.ts";
import type { JsonWriter } from "./output.ts";

const [UNSIGNED, NEGATIVE, BYTES, TEXT, ARRAY, MAP, TAG] = [0, 1, 2, 3, 4, 5, 6];
const EIGHT_BYTES = 27;
const INDEFINITE = 31;

/** Reads the argument (RFC 8949, section 3) of the item whose initial byte is `head`. */
function readArgument(input: BodyReader, head: number): number {
  const info = head & 0x1f;
  if (info > EIGHT_BYTES)
    throw input.createMalformedError(`the byte 0x${head.toString(16)}, which cannot start a value here`);
  return info < 24 ? info : input.readUnsigned(1 << (info - 24));
}

/** Returns false if `head` does not start a text string. */
function readString(input: BodyReader, output: JsonWriter, head: number): boolean {
  if (head >> 5 !== TEXT) return false;
  output.writeByte(QUOTE);
  if ((head & 0x1f) !== INDEFINITE) output.writeStringContent(input, readArgument(input, head));
  else {
    for (let chunkHead = input.readByte(); chunkHead !== BREAK; chunkHead = input.readByte()) {
      if (chunkHead >> 5 !== TEXT) throw input.createMalformedError("a chunk of a text string that is not text");
      output.writeStringContent(input, readArgument(input, chunkHead));
    }
  }
  output.writeByte(QUOTE);
  return true;
}

function readInteger(input: BodyReader, output: JsonWriter, head: number): void {
  const isLong = (head & 0x1f) === EIGHT_BYTES;
  const high = isLong ? input.readUnsigned(4) : 0;
  const low = isLong ? input.readUnsigned(4) : readArgument(input, head);
  if (head >> 5 === UNSIGNED) output.writeInt64(high, low);
  else output.writeInt64(-1 - high, 0xffffffff - low);
}

function readSimpleValue(input: BodyReader, output: JsonWriter, head: number): void {
  if (head === 0xfb) output.writeFloat(input.checkFinite(input.view.getFloat64(input.advance(8))));
  else if (head === 0xfa) output.writeFloat(input.checkFinite(input.view.getFloat32(input.advance(4))));
  else if (head === 0xf9) output.writeFloat(input.checkFinite(input.view.getFloat16(input.advance(2))));
  else if (head === 0xf4) output.writeRaw("false");
  else if (head === 0xf5) output.writeRaw("true");
  else if (head === 0xf6) output.writeRaw("null");
  else throw input.createValueError(head === 0xf7 ? "undefined" : `the simple value ${readArgument(input, head)}`);
}

/** Converts one value that is nested in `depth` arrays and maps. */
export function readCbor(input: BodyReader, output: JsonWriter, keys: KeyChecker, depth: number): void {
  const head = input.readByte();
  const major = head >> 5;
  if (major === TEXT) readString(input, output, head);
  else if (major <= NEGATIVE) readInteger(input, output, head);
  else if (major === ARRAY || major === MAP) {
    const count = (head & 0x1f) === INDEFINITE ? -1 : readArgument(input, head);
    readContainer(input, output, keys, depth + 1, count, readCbor, major === MAP ? readString : undefined);
  } else if (major === BYTES) throw input.createValueError("binary data");
  else if (major === TAG) throw input.createValueError(`the tag ${readArgument(input, head)}`);
  else readSimpleValue(input, output, head);
}
