// A column of a group, and its references to earlier columns. A group is untrusted: the checksum detects corruption, and
// the readers' checks keep an invalid body from exhausting the page's memory.

import { getErrorMessage, WireshiftError } from "../../errors.ts";
import type { ColumnId } from "../../formats/columns/layout.ts";
import { CONTAINER_BYTES, VALUE_BYTES } from "./estimates.ts";
import type { Arena } from "./memory.ts";

/** A column's values. Numbers stay in two typed array types, since a loop over more than four array types is slow. */
export type Values<Value = unknown> = ArrayLike<Value>;
export type Numbers = Uint8Array | Float64Array;

export type ColumnReader = (column: Column, ...parameters: never[]) => Values;

export interface Dictionary {
  /** Indexed by code. Codes start at 1. */
  entries: unknown[];
  /** For each code of the `context` dictionary, the code that last occurred in the same row. */
  predictions: number[];
  context?: Dictionary;
}

export interface Column {
  kind: string;
  count: number;
  data: Uint8Array;
  parameters: unknown[];
  read: ColumnReader;
  /** The group's columns, and this one's index among them. */
  columns: Column[];
  index: number;
  /** Keyed by slot, and shared by all groups of a body. */
  dictionaries: Map<unknown, Dictionary>;
  memory: Arena;
  values: Values | null;
  /** Whether it holds arrays or objects. Such a column may be used once, so that no object is aliased. */
  isNested: boolean;
  isUsed: boolean;
  /** Of a dictionary column: the code of each value. */
  codes: Numbers | null;
}

/** `found` is a count, an index or a type, never a value of the document, which may be private. */
export function check(condition: unknown, expected: string, found: unknown): asserts condition {
  if (!condition) throw new Error(`expected ${expected}, found ${found}`);
}

export function checkCount(found: number | undefined, expected: number, noun = "values"): void {
  if (found !== expected) check(false, `${expected} ${noun}`, found);
}

/** The null gives all these arrays one V8 elements kind, so the loops that use them stay monomorphic. */
export function allocateArray(count: number): unknown[] {
  const values = new Array(count);
  if (count) values[0] = null;
  return values;
}

/** Decodes at most once. A caller that retains the arrays or objects among the values must call `useValues` instead. */
export function decodeColumn(column: Column): Values {
  if (column.values) return column.values;
  try {
    column.memory.reserveBytes(column.count * (column.isNested ? CONTAINER_BYTES : VALUE_BYTES));
    column.values = column.read(column, ...(column.parameters as never[]));
    checkCount(column.values.length, column.count);
    return column.values;
  } catch (error) {
    // A WireshiftError is the memory limit, or already names the column that this one refers to.
    if (error instanceof WireshiftError) throw error;
    throw new WireshiftError("malformed", `column ${column.index} (${column.kind}): ${getErrorMessage(error)}`);
  }
}

export function getEarlierColumn(column: Column, id: ColumnId): Column {
  check(id === id >>> 0 && id < column.index, "an earlier column", id);
  return column.columns[id];
}

/** The values of an earlier column, which must have `count` of them if that is given. */
export function useValues<Value = number>(column: Column, id: ColumnId, count?: number): Values<Value> {
  const other = getEarlierColumn(column, id);
  const values = decodeColumn(other);
  checkCount(other.count, count ?? other.count, `values in column ${id}`);
  check(!(other.isNested && other.isUsed), `1 use of column ${id}`, 2);
  if (other.isUsed) column.memory.reserveBytes(other.count * VALUE_BYTES);
  other.isUsed = true;
  column.isNested ||= other.isNested;
  return values as Values<Value>;
}

/** `useValues` for a numeric column. Coercing strings to numbers would take time that `maxBytes` does not bound. */
export function useNumbers(column: Column, id: ColumnId, count?: number): Numbers {
  const values = useValues(column, id, count);
  check(!Array.isArray(values), `numbers in column ${id}`, column.columns[id].kind);
  return values as Numbers;
}
