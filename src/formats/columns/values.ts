// Writes any JSON values as a column, by shredding arrays and objects by path into columns of scalars.

import type { JsonObject, JsonValue } from "../../json/value.ts";
import type { Scalar } from "./dictionary.ts";
import type { Group } from "./group.ts";
import { writeCodes } from "./integers.ts";
import type { ColumnId } from "./layout.ts";
import { partitionValues, writeMixed } from "./mixed.ts";
import { writeDoubles } from "./numbers.ts";
import { extendPath, WILDCARD } from "./path.ts";
import { toRecords } from "./records.ts";
import { isInlineLength, MIN_COLUMN_LENGTH, writeScalars } from "./scalars.ts";

/** Equal-length arrays longer than this get a column per index only if there are at least twice as many arrays. */
const MAX_NARROW_ROW_LENGTH = 16;
/** In a map, a numeric array of at least this length gets its own column, like one time series of a forecast. */
const MIN_SERIES_LENGTH = 256;
/** A short column of containers with at most this many values in total is stored as JSON. */
const MAX_INLINE_VALUES = 64;

const [SCALAR, ARRAY, OBJECT, NEGATIVE_ZERO] = [0, 1, 2, 3];

/** -0 is a separate category, because `===`, `Map` and `JSON.stringify` all treat it as 0. */
function getCategory(value: JsonValue): number {
  if (typeof value === "object") return value === null ? SCALAR : Array.isArray(value) ? ARRAY : OBJECT;
  return value === 0 && 1 / value < 0 ? NEGATIVE_ZERO : SCALAR;
}

/** Subtracts the number of values in `value` from `budget`. Negative if it is exceeded, or a value cannot be inlined. */
function subtractValueCount(value: JsonValue, budget: number): number {
  if (typeof value === "bigint" || Object.is(value, -0) || !isInlineLength(value)) return -1;
  let remaining = budget - 1;
  if (typeof value !== "object" || value === null) return remaining;
  for (const member of Array.isArray(value) ? value : Object.values(value)) {
    if (remaining < 0) break;
    remaining = subtractValueCount(member, remaining);
  }
  return remaining;
}

/** Writes a column once the scalars under it have been written. */
type Finisher = (group: Group) => ColumnId;

interface Leaf {
  values: Scalar[];
  path: number;
  id: ColumnId;
}

const finishAll = (group: Group, finishers: Finisher[]): ColumnId[] => finishers.map((finish) => finish(group));

/** Like the functions below, appends the scalar columns under `values` to `leaves`. */
function shredValues(leaves: Leaf[], values: JsonValue[], path: number): Finisher {
  if (values.length < MIN_COLUMN_LENGTH && subtractValueCount(values, MAX_INLINE_VALUES) >= 0)
    return (group) => group.add("json", values.length, [values]);
  const category = getCategory(values[0]);
  let matchCount = 1;
  while (matchCount < values.length && getCategory(values[matchCount]) === category) matchCount++;
  if (matchCount === values.length) return shredCategory(leaves, values, category, path);
  const { selectors, parts } = partitionValues(values, getCategory);
  const finishers = parts.map((part) => shredCategory(leaves, part.values, part.label, path));
  return (group) => writeMixed(group, selectors, finishAll(group, finishers));
}

/** Shreds the values of map entries. `keys` has the key of each value. */
function shredEntries(leaves: Leaf[], values: JsonValue[], keys: string[], path: number): Finisher {
  const series = new Map<string, number>();
  const { selectors, parts } = partitionValues(values, (value, index) => {
    if (!Array.isArray(value) || value.length < MIN_SERIES_LENGTH || typeof value[0] !== "number") return 0;
    return series.getOrInsert(keys[index], series.size + 1);
  });
  const steps = [WILDCARD, ...series.keys()];
  const finishers = parts.map((part) => shredValues(leaves, part.values, extendPath(path, steps[part.label])));
  return (group) => writeMixed(group, selectors, finishAll(group, finishers));
}

