// The content of a compressed zstd block (RFC 8878, section 3.1.1.3): raw literals, then sequences that copy from the
// dictionary.

import { BitReader, BitWriter, createCorruptionError } from "./bits.ts";
import type { Match } from "./matcher.ts";
import { decodeOffset, encodeOffset, readSequences, type Sequence, writeSequences } from "./sequences.ts";

export const BLOCK_SIZE: number = 128 * 1024;
/** Enough for any block: a sequence covers at least four bytes and takes at most ten. */
export const SCRATCH_SIZE: number = 3 * BLOCK_SIZE;

/** Raw literals with a 20-bit size, in the low four bits of a three-byte header. */
const RAW_LITERALS = 0b1100;
const LITERALS_OFFSET = 3;
const PREDEFINED_CODES = 0;
/** The most sequences that a two-byte count can state. */
export const MAX_SEQUENCES = 0x7eff;

/** A block's range in the target, and the state that its offsets are relative to. */
export interface Block {
  dictionary: Uint8Array;
  target: Uint8Array;
  start: number;
  end: number;
  repeatOffsets: number[];
}

/** Takes from one to `MAX_SEQUENCES` matches and returns a view of `scratch`. */
export function writeBlock(block: Block, matches: Match[], scratch: Buffer): Uint8Array {
  const { dictionary, target, repeatOffsets } = block;
  const sequences: Sequence[] = [];
  let matchedEnd = block.start;
  let size = LITERALS_OFFSET;
  const copyLiterals = (end: number): void => {
    for (let position = matchedEnd; position < end; position++) scratch[size++] = target[position];
  };
  for (const { position, length, shift } of matches) {
    const literalCount = position - matchedEnd;
    const offsetValue = encodeOffset(repeatOffsets, dictionary.length - shift, literalCount);
    sequences.push({ literalCount, length, offsetValue });
    copyLiterals(position);
    matchedEnd = position + length;
  }
  copyLiterals(block.end);
  scratch.writeUIntLE(((size - LITERALS_OFFSET) << 4) | RAW_LITERALS, 0, LITERALS_OFFSET);
  if (sequences.length >= 0x80) scratch[size++] = 0x80 | (sequences.length >> 8);
  scratch[size++] = sequences.length;
  scratch[size++] = PREDEFINED_CODES;
  const bits = new BitWriter(scratch, size);
  writeSequences(bits, sequences);
  return scratch.subarray(0, bits.close());
}

/** Decodes `content` into `target` from `start` to `end`. */
export function readBlock({ dictionary, target, start, end, repeatOffsets }: Block, content: Uint8Array): void {
  const header = content[0] | (content[1] << 8) | (content[2] << 16);
  const literalsEnd = LITERALS_OFFSET + (header >> 4);
  let readOffset = literalsEnd;
  let count = content[readOffset++];
  if (count >= 0x80) count = ((count - 0x80) << 8) | content[readOffset++];
  if ((header & 0xf) !== RAW_LITERALS || content[readOffset++] !== PREDEFINED_CODES)
    throw createCorruptionError(`the block for offset ${start} lacks raw literals or predefined codes`);

  let literalOffset = LITERALS_OFFSET;
  let position = start;
  const bits = new BitReader(content.subarray(readOffset));
  for (const { literalCount, length, offsetValue } of readSequences(bits, count)) {
    const sourceOffset =
      dictionary.length + position + literalCount - decodeOffset(repeatOffsets, offsetValue, literalCount);
    if (sourceOffset < 0 || sourceOffset + length > dictionary.length)
      throw createCorruptionError(`the match at offset ${sourceOffset} exceeds the dictionary`);
    if (literalOffset + literalCount > literalsEnd || position + literalCount + length > end)
      throw createCorruptionError(`a sequence overflows the block for offset ${start}`);
    for (let remaining = literalCount; remaining > 0; remaining--) target[position++] = content[literalOffset++];
    target.set(dictionary.subarray(sourceOffset, sourceOffset + length), position);
    position += length;
  }
  if (position + literalsEnd - literalOffset !== end)
    throw createCorruptionError(`the block for offset ${start} does not decode to ${end - start} bytes`);
  target.set(content.subarray(literalOffset, literalsEnd), position);
}
