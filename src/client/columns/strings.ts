import type { ColumnId } from "../../formats/columns/layout.ts";
import { allocateArray, type Column, useNumbers, useValues, type Values } from "./column.ts";
import { STRING_BYTES } from "./estimates.ts";

/** Without `ignoreBOM`, a string that starts with U+FEFF would lose it. */
export const utf8: InstanceType<typeof TextDecoder> = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export function readText({ count, data, memory }: Column, separator: string): Values {
  memory.reserveBytes(count * STRING_BYTES);
  return utf8.decode(data).split(separator, count + 1);
}

export function readNumerals(column: Column, id: ColumnId): Values {
  const integers = useNumbers(column, id, column.count);
  column.memory.reserveBytes(2 * integers.length * STRING_BYTES);
  const values = allocateArray(integers.length);
  for (let row = 0; row < values.length; row++) values[row] = `${integers[row]}`;
  return values;
}

export function readSplice(column: Column, innerId: ColumnId, beforeId: ColumnId, afterId: ColumnId): Values {
  const { count, memory } = column;
  const inner = useValues<string>(column, innerId, count);
  const before = useValues<string>(column, beforeId, count);
  const after = useValues<string>(column, afterId, count);
  const values = allocateArray(count);
  for (let row = 0; row < count; row++) {
    const text = after[row] === null ? before[row] : `${before[row]}${inner[row]}${after[row]}`;
    // Engines concatenate strings lazily, so this memory is allocated only when the page reads them.
    if (after[row] !== null) memory.reserveBytes(2 * (STRING_BYTES + text.length));
    values[row] = text;
  }
  return values;
}
