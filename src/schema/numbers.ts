// ProtoJSON's rules for numbers, without silent rounding. This runs in browsers too, so it imports nothing from Node.

import { mismatch } from "../errors.ts";
import { describeKind, type JsonValue } from "../json/value.ts";
import { narrowInteger } from "../json/wide-integers.ts";
import type { IntegerKind } from "./model.ts";

type ConformNumber = (value: JsonValue) => number | bigint;

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
export const INTEGER = /^-?(0|[1-9]\d{0,19})$/;

function createIntegerConformer(typeName: string, min: bigint, max: bigint): ConformNumber {
  const safeMin = Math.max(Number(min), Number.MIN_SAFE_INTEGER);
  const safeMax = Math.min(Number(max), Number.MAX_SAFE_INTEGER);

  function conformSlowPath(value: JsonValue): number | bigint {
    let number = value;
    if (typeof value === "string")
      number = INTEGER.test(value) ? BigInt(value) : NUMBER.test(value) ? Number(value) : value;
    if (typeof number === "number" && Number.isSafeInteger(number)) number = BigInt(number);
    if (typeof number !== "bigint") throw mismatch(typeName, describeKind(value));
    if (number < min || number > max) throw mismatch(typeName, "an integer out of range");
    return narrowInteger(number);
  }

  // Adding zero turns -0 into 0.
  return (value) => {
    if (typeof value === "number" && value >= safeMin && value <= safeMax && Number.isInteger(value)) return value + 0;
    return conformSlowPath(value);
  };
}

/** Whether the nearest double equals `integer` or prints as it, as JavaScript prints 1e20 + 16384. */
export const isExactAsDouble = (integer: bigint): boolean =>
  String(Number(integer)) === String(integer) ||
  (Number.isFinite(Number(integer)) && BigInt(Number(integer)) === integer);

const createRoundingError = (typeName: string): Error =>
  mismatch(typeName, `an integer that a ${typeName} would round`);

function conformDoubleSlowPath(typeName: string, value: JsonValue): number {
  if (value === "NaN" || value === "Infinity" || value === "-Infinity") return Number(value);
  const isNumeric =
    typeof value === "bigint" || typeof value === "number" || (typeof value === "string" && NUMBER.test(value));
  if (!isNumeric) throw mismatch(typeName, describeKind(value));
  if (!Number.isFinite(Number(value))) throw mismatch(typeName, "a number that overflows");
  if (typeof value !== "number" && /^-?\d+$/.test(String(value)) && !isExactAsDouble(BigInt(value)))
    throw createRoundingError(typeName);
  return Number(value);
}

function conformDouble(value: JsonValue): number {
  return typeof value === "number" && Number.isFinite(value) ? value : conformDoubleSlowPath("double", value);
}

function conformFloat(value: JsonValue): number {
  const unrounded = typeof value === "number" && Number.isFinite(value) ? value : conformDoubleSlowPath("float", value);
  const rounded = Math.fround(unrounded);
  if (Number.isFinite(unrounded) && !Number.isFinite(rounded)) throw mismatch("float", "a number that overflows");
  // Declaring a float accepts rounding of fractions, but not of integers, which may be counts or ids.
  if (rounded !== unrounded && (Number.isSafeInteger(unrounded) || typeof value === "bigint"))
    throw createRoundingError("float");
  return rounded;
}

const int32 = createIntegerConformer("int32", -(2n ** 31n), 2n ** 31n - 1n);
const uint32 = createIntegerConformer("uint32", 0n, 2n ** 32n - 1n);
const int64 = createIntegerConformer("int64", -(2n ** 63n), 2n ** 63n - 1n);
const uint64 = createIntegerConformer("uint64", 0n, 2n ** 64n - 1n);

export const numberConformers: Record<IntegerKind | "double" | "float", ConformNumber> = {
  int32,
  sint32: int32,
  sfixed32: int32,
  uint32,
  fixed32: uint32,
  int64,
  sint64: int64,
  sfixed64: int64,
  uint64,
  fixed64: uint64,
  double: conformDouble,
  float: conformFloat,
};
