// Encodes numbers as integers: unchanged, scaled by a power of ten, or as the two halves of their 64 bits.

import { getBinaryEntropy, takeSample } from "./cost.ts";
import type { Group } from "./group.ts";
import { estimateIntegerBits, MAX_INTEGER, writeCodes, writeIntegers } from "./integers.ts";
import { type ColumnId, getPowerOfTen } from "./layout.ts";
import { writePartitioned } from "./mixed.ts";

/** 10^22 is the largest power of ten that is exact as a double. */
const MAX_DECIMAL_PLACES = 22;
const POWERS = Array.from({ length: MAX_DECIMAL_PLACES + 1 }, (_, places) => getPowerOfTen(places));
const DIGIT_BITS = Math.log2(10);
const DOUBLE_BITS = 54;
/** Arithmetic yields numbers such as 0.30000000000000004, a few ULPs (units in the last place) from a short decimal. */
const MAX_ULP_OFFSET = 100;
/** With more digits than this, every double is within `MAX_ULP_OFFSET` of a decimal. */
const MAX_INEXACT_INTEGER = 1e12;
const SAMPLE_SIZE = 48;

const scratch = new Float64Array(2);
const halves = new Uint32Array(scratch.buffer);

/** Returns the distance in ULPs from `value` rounded to `1 / power`, or NaN if it cannot be encoded at that scale. */
function getUlpOffset(value: number, power: number): number {
  const integer = Math.round(value * power);
  const rounded = integer / power;
  if (rounded === value) return Math.abs(integer) <= MAX_INTEGER ? 0 : Number.NaN;
  if (Math.abs(integer) > MAX_INEXACT_INTEGER || integer === 0) return Number.NaN;
  scratch[0] = value;
  scratch[1] = rounded;
  const ulpOffset = halves[0] - halves[2];
  return halves[1] === halves[3] && Math.abs(ulpOffset) <= MAX_ULP_OFFSET ? ulpOffset : Number.NaN;
}

/** Returns the decimal places with the lowest estimated size, or -1. Values that need more get their own column. */
function selectDecimalPlaces(values: number[]): number {
  const step = Math.ceil(values.length / SAMPLE_SIZE);
  const countsByPlaces = new Int32Array(MAX_DECIMAL_PLACES + 1);
  let sampleCount = 0;
  let magnitude = 0;
  for (let index = 0; index < values.length; index += step, sampleCount++) {
    const value = values[index];
    magnitude += Math.log2(Math.abs(value) || 1);
    for (let places = 0; places <= MAX_DECIMAL_PLACES && Math.abs(value) * POWERS[places] <= MAX_INTEGER; places++) {
      if (Number.isNaN(getUlpOffset(value, POWERS[places]))) continue;
      countsByPlaces[places]++;
      break;
    }
  }
  const estimateBits = (places: number): number => magnitude / sampleCount + places * DIGIT_BITS;
  const maxPlaces = countsByPlaces.findLastIndex((count) => count > 0);
  const decimalCount = countsByPlaces.reduce((sum, count) => sum + count);
  let best = { places: -1, bits: DOUBLE_BITS - 2 };
  for (let places = 0, encodable = 0; places <= maxPlaces; places++) {
    if (countsByPlaces[places] === 0) continue;
    encodable += countsByPlaces[places];
    const fraction = encodable / sampleCount;
    const restBits = decimalCount < sampleCount ? DOUBLE_BITS : estimateBits(maxPlaces);
    // Partitioning also interrupts a smooth series, so its cost is counted twice.
    const bits = fraction * estimateBits(places) + (1 - fraction) * restBits + 2 * getBinaryEntropy(fraction);
    if (bits < best.bits) best = { places, bits };
  }
  return best.places;
}

/** The only encoding that preserves -0. */
export function writeDoubles(group: Group, values: number[]): ColumnId {
  const high = new Float64Array(values.length);
  const low = new Float64Array(values.length);
  for (let index = 0; index < values.length; index++) {
    scratch[0] = values[index];
    low[index] = halves[0];
    high[index] = halves[1];
  }
  return group.add("double", values.length, [writeIntegers(group, high), writeCodes(group, low)]);
}

/** Returns undefined unless every value can be encoded with `places` decimal places. */
function writeDecimals(group: Group, values: number[], places: number): ColumnId | undefined {
  const power = POWERS[places];
  const integers = new Float64Array(values.length);
  let ulpOffsets: Float64Array | undefined;
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    const integer = Math.round(value * power);
    integers[index] = integer;
    if (integer / power === value && Math.abs(integer) <= MAX_INTEGER) continue;
    ulpOffsets ??= new Float64Array(values.length);
    ulpOffsets[index] = getUlpOffset(value, power);
    if (Number.isNaN(ulpOffsets[index])) return undefined;
  }
  const id = writeIntegers(group, integers);
  if (places === 0 && !ulpOffsets) return id;
  return group.add("decimal", values.length, [id, places, ...(ulpOffsets ? [writeCodes(group, ulpOffsets)] : [])]);
}

/** `values` must not contain -0. `maxAttempts` limits how many decimal scales are tried for the remaining values. */
export function writeNumbers(group: Group, values: number[], maxAttempts = 3): ColumnId {
  const places = maxAttempts === 0 ? -1 : selectDecimalPlaces(values);
  if (places < 0) return writeDoubles(group, values);
  const getLabel = (value: number): number => Number(Number.isNaN(getUlpOffset(value, POWERS[places])));
  const writePart = (part: number[], isRemainder: number): ColumnId =>
    isRemainder ? writeNumbers(group, part, maxAttempts - 1) : (writeDecimals(group, part, places) as ColumnId);
  return writeDecimals(group, values, places) ?? writePartitioned(group, values, getLabel, writePart);
}

/** Estimates the compressed bits per value. */
export function estimateNumberBits(values: number[]): number {
  const sample = takeSample(values);
  const places = selectDecimalPlaces(sample);
  if (places < 0) return DOUBLE_BITS;
  const power = POWERS[places];
  const encodable = sample.filter((value) => !Number.isNaN(getUlpOffset(value, power)));
  const fraction = encodable.length / sample.length;
  const integers = new Float64Array(encodable.map((value) => Math.round(value * power)));
  return fraction * estimateIntegerBits(integers) + (1 - fraction) * DOUBLE_BITS;
}

export function writeBigInts(group: Group, values: bigint[]): ColumnId {
  const high = new Float64Array(values.map((value) => Number(value >> 32n)));
  const low = new Float64Array(values.map((value) => Number(value & 0xffffffffn)));
  return group.add("wide", values.length, [writeIntegers(group, high), writeIntegers(group, low)]);
}
