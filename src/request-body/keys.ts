import { mixWord } from "../json/distinct-keys.ts";
import { COLON } from "../json/scan.ts";
import { MAX_REQUEST_KEYS } from "../limits.ts";
import { retainHiddenClasses } from "../runtime/hidden-classes.ts";
import { type BodyReader, createTooLargeError } from "./input.ts";
import type { JsonWriter } from "./output.ts";

const INITIAL_TABLE_WORDS = 64;

/**
 * Rejects a repeated key, which an origin and a filter in front of it might interpret differently. Each nesting level
 * has a hash table of pairs: a key's output offset, and its hash. A pair whose offset precedes the current object
 * counts as free, so a table is never cleared.
 */
export class KeyChecker {
  /** Random, so that no body can be crafted to cause hash collisions. */
  readonly #seed = crypto.getRandomValues(new Int32Array(1))[0];
  readonly #tables: Int32Array[] = [];

  /** Checks the key written from `start`, the `count`th of the object at `objectStart`, and writes its colon. */
  endKey(
    input: BodyReader,
    output: JsonWriter,
    depth: number,
    objectStart: number,
    start: number,
    count: number,
  ): void {
    const { bytes, offset: end } = output;
    let hash = this.#seed;
    for (let position = start + 1; position < end - 1; position++) hash = mixWord(hash ^ bytes[position]);
    let table = this.#tables[depth];
    if (table === undefined || count * 4 > table.length) table = this.#grow(depth, objectStart);
    if (count > MAX_REQUEST_KEYS) throw createTooLargeError(`has a map of over ${MAX_REQUEST_KEYS} keys`);
    const mask = table.length - 2;
    let slot = hash & mask;
    for (; table[slot] >= objectStart; slot = (slot + 2) & mask) {
      const otherStart = table[slot];
      if (table[slot + 1] === hash && bytes.compare(bytes, start, end, otherStart, otherStart + end - start) === 0)
        throw input.createValueError("a repeated key");
    }
    table[slot] = start;
    table[slot + 1] = hash;
    output.writeByte(COLON);
  }

  #grow(depth: number, objectStart: number): Int32Array {
    const oldTable = this.#tables[depth] ?? [];
    const table = new Int32Array(oldTable.length * 2 || INITIAL_TABLE_WORDS);
    const mask = table.length - 2;
    for (let index = 0; index < oldTable.length; index += 2) {
      if (oldTable[index] < objectStart) continue;
      let slot = oldTable[index + 1] & mask;
      while (table[slot] !== 0) slot = (slot + 2) & mask;
      table[slot] = oldTable[index];
      table[slot + 1] = oldTable[index + 1];
    }
    this.#tables[depth] = table;
    return table;
  }
}

// Workers have no random numbers during start-up, so the retained instance is created on the first request.
export function createKeyChecker(): KeyChecker {
  retainHiddenClasses(KeyChecker, () => new KeyChecker());
  return new KeyChecker();
}
