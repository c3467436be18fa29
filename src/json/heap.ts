// Estimates the heap size of parsed JSON in V8 with compressed pointers, which is how Workers run.

import type { JsonValue } from "./value.ts";

export const CONTAINER_HEAP_BYTES = 28;
export const SLOT_HEAP_BYTES = 8;
export const STRING_HEAP_BYTES = 16;
/** The header of a key's string, and its hidden class or hash table entry. */
const KEY_HEAP_BYTES = 48;
/** Past this heap size, the set of seen keys is cleared. */
const MAX_SEEN_KEY_BYTES = 128 * 1024;

/** Counts each distinct key once, because V8 shares a key's string among all objects that have it. */
export class KeyMeter {
  readonly #seenKeys = new Set<string>();
  /** The last key at each index of an object. Records repeat their keys in order, so this saves most lookups. */
  readonly #recentKeys = new Array<string>(256).fill("");
  #seenBytes = 0;

  /** Returns the heap bytes that `key` adds. `index` is its position in an object that is `depth` levels deep. */
  measureKey(key: string, index: number, depth: number): number {
    const slot = (depth * 40 + index) & 255;
    return this.#recentKeys[slot] === key ? 0 : this.#addKey(key, slot);
  }

  #addKey(key: string, slot: number): number {
    if (this.#seenBytes > MAX_SEEN_KEY_BYTES) {
      this.#seenKeys.clear();
      this.#recentKeys.fill("");
      this.#seenBytes = 0;
    }
    this.#recentKeys[slot] = key;
    if (this.#seenKeys.has(key)) return 0;
    this.#seenKeys.add(key);
    this.#seenBytes += KEY_HEAP_BYTES + key.length;
    return KEY_HEAP_BYTES + key.length;
  }
}

/** The estimate that `BatchParser` makes while it parses, for a value that has changed since. */
export function estimateHeapBytes(value: JsonValue, keyMeter: KeyMeter, depth = 0): number {
  if (typeof value === "string") return STRING_HEAP_BYTES + value.length;
  if (typeof value !== "object" || value === null) return 0;
  let bytes = CONTAINER_HEAP_BYTES;
  if (Array.isArray(value)) {
    for (const item of value) bytes += SLOT_HEAP_BYTES + estimateHeapBytes(item, keyMeter, depth + 1);
  } else {
    let index = 0;
    for (const key in value) {
      bytes += SLOT_HEAP_BYTES + keyMeter.measureKey(key, index++, depth);
      bytes += estimateHeapBytes(value[key], keyMeter, depth + 1);
    }
  }
  return bytes;
}
