// Writes dictionary columns. One may be predicted from an earlier one, its context, as a station's id predicts its name.
// The prediction is the value that last occurred with the same context value, and only the misses are written.

import { getBinaryEntropy } from "./cost.ts";
import { Dictionary, type IndexedColumn, type Scalar } from "./dictionary.ts";
import type { DictionaryColumn, Group } from "./group.ts";
import { estimateIntegerBits, writeCodes } from "./integers.ts";
import type { ColumnId } from "./layout.ts";

/** The size of a dictionary's entry in the group's directory. */
const OVERHEAD_BITS = 400;
/** How many rows each candidate context is evaluated on. */
const TRIAL_ROWS = 512;
/** Huffman codes spend more than the entropy on a column of flags. */
const FLAG_OVERHEAD = 1.4;

/** Predicts the rows below `missed.length`, and sets `missed` to 1 for each miss. Does not modify `dictionary`. */
function predictRows(dictionary: Dictionary, context: DictionaryColumn, column: IndexedColumn, missed: Float64Array) {
  const { indexes, codes } = column;
  const contextIndexes = context.indexes;
  const initialCodes = dictionary.contextSlot === context.slot ? dictionary.lastCodes : [];
  const lastCodes = new Int32Array(Math.max(context.size, initialCodes.length));
  lastCodes.set(initialCodes);
  let missCount = 0;
  for (let row = 0; row < missed.length; row++) {
    const miss = lastCodes[contextIndexes[row]] === codes[row] ? 0 : 1;
    missed[row] = miss;
    missCount += miss;
    lastCodes[contextIndexes[row]] = indexes[row] + 1;
  }
  return { missCount, lastCodes };
}

/** Returns the lowest estimate of the bits per code, and the context that achieves it, if any does. */
function selectContext(group: Group, dictionary: Dictionary, column: IndexedColumn) {
  const { codes, addedValues } = column;
  const addedFraction = addedValues.length / codes.length;
  const uniformBits = getBinaryEntropy(addedFraction) + (1 - addedFraction) * Math.log2(dictionary.indexByValue.size);
  const codeBits = Math.min(estimateIntegerBits(codes), uniformBits);
  const trial = new Float64Array(Math.min(codes.length, TRIAL_ROWS));
  let best: { bits: number; context?: DictionaryColumn } = { bits: codeBits };
  for (const context of group.dictionaryColumns.get(codes.length)) {
    const missRate = predictRows(dictionary, context, column, trial).missCount / trial.length;
    const bits = FLAG_OVERHEAD * getBinaryEntropy(missRate) + missRate * (codeBits + 1);
    if (bits < best.bits) best = { bits, context };
    if (missRate === 0) break;
  }
  return best;
}

function writeMisses(
  group: Group,
  dictionary: Dictionary,
  context: DictionaryColumn,
  column: IndexedColumn,
): ColumnId[] {
  const { codes } = column;
  const missed = new Float64Array(codes.length);
  const { missCount, lastCodes } = predictRows(dictionary, context, column, missed);
  const missedCodes = new Float64Array(missCount);
  for (let row = 0, index = 0; index < missCount; row++) if (missed[row]) missedCodes[index++] = codes[row];
  dictionary.contextSlot = context.slot;
  dictionary.lastCodes = lastCodes;
  return [writeCodes(group, missedCodes), writeCodes(group, missed), context.id];
}

/** Returns undefined if `valueBits` per value is smaller than a dictionary. `writeAdded` writes the new entries. */
export function writeDictionaryColumn(
  group: Group,
  values: Scalar[],
  path: number,
  valueBits: number,
  writeAdded: (group: Group, addedValues: Scalar[]) => ColumnId,
): ColumnId | undefined {
  const count = values.length;
  const dictionary = group.dictionaries.getOrInsertComputed(path, () => new Dictionary());
  const column = dictionary.indexValues(values);
  const { bits, context } = selectContext(group, dictionary, column);
  if (bits + (column.addedValues.length / count) * valueBits + OVERHEAD_BITS / count >= valueBits) {
    // The decoder will not receive the entries that were just added, so the dictionary cannot be reused.
    group.dictionaries.delete(path);
    return undefined;
  }
  if (dictionary.slot < 0) dictionary.slot = group.dictionaries.slotCount++;
  const { slot, indexByValue } = dictionary;
  const codeColumns = context ? writeMisses(group, dictionary, context, column) : [writeCodes(group, column.codes)];
  const id = group.add("dict", count, [slot, writeAdded(group, column.addedValues), ...codeColumns]);
  group.dictionaryColumns.add(count, { id, slot, indexes: column.indexes, size: indexByValue.size });
  return id;
}
