// Remembers which formats cannot hold a document, so that it is not transcoded again for every request.

import { deserializeError, hasCode, type SerializedError, serializeError } from "../errors.ts";
import { getRepresentationName, type Variant } from "./variant.ts";

/** For one document, by representation. */
export type Mismatches = Record<string, SerializedError>;

export function throwKnownMismatch(mismatches: Mismatches | undefined, variant: Variant): void {
  const known = mismatches?.[getRepresentationName(variant)];
  if (known) throw deserializeError(known);
}

/** Returns `mismatches` itself unless `error` is a mismatch. */
export const addMismatch = (mismatches: Mismatches, variant: Variant, error: unknown): Mismatches =>
  hasCode(error, "mismatch") ? { ...mismatches, [getRepresentationName(variant)]: serializeError(error) } : mismatches;
