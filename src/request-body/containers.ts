// Arrays and maps of MessagePack and CBOR, which differ only in how a key and a value are read.

import { CLOSE_ARRAY, CLOSE_OBJECT, COMMA, OPEN_ARRAY, OPEN_OBJECT } from "../json/scan.ts";
import type { BodyReader } from "./input.ts";
import type { KeyChecker } from "./keys.ts";
import type { JsonWriter } from "./output.ts";

/** CBOR's stop code, which ends an item of indefinite length. */
export const BREAK = 0xff;

/**
 * Converts the `count` members of a container that is `depth` levels deep, or those up to a `BREAK` if `count` is -1.
 * It is a map if `readKey` is given, which returns false for a key that is not a string.
 */
export function readContainer(
  input: BodyReader,
  output: JsonWriter,
  keys: KeyChecker,
  depth: number,
  count: number,
  readValue: (input: BodyReader, output: JsonWriter, keys: KeyChecker, depth: number) => void,
  readKey?: (input: BodyReader, output: JsonWriter, head: number) => boolean,
): void {
  input.checkDepth(depth);
  output.writeByte(readKey ? OPEN_OBJECT : OPEN_ARRAY);
  const objectStart = output.offset;
  for (let index = 0; count < 0 ? input.bytes[input.offset] !== BREAK : index < count; index++) {
    if (readKey) {
      const start = output.offset;
      if (!readKey(input, output, input.readByte())) throw input.createValueError("a key that is not a string");
      keys.endKey(input, output, depth, objectStart, start, index + 1);
    }
    readValue(input, output, keys, depth);
    output.writeByte(COMMA);
  }
  if (count < 0) input.advance(1);
  output.closeContainer(readKey ? CLOSE_OBJECT : CLOSE_ARRAY);
}
