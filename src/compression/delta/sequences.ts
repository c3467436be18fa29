// A block's sequences in zstd's predefined FSE codes (RFC 8878, section 3.1.1.3.2). A delta has too few sequences per
// block for custom tables to save bytes.

import { type BitReader, type BitWriter, createCorruptionError } from "./bits.ts";

/** Copy `literalCount` literals, then `length` bytes of the dictionary. `offsetValue` is from `encodeOffset`. */
export interface Sequence {
  literalCount: number;
  length: number;
  offsetValue: number;
}

interface State {
  index: number;
  /** The value is `base` plus a number of `extraBits` bits. */
  base: number;
  extraBits: number;
  /** The next state is `nextBase` plus a number of `nextBits` bits. */
  nextBase: number;
  nextBits: number;
}

const log2 = (value: number): number => 31 - Math.clz32(value);
const repeat = (length: number, value: number): number[] => new Array(length).fill(value);
const range = (first: number, last: number): number[] => Array.from({ length: last - first + 1 }, (_, n) => first + n);

/** Returns the symbol of each state (section 4.1.1). A probability of -1 means "less than one". */
function spreadSymbols(probabilities: number[], size: number): number[] {
  const symbols = repeat(size, 0);
  let freeStateCount = size;
  for (const [symbol, probability] of probabilities.entries()) if (probability < 0) symbols[--freeStateCount] = symbol;
  let index = 0;
  for (const [symbol, probability] of probabilities.entries()) {
    for (let placed = 0; placed < probability; placed++) {
      symbols[index] = symbol;
      do index = (index + (size >> 1) + (size >> 3) + 3) % size;
      while (index >= freeStateCount);
    }
  }
  return symbols;
}

class FseTable {
  readonly accuracyLog: number;
  readonly states: State[];
  private readonly bases: number[];
  /** Indexed by symbol, then by the next state. */
  private readonly predecessors: State[][];

  constructor(accuracyLog: number, probabilities: number[], minValue: number, extraBits: number[]) {
    const size = 1 << accuracyLog;
    const ranks = probabilities.map(Math.abs);
    this.accuracyLog = accuracyLog;
    this.bases = [minValue];
    for (const bits of extraBits.slice(0, -1)) this.bases.push(this.bases[this.bases.length - 1] + 2 ** bits);
    this.predecessors = probabilities.map(() => new Array(size));
    this.states = spreadSymbols(probabilities, size).map((symbol, index) => {
      const rank = ranks[symbol]++;
      const nextBits = accuracyLog - log2(rank);
      const nextBase = (rank << nextBits) - size;
      const state = { index, base: this.bases[symbol], extraBits: extraBits[symbol], nextBase, nextBits };
      this.predecessors[symbol].fill(state, nextBase, nextBase + (1 << nextBits));
      return state;
    });
  }

  /** Returns the state for `value`, and writes its transition to `next`, if there is one. */
  encodeState(bits: BitWriter, value: number, next: State | undefined): State {
    let symbol = this.bases.length - 1;
    while (this.bases[symbol] > value) symbol--;
    const state = this.predecessors[symbol][next?.index ?? 0];
    if (next) bits.write(next.index - state.nextBase, state.nextBits);
    return state;
  }

  decodeState(bits: BitReader, previous: State | undefined): State {
    return this.states[previous ? previous.nextBase + bits.read(previous.nextBits) : bits.read(this.accuracyLog)];
  }
}

const literalLengthTable = new FseTable(
  6,
  [4, 3, ...repeat(11, 2), 1, 1, 1, ...repeat(9, 2), 3, 2, ...repeat(5, 1), ...repeat(4, -1)],
  0,
  [...repeat(16, 0), ...[1, 1, 1, 1, 2, 2, 3, 3, 4], ...range(6, 16)],
);
const matchLengthTable = new FseTable(6, [1, 4, 3, ...repeat(6, 2), ...repeat(37, 1), ...repeat(7, -1)], 3, [
  ...repeat(32, 0),
  ...[1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5],
  ...range(7, 16),
]);
const offsetTable = new FseTable(5, [...repeat(6, 1), 2, 2, 2, ...repeat(15, 1), ...repeat(5, -1)], 1, range(0, 28));

/** Writes one or more sequences, last first, as the mirror image of `readSequences`. */
export function writeSequences(bits: BitWriter, sequences: Sequence[]): void {
  let literals: State | undefined;
  let length: State | undefined;
  let offset: State | undefined;
  for (let index = sequences.length - 1; index >= 0; index--) {
    const sequence = sequences[index];
    offset = offsetTable.encodeState(bits, sequence.offsetValue, offset);
    length = matchLengthTable.encodeState(bits, sequence.length, length);
    literals = literalLengthTable.encodeState(bits, sequence.literalCount, literals);
    bits.write(sequence.literalCount - literals.base, literals.extraBits);
    bits.write(sequence.length - length.base, length.extraBits);
    bits.write(sequence.offsetValue - offset.base, offset.extraBits);
    if (index > 0) continue;
    bits.write(length.index, matchLengthTable.accuracyLog);
    bits.write(offset.index, offsetTable.accuracyLog);
    bits.write(literals.index, literalLengthTable.accuracyLog);
  }
}

export function* readSequences(bits: BitReader, count: number): Generator<Sequence> {
  let literals = literalLengthTable.decodeState(bits, undefined);
  let offset = offsetTable.decodeState(bits, undefined);
  let length = matchLengthTable.decodeState(bits, undefined);
  for (let remaining = count; remaining > 0; remaining--) {
    yield {
      offsetValue: offset.base + bits.read(offset.extraBits),
      length: length.base + bits.read(length.extraBits),
      literalCount: literals.base + bits.read(literals.extraBits),
    };
    if (remaining === 1) break;
    literals = literalLengthTable.decodeState(bits, literals);
    length = matchLengthTable.decodeState(bits, length);
    offset = offsetTable.decodeState(bits, offset);
  }
  if (bits.remainingBits !== 0) throw createCorruptionError("a block has bits after its last sequence");
}

/** The repeat offsets at the start of a frame (section 3.1.1.5). */
export const INITIAL_OFFSETS: readonly number[] = [1, 4, 8];

/** Returns 1 to 3 for one of the `repeatOffsets`, else `offset` plus 3, and updates `repeatOffsets`. */
export function encodeOffset(repeatOffsets: number[], offset: number, literalCount: number): number {
  const first = literalCount === 0 ? 1 : 0;
  const rank = repeatOffsets.indexOf(offset, first);
  const value = rank < 0 ? offset + 3 : rank + 1 - first;
  decodeOffset(repeatOffsets, value, literalCount);
  return value;
}

export function decodeOffset(repeatOffsets: number[], value: number, literalCount: number): number {
  const rank = literalCount === 0 ? value : value - 1;
  const offset = value > 3 ? value - 3 : rank === 3 ? repeatOffsets[0] - 1 : repeatOffsets[rank];
  if (rank > 1) repeatOffsets[2] = repeatOffsets[1];
  if (rank > 0) repeatOffsets[1] = repeatOffsets[0];
  repeatOffsets[0] = offset;
  return offset;
}
