import { isEqual } from "./equal.ts";
import { hashValue, mixHash } from "./hash.ts";
import { GUARD_STRIDE } from "./layout.ts";
import { SEED, toSmallInteger, UNCHANGED } from "./values.ts";

/** Consecutive equal items that resynchronize two arrays. Weak items (booleans, nulls, small integers) need more. */
const MIN_RUN_LENGTH = 3;
const MIN_WEAK_RUN_LENGTH = 8;
/** A long array of weak items, perhaps mostly zeros, needs more still. */
const LONG_ARRAY_LENGTH = 512;
const MIN_WEAK_RUN_LENGTH_IF_LONG = 48;
/** Arrays that already had a `RunTrimmer`. A second one would break the order that pairs each `UNCHANGED`. */
const trimmedArrays = new WeakSet<unknown[]>();

export const isTrimmed = (items: unknown[]): boolean => trimmedArrays.has(items);

/** One array's state in the search for the next common run. */
class SearchCursor {
  readonly items: unknown[];
  /** The index up to which the arrays have been matched. */
  index = 0;
  readonly #hashes: number[] = [];
  /** Maps the hash of each run to its first distance from `index`. */
  readonly runStarts = new Map<number, number>();

  constructor(items: unknown[]) {
    this.items = items;
  }

  /** Records the run of `length` items that starts `distance` items after `index`, and returns its hash. */
  recordRun(distance: number, length: number): number {
    const hashes = this.#hashes;
    while (hashes.length < distance + length)
      hashes.push(toSmallInteger(hashValue(this.items[this.index + hashes.length], SEED)));
    let hash = 0;
    for (let index = distance; index < distance + length; index++) hash = mixHash(hash, hashes[index]);
    this.runStarts.getOrInsert(toSmallInteger(hash), distance);
    return toSmallInteger(hash);
  }

  skip(distance: number): void {
    this.index += distance;
    this.#hashes.length = 0;
    this.runStarts.clear();
  }
}

/**
 * Replaces the common runs of two growing arrays with `UNCHANGED`, which frees their items. After a difference it
 * searches equally far ahead in both arrays for the nearest common run, so its time is linear in the items passed.
 */
export class RunTrimmer {
  readonly #old: SearchCursor;
  readonly #next: SearchCursor;
  /** The current search distance, or -1 while the arrays agree. */
  #distance = -1;
  #runLength = MIN_RUN_LENGTH;

  constructor(old: unknown[], next: unknown[]) {
    this.#old = new SearchCursor(old);
    this.#next = new SearchCursor(next);
    trimmedArrays.add(next);
  }

  /** Returns how many items of the old (0) or new (1) array await more items in the other. */
  getBacklog(side: number): number {
    const { items, index } = side === 0 ? this.#old : this.#next;
    return items.length - index - Math.max(0, this.#distance);
  }

  /** Advances by at most `steps`. Returns true if there may be more to compare. */
  advance(steps: number = Number.POSITIVE_INFINITY): boolean {
    const [old, next] = [this.#old, this.#next];
    for (let step = 0; step < steps; step++) {
      if (this.#distance >= 0) {
        if (Math.min(this.getBacklog(0), this.getBacklog(1)) < this.#runLength) return false;
        this.#searchRun();
      } else if (old.index >= old.items.length || next.index >= next.items.length) {
        return false;
      } else if (isEqual(old.items[old.index], next.items[next.index])) {
        if (old.index % GUARD_STRIDE !== 0) old.items[old.index] = next.items[next.index] = UNCHANGED;
        old.index++;
        next.index++;
      } else {
        const item = next.items[next.index];
        const isWeak = typeof item === "number" ? item === (item & 0xff) : typeof item === "boolean" || item === null;
        this.#runLength = !isWeak
          ? MIN_RUN_LENGTH
          : next.items.length < LONG_ARRAY_LENGTH
            ? MIN_WEAK_RUN_LENGTH
            : MIN_WEAK_RUN_LENGTH_IF_LONG;
        this.#distance = 0;
      }
    }
    return true;
  }

  #searchRun(): void {
    const [old, next] = [this.#old, this.#next];
    const distance = this.#distance++;
    const oldHash = old.recordRun(distance, this.#runLength);
    const nextHash = next.recordRun(distance, this.#runLength);
    if (distance === 0) return;
    const oldDistance = oldHash === nextHash ? distance : old.runStarts.get(nextHash);
    const nextDistance = oldDistance === undefined ? next.runStarts.get(oldHash) : distance;
    if (nextDistance === undefined) return;
    // After a hash collision the items differ, and the search restarts from them.
    old.skip(oldDistance ?? distance);
    next.skip(nextDistance);
    this.#distance = -1;
  }
}
