import { type ColumnId, getPowerOfTen } from "../../formats/columns/layout.ts";
import { type Column, check, type Numbers, useNumbers, type Values } from "./column.ts";

// A page's first load starts in the interpreter, at a twentieth of the speed, and each loop is compiled separately.
// So the loops are few, and each is a small function that processes a column in one pass.

/** Adds the residuals to `values`, or with a `start` their running sums. A negative `step` means zigzag encoding. */
function addResiduals(values: Float64Array, data: Uint8Array, base: number, step: number, start?: number | null): void {
  const count = values.length;
  const isCumulative = typeof start === "number";
  // Without the plus sign, V8 boxes each sum.
  let sum = isCumulative ? +start : 0;
  for (let row = 0; row < count; row++) {
    let unsigned = 0;
    for (let offset = data.length - count + row; offset >= 0; offset -= count) unsigned = unsigned * 256 + data[offset];
    if (step < 0) {
      // A branch on the sign would be mispredicted half of the time.
      const odd = unsigned & 1;
      unsigned = (unsigned + odd) * (odd - 0.5);
    }
    const residual = base + step * unsigned;
    if (isCumulative) sum += residual;
    values[row] += isCumulative ? sum : residual;
  }
}

export function readIntegers(column: Column, base: number, step: number, start?: number | null, otherId?: ColumnId) {
  const { count, data } = column;
  const width = data.length && data.length / count;
  check(width === (width & 7), "0 to 7 bytes per value", width);
  if (start === undefined && width === 1 && base === 0 && step === 1) return data;
  const values = column.memory.allocateDoubles(count);
  if (start === null) values.set(useNumbers(column, otherId as ColumnId, count));
  if (width || base || start) addResiduals(values, data, +base, +step, start);
  return values;
}

/** Adds to the low (0) or the high (1) 32 bits of each double. */
function addWords(values: Float64Array, addends: Numbers, wordIndex: number): void {
  const words = new Int32Array(values.buffer, values.byteOffset);
  for (let row = 0; row < addends.length; row++) words[2 * row + wordIndex] += addends[row];
}

export function readDecimals(column: Column, id: ColumnId, decimalPlaces: number, ulpOffsetsId?: ColumnId): Values {
  const { count } = column;
  const values = column.memory.allocateDoubles(count);
  const integers = useNumbers(column, id, count);
  const power = getPowerOfTen(decimalPlaces);
  for (let row = 0; row < count; row++) values[row] = integers[row] / power;
  if (ulpOffsetsId !== undefined) addWords(values, useNumbers(column, ulpOffsetsId, count), 0);
  return values;
}

export function readDoubles(column: Column, highId: ColumnId, lowId: ColumnId): Values {
  const values = column.memory.allocateDoubles(column.count);
  addWords(values, useNumbers(column, highId, values.length), 1);
  addWords(values, useNumbers(column, lowId, values.length), 0);
  return values;
}

export function readWide(column: Column, highId: ColumnId, lowId: ColumnId): Values {
  const low = useNumbers(column, lowId, column.count);
  const high = useNumbers(column, highId, column.count);
  return Array.from(high, (upper, row) => (BigInt(upper % 2 ** 32) << 32n) + BigInt(low[row] >>> 0));
}
