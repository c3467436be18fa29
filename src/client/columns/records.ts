// A record starts as a copy of a template that has all its keys. Each assignment therefore targets an own property,
// and no key reaches a prototype.

import type { ColumnId } from "../../formats/columns/layout.ts";
import {
  allocateArray,
  type Column,
  check,
  checkCount,
  getEarlierColumn,
  type Numbers,
  useNumbers,
  useValues,
  type Values,
} from "./column.ts";
import { DATA_GROWTH, MAP_BYTES, MEMBER_BYTES } from "./estimates.ts";
import type { Arena } from "./memory.ts";

/** Keys that are indexes are stored as elements, unless that takes more than this many elements for each member. */
const MAX_ELEMENTS_PER_MEMBER = 12;

interface Field {
  key: string;
  values: Values;
  offset: number;
}

interface Shape {
  /** As JSON, if it has sparse indexes as keys. V8 stores those in a hash table, which it parses faster than it copies. */
  template: object | string;
  size: number;
  /** The fields whose value is not already in `template`. */
  fields: Field[];
}

/**
 * In V8 `Object.assign` copies a template in one step, whereas a spread is three times slower after five
 * shapes. Memory is reserved for `cellCount` members, so the records may not have more.
 */
function buildRecords(
  shapes: Shape[],
  shapeIndexes: Numbers,
  cellCount: number,
  isAssignable: boolean,
  memory: Arena,
): Values {
  const records = allocateArray(shapeIndexes.length);
  for (let row = 0, remaining = cellCount; row < records.length; row++) {
    const { template, size, fields } = shapes[shapeIndexes[row]];
    remaining -= size;
    if (remaining < 0) checkCount(cellCount, cellCount - remaining);
    if (typeof template === "string") memory.reserveBytes(MAP_BYTES + DATA_GROWTH * template.length);
    const record =
      typeof template === "string"
        ? JSON.parse(template)
        : isAssignable
          ? Object.assign({}, template)
          : { ...template };
    for (let index = 0; index < fields.length; index++) {
      const field = fields[index];
      record[field.key] = field.values[field.offset++];
    }
    records[row] = record;
  }
  return records;
}

export function readRecords(column: Column, keys: string[], ids: ColumnId[], shapes: number[][], shapeId: ColumnId) {
  const { count, memory } = column;
  let isAssignable = true;
  let cellCount = 0;
  const allFields = ids.map((id, index): Field => {
    const key = keys[index];
    const values = useValues(column, id);
    check(typeof key === "string", "a string key", typeof key);
    // `Object.assign` would set the prototype for `__proto__`, and copies indexes one by one.
    isAssignable &&= !(key in {} || +key >= 0);
    cellCount += values.length;
    return { key, values, offset: 0 };
  });
  const isSparse = keys.some((key) => +key * (count + shapes.length) > MAX_ELEMENTS_PER_MEMBER * cellCount);
  if (!isAssignable) memory.reserveBytes(MEMBER_BYTES * cellCount);
  const compiledShapes = shapes.map((indexes): Shape => {
    const fields: Field[] = [];
    const template = Object.fromEntries(
      indexes.map((index) => {
        // Without the `+`, the index `"__proto__"` would select `Array.prototype`.
        const field = allFields[+index];
        // The template holds the value of a constant column, which then needs no assignment.
        const isConstant =
          !isSparse && field.values.length === count && getEarlierColumn(column, ids[index]).kind === "same";
        if (isConstant) field.offset = count;
        else fields.push(field);
        return [field.key, isConstant ? field.values[0] : null];
      }),
    );
    return { template: isSparse ? JSON.stringify(template) : template, size: indexes.length, fields };
  });
  const records = buildRecords(compiledShapes, useNumbers(column, shapeId, count), cellCount, isAssignable, memory);
  for (let index = 0; index < ids.length; index++)
    checkCount(allFields[index].values.length, allFields[index].offset, `values in column ${ids[index]}`);
  return records;
}
