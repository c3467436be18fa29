import { mismatch, prependErrorPath, type Step, type WireshiftError } from "../errors.ts";
import type { Field, MapEntry, Row, Type, Value } from "./model.ts";

type ErrorSource = { type: Type; value: Value };
type FieldShape = Pick<Field, "shape" | "key" | "type">;

const errorSources = new WeakMap<object, ErrorSource>();

/**
 * Creates the mismatch for a conformed value that a format cannot represent. `value` is the value of `field`, or one of
 * its items or map values. Encoders track no paths: `locateEncodingError` searches for `value` afterwards.
 */
export function createEncodingError({ type }: Field, value: Value, expected: string, found: string): WireshiftError {
  const error = mismatch(expected, found);
  errorSources.set(error, { type, value });
  return error;
}

/** Each scalar field has its own `type` object, so a match on the type never finds an equal value that is valid. */
function findInValue(source: ErrorSource, type: Type, value: Value | undefined): Step[] | undefined {
  if (type === source.type && Object.is(value, source.value)) return [];
  if (type.kind !== "message" || value === undefined) return undefined;
  for (const [index, field] of type.fields.entries()) {
    const path = findInField(source, field, (value as Row)[index]);
    if (path) return [field.name, ...path];
  }
}

function findInField(source: ErrorSource, field: FieldShape, content?: Value, offset = 0): Step[] | undefined {
  if (field.shape === "single") return findInValue(source, field.type, content);
  for (const [index, member] of (content as Value[]).entries()) {
    const path = findInValue(source, field.type, field.key ? (member as MapEntry)[1] : member);
    if (path) return [field.key ? String((member as MapEntry)[0]) : offset + index, ...path];
  }
}

/** Adds its path within `content`, the value of `field`, to an encoding error. A list's indexes start at `offset`. */
export function locateEncodingError(error: unknown, field: FieldShape, content: Value, offset = 0): unknown {
  const source = errorSources.get(error as object);
  const path = source && findInField(source, field, content, offset);
  return path ? prependErrorPath(error, ...path) : error;
}
