// `(wireshift.retired)` records the type of a removed field. Cap'n Proto allocates fields in field-number order, so the
// offsets of later fields depend on that type's size.

import type { Field, MessageType, Range, Retired } from "./model.ts";

const SCALAR = "double|float|bool|string|bytes|(?:[su]?int|s?fixed)(?:32|64)";
const TYPE = `(?:(optional) |oneof (\\w+) )?(${SCALAR}|enum|message)`;
const RETIRED = new RegExp(`^(\\d+)(?:(?: to (\\d+))?: ?nothing|: ?(?:${TYPE}|(repeated|map)))$`);

export const RETIRED_EXAMPLES = '"2: optional int32", "3: repeated", "4: oneof kind message" or "5 to 9: nothing"';

/** Returns undefined if `text` has none of the forms in `RETIRED_EXAMPLES`. */
export function parseRetired(text: string): Retired | undefined {
  const parts = RETIRED.exec(text.trim().replace(/\s+/g, " "));
  if (!parts) return undefined;
  const [, first, last = first, optional, oneof, type, collection] = parts;
  const was = (type ?? collection) as Retired["was"];
  return { range: [Number(first), Number(last)], was, optional: optional !== undefined, oneof };
}

export function formatRetiredOption({ range: [first, last], was, optional, oneof }: Retired): string {
  const label = oneof ? `oneof ${oneof} ` : optional ? "optional " : "";
  return `option (wireshift.retired) = "${first}${last > first ? ` to ${last}` : ""}: ${label}${was ?? "nothing"}";`;
}

export const getReservedRanges = ({ reserved = [] }: Pick<MessageType, "reserved">): Range[] =>
  reserved.filter((entry) => typeof entry !== "string");

/** Returns the lowest range of numbers from `start` to `end` that `ranges` does not cover. */
export function findFirstGap(ranges: Range[], start: number, end: number): Range | undefined {
  let next = start;
  for (const [first, last] of ranges.toSorted((a, b) => a[0] - b[0])) {
    if (first > next) return next <= end ? [next, Math.min(first - 1, end)] : undefined;
    next = Math.max(next, last + 1);
  }
  return next <= end ? [next, end] : undefined;
}

/** Returns the lowest range below the highest field number that neither `fields` nor `ranges` covers. */
export function findSkippedNumbers(fields: Field[], ranges: Range[]): Range | undefined {
  const used = fields.map(({ number }): Range => [number, number]);
  return findFirstGap([...used, ...ranges], 1, fields.at(-1)?.number ?? 0);
}

export const formatRange = ([first, last]: Range): string => (last > first ? `${first} to ${last}` : String(first));
