// Matches each new member to an old one. Matched members are compared afterwards, so a wrong match costs bytes and
// never changes the result.

import { isContainer } from "../json/value.ts";
import { isEqual } from "./equal.ts";
import { AMBIGUOUS, findIdentity, hashIdentity, measureSimilarity } from "./identity.ts";
import { isTrimmed, RunTrimmer } from "./runs.ts";
import { getFingerprint, getKeys, ROWS_PER_YIELD, UNCHANGED, type Work } from "./values.ts";

export const NO_SOURCE = -1;
/** An array of several record types needs one identity for each type. */
const MAX_IDENTITIES = 3;
/** A shorter string is cheaper to resend than to reference. */
const MIN_MOVED_LENGTH = 6;

class Alignment {
  readonly old: unknown[];
  readonly next: unknown[];
  readonly sources: Int32Array;
  readonly isMatched: Uint8Array;

  constructor(old: unknown[], next: unknown[]) {
    this.old = old;
    this.next = next;
    this.sources = new Int32Array(next.length).fill(NO_SOURCE);
    this.isMatched = new Uint8Array(old.length);
    for (let index = 0, source = 0; index < next.length; index++) {
      if (next[index] !== UNCHANGED) continue;
      while (old[source] !== UNCHANGED) source++;
      this.match(index, source++);
    }
  }

  match(index: number, source: number): void {
    this.sources[index] = source;
    this.isMatched[source] = 1;
  }

  /** Returns the indices of the unmatched old and new items that satisfy `predicate`. */
  findUnmatched(predicate: (item: unknown) => boolean): [number[], number[]] {
    const { old, next, sources, isMatched } = this;
    const indices: [number[], number[]] = [[], []];
    for (let index = 0; index < old.length; index++)
      if (!isMatched[index] && predicate(old[index])) indices[0].push(index);
    for (let index = 0; index < next.length; index++)
      if (sources[index] === NO_SOURCE && predicate(next[index])) indices[1].push(index);
    return indices;
  }

  /**
   * Matches items by `getKey`. With `requireUnique`, duplicate keys are skipped; without it, items must also be equal.
   */
  *matchByKey([olds, nexts]: number[][], getKey: (item: unknown) => number, requireUnique: boolean): Work {
    if (olds.length === 0 || nexts.length === 0) return;
    const first = new Map<number, number>();
    const following = new Int32Array(olds.length);
    for (let position = olds.length - 1; position >= 0; position--) {
      const key = getKey(this.old[olds[position]]);
      following[position] = first.get(key) ?? NO_SOURCE;
      first.set(key, requireUnique && following[position] !== NO_SOURCE ? AMBIGUOUS : position);
      if (position % ROWS_PER_YIELD === ROWS_PER_YIELD - 1) yield ROWS_PER_YIELD;
    }
    for (let row = 0; row < nexts.length; row++) {
      const key = getKey(this.next[nexts[row]]);
      const position = first.get(key) ?? NO_SOURCE;
      if (position >= 0 && (requireUnique || this.#putEqualFirst(olds, position, following[position], nexts[row]))) {
        this.match(nexts[row], olds[position]);
        first.set(key, following[position]);
      }
      if (row % ROWS_PER_YIELD === ROWS_PER_YIELD - 1) yield ROWS_PER_YIELD;
    }
  }

  /**
   * Resolves a hash collision: of the old items at `first` and `second`, moves the one equal to item `index` to
   * `first`.
   */
  #putEqualFirst(olds: number[], first: number, second: number, index: number): boolean {
    if (isEqual(this.old[olds[first]], this.next[index], getKeys)) return true;
    if (second === NO_SOURCE || !isEqual(this.old[olds[second]], this.next[index], getKeys)) return false;
    [olds[first], olds[second]] = [olds[second], olds[first]];
    return true;
  }

  /** Matches each remaining item to the old item after its predecessor's match, if that is unmatched and acceptable. */
  *matchByPosition(isAcceptable: (old: unknown, next: unknown) => boolean): Work {
    const { old, next, sources, isMatched } = this;
    for (let index = 0, expected = 0; index < next.length; index++, expected++) {
      if (sources[index] !== NO_SOURCE) expected = sources[index];
      else if (isMatched[expected] === 0 && isAcceptable(old[expected], next[index])) this.match(index, expected);
      if (index % ROWS_PER_YIELD === ROWS_PER_YIELD - 1) yield ROWS_PER_YIELD / 16;
    }
  }
}

const isMovable = (item: unknown): boolean =>
  isContainer(item) || (typeof item === "string" && item.length >= MIN_MOVED_LENGTH);

/** Returns each new item's index in `old`, or `NO_SOURCE`. No old item is matched twice. */
export function* alignArrays(old: unknown[], next: unknown[]): Work<Int32Array> {
  if (!isTrimmed(next))
    for (const trimmer = new RunTrimmer(old, next); trimmer.advance(ROWS_PER_YIELD);) yield ROWS_PER_YIELD;
  const alignment = new Alignment(old, next);
  yield* alignment.matchByKey(alignment.findUnmatched(isMovable), getFingerprint, false);
  let hasIdentity = false;
  for (let round = 0; round < MAX_IDENTITIES; round++) {
    const indices = alignment.findUnmatched(isContainer);
    if (indices[0].length === 0 || indices[1].length === 0) break;
    const result = yield* findIdentity(
      indices[0].map((index) => old[index]),
      indices[1].map((index) => next[index]),
    );
    if (!result) break;
    yield* alignment.matchByKey(indices, (record) => hashIdentity(record, result.identity), true);
    hasIdentity ||= result.share >= 0.5;
  }
  // If records have an identity, an unmatched one is new, unless it is similar to the old one at its position.
  yield* alignment.matchByPosition((before, after) => !hasIdentity || measureSimilarity(before, after) >= 0.5);
  return alignment.sources;
}

/** Like `alignArrays`, for the keys of two objects. */
export function* alignKeys(old: string[], next: string[]): Work<Int32Array> {
  const sources = new Int32Array(next.length);
  let indexByKey: Map<string, number> | undefined;
  for (let index = 0, expected = 0; index < next.length; index++) {
    if (old[expected] === next[index]) sources[index] = expected;
    else {
      indexByKey ??= new Map(old.map((key, position) => [key, position]));
      sources[index] = indexByKey.get(next[index]) ?? NO_SOURCE;
    }
    if (sources[index] !== NO_SOURCE) expected = sources[index] + 1;
    if (index % ROWS_PER_YIELD === ROWS_PER_YIELD - 1) yield ROWS_PER_YIELD / 4;
  }
  return sources;
}
