// Inference heuristics. Where the samples are ambiguous, they choose the type that future data is most likely to fit.

import type { ScalarKind } from "../model.ts";
import { type MemberShapes, type Shape, StringFlag } from "./shape.ts";

/** Integers of this magnitude or more are int64, which leaves int32 a margin of about 2,000 times. */
const INT32_INFERENCE_LIMIT = 2 ** 20;
const COUNTER_NAME =
  /(^|_)(id|ids|count|counts|total|sum|size|bytes|views|seq|sequence|offset|time|timestamp|at|ms|ts)$/;
const MEASUREMENT_WORDS =
  `lat latitude lng lon longitude altitude elevation depth distance speed temperature weight mass price cost
  amount fee tax discount balance rate ratio percent percentage score rating average avg mean`.split(/\s+/);
/** A field with such a name is a double even if every sampled value is an integer. */
const MEASUREMENT_NAME = new RegExp(`(^|_)(${MEASUREMENT_WORDS.join("|")})s?$`);
/** Numbers, dates, hashes and UUIDs, ids with a prefix, paths, URLs and addresses. */
const DATA_KEY = /^-?[\d.]+$|^\d{4}-\d\d|^(?=.*\d)[\da-f-]{8,}$|\d{4}|^\/|:\/\/|.@.+\./i;
/** Such as `u1` and `user-27`, and tokens that mix digits with both cases. */
const SHORT_ID = /^[A-Za-z]+[-_:]?\d+$|^(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[\w-]{12,}$/;
/** Display labels such as `New York`, and names of files, hosts and packages. */
const LABEL = /^\p{Lu}|\S[ ./]\S/u;
/** On a very long key those patterns would take quadratic time. */
const MAX_MATCHED_KEY_LENGTH = 200;
/** protoc rejects these as a `json_name`. */
const INVALID_JSON_NAME = /^\[.*\]$|\0/s;

export const isValidJsonName = (key: string): boolean => !INVALID_JSON_NAME.test(key);

const hasWideInteger = (shape: Shape): boolean => shape.flatten().some((each) => each.wide);

/** Whether the values have one kind and no null, so that a repeated or map field needs no google.protobuf.Value. */
const isUniform = (shape: Shape): boolean => shape.kinds.length === 1 && shape.nullCount === 0;

/** `inVector` marks a component of a point, box or matrix, which is a double even if the samples are integers. */
export function inferNumberKind(shape: Shape, name: string, inVector = false): ScalarKind | undefined {
  const { range, hasFractions, exceedsDouble } = shape;
  const double = exceedsDouble ? undefined : "double";
  if (!range || hasFractions) return double;
  const [min, max] = range;
  if (min < -(2n ** 63n) || max >= 2n ** 63n) return min >= 0 && max < 2n ** 64n ? "uint64" : double;
  if (min <= -INT32_INFERENCE_LIMIT || max >= INT32_INFERENCE_LIMIT) return "int64";
  const snakeCase = name.replace(/([a-z])([A-Z])/g, "$1_$2").toLowerCase();
  const words = snakeCase.replace(/_item$/, "");
  if (COUNTER_NAME.test(words)) return "int64";
  return inVector || MEASUREMENT_NAME.test(words) ? "double" : "int32";
}

/** Some APIs quote only the integers that JavaScript would round, and an integer field takes both spellings. */
export function isSometimesQuoted(shape: Shape): boolean {
  const { wide, kinds, hasFractions, stringFlags } = shape;
  return wide && kinds.join() === "number,string" && !hasFractions && !(stringFlags & StringFlag.notInteger);
}

/** The fraction of containers that have a member, averaged over the members. */
export function computeDensity({ byKey, count }: MemberShapes<string | number>): number {
  return [...byKey.values()].reduce((sum, shape) => sum + shape.count, 0) / (byKey.size * count);
}

/** Whether the objects are maps rather than records. `getValues` returns the merged shape of their values. */
export function isMap(objects: MemberShapes<string>, getValues: () => Shape): boolean {
  const keys = [...objects.byKey.keys()];
  if (objects.collapsed || keys.length === 0 || !keys.every(isValidJsonName)) return true;
  const mostKeysMatch = (pattern: RegExp): boolean =>
    keys.filter((key) => pattern.test(key.slice(0, MAX_MATCHED_KEY_LENGTH))).length >= keys.length * 0.8;
  if (mostKeysMatch(DATA_KEY)) return isUniform(getValues()) || !hasWideInteger(getValues());
  if (objects.count > 1 && computeDensity(objects) >= 0.25) return false;
  if (!isUniform(getValues())) return false;
  const records = getValues().objects;
  const hasSimilarRecords = records && !records.collapsed && records.byKey.size > 0 && computeDensity(records) >= 0.75;
  // Some APIs capitalize the names of fields, so labels of plain values need a space too.
  const hasLabelKeys = mostKeysMatch(LABEL) && (hasSimilarRecords || keys.some((key) => key.includes(" ")));
  if (hasLabelKeys || mostKeysMatch(SHORT_ID)) return keys.length >= (hasSimilarRecords ? 2 : 3);
  const hasCodeKeys = keys.every((key) => /^[A-Z]{2,5}$|^[a-z]{2}([-_][A-Z]{2})?$/.test(key));
  return keys.length >= (hasSimilarRecords || hasCodeKeys ? 6 : 50);
}

/** Whether the arrays all have the same length, from 2 to 16. */
export const isVector = (arrays: MemberShapes<number>): boolean =>
  arrays.count > 1 && arrays.byKey.size >= 2 && arrays.byKey.size <= 16 && computeDensity(arrays) === 1;

/** Whether the arrays are tuples, in which each index has its own type. */
export function isRow(arrays: MemberShapes<number>, items: Shape): boolean {
  const columns = [...arrays.byKey.values()];
  if (columns.length < 2) return false;
  if (!isUniform(items) && hasWideInteger(items)) return true;
  const isRegular = arrays.count > 1 && computeDensity(arrays) === 1;
  if (items.kinds.length > 1) {
    const hasTypedColumns = columns.filter((column) => column.kinds.length <= 1).length > columns.length / 2;
    return hasTypedColumns && (arrays.count > 1 ? computeDensity(arrays) > 0.5 : columns.length <= 8);
  }
  if (!isRegular || items.arrays || items.objects) return false;
  // A timestamp or id column beside measurements. A column of small integers may lack fractions by chance.
  const hasCounterColumn = items.hasFractions && columns.some((column) => inferNumberKind(column, "")?.endsWith("64"));
  return (hasCounterColumn && items.wide) || (arrays.count >= 8 && (hasCounterColumn || items.nullCount > 0));
}
