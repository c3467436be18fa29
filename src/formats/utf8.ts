import { Buffer } from "node:buffer";
import protobuf from "protobufjs";

/** Below this length, a JavaScript loop is faster than the two native calls that measure and write a string. */
export const SHORT_STRING_LENGTH = 128;
const MAX_SCRATCH_LENGTH = 4096;

const encoder = new TextEncoder();

/** An upper bound on the UTF-8 size of `text`. A long string is measured, to avoid reserving three times its size. */
export const getMaxUtf8Bytes = (text: string): number =>
  text.length < SHORT_STRING_LENGTH ? text.length * 3 : Buffer.byteLength(text);

/** Faster than a native call for short strings. Returns false if `text` is not ASCII, after a partial write. */
export function copyAscii(text: string, target: Uint8Array, offset: number): boolean {
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code >= 0x80) return false;
    target[offset + index] = code;
  }
  return true;
}

/** Returns the number of bytes written. `target` must have `getMaxUtf8Bytes(text)` bytes free from `offset`. */
export function writeUtf8(text: string, target: Uint8Array, offset: number): number {
  const { length } = text;
  if (length >= SHORT_STRING_LENGTH)
    return encoder.encodeInto(text, new Uint8Array(target.buffer, target.byteOffset + offset, target.length - offset))
      .written;
  return copyAscii(text, target, offset) ? length : protobuf.util.utf8.write(text, target, offset);
}

const scratch = new Uint8Array(MAX_SCRATCH_LENGTH * 3);
const views: Uint8Array[] = new Array(scratch.length + 1);

/** The result is valid until the next call. `TextEncoder#encode`, which the libraries use, allocates every time. */
export function encodeUtf8(text: string): Uint8Array {
  if (text.length > MAX_SCRATCH_LENGTH) return encoder.encode(text);
  const length = writeUtf8(text, scratch, 0);
  views[length] ??= scratch.subarray(0, length);
  return views[length];
}
