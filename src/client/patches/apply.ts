// Applies a patch's edits. The base is not modified, and shares its unchanged values with the result.

import { hashValue, mixHash } from "../../patch/hash.ts";
import {
  applyDifference,
  type Edit,
  extractDigits,
  type Field,
  GUARD_STRIDE,
  replaceDigits,
} from "../../patch/layout.ts";

type Members = Record<string, unknown>;

export function check(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Error(message);
}

export function checkBase(condition: unknown, expected: string): asserts condition {
  if (!condition) throw new Error(`the patch does not fit its base: expected ${expected}`);
}

const isCount = (value: number): boolean => value === value >>> 0;
const isContainer = (value: unknown): value is Members => typeof value === "object" && value !== null;

/** Each old value is edited once and each column is consumed once, so the work is linear in the patch and its base. */
export class PatchApplier {
  /** A hash of the old values that were replaced, to be compared with the builder's. */
  guard = 0;
  readonly #columns: Iterator<unknown>;

  constructor(columns: Iterator<unknown>) {
    this.#columns = columns;
  }

  applyEdit(edit: Edit, oldValues: unknown[]): unknown[] {
    if (edit[0] === "split") return this.#applySplit(edit[1], edit[2], oldValues);
    if (edit[0] === "fields") return this.#applyFields(edit.slice(1) as Field[], oldValues);
    if (edit[0] === "lists" || edit[0] === "objects")
      return this.#applyMembers(edit[0] === "lists", edit[1], edit[2], oldValues);
    for (const old of oldValues) this.guard = hashValue(old, this.guard);
    const column = this.#takeColumn<number>(oldValues.length);
    if (edit[0] === "set") return column;
    const type = edit[0] === "add" ? "number" : "string";
    checkBase(
      oldValues.every((old) => typeof old === type),
      `a ${type}`,
    );
    if (edit[0] === "add") return oldValues.map((old, row) => applyDifference(old as number, +column[row], edit[1]));
    const texts = oldValues as string[];
    if (edit[0] === "digits") return texts.map((old, row) => replaceDigits(old, extractDigits(old) + +column[row]));
    check(edit[0] === "text", `the patch has the unknown edit "${edit[0]}"`);
    const [ends, middles] = [this.#takeColumn<number>(oldValues.length), this.#takeColumn<string>(oldValues.length)];
    return texts.map((old, row) => old.slice(0, column[row]) + middles[row] + old.slice(old.length - ends[row]));
  }

  #takeColumn<Value>(count?: number): Value[] {
    const column = this.#columns.next().value;
    checkBase(Array.isArray(column) && column.length === (count ?? column.length), "a column with one value per row");
    return column;
  }

