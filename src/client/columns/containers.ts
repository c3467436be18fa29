import type { ColumnId } from "../../formats/columns/layout.ts";
import {
  allocateArray,
  type Column,
  check,
  checkCount,
  type Numbers,
  useNumbers,
  useValues,
  type Values,
} from "./column.ts";
import { MAP_BYTES, MEMBER_BYTES } from "./estimates.ts";

/** For the key "1000", V8 allocates a thousand elements, unless a much larger key has forced dictionary mode. */
export function createHashObject(): object {
  const map: { 1000000000?: number } = { 1e9: 0 };
  delete map[1e9];
  return map;
}

/** Plain assignment to the key `__proto__` would replace the object's prototype. */
export function setMember(object: object, key: string, value: unknown): void {
  if (typeof key !== "string") check(false, "a string key", typeof key);
  if (key === "__proto__")
    Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
  else (object as Record<string, unknown>)[key] = value;
}

export function setMembers(object: object, keys: Values<string>, values: Values, start: number, end: number): object {
  for (let index = start; index < end; index++) setMember(object, keys[index], values[index]);
  return object;
}

/** Only numbers are copied here, so that the engine stores them unboxed. */
function toArray(values: Values): unknown[] {
  if (Array.isArray(values)) return values;
  const array = new Array(values.length);
  for (let index = 0; index < array.length; index++) array[index] = values[index];
  return array;
}

export function readMixed(column: Column, choicesId: ColumnId, ids: ColumnId[]): Values {
  const { count } = column;
  const choices = useNumbers(column, choicesId, count);
  const parts = ids.map((id) => useValues(column, id));
  const offsets = ids.map(() => 0);
  const values = parts.some(Array.isArray) ? allocateArray(count) : column.memory.allocateDoubles(count);
  for (let row = 0; row < count; row++) values[row] = parts[choices[row]][offsets[choices[row]]++];
  for (let index = 0; index < ids.length; index++)
    checkCount(parts[index].length, offsets[index], `values in column ${ids[index]}`);
  return values;
}

/** Splits `items` into runs of the given `lengths`: arrays, or objects if `keys` is given. */
function splitRuns(lengths: Numbers, items: Values, keys?: Values<string>): Values {
  const values = allocateArray(lengths.length);
  let start = 0;
  for (let row = 0; row < values.length; row++) {
    const end = start + (lengths[row] | 0);
    if (end < start || end > items.length) check(false, `a length from 0 to ${items.length - start}`, end - start);
    values[row] = keys ? setMembers(createHashObject(), keys, items, start, end) : (items as []).slice(start, end);
    start = end;
  }
  checkCount(items.length, start);
  return values;
}

export function readLists(column: Column, lengthsId: ColumnId, itemsId: ColumnId): Values {
  return splitRuns(useNumbers(column, lengthsId, column.count), toArray(useValues(column, itemsId)));
}

export function readMaps(column: Column, lengthsId: ColumnId, keysId: ColumnId, id: ColumnId): Values {
  const keys = useValues<string>(column, keysId);
  column.memory.reserveBytes(MAP_BYTES * column.count + MEMBER_BYTES * keys.length);
  return splitRuns(useNumbers(column, lengthsId, column.count), useValues(column, id, keys.length), keys);
}

export function readRows(column: Column, ids: ColumnId[]): Values {
  const values = allocateArray(column.count);
  const cells = ids.map((id) => useValues(column, id, column.count));
  const { 0: a, 1: b, 2: c, 3: d, length } = cells;
  for (let row = 0; row < values.length; row++) {
    // A literal is allocated in one step, and stores a point's coordinates unboxed.
    if (length === 0) values[row] = [];
    else if (length === 2) values[row] = [a[row], b[row]];
    else if (length === 3) values[row] = [a[row], b[row], c[row]];
    else if (length === 4) values[row] = [a[row], b[row], c[row], d[row]];
    else {
      const array = new Array(length);
      for (let index = 0; index < length; index++) array[index] = cells[index][row];
      values[row] = array;
    }
  }
  return values;
}
