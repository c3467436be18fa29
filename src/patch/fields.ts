// Splits changed records with an unchanged shape into one column of changes per field.

import type { Step } from "../errors.ts";
import { isContainer } from "../json/value.ts";
import { Changes } from "./changes.ts";
import { hasSameKeys, isEqual, type Members } from "./equal.ts";
import { getKeys, ROWS_PER_YIELD, UNCHANGED, type Work } from "./values.ts";

/** Longer arrays are series or collections, not positional rows. */
const MAX_ROW_WIDTH = 48;
/** Objects are keyed by id if more keys than this change, on average in fewer than `MIN_CHANGES_PER_KEY` objects. */
const MAX_SPARSE_KEYS = 12;
const MIN_CHANGES_PER_KEY = 3;
const MAX_FIELDS = 1024;

/** Whether two arrays have the same fields by position. A sliding window that shifted by one item does not. */
export function isRow(old: unknown[], next: unknown[]): boolean {
  if (old.length !== next.length || old.length > MAX_ROW_WIDTH || next.every(isContainer)) return false;
  let [unmovedCount, leftShiftCount, rightShiftCount] = [0, 0, 0];
  for (let index = 0; index < next.length; index++) {
    const item = next[index];
    // Only alignment can find the old item that an `UNCHANGED` corresponds to.
    if (item === UNCHANGED) return false;
    if (item === old[index]) unmovedCount++;
    if (item === old[index + 1]) leftShiftCount++;
    if (index > 0 && item === old[index - 1]) rightShiftCount++;
  }
  return Math.max(leftShiftCount, rightShiftCount) <= Math.max(2, unmovedCount);
}

export const isRecord = (old: Members, next: Members): boolean => hasSameKeys(getKeys(old), getKeys(next));

/** Returns undefined if the keys are ids, whose values belong in one column. */
export function* groupChangesByField({ olds, nexts }: Changes): Work<Map<Step, Changes> | undefined> {
  const fields = new Map<Step, Changes>();
  let changeCount = 0;
  function compareField(row: number, step: Step, old: unknown, next: unknown): void {
    if (isEqual(old, next, getKeys)) return;
    fields.getOrInsertComputed(step, () => new Changes()).add(row, old, next);
    changeCount++;
  }
  for (let row = 0; row < olds.length; row++) {
    const old = olds[row] as Members;
    const next = nexts[row] as Members;
    if (Array.isArray(next))
      for (let index = 0; index < next.length; index++) compareField(row, index, old[index], next[index]);
    else {
      for (const key of getKeys(next)) {
        compareField(row, key, old[key], next[key]);
        if (fields.size > MAX_FIELDS) return undefined;
      }
    }
    if (row % ROWS_PER_YIELD === ROWS_PER_YIELD - 1) yield ROWS_PER_YIELD;
  }
  return fields.size > MAX_SPARSE_KEYS && changeCount < MIN_CHANGES_PER_KEY * fields.size ? undefined : fields;
}