  /** Consumes a column of gaps, and returns the row indexes that it encodes. */
  #takeRows(limit: number): number[] {
    let row = -1;
    return this.#takeColumn<number>().map((gap) => {
      row += gap + 1;
      checkBase(isCount(gap) && row < limit, "row indexes within the base");
      return row;
    });
  }

  /** Replaces `values` at the indexes in `rows`. */
  #editRows(edit: Edit, values: unknown[], rows: number[]): void {
    const oldValues = rows.map((row) => values[row]);
    this.applyEdit(edit, oldValues).forEach((value, position) => {
      values[rows[position]] = value;
    });
  }

  #applySplit(selected: Edit, others: Edit, oldValues: unknown[]): unknown[] {
    const rows = this.#takeRows(oldValues.length);
    const rest: number[] = [];
    for (let row = 0, position = 0; row < oldValues.length; row++) {
      if (row === rows[position]) position++;
      else rest.push(row);
    }
    const values = oldValues.slice();
    this.#editRows(selected, values, rows);
    this.#editRows(others, values, rest);
    return values;
  }

  #applyFields(fields: Field[], oldValues: unknown[]): unknown[] {
    checkBase(oldValues.every(isContainer), "arrays or objects");
    check(new Set(fields.map(([step]) => `${step}`)).size === fields.length, "the patch edits a field twice");
    const records = oldValues.map((old) => (Array.isArray(old) ? old.slice() : { ...old })) as Members[];
    for (const [step, sparse, edit] of fields) {
      const selected = sparse ? this.#takeRows(records.length).map((row) => records[row]) : records;
      const cells = selected.map((record) => {
        // Only an own property is safe to assign under any name. The type check excludes an array's `length`.
        const stepType = Array.isArray(record) ? "number" : "string";
        checkBase(Object.hasOwn(record, step) && typeof step === stepType, "the edited field to exist");
        return record[step];
      });
      this.applyEdit(edit, cells).forEach((cell, row) => {
        selected[row][step] = cell;
      });
    }
    return records;
  }

  #applyMembers(areArrays: boolean, rearranged: number, changed: Edit | undefined, oldValues: unknown[]): unknown[] {
    const hasType = (old: unknown): boolean => isContainer(old) && Array.isArray(old) === areArrays;
    checkBase(oldValues.every(hasType), areArrays ? "arrays" : "objects");
    let keys = areArrays ? [] : oldValues.map((old) => Object.keys(old as Members));
    let arrays = (
      areArrays ? oldValues : keys.map((ownKeys, row) => ownKeys.map((key) => (oldValues[row] as Members)[key]))
    ) as unknown[][];
    for (const array of arrays) {
      this.guard = mixHash(this.guard, array.length);
      if (areArrays)
        for (let index = 0; index < array.length; index += GUARD_STRIDE)
          this.guard = hashValue(array[index], this.guard);
    }
    if (rearranged) {
      const runs = [
        this.#takeColumn<number>(oldValues.length),
        this.#takeColumn<number>(),
        this.#takeColumn<number>(),
        this.#takeColumn<number>(),
      ];
      const isValid = runs.every((column, position) => column.every(position === 2 ? Number.isInteger : isCount));
      check(isValid, "the patch has a run with an invalid count, jump or length");
      arrays = applyRuns(arrays, runs, this.#takeColumn());
      if (!areArrays) keys = applyRuns(keys, runs, this.#takeColumn<string>());
    } else arrays = arrays.map((array) => array.slice());
    if (changed) this.#editItems(changed, arrays);
    if (areArrays) return arrays;
    return arrays.map((values, row) => Object.fromEntries(values.map((value, index) => [keys[row][index], value])));
  }

  /** Replaces some items of `arrays`. Row indexes refer to the concatenation of all the arrays. */
  #editItems(edit: Edit, arrays: unknown[][]): void {
    const indexes = this.#takeRows(arrays.reduce((sum, { length }) => sum + length, 0));
    let [index, start] = [0, 0];
    const owners = indexes.map((row, position) => {
      while (row >= start + arrays[index].length) start += arrays[index++].length;
      indexes[position] = row - start;
      return arrays[index];
    });
    const oldValues = owners.map((array, position) => array[indexes[position]]);
    this.applyEdit(edit, oldValues).forEach((value, position) => {
      owners[position][indexes[position]] = value;
    });
  }
}

/** Engines limit the number of arguments in a call. */
const MAX_ARGUMENTS = 4096;

function concatAll<Item>(segments: Item[][]): Item[] {
  if (segments.length <= MAX_ARGUMENTS) return ([] as Item[]).concat(...segments);
  const parts: Item[][] = [];
  for (let index = 0; index < segments.length; index += MAX_ARGUMENTS)
    parts.push(concatAll(segments.slice(index, index + MAX_ARGUMENTS)));
  return concatAll(parts);
}

/**
 * Builds each array from its runs: inserted items, then a jump in the old array, then old items. Built-in methods do
 * the copying, since a loop of ours would not yet be compiled when a page gets its first patch.
 */
function applyRuns<Item>(
  oldValues: Item[][],
  [counts, insertCounts, jumps, lengths]: number[][],
  inserted: Item[],
): Item[][] {
  let [run, insertOffset] = [0, 0];
  return oldValues.map((old, row) => {
    const segments: Item[][] = [];
    // An item used twice would be aliased, and could be edited any number of times.
    const used = new Uint8Array(old.length);
    for (let remaining = counts[row], end = 0; remaining > 0; remaining--, run++) {
      const start = end + jumps[run];
      end = start + lengths[run];
      checkBase(
        start >= 0 && end <= old.length && insertOffset + insertCounts[run] <= inserted.length,
        "runs within bounds",
      );
      checkBase(!used.subarray(start, end).includes(1), "runs that do not overlap");
      used.fill(1, start, end);
      if (insertCounts[run] > 0) segments.push(inserted.slice(insertOffset, insertOffset + insertCounts[run]));
      insertOffset += insertCounts[run];
      segments.push(old.slice(start, end));
    }
    return concatAll(segments);
  });
}
