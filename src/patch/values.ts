// The builder's representation of the two documents, without the members that it has already found in both.

import type { KeyMeter } from "../json/heap.ts";
import { isContainer } from "../json/value.ts";
import type { Members } from "./equal.ts";
import { hashValue } from "./hash.ts";

/**
 * Placeholder for a member that is equal in both documents. In objects, the two have the same key. In arrays, the nth
 * placeholder of the old array corresponds to the nth of the new one.
 */
export const UNCHANGED: unique symbol = Symbol("same");

/** A computation that periodically yields about how many values it has visited since its last yield. */
export type Work<Result = void> = Generator<number, Result>;
export const ROWS_PER_YIELD = 1024;
/** About how many bytes of JSON or heap take as long to process as one value. */
export const BYTES_PER_VALUE = 32;

/** Random per isolate, so that no document can be crafted to cause hash collisions. */
export const SEED: number = (Math.random() * 2 ** 32) | 0;

/** Reduces `hash` to 30 bits, which V8 stores in a Map without boxing. */
export const toSmallInteger = (hash: number): number => hash >> 2;
export const getFingerprint = (value: unknown): number => toSmallInteger(hashValue(value, SEED));

const keyCache = new WeakMap<object, string[]>();
/** V8 keeps an object with more keys than this as a hash table, and sorts them each time that they are listed. */
const MAX_FAST_KEYS = 128;

/** `Object.keys`, cached for large objects. `object` must be complete. */
export function getKeys(object: object): string[] {
  const cachedKeys = keyCache.get(object);
  const keys = cachedKeys ?? Object.keys(object);
  if (!cachedKeys && keys.length > MAX_FAST_KEYS) keyCache.set(object, keys);
  return keys;
}

/**
 * Estimates the heap size of `value` in V8 with compressed pointers. With `keyMeter`, the keys of small objects count
 * too, and objects may still be incomplete.
 */
export function estimateRetainedBytes(value: unknown, keyMeter?: KeyMeter): number {
  if (typeof value === "string") return 16 + value.length;
  if (!isContainer(value)) return value === UNCHANGED ? 0 : 8;
  let bytes = 28;
  if (Array.isArray(value))
    for (let index = 0; index < value.length; index++) bytes += 6 + estimateRetainedBytes(value[index], keyMeter);
  else {
    const keys = keyMeter ? Object.keys(value) : getKeys(value);
    for (const key of keys) {
      bytes += keys.length > MAX_FAST_KEYS ? 40 + key.length : 4 + (keyMeter?.measureKey(key, 0, 0) ?? 0);
      bytes += estimateRetainedBytes((value as Members)[key], keyMeter);
    }
  }
  return bytes;
}

/** Returns up to `count` evenly spaced items. */
export function sampleEvenly<Item>(items: Item[], count: number): Item[] {
  if (items.length <= count) return items;
  return Array.from({ length: count }, (_, index) => items[Math.floor((index * items.length) / count)]);
}
