// Numeric columns as typed arrays. The other columns are not decoded, and no record is built.

import { type Step, WireshiftError } from "../../errors.ts";
import type { ColumnId } from "../../formats/columns/layout.ts";
import type { Decoder } from "../decoder.ts";
import { type Column, decodeColumn, getEarlierColumn, type Values } from "./column.ts";
import { createDocumentReader } from "./document.ts";
import { createColumnsDecoder } from "./index.ts";

const getMember = (value: unknown, path: readonly Step[]): unknown =>
  path.reduce<unknown>(
    (parent, step) =>
      typeof parent === "object" && parent !== null && Object.hasOwn(parent, step) ? parent[step as never] : undefined,
    value,
  );

/** The column of one member of each item, if every item has that member. */
function findMemberColumn(group: Column, id: ColumnId, step: Step): ColumnId | undefined {
  const { kind, count, parameters } = getEarlierColumn(group, id);
  const [first, second] = parameters as [Step[], ColumnId[]];
  const member =
    kind === "row" ? first[Number(step)] : kind === "record" ? second[first.indexOf(String(step))] : undefined;
  return typeof member === "number" && getEarlierColumn(group, member).count === count ? member : undefined;
}

/** Follows `path` through member columns as far as possible. Items are built only where their shapes differ. */
function readCells(group: Column, id: ColumnId, path: readonly Step[]): Values {
  const member = path.length > 0 ? findMemberColumn(group, id, path[0]) : undefined;
  if (member !== undefined) return readCells(group, member, path.slice(1));
  const values = decodeColumn(getEarlierColumn(group, id));
  group.memory.reserveBytes(Float64Array.BYTES_PER_ELEMENT * values.length);
  // A typed array is copied, since the next group will use its memory.
  return path.length > 0 ? Array.from(values, (value) => getMember(value, path)) : (values as []).slice();
}

function concatNumbers(name: string, segments: Values[]): Float64Array {
  const numbers = new Float64Array(segments.reduce((sum, { length }) => sum + length, 0));
  let isFound = numbers.length === 0;
  let index = 0;
  for (const segment of segments) {
    if (ArrayBuffer.isView(segment)) {
      numbers.set(segment as Values<number>, index);
      index += segment.length;
      isFound = true;
      continue;
    }
    for (let row = 0; row < segment.length; row++) {
      const cell = segment[row];
      if (typeof cell !== "number" && cell !== null && cell !== undefined) {
        const kind = typeof cell === "bigint" ? "an integer beyond 2^53" : `a value of type ${typeof cell}`;
        throw new WireshiftError("mismatch", `"${name}" of item ${index}: expected a number, found ${kind}`);
      }
      isFound ||= cell !== undefined;
      numbers[index++] = cell ?? Number.NaN;
    }
  }
  if (!isFound) throw new WireshiftError("not-found", `no item has the path given for "${name}"`);
  return numbers;
}

/**
 * Gives a Float64Array for each of `columnPaths`, which are paths within an item of the array at `arrayPath`. A value that is
 * null or absent is NaN.
 */
export function numbers<Name extends string>(
  columnPaths: Record<Name, Step | readonly Step[]>,
  arrayPath: readonly Step[] = [],
): Decoder<Record<Name, Float64Array>> {
  const paths = Object.entries<Step | readonly Step[]>(columnPaths).map(
    ([name, path]) => [name, [path].flat()] as const,
  );

  /** `intercepted` has the cells of items that were not appended to an array, with the array's length at that point. */
  function collectColumns(document: unknown, intercepted = new Map<unknown, [before: number, cells: Values[]][]>()) {
    const array = getMember(document, arrayPath);
    if (!Array.isArray(array))
      throw new WireshiftError("not-found", `there is no array at ${JSON.stringify(arrayPath)}`);
    const arrays = paths.map(([name, path], index) => {
      const segments: Values[] = [];
      let start = 0;
      for (const [precedingCount, cells] of [...(intercepted.get(array) ?? []), [array.length, undefined] as const]) {
        segments.push(
          array.slice(start, precedingCount).map((item) => getMember(item, path)),
          cells?.[index] ?? [],
        );
        start = precedingCount;
      }
      return [name, concatNumbers(name, segments)];
    });
    return Object.fromEntries(arrays) as Record<Name, Float64Array>;
  }

  return createColumnsDecoder((maxBytes) => {
    const intercepted = new Map<unknown, [number, Values[]][]>();
    const reader = createDocumentReader(maxBytes, ([document, ...path], array, group, id) => {
      if (document === undefined) return false;
      if (path.length !== arrayPath.length || path.some((step, index) => `${step}` !== `${arrayPath[index]}`))
        return false;
      if (!intercepted.has(array)) intercepted.set(array, []);
      intercepted.get(array)?.push([array.length, paths.map(([, itemPath]) => readCells(group, id, itemPath))]);
      return true;
    });
    return {
      *write(chunk) {
        for (const _ of reader.write(chunk)) yield undefined;
      },
      end: () => collectColumns(reader.end(), intercepted),
    };
  }, collectColumns);
}
