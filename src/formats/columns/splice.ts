// Strings that contain another column's string, as a URL contains an id. In JSON the two are adjacent, so the compressor
// uses a back-reference. In columns they are far apart, and the substring would be stored twice.

import type { Scalar } from "./dictionary.ts";
import type { Group, WrittenColumn } from "./group.ts";
import type { ColumnId } from "./layout.ts";

const SAMPLE_SIZE = 16;
/** The average number of characters per value that a splice must save. */
const MIN_SAVED_LENGTH = 3;
/** Searching costs up to the product of the two lengths. */
const MAX_INNER_LENGTH = 256;

function findSubstring(inner: Scalar, outer: Scalar): number {
  const isSearchable = typeof outer === "string" && typeof inner === "string" && inner.length <= MAX_INNER_LENGTH;
  return isSearchable ? outer.indexOf(inner) : -1;
}

interface Splice {
  inner: ColumnId;
  /** The prefixes. Where `after` is null the inner string was not found, and this has the whole value. */
  before: Scalar[];
  after: Scalar[];
}

export function findSplice(group: Group, values: Scalar[]): Splice | undefined {
  const step = Math.ceil(values.length / SAMPLE_SIZE);
  let best: WrittenColumn<Scalar[]> | undefined;
  let maxSaved = (MIN_SAVED_LENGTH * values.length) / step;
  for (const other of group.strings.get(values.length)) {
    let saved = 0;
    for (let index = 0; index < values.length; index += step)
      if (findSubstring(other.values[index], values[index]) >= 0) saved += (other.values[index] as string).length;
    if (saved > maxSaved) [best, maxSaved] = [other, saved];
  }
  if (!best) return undefined;
  const before: Scalar[] = [];
  const after: Scalar[] = [];
  for (let index = 0; index < values.length; index++) {
    const value = values[index] as string;
    const inner = best.values[index] as string;
    const offset = findSubstring(inner, value);
    before.push(offset < 0 ? value : value.slice(0, offset));
    after.push(offset < 0 ? null : value.slice(offset + inner.length));
  }
  return { inner: best.id, before, after };
}
