// The choice between columns and JSON for a client that accepts both, at the edge and in the WarmStore.

import { COMPARE_BYTES } from "../limits.ts";
import { isPlainJson } from "./decode.ts";
import { isJson, toJsonVariant, type Variant } from "./variant.ts";

/** Below this much JSON, columns were never smaller on the benchmark's files, so they are not built. */
const MIN_COLUMNS_BYTES = 2048;

export interface Alternatives {
  /** The client accepts JSON in place of the requested format, if that is no larger. */
  orJson?: boolean;
  /** The client accepts brotli in place of the requested coding, if that is no larger. */
  orBrotli?: boolean;
  /** The origin's `Content-Type`. JSON Lines and other charsets are not interchangeable with columns. */
  contentType: string | undefined;
}

export const isJsonAlternative = ({ orJson, contentType }: Alternatives): boolean =>
  orJson === true && isPlainJson(contentType);

/**
 * Returns the smallest of `requested` and its alternatives; JSON and brotli win a tie. `getSize` must build the variant
 * if `isRequired`, and may otherwise return undefined. Alternatives are required up to a `jsonBytes` of COMPARE_BYTES.
 */
export async function selectSmallestVariant(
  requested: Variant,
  alternatives: Alternatives,
  jsonBytes: number,
  getSize: (variant: Variant, isRequired: boolean) => Promise<number | undefined>,
): Promise<Variant> {
  const hasJson = isJsonAlternative(alternatives);
  let smallest = { variant: requested, size: Number.POSITIVE_INFINITY };
  for (const format of hasJson ? [requested, toJsonVariant(requested)] : [requested]) {
    const isSkipped = hasJson && !isJson(format) && jsonBytes < MIN_COLUMNS_BYTES;
    for (const variant of alternatives.orBrotli ? [format, { ...format, coding: "br" as const }] : [format]) {
      const size = await getSize(variant, jsonBytes <= COMPARE_BYTES ? !isSkipped : variant === requested);
      if (size !== undefined && size <= smallest.size) smallest = { variant, size };
    }
  }
  return smallest.variant;
}
