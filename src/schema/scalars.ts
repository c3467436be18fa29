// ProtoJSON's rules for scalars. Each function returns the conformed value or throws a mismatch.

import { Buffer } from "node:buffer";
import { mismatch } from "../errors.ts";
import { checkText } from "../json/exact.ts";
import { describeKind, type JsonValue } from "../json/value.ts";
import type { EnumType, ScalarKind, Value } from "./model.ts";
import { INTEGER, numberConformers } from "./numbers.ts";

/** `isWellFormed` guarantees that `value` has no lone surrogate, which saves a native call per string. */
export type Conform<T = Value> = (value: JsonValue, isWellFormed?: boolean) => T;

const BASE64 = /^[A-Za-z0-9+/_-]*={0,2}$/;

function conformBool(value: JsonValue): boolean {
  if (typeof value !== "boolean") throw mismatch("bool", describeKind(value));
  return value;
}

function conformString(value: JsonValue, isWellFormed?: boolean): string {
  if (typeof value !== "string") throw mismatch("string", describeKind(value));
  return isWellFormed ? value : checkText(value);
}

function conformBytes(value: JsonValue): Uint8Array {
  if (typeof value !== "string") throw mismatch("bytes as base64", describeKind(value));
  const hasValidLength = value.endsWith("=") ? value.length % 4 === 0 : value.length % 4 !== 1;
  if (!hasValidLength || !BASE64.test(value)) throw mismatch("bytes as base64", "other text");
  return Buffer.from(value, "base64");
}

export const scalarConformers: Record<ScalarKind, Conform> = {
  ...numberConformers,
  bool: conformBool,
  string: conformString,
  bytes: conformBytes,
};

export function createEnumConformer(type: EnumType): Conform<number> {
  const numbersByJson = new Map<JsonValue, number>();
  for (const { name, number } of type.values) numbersByJson.set(name, number).set(number, number);
  if (type.fullName === "google.protobuf.NullValue") numbersByJson.set(null, 0);
  return (value) => {
    const declaredNumber = numbersByJson.get(value);
    if (declaredNumber !== undefined) return declaredNumber;
    if (type.open && typeof value === "number") return scalarConformers.int32(value) as number;
    throw mismatch(
      `a value of ${type.fullName}`,
      typeof value === "string" ? "an undeclared name" : describeKind(value),
    );
  };
}

/** Accepts only the canonical form of a key, so that two JSON keys never become one map key. */
export function createKeyConformer(kind: ScalarKind): (key: string) => Value {
  if (kind === "string") return checkText;
  return (key) => {
    if (kind === "bool" && (key === "true" || key === "false")) return key === "true";
    if (kind !== "bool" && INTEGER.test(key) && key !== "-0") return scalarConformers[kind](key);
    throw mismatch(`a key of type ${kind}`, "other text");
  };
}
