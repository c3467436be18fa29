import type { Group } from "./group.ts";
import { writeCodes } from "./integers.ts";
import type { ColumnId } from "./layout.ts";

/** Returns the non-empty parts, one per label, and as `selectors` the index of each value's part. */
export function partitionValues<Value>(values: Value[], getLabel: (value: Value, index: number) => number) {
  const selectors = new Float64Array(values.length);
  const parts: { label: number; values: Value[] }[] = [];
  const partIndexes: number[] = [];
  for (let index = 0; index < values.length; index++) {
    const label = getLabel(values[index], index);
    partIndexes[label] ??= parts.push({ label, values: [] }) - 1;
    selectors[index] = partIndexes[label];
    parts[partIndexes[label]].values.push(values[index]);
  }
  return { selectors, parts };
}

export function writeMixed(group: Group, selectors: Float64Array, parts: ColumnId[]): ColumnId {
  return parts.length === 1 ? parts[0] : group.add("mixed", selectors.length, [writeCodes(group, selectors), parts]);
}

/** Partitions `values` by `getLabel`, and writes one column per label. */
export function writePartitioned<Value>(
  group: Group,
  values: Value[],
  getLabel: (value: Value) => number,
  writePart: (values: Value[], label: number) => ColumnId,
): ColumnId {
  const { selectors, parts } = partitionValues(values, getLabel);
  const ids = parts.map((part) => writePart(part.values, part.label));
  return writeMixed(group, selectors, ids);
}
