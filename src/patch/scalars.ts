// Selects the encoding of a column of changed numbers or strings. A difference is used only where it is exact.

import { applyDifference, type Edit, extractDigits, replaceDigits } from "./layout.ts";
import { sampleEvenly } from "./values.ts";

/** An encoding for the rows that satisfy `canEncode`. */
export interface EditMethod<Value> {
  edit: Edit;
  canEncode(old: Value, next: Value): boolean;
  createColumns(olds: Value[], nexts: Value[]): unknown[][];
}

const SAMPLE_SIZE = 96;
const SCALES = Array.from({ length: 13 }, (_, places) => Number(`1e${places}`));
/** With more digits than this, a double is a decimal only by chance. */
const MAX_SCALED = 1e14;
/** The difference of two doubles encodes shorter than either only if their relative difference is below this. */
const MAX_RELATIVE_DIFFERENCE = 2 ** -8;
/** The minimum length of the common prefix plus suffix, below which encoding their two lengths saves nothing. */
const MIN_SHARED_LENGTH = 40;

const isDecimal = (value: number, scale: number): boolean =>
  Math.abs(value * scale) < MAX_SCALED && Math.round(value * scale) / scale === value;

/** Estimates the bits per integer, as the least of: offset from the median, delta from the previous, dictionary. */
function estimateBits(integers: number[]): number {
  const median = integers.toSorted((a, b) => a - b)[integers.length >> 1];
  let [medianBits, deltaBits] = [0, 0];
  integers.forEach((integer, row) => {
    medianBits += Math.log2(1 + 2 * Math.abs(integer - median));
    deltaBits += Math.log2(1 + 2 * Math.abs(integer - (integers[row - 1] ?? median)));
  });
  const spread = Math.min(medianBits, deltaBits) / integers.length;
  const distinct = new Set(integers).size;
  return Math.min(spread, Math.log2(distinct) + (spread * distinct) / integers.length);
}

/** Includes the cost of one base value, which matters in a short column. */
function isCheaper(differences: number[], integers: number[], count: number): boolean {
  const estimateTotalBits = (values: number[]): number =>
    count * estimateBits(values) + Math.log2(1 + Math.abs(values[0]));
  return integers.length > 0 && estimateTotalBits(differences) <= estimateTotalBits(integers);
}

function createAddMethod(scale: number): EditMethod<number> {
  // Adding 0 turns -0 into 0, which is cheaper to send.
  const getDifference = (old: number, next: number): number =>
    (scale === 0 ? next - old : Math.round(next * scale) - Math.round(old * scale)) + 0;
  return {
    edit: ["add", scale],
    canEncode: (old, next) => Object.is(applyDifference(old, getDifference(old, next), scale), next),
    createColumns: (olds, nexts) => [olds.map((old, row) => getDifference(old, nexts[row]))],
  };
}

const sampleRows = (values: unknown[]): number[] => sampleEvenly([...values.keys()], SAMPLE_SIZE);

export function selectNumberMethod(olds: number[], nexts: number[]): EditMethod<number> | undefined {
  const rows = sampleRows(olds);
  const scales = rows.map((row) => SCALES.find((scale) => isDecimal(nexts[row], scale)) ?? 0).filter(Boolean);
  if (scales.length < rows.length / 2) {
    const closeRows = rows.filter(
      (row) => Math.abs(nexts[row] - olds[row]) < MAX_RELATIVE_DIFFERENCE * Math.abs(nexts[row]),
    );
    return closeRows.length > rows.length * 0.75 ? createAddMethod(0) : undefined;
  }
  // Values with more decimal places are encoded separately, so that they do not lengthen all the others.
  scales.sort((a, b) => a - b);
  const [low, high] = [0.25, 0.95].map((quantile) => scales[Math.floor(scales.length * quantile)]);
  const scale = high >= 100 * low && rows.length === SAMPLE_SIZE ? low : high;
  const decimalRows = rows.filter((row) => isDecimal(nexts[row], scale));
  const integers = decimalRows.map((row) => Math.round(nexts[row] * scale));
  const differences = decimalRows.map((row, index) => integers[index] - Math.round(olds[row] * scale));
  return isCheaper(differences, integers, olds.length) ? createAddMethod(scale) : undefined;
}

/** For prices, counters and timestamps that are written as strings. */
const DIGITS_METHOD: EditMethod<string> = {
  edit: ["digits"],
  canEncode: (old, next) =>
    old.length === next.length && old.length < MIN_SHARED_LENGTH && replaceDigits(old, extractDigits(next)) === next,
  createColumns: (olds, nexts) => [olds.map((old, row) => extractDigits(nexts[row]) - extractDigits(old))],
};

/** Returns the lengths of the common prefix and suffix, without splitting a surrogate pair. */
function measureSharedAffixes(old: string, next: string): [start: number, end: number] {
  const maxLength = Math.min(old.length, next.length);
  const isLowSurrogate = (index: number): boolean => (next.charCodeAt(index) & 0xfc00) === 0xdc00;
  let [start, end] = [0, 0];
  while (start < maxLength && old.charCodeAt(start) === next.charCodeAt(start)) start++;
  if (isLowSurrogate(start)) start--;
  while (start + end < maxLength && old.charCodeAt(old.length - 1 - end) === next.charCodeAt(next.length - 1 - end))
    end++;
  return [start, isLowSurrogate(next.length - end) ? end - 1 : end];
}

const TEXT_METHOD: EditMethod<string> = {
  edit: ["text"],
  canEncode: (old, next) =>
    next.length >= MIN_SHARED_LENGTH && measureSharedAffixes(old, next).reduce((a, b) => a + b) >= MIN_SHARED_LENGTH,
  createColumns(olds, nexts) {
    const affixes = olds.map((old, row) => measureSharedAffixes(old, nexts[row]));
    const middles = affixes.map(([start, end], row) => nexts[row].slice(start, nexts[row].length - end));
    return [affixes.map(([start]) => start), affixes.map(([, end]) => end), middles];
  },
};

export function selectStringMethod(olds: string[], nexts: string[]): EditMethod<string> {
  const sampled = sampleRows(olds);
  const rows = sampled.filter((row) => DIGITS_METHOD.canEncode(olds[row], nexts[row]));
  const integers = rows.map((row) => extractDigits(nexts[row]));
  const differences = rows.map((row, index) => integers[index] - extractDigits(olds[row]));
  return rows.length > sampled.length / 2 && isCheaper(differences, integers, olds.length)
    ? DIGITS_METHOD
    : TEXT_METHOD;
}
