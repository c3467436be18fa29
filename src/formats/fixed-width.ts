// Fixed-width numbers and fields in numbered slots, which several formats share.

import type { Field, MessageType, Schema, Type } from "../schema/model.ts";
import { createUnsupportedError } from "./format.ts";

export type Primitive = "Bool" | "Int32" | "Uint32" | "Int64" | "Uint64" | "Float32" | "Float64";

const PRIMITIVES: Partial<Record<Type["kind"], Primitive>> = {
  bool: "Bool",
  enum: "Int32",
  int32: "Int32",
  sint32: "Int32",
  sfixed32: "Int32",
  uint32: "Uint32",
  fixed32: "Uint32",
  int64: "Int64",
  sint64: "Int64",
  sfixed64: "Int64",
  uint64: "Uint64",
  fixed64: "Uint64",
  float: "Float32",
  double: "Float64",
};

/** Undefined for strings, bytes and messages. */
export const getPrimitive = (type: Type): Primitive | undefined => PRIMITIVES[type.kind];

/** Whether the values and the keys of both fields have the same storage types. */
export function hasSameStorage(before: Field, after: Field): boolean {
  const describeStorage = ({ key, type }: Field): string =>
    `${key && PRIMITIVES[key]} ${getPrimitive(type) ?? type.kind}`;
  return describeStorage(before) === describeStorage(after);
}

const int64Scratch = new BigInt64Array(1);
const halves = new Int32Array(int64Scratch.buffer);

function getHalf(value: bigint, index: number): number {
  int64Scratch[0] = value;
  return halves[index];
}

// The libraries accept a 64-bit integer only as a bigint, which allocates, so it is written as two 32-bit halves.
export const getLow32 = (value: number | bigint): number => (typeof value === "number" ? value | 0 : getHalf(value, 0));
export const getHigh32 = (value: number | bigint): number =>
  typeof value === "number" ? Math.floor(value / 2 ** 32) : getHalf(value, 1);

export function checkFieldNumbers(schema: Schema, maxNumber: number, reason: string): void {
  for (const { fullName, fields } of schema.messages) {
    const field = fields.find(({ number }) => number > maxNumber);
    if (!field) continue;
    const problem = `${fullName}.${field.name} has the number ${field.number}, and the maximum is ${maxNumber}`;
    throw createUnsupportedError(problem, reason);
  }
}

/** Returns the fields indexed by `number - 1`, with undefined for each unused number. */
export function getFieldSlots({ fields }: MessageType): (Field | undefined)[] {
  const slots = Array.from<Field | undefined>({ length: fields.at(-1)?.number ?? 0 });
  for (const field of fields) slots[field.number - 1] = field;
  return slots;
}
