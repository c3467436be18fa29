// Deltas between versions of a body, as `dcz` (RFC 9842): the dictionary's hash, then one zstd frame.
//
// The frame is ours because workerd's zstd ignores dictionaries, and the WebAssembly builds cannot set the window:
// they lose the dictionary after 4 MB, or need levels that take seconds and most of an isolate's memory.

import { createHash } from "node:crypto";
import { WireshiftError } from "../errors.ts";
import { readFrame, writeFrame } from "./delta/frame.ts";

/** The maximum size of the dictionary and of the target. With a 5 MB index and the largest delta, they take 62 MB. */
export const MAX_DELTA_BYTES: number = 18 * 1024 * 1024;

const DCZ_MAGIC = Uint8Array.of(0x5e, 0x2a, 0x4d, 0x18, 0x20, 0, 0, 0);

const createHeader = (dictionary: Uint8Array): Buffer =>
  Buffer.concat([DCZ_MAGIC, createHash("sha256").update(dictionary).digest()]);

/** The largest window that every client must accept (RFC 9842, section 5). */
const getMaxWindowSize = (dictionary: Uint8Array): number =>
  Math.max(8 * 1024 * 1024, Math.floor(dictionary.length * 1.25));

/** Bytes absent from `dictionary` are not compressed, so after a large change an ordinary coding may be smaller. */
export async function createDelta(dictionary: Uint8Array, target: Uint8Array): Promise<Uint8Array> {
  const maxLength = Math.max(dictionary.length, target.length);
  if (maxLength > MAX_DELTA_BYTES) {
    throw new WireshiftError("too-large", `a delta takes bodies of up to ${MAX_DELTA_BYTES} bytes, not ${maxLength}`);
  }
  return writeFrame(createHeader(dictionary), dictionary, target, getMaxWindowSize(dictionary));
}

/**
 * The inverse of `makeDelta`; it does not read other encoders' frames. If `reusableBuffer` is long enough, the result
 * is a view of it, so a chain of deltas can alternate between two buffers. It must not overlap the other arguments.
 */
export async function applyDelta(
  dictionary: Uint8Array,
  dcz: Uint8Array,
  reusableBuffer?: Uint8Array,
): Promise<Uint8Array> {
  const header = createHeader(dictionary);
  if (!header.equals(dcz.subarray(0, header.length))) {
    throw new WireshiftError("malformed", "the delta was not made from this dictionary");
  }
  return readFrame(dictionary, dcz.subarray(header.length), (size) => {
    if (size > MAX_DELTA_BYTES) throw new WireshiftError("too-large", `the delta claims a body of ${size} bytes`);
    return reusableBuffer && reusableBuffer.length >= size ? reusableBuffer.subarray(0, size) : new Uint8Array(size);
  });
}
