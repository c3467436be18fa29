import { Buffer } from "node:buffer";
import { takeSample } from "./cost.ts";
import type { Group } from "./group.ts";
import { writeIntegers } from "./integers.ts";
import type { ColumnId } from "./layout.ts";
import { writePartitioned } from "./mixed.ts";
import { MIN_PATTERN_COUNT, writePattern } from "./pattern.ts";

const SEPARATORS = ["\n", "\0", "\x01"];
/** The fraction of a column that must match an encoding for the other values to be split off. */
const MIN_MATCH_FRACTION = 0.8;
/** An integer in canonical form, within the range of `writeIntegers`. */
const NUMERAL = /^(0|-?[1-9]\d{0,14})$/;

/** A decimal, such as a coordinate, with enough digits to outweigh the cost of its pattern. */
const DECIMAL = /^(?=.{7,24}$)-?\d+\.\d+$/;
/** Each layout of decimals has alphabets of its own in the directory. */
const MIN_DECIMAL_COUNT = 512;

function writeText(group: Group, values: string[]): ColumnId {
  const separator = SEPARATORS.find((candidate) => !values.some((value) => value.includes(candidate)));
  if (!separator) return group.add("json", values.length, [values]);
  return group.add("text", values.length, [separator], Buffer.from(values.join(separator)));
}

function writeNumerals(group: Group, values: string[]): ColumnId {
  return group.add("numeral", values.length, [writeIntegers(group, new Float64Array(values.map(Number)))]);
}

/** Writes one pattern for each combination of length and decimal point position. */
function writeDecimals(group: Group, values: string[]): ColumnId | undefined {
  if (values.length < MIN_DECIMAL_COUNT) return undefined;
  const writePart = (part: string[]): ColumnId =>
    (part.length < MIN_PATTERN_COUNT ? undefined : writePattern(group, part)) ?? writeText(group, part);
  return writePartitioned(group, values, (value) => value.length * 32 + value.indexOf("."), writePart);
}

export function writeStrings(group: Group, values: string[]): ColumnId {
  if (values.length < MIN_PATTERN_COUNT) return writeText(group, values);
  const sample = takeSample(values).filter((_, index) => index % 8 === 0);
  const medianLength = sample.toSorted((a, b) => a.length - b.length)[sample.length >> 1].length;

  /** If most of `sample` passes `test`, writes the values that pass with `write` and the others as text. */
  function writeMatching(test: (value: string) => boolean, write: typeof writePattern): ColumnId | undefined {
    if (sample.filter(test).length < MIN_MATCH_FRACTION * sample.length) return undefined;
    if (values.every(test)) return write(group, values);
    const writePart = (part: string[], isMatch: number): ColumnId =>
      (isMatch ? write(group, part) : undefined) ?? writeText(group, part);
    return writePartitioned(group, values, (value) => Number(test(value)), writePart);
  }

  return (
    writeMatching((value) => NUMERAL.test(value), writeNumerals) ??
    writeMatching((value) => DECIMAL.test(value), writeDecimals) ??
    writeMatching((value) => value.length === medianLength, writePattern) ??
    writeText(group, values)
  );
}
