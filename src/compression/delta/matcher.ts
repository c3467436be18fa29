// Finds the ranges of the target that also occur in the dictionary.

/** `length` bytes at `position` in the target equal those at `position + shift` in the dictionary. */
export interface Match {
  position: number;
  length: number;
  shift: number;
}

/** A match at a new shift costs about five bytes, and one at a recent shift about two. */
const MIN_LENGTH = 8;
const MIN_RECENT_LENGTH = 4;
/** A match this long is assumed to align the same rows of both versions, not a phrase that many rows share. */
export const ALIGNED_LENGTH = 256;
/** How far a match may extend backwards over earlier ones. The bound keeps the time linear. */
const MAX_OVERLAP = 1024;

const createView = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** Maps the hash of `width` bytes to a position in the dictionary. Only every `stride`th position is indexed. */
class HashIndex {
  private readonly width: number;
  private readonly bits: number;
  private readonly slots: Int32Array;

  constructor(dictionary: DataView, width: number, stride: number, maxBits: number) {
    const count = Math.max(0, Math.floor((dictionary.byteLength - width) / stride) + 1);
    this.width = width;
    this.bits = Math.min(maxBits, 33 - Math.clz32(count));
    this.slots = new Int32Array(1 << this.bits);
    // Backwards, so that a repeating run is indexed at its start, where the match is longest.
    for (let position = (count - 1) * stride; position >= 0; position -= stride)
      this.slots[this.getSlot(dictionary, position)] = position;
  }

  private getSlot(bytes: DataView, position: number): number {
    let hash = 0;
    for (let word = position; word < position + this.width; word += 4) {
      hash = Math.imul(hash ^ (hash >>> 15) ^ bytes.getInt32(word, true), 0x9e3779b1);
    }
    return hash >>> (32 - this.bits);
  }

  /** Returns the shift from `position` to dictionary bytes that the caller must still compare. */
  findShift(target: DataView, position: number): number {
    return (position + this.width <= target.byteLength ? this.slots[this.getSlot(target, position)] : 0) - position;
  }
}

export class Matcher {
  private readonly dictionary: DataView;
  private readonly target: DataView;
  /** Wide keys distinguish similar rows; narrow ones find the field names and words of a new row. */
  private readonly indexes: HashIndex[];

  constructor(dictionary: Uint8Array, target: Uint8Array) {
    this.dictionary = createView(dictionary);
    this.target = createView(target);
    this.indexes = [new HashIndex(this.dictionary, 32, 16, 20), new HashIndex(this.dictionary, MIN_LENGTH, 8, 18)];
  }

  /** Returns ordered, disjoint matches in `start..end` of the target. `alignedShift` is the shift to try first. */
  findMatches(start: number, end: number, alignedShift: number): Match[] {
    const matches: Match[] = [];
    let matchedEnd = start;
    let lastShift = alignedShift;
    for (let position = start; position + MIN_RECENT_LENGTH <= end;) {
      const match = this.findLongestMatch(position, end, alignedShift, lastShift);
      if (!match) {
        // The step grows in unmatched data. An odd step still reaches the indexed positions.
        position += 1 + 2 * ((position - matchedEnd) >> 9);
        continue;
      }
      position += match.length;
      this.extendBackwards(match, Math.max(start, matchedEnd - MAX_OVERLAP));
      appendMatch(matches, match);
      matchedEnd = position;
      lastShift = match.shift;
      if (match.length >= ALIGNED_LENGTH) alignedShift = lastShift;
    }
    return matches;
  }

  /** Tries the two recent shifts, then each index. A later candidate must be longer by at least its minimum length. */
  private findLongestMatch(position: number, end: number, alignedShift: number, lastShift: number): Match | undefined {
    const { dictionary, target, indexes } = this;
    let best: Match | undefined;
    for (let rank = 0; rank < 4; rank++) {
      const shift = rank === 0 ? alignedShift : rank === 1 ? lastShift : indexes[rank - 2].findShift(target, position);
      if (shift === best?.shift) continue;
      const limit = Math.min(end, dictionary.byteLength - shift);
      let cursor = position;
      while (cursor + 4 <= limit && target.getInt32(cursor, true) === dictionary.getInt32(cursor + shift, true))
        cursor += 4;
      while (cursor < limit && target.getUint8(cursor) === dictionary.getUint8(cursor + shift)) cursor++;
      const length = cursor - position;
      if (length >= (best?.length ?? 0) + (rank < 2 ? MIN_RECENT_LENGTH : MIN_LENGTH))
        best = { position, length, shift };
    }
    return best;
  }

  private extendBackwards(match: Match, minPosition: number): void {
    const { dictionary, target } = this;
    const limit = Math.max(minPosition, -match.shift);
    let { position } = match;
    while (position > limit && target.getUint8(position - 1) === dictionary.getUint8(position - 1 + match.shift))
      position--;
    match.length += match.position - position;
    match.position = position;
  }
}

/** Appends `match`, shortening or removing the earlier matches that it overlaps. */
function appendMatch(matches: Match[], match: Match): void {
  for (let last = matches.at(-1); last && last.position + last.length > match.position; last = matches.at(-1)) {
    last.length = match.position - last.position;
    if (last.length < MIN_RECENT_LENGTH) matches.pop();
  }
  matches.push(match);
}
