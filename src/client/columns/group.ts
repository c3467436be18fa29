// Parses a group's directory into columns, each of which is decoded on first use.

import type { DirectoryEntry } from "../../formats/columns/layout.ts";
import { allocateArray, type Column, type ColumnReader, check } from "./column.ts";
import { readLists, readMaps, readMixed, readRows } from "./containers.ts";
import { readDictionary } from "./dictionary.ts";
import { readDecimals, readDoubles, readIntegers, readWide } from "./numbers.ts";
import { readPattern } from "./pattern.ts";
import { readRecords } from "./records.ts";
import { readNumerals, readSplice, readText } from "./strings.ts";

const isContainer = (value: unknown): boolean => Object(value) === value;

const CONTAINER_READERS: Record<string, ColumnReader> = {
  list: readLists,
  row: readRows,
  record: readRecords,
  map: readMaps,
};
const READERS: Record<string, ColumnReader> = {
  ...CONTAINER_READERS,
  json(column, values: unknown[]) {
    column.isNested = values.some(isContainer);
    // A parsed array of numbers would have a different elements kind: see `allocateArray`.
    return [null, ...values].slice(1);
  },
  same({ count }, value: unknown) {
    check(!isContainer(value) && value !== undefined, "a scalar", typeof value);
    return allocateArray(count).fill(value);
  },
  int: readIntegers,
  decimal: readDecimals,
  double: readDoubles,
  wide: readWide,
  text: readText,
  pattern: readPattern,
  numeral: readNumerals,
  splice: readSplice,
  dict: readDictionary,
  mixed: readMixed,
};

/** Returns the group's columns, followed by an empty one from which its instructions refer to them. */
export function parseDirectory(
  directory: DirectoryEntry[],
  data: Uint8Array,
  dictionaries: Column["dictionaries"],
  memory: Column["memory"],
): Column[] {
  const columns: Column[] = [];
  let end = 0;
  for (const entry of [...directory, ["int", 0, 0] as DirectoryEntry]) {
    const { 0: kind, 1: count, 2: size } = entry;
    end += size;
    if (!(Object.hasOwn(READERS, kind) && count === count >>> 0 && size === size >>> 0 && end <= data.length))
      check(false, `the kind, count and size of column ${columns.length}`, [kind, count, size]);
    columns.push({
      kind,
      count,
      data: data.subarray(end - size, end),
      parameters: entry.slice(3),
      read: READERS[kind],
      columns,
      index: columns.length,
      dictionaries,
      memory,
      values: null,
      isNested: kind in CONTAINER_READERS,
      isUsed: false,
      codes: null,
    });
  }
  return columns;
}
