// Integers as residuals after subtracting a prediction: the minimum, the previous value, or another column's value.

import { estimateUnsignedBits, getBitLength, getSampleIndexes } from "./cost.ts";
import type { Group, WrittenColumn } from "./group.ts";
import type { ColumnId } from "./layout.ts";

/** Up to this magnitude, differences and their zigzag encodings are exact as doubles. */
export const MAX_INTEGER: number = 2 ** 51 - 1;
/** How many rows are compared to select the one earlier column that gets a full estimate. */
const SAMPLE_SIZE = 32;
/** A prediction must save this many bits per value, since it hides repeated values from the compressor. */
const MIN_SAVED_BITS = 0.3;

/** Nothing, the previous value, or the value in the same row of an earlier column. */
type Prediction = "none" | "previous" | WrittenColumn<Float64Array>;

function getResidual(values: Float64Array, index: number, prediction: Prediction): number {
  if (typeof prediction === "object") return values[index] - prediction.values[index];
  return prediction === "previous" ? values[index] - values[index === 0 ? 0 : index - 1] : values[index];
}

function findCommonFactor(residuals: Float64Array, base: number): number {
  let factor = 0;
  for (let index = 0; index < residuals.length && factor !== 1; index++) {
    for (let remainder = Math.abs(residuals[index] - base); remainder !== 0;)
      [factor, remainder] = [remainder, factor % remainder];
  }
  return factor || 1;
}

/** Makes `residuals` small and unsigned, in place. If their signs differ they are zigzag-encoded: 0, -1, 1, -2, ... */
function normalizeResiduals(residuals: Float64Array, isPredicted: boolean) {
  let min = residuals[0];
  let max = min;
  for (let index = 1; index < residuals.length; index++) {
    const residual = residuals[index];
    if (residual < min) min = residual;
    if (residual > max) max = residual;
  }
  const isZigzag = isPredicted && min < 0 && max > 0 && max - min > 255;
  // The decoder uses values from 0 to 255 without conversion.
  const isByteRange = !isPredicted && min >= 0 && max <= 255 && min < max;
  const base = isZigzag || isByteRange ? 0 : min;
  const factor = min === max || isByteRange ? 1 : findCommonFactor(residuals, base);
  if (isZigzag) {
    for (let index = 0; index < residuals.length; index++) {
      const scaled = residuals[index] / factor;
      residuals[index] = 2 * Math.abs(scaled) - Number(scaled < 0);
    }
  } else if (base !== 0 || factor !== 1) {
    for (let index = 0; index < residuals.length; index++) residuals[index] = (residuals[index] - base) / factor;
  }
  const maxValue = (isZigzag ? 2 * Math.max(max, -min) : max - base) / factor;
  return { base, step: isZigzag ? -factor : factor, maxValue };
}

const scratch = new Float64Array(256);

function estimatePredictionBits(values: Float64Array, indexes: Int32Array, prediction: Prediction): number {
  const sample = scratch.subarray(0, indexes.length);
  for (let index = 0; index < indexes.length; index++) sample[index] = getResidual(values, indexes[index], prediction);
  normalizeResiduals(sample, prediction !== "none");
  return estimateUnsignedBits(sample);
}

function selectClosest(values: Float64Array, predictions: Prediction[]): Prediction[] {
  if (predictions.length < 2) return predictions;
  const step = Math.ceil(values.length / SAMPLE_SIZE) | 1;
  const sizes = predictions.map((prediction) => {
    let bits = 0;
    for (let index = values.length - 1; index >= 0; index -= step)
      bits += getBitLength(Math.abs(getResidual(values, index, prediction)));
    return bits;
  });
  return [predictions[sizes.indexOf(Math.min(...sizes))]];
}

function selectPrediction(values: Float64Array, candidates: Prediction[]): { prediction: Prediction; bits: number } {
  const indexes = getSampleIndexes(values.length);
  let best = { prediction: "none" as Prediction, bits: estimatePredictionBits(values, indexes, "none") };
  for (const prediction of candidates) {
    if (best.bits < 2 * MIN_SAVED_BITS) break;
    const bits = estimatePredictionBits(values, indexes, prediction) + MIN_SAVED_BITS;
    if (bits < best.bits) best = { prediction, bits };
  }
  return best;
}

/** Estimates the compressed bits per value. */
export const estimateIntegerBits = (values: Float64Array): number => selectPrediction(values, ["previous"]).bits;

function splitBytePlanes(residuals: Float64Array, width: number): Uint8Array {
  const count = residuals.length;
  const bytes = new Uint8Array(count * width);
  for (let plane = 0; plane < width; plane++) {
    const scale = 256 ** -plane;
    for (let index = 0, offset = plane * count; index < count; index++) bytes[offset++] = residuals[index] * scale;
  }
  return bytes;
}

function writeResiduals(group: Group, values: Float64Array, prediction: Prediction): ColumnId {
  const residuals = values.slice();
  if (prediction !== "none")
    for (let index = 0; index < values.length; index++) residuals[index] = getResidual(values, index, prediction);
  // The first value has no predecessor. It gets the second residual, so that it does not widen the range.
  if (prediction === "previous") residuals[0] = residuals[1] ?? 0;
  const start = prediction === "previous" ? [values[0] - residuals[0]] : [];
  const { base, step, maxValue } = normalizeResiduals(residuals, prediction !== "none");
  const parameters = [base, step, ...(typeof prediction === "object" ? [null, prediction.id] : start)];
  return group.add("int", values.length, parameters, splitBytePlanes(residuals, Math.ceil(getBitLength(maxValue) / 8)));
}

/** Writes data integers, from which later columns may be predicted. No magnitude may exceed `MAX_INTEGER`. */
export function writeIntegers(group: Group, values: Float64Array): ColumnId {
  const candidates: Prediction[] = ["previous", ...selectClosest(values, group.integers.get(values.length))];
  const id = writeResiduals(group, values, selectPrediction(values, candidates).prediction);
  group.integers.add(values.length, { id, values });
  return id;
}

/** Writes integers that describe other columns: lengths, selectors and indexes. */
export function writeCodes(group: Group, codes: Float64Array): ColumnId {
  if (codes.length === 0) return group.add("int", 0, [0, 1]);
  return writeResiduals(group, codes, selectPrediction(codes, ["previous"]).prediction);
}
