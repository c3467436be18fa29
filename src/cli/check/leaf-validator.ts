// Validates scalars, enums and well-known types with the transcoder's and the encoders' own checks.

import { hasCode, type Mismatch } from "../../errors.ts";
import type { TypedFormat } from "../../formats/format.ts";
import type { JsonValue } from "../../json/value.ts";
import type { Field, Type } from "../../schema/model.ts";
import { type Conform, createEnumConformer, scalarConformers } from "../../schema/scalars.ts";
import { createWellKnownConformer, type FindPacker } from "../../schema/well-known.ts";
import type { MismatchCounter } from "./mismatch-counter.ts";

export type LeafValidator = (json: JsonValue) => void;

/** Rethrows any error that is not a mismatch. */
export function extractMismatch(error: unknown): Mismatch {
  if (hasCode(error, "mismatch") && error.mismatch) return error.mismatch;
  throw error;
}

function getConformer(type: Type, findPacker: FindPacker): Conform | undefined {
  if (type.kind === "message") return createWellKnownConformer(type, findPacker);
  return type.kind === "enum" ? createEnumConformer(type) : scalarConformers[type.kind];
}

/** Returns undefined for a message that is not a well-known type. */
export function createLeafValidator(
  field: Field,
  formats: TypedFormat[],
  findPacker: FindPacker,
  counter: MismatchCounter,
): LeafValidator | undefined {
  const conform = getConformer(field.type, findPacker);
  if (!conform) return undefined;
  const checks = formats
    .map((format) => ({ name: format.name, check: format.createValueCheck?.(field) }))
    .filter(({ check }) => check);
  return (json) => {
    let value: unknown;
    try {
      value = conform(json);
    } catch (error) {
      return counter.add(extractMismatch(error));
    }
    let mismatches: Map<string, [mismatch: Mismatch, formats: string[]]> | undefined;
    for (const { name, check } of checks) {
      try {
        check?.(value as never);
      } catch (error) {
        const mismatch = extractMismatch(error);
        mismatches ??= new Map();
        mismatches.getOrInsert(mismatch.expected, [mismatch, []])[1].push(name);
      }
    }
    for (const [mismatch, names] of mismatches?.values() ?? []) counter.add(mismatch, names);
  };
}
