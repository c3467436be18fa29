// Selects the encoding of a column without arrays, objects or -0.

import { takeSample } from "./cost.ts";
import type { Scalar } from "./dictionary.ts";
import { writeDictionaryColumn } from "./dictionary-column.ts";
import type { Group } from "./group.ts";
import type { ColumnId } from "./layout.ts";
import { writePartitioned } from "./mixed.ts";
import { estimateNumberBits, writeBigInts, writeNumbers } from "./numbers.ts";
import { extendPath } from "./path.ts";
import { findSplice } from "./splice.ts";
import { writeStrings } from "./strings.ts";

/** A column with fewer values than this is smallest as JSON in the directory. */
export const MIN_COLUMN_LENGTH = 8;
/** The fraction of a sample that must be duplicates before dictionary encoding is tried on the whole column. */
const MIN_DUPLICATE_FRACTION = 0.05;
const MAX_INLINE_LENGTH = 1024;
const MAX_SPLICES = 2;
/** The approximate size of one character of compressed text. */
const CHARACTER_BITS = 3;
/** A dictionary saves little on values of at most this many bits, and its lookups are slow. */
const MIN_DICTIONARY_BITS = 3;

const [NUMBER, STRING, BIGINT, NULL, TRUE, FALSE] = [0, 1, 2, 3, 4, 5];

function getScalarType(value: Scalar): number {
  if (typeof value === "number") return NUMBER;
  if (typeof value === "string") return STRING;
  if (typeof value === "bigint") return BIGINT;
  return value === null ? NULL : value ? TRUE : FALSE;
}

function isUniform(values: Scalar[]): boolean {
  const [first] = values;
  for (let index = 1; index < values.length; index++) if (values[index] !== first) return false;
  return true;
}

function isOfType(values: Scalar[], type: number): boolean {
  for (let index = 0; index < values.length; index++) if (getScalarType(values[index]) !== type) return false;
  return true;
}

/** The directory is parsed as JSON, so long text is kept out of it. */
export const isInlineLength = (value: unknown): boolean =>
  typeof value !== "string" || value.length <= MAX_INLINE_LENGTH;

const fitsDirectory = (values: Scalar[]): boolean =>
  values.length < MIN_COLUMN_LENGTH && values.every((value) => typeof value !== "bigint" && isInlineLength(value));

function writeSingleType(group: Group, values: Scalar[], type: number): ColumnId {
  if (type === BIGINT) return writeBigInts(group, values as bigint[]);
  if (isUniform(values) && (values.length >= MIN_COLUMN_LENGTH || isInlineLength(values[0])))
    return group.add("same", values.length, [values[0]]);
  if (fitsDirectory(values)) return group.add("json", values.length, [values]);
  return type === NUMBER ? writeNumbers(group, values as number[]) : writeStrings(group, values as string[]);
}

function writeByType(group: Group, values: Scalar[]): ColumnId {
  if (fitsDirectory(values)) return group.add("json", values.length, [values]);
  const type = getScalarType(values[0]);
  if (isOfType(values, type)) return writeSingleType(group, values, type);
  return writePartitioned(group, values, getScalarType, (part, label) => writeSingleType(group, part, label));
}

/** Estimates the compressed bits per value without a dictionary. */
function estimatePlainBits(sample: Scalar[]): number {
  const numbers: number[] = [];
  let bits = 0;
  for (const value of sample) {
    if (typeof value === "number") numbers.push(value);
    else bits += typeof value === "string" ? 12 + CHARACTER_BITS * value.length : typeof value === "bigint" ? 64 : 1;
  }
  return (bits + (numbers.length && numbers.length * estimateNumberBits(numbers))) / sample.length;
}

export function writeScalars(group: Group, values: Scalar[], path: number, maxSplices = MAX_SPLICES): ColumnId {
  const count = values.length;
  if (count < MIN_COLUMN_LENGTH || isUniform(values)) return writeByType(group, values);
  const identical = group.scalars.get(count).find((other) => values.every((value, row) => value === other.values[row]));
  if (identical) return identical.id;

  const sample = takeSample(values);
  const duplicateFraction = 1 - new Set(sample).size / sample.length;
  const isFreeText = duplicateFraction < 0.5 && sample.some((value) => typeof value === "string");
  const splice = isFreeText && maxSplices > 0 ? findSplice(group, values) : undefined;
  let id: ColumnId | undefined;
  if (splice) {
    const before = writeScalars(group, splice.before, extendPath(path, 0), maxSplices - 1);
    const after = writeScalars(group, splice.after, extendPath(path, 1), maxSplices - 1);
    id = group.add("splice", count, [splice.inner, before, after]);
  } else {
    const isRepetitive = duplicateFraction >= MIN_DUPLICATE_FRACTION || group.dictionaries.has(path);
    const bits = isRepetitive ? estimatePlainBits(sample) : 0;
    if (bits > MIN_DICTIONARY_BITS) id = writeDictionaryColumn(group, values, path, bits, writeByType);
    id ??= writeByType(group, values);
  }
  group.scalars.add(count, { id, values });
  if (isFreeText) group.strings.add(count, { id, values });
  return id;
}
