// Converts MessagePack directly to JSON text. The library's decoder accepts repeated keys, numeric keys and invalid
// UTF-8, and allocates an array of whatever length the body declares.

import { readContainer } from "./containers.ts";
import type { BodyReader } from "./input.ts";
import type { KeyChecker } from "./keys.ts";
import type { JsonWriter } from "./output.ts";

/** Returns false if `head` does not start a string. */
function readString(input: BodyReader, output: JsonWriter, head: number): boolean {
  const isFixStr = head >> 5 === 0b101;
  if (!isFixStr && (head < 0xd9 || head > 0xdb)) return false;
  output.writeString(input, isFixStr ? head & 0x1f : input.readUnsigned(1 << (head - 0xd9)));
  return true;
}

function readScalar(input: BodyReader, output: JsonWriter, head: number): void {
  const { view } = input;
  if (head === 0xcb) output.writeFloat(input.checkFinite(view.getFloat64(input.advance(8))));
  else if (head === 0xca) output.writeFloat(input.checkFinite(view.getFloat32(input.advance(4))));
  else if (head >= 0xcc && head <= 0xce) output.writeInteger(input.readUnsigned(1 << (head - 0xcc)));
  else if (head === 0xcf) output.writeInt64(input.readUnsigned(4), input.readUnsigned(4));
  else if (head === 0xd0) output.writeInteger(view.getInt8(input.advance(1)));
  else if (head === 0xd1) output.writeInteger(view.getInt16(input.advance(2)));
  else if (head === 0xd2) output.writeInteger(view.getInt32(input.advance(4)));
  else if (head === 0xd3) output.writeInt64(view.getInt32(input.advance(4)), input.readUnsigned(4));
  else if (head === 0xc0) output.writeRaw("null");
  else if (head === 0xc2) output.writeRaw("false");
  else if (head === 0xc3) output.writeRaw("true");
  else if (head === 0xc1) throw input.createMalformedError("the byte 0xc1, which is never used");
  else throw input.createValueError(head <= 0xc6 ? "binary data" : "an extension type, such as a timestamp");
}

/** Converts one value that is nested in `depth` arrays and maps. */
export function readMsgpack(input: BodyReader, output: JsonWriter, keys: KeyChecker, depth: number): void {
  const head = input.readByte();
  if (readString(input, output, head)) return;
  if (head < 0x80 || head >= 0xe0) output.writeInteger((head << 24) >> 24);
  else if (head >= 0xc0 && head < 0xdc) readScalar(input, output, head);
  else {
    // A fixmap or fixarray has its count in `head`. The others have a count of 16 or 32 bits after it.
    const count = head < 0xa0 ? head & 0x0f : input.readUnsigned(2 << (head & 1));
    readContainer(
      input,
      output,
      keys,
      depth + 1,
      count,
      readMsgpack,
      head < 0x90 || head >= 0xde ? readString : undefined,
    );
  }
}
