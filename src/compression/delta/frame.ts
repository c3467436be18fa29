// A zstd frame (RFC 8878, section 3.1.1) whose dictionary is the previous version of its content.

import { createCorruptionError } from "./bits.ts";
import { BLOCK_SIZE, MAX_SEQUENCES, readBlock, SCRATCH_SIZE, writeBlock } from "./block.ts";
import { ALIGNED_LENGTH, Matcher } from "./matcher.ts";
import { INITIAL_OFFSETS } from "./sequences.ts";

const MAGIC = 0xfd2fb528;
/** The descriptor of a frame with a window byte and a four-byte content size, but no checksum or dictionary id. */
const DESCRIPTOR = 0x80;
const HEADER_SIZE = 10;
const BLOCK_HEADER_SIZE = 3;
const RAW = 0;
const COMPRESSED = 2;

const getWindowSize = (descriptor: number): number => 2 ** (7 + (descriptor >> 3)) * (8 + (descriptor & 7));

/** Selects the smallest window of at least `size`, up to `limit`. Past the window, the dictionary is unreachable. */
function selectWindowDescriptor(size: number, limit: number): number {
  let descriptor = 0;
  while (getWindowSize(descriptor) < size && getWindowSize(descriptor + 1) <= limit) descriptor++;
  return descriptor;
}

/** Returns `prefix` and the frame in one buffer. */
export function writeFrame(prefix: Uint8Array, dictionary: Uint8Array, target: Uint8Array, maxWindow: number): Buffer {
  const window = selectWindowDescriptor(target.length, maxWindow);
  const matcher = new Matcher(dictionary, target);
  const scratch = Buffer.alloc(SCRATCH_SIZE);

  /** Each block's `content` is overwritten by the next. */
  function* encodeBlocks(): Generator<{ header: number; content: Uint8Array }> {
    let repeatOffsets = [...INITIAL_OFFSETS];
    let alignedShift = 0;
    for (let start = 0; start === 0 || start < target.length; start += BLOCK_SIZE) {
      const end = Math.min(start + BLOCK_SIZE, target.length);
      const matches = matcher
        .findMatches(start, Math.min(end, getWindowSize(window)), alignedShift)
        .slice(0, MAX_SEQUENCES);
      alignedShift = matches.findLast(({ length }) => length >= ALIGNED_LENGTH)?.shift ?? alignedShift;
      // A raw block must not update the repeat offsets, so the block is encoded with a copy of them.
      const block = { dictionary, target, start, end, repeatOffsets: [...repeatOffsets] };
      const compressed = matches.length > 0 && writeBlock(block, matches, scratch);
      const isSmaller = compressed && compressed.length < end - start;
      if (isSmaller) repeatOffsets = block.repeatOffsets;
      const content = isSmaller ? compressed : target.subarray(start, end);
      const header = (content.length << 3) | ((isSmaller ? COMPRESSED : RAW) << 1) | Number(end === target.length);
      yield { header, content };
    }
  }

  // Encoding twice, first only for the size, is fast, and avoids holding two copies of a large delta.
  let size = prefix.length + HEADER_SIZE;
  for (const { content } of encodeBlocks()) size += BLOCK_HEADER_SIZE + content.length;
  const output = Buffer.alloc(size);
  output.set(prefix);
  let offset = output.writeUInt32LE(MAGIC, prefix.length);
  offset = output.writeUInt8(DESCRIPTOR, offset);
  offset = output.writeUInt8(window, offset);
  offset = output.writeUInt32LE(target.length, offset);
  for (const { header, content } of encodeBlocks()) {
    offset = output.writeUIntLE(header, offset, BLOCK_HEADER_SIZE);
    output.set(content, offset);
    offset += content.length;
  }
  return output;
}

/** Decodes a frame from `writeFrame` into the buffer that `allocate` returns for the content size. */
export function readFrame(
  dictionary: Uint8Array,
  bytes: Uint8Array,
  allocate: (size: number) => Uint8Array,
): Uint8Array {
  const frame = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  let offset = 0;
  function readBytes(size: number): Buffer {
    if (offset + size > frame.length) throw createCorruptionError(`the frame is truncated at byte ${frame.length}`);
    offset += size;
    return frame.subarray(offset - size, offset);
  }
  const frameHeader = readBytes(HEADER_SIZE);
  if (frameHeader.readUInt32LE(0) !== MAGIC || frameHeader[4] !== DESCRIPTOR)
    throw createCorruptionError("the frame has an unknown magic number or descriptor");
  const target = allocate(frameHeader.readUInt32LE(6));
  const repeatOffsets = [...INITIAL_OFFSETS];
  for (let start = 0; start === 0 || start < target.length; start += BLOCK_SIZE) {
    const end = Math.min(start + BLOCK_SIZE, target.length);
    const header = readBytes(BLOCK_HEADER_SIZE).readUIntLE(0, BLOCK_HEADER_SIZE);
    const type = (header >> 1) & 3;
    const content = readBytes(header >> 3);
    if (type === COMPRESSED) readBlock({ dictionary, target, start, end, repeatOffsets }, content);
    else if (type === RAW && content.length === end - start) target.set(content, start);
    else throw createCorruptionError(`unexpected block of type ${type} and ${content.length} bytes`);
  }
  if (offset !== frame.length) throw createCorruptionError(`${frame.length - offset} bytes follow the frame`);
  return target;
}