function shredCategory(leaves: Leaf[], values: JsonValue[], category: number, path: number): Finisher {
  if (category === ARRAY) return shredArrays(leaves, values as JsonValue[][], path);
  if (category === OBJECT) return shredObjects(leaves, values as JsonObject[], path);
  if (category === NEGATIVE_ZERO) return (group) => writeDoubles(group, values as number[]);
  const leaf = { values: values as Scalar[], path, id: 0 };
  leaves.push(leaf);
  return () => leaf.id;
}

function shredArrays(leaves: Leaf[], arrays: JsonValue[][], path: number): Finisher {
  const width = arrays[0].length;
  const minRowCount = width <= MAX_NARROW_ROW_LENGTH ? MIN_COLUMN_LENGTH : 2 * width;
  if (arrays.length >= minRowCount && arrays.every((array) => array.length === width)) {
    const cells = arrays[0].map((_, index) =>
      shredValues(leaves, extractColumn(arrays, index), extendPath(path, index)),
    );
    return (group) => group.add("row", arrays.length, [finishAll(group, cells)]);
  }
  const lengths = new Float64Array(arrays.length);
  const items: JsonValue[] = [];
  for (let row = 0; row < arrays.length; row++) {
    const array = arrays[row];
    lengths[row] = array.length;
    for (let index = 0; index < array.length; index++) items.push(array[index]);
  }
  const finish = shredValues(leaves, items, extendPath(path, WILDCARD));
  return (group) => group.add("list", arrays.length, [writeCodes(group, lengths), finish(group)]);
}

function shredObjects(leaves: Leaf[], objects: JsonObject[], path: number): Finisher {
  const records = toRecords(objects);
  if (!records) return shredMaps(leaves, objects, path);
  const { keys, columns, shapes, shapeIndexes } = records;
  const fields = columns.map((column, field) => shredValues(leaves, column, extendPath(path, keys[field])));
  return (group) =>
    group.add("record", objects.length, [keys, finishAll(group, fields), shapes, writeCodes(group, shapeIndexes)]);
}

function shredMaps(leaves: Leaf[], objects: JsonObject[], path: number): Finisher {
  const lengths = new Float64Array(objects.length);
  const keys: string[] = [];
  const values: JsonValue[] = [];
  objects.forEach((object, row) => {
    for (const key in object) {
      keys.push(key);
      values.push(object[key]);
      lengths[row]++;
    }
  });
  const finishers = [shredValues(leaves, keys, extendPath(path, "")), shredEntries(leaves, values, keys, path)];
  return (group) => group.add("map", objects.length, [writeCodes(group, lengths), ...finishAll(group, finishers)]);
}

function extractColumn(arrays: JsonValue[][], position: number): JsonValue[] {
  const cells: JsonValue[] = [];
  for (let row = 0; row < arrays.length; row++) cells.push(arrays[row][position]);
  return cells;
}

/** Orders string columns first, by increasing length, so that a URL column can refer to the id column inside it. */
function getSortKey({ values }: Leaf): number {
  const step = Math.ceil(values.length / 8);
  let length = 0;
  for (let index = 0; index < values.length; index += step) {
    const value = values[index];
    if (typeof value === "string") length += value.length;
  }
  return length || Number.MAX_VALUE;
}

/**
 * Adds `values` to the group, and returns their column. `path` identifies their dictionaries.
 * `keys` has the key of each value, if they are members of an object.
 */
export function writeValues(group: Group, values: JsonValue[], path: number, keys?: string[]): ColumnId {
  const leaves: Leaf[] = [];
  const finish = keys ? shredEntries(leaves, values, keys, path) : shredValues(leaves, values, path);
  const sorted = leaves.map((leaf) => ({ leaf, sortKey: getSortKey(leaf) })).sort((a, b) => a.sortKey - b.sortKey);
  for (const { leaf } of sorted) leaf.id = writeScalars(group, leaf.values, leaf.path);
  return finish(group);
}
