// `JSON.parse` resolves a repeated key within one batch. Across batches, the first value has already been written.

import { mismatch, prependErrorPath, type Step } from "../errors.ts";
import { MAX_OPEN_KEYS } from "../limits.ts";

/** Hashes per pass of `check`, which bounds the size of its table. */
const KEYS_PER_PASS = 200_000;

/** Whether a two-word hash occurs twice among those whose first word assigns them to `pass`. */
function hasDuplicateHash(hashChunks: Int32Array[], table: Int32Array, pass: number, passCount: number): boolean {
  const mask = table.length - 2;
  for (const hashes of hashChunks) {
    for (let position = 0; position < hashes.length; position += 2) {
      const first = hashes[position];
      if (((first >>> 1) & (passCount - 1)) !== pass) continue;
      const second = hashes[position + 1];
      let slot = second & mask;
      for (; table[slot] !== 0; slot = (slot + 2) & mask) {
        if (table[slot] === first && table[slot + 1] === second) return true;
      }
      table[slot] = first;
      table[slot + 1] = second;
    }
  }
  return false;
}

export function mixWord(word: number): number {
  const mixed = Math.imul(word, 0x9e3779b1);
  return mixed ^ (mixed >>> 15);
}

export const createRepeatedKeyError = (key: string): unknown =>
  prependErrorPath(mismatch("the key of a streamed value to appear once", "a repeated key"), key);

const roundUpToPowerOfTwo = (value: number): number => 2 ** Math.ceil(Math.log2(Math.max(value, 1)));

/**
 * Detects a repeated key in a streamed object. It stores a 63-bit hash of each key, as the keys would not fit in
 * memory. At `MAX_OPEN_KEYS`, about one document in a million has a collision, which causes a false mismatch.
 */
export class DistinctKeys {
  /** Random, so that a collision does not recur and cannot be crafted. */
  readonly #seed = crypto.getRandomValues(new Int32Array(2));
  readonly #hashChunks: Int32Array[] = [];
  readonly #outerCount: number;
  #count = 0;

  constructor(outer: DistinctKeys | undefined) {
    this.#outerCount = outer ? outer.#outerCount + outer.#count : 0;
  }

  add(keys: string[]): void {
    if (keys.length === 0) return;
    this.#count += keys.length;
    if (this.#outerCount + this.#count > MAX_OPEN_KEYS) {
      throw mismatch(
        `an object of at most ${MAX_OPEN_KEYS} keys`,
        "more (request JSON without a view, or send a list)",
      );
    }
    const hashes = new Int32Array(keys.length * 2);
    for (let index = 0; index < keys.length; index++) {
      const key = keys[index];
      let first = this.#seed[0];
      let second = this.#seed[1];
      for (let position = 0; position < key.length; position++) {
        first = mixWord(first ^ key.charCodeAt(position));
        second = mixWord(second + first);
      }
      // Zero marks a free slot.
      hashes[index * 2] = mixWord(first ^ second) | 1;
      hashes[index * 2 + 1] = second;
    }
    this.#hashChunks.push(hashes);
  }

  /** Call this when the object is complete. `step` is its key or index in its parent, for the path of the mismatch. */
  check(step?: Step): void {
    const passCount = roundUpToPowerOfTwo(this.#count / KEYS_PER_PASS);
    const table = new Int32Array(roundUpToPowerOfTwo((4 * this.#count) / passCount + 4));
    for (let pass = 0; pass < passCount; pass++) {
      if (hasDuplicateHash(this.#hashChunks, table.fill(0), pass, passCount)) {
        const error = mismatch("each key of a large object to appear once", "a repeated key");
        throw step === undefined ? error : prependErrorPath(error, step);
      }
    }
  }
}
