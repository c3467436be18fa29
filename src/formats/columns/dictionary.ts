// The state of dictionary encoding, which persists across groups.

export type Scalar = null | boolean | number | bigint | string;

/** The estimated heap that one encoder's dictionaries may retain between groups. */
const MAX_DICTIONARY_BYTES = 2 * 1024 * 1024;
const BASE_HEAP_BYTES = 512;
const ENTRY_HEAP_BYTES = 48;

/** A column as dictionary indexes. `addedValues` has the new dictionary entries, in index order. */
export interface IndexedColumn {
  indexes: Int32Array;
  /** 0 for an added value, else its index plus 1. */
  codes: Float64Array;
  addedValues: Scalar[];
}

export class Dictionary {
  /** Its identifier in the output, or -1 until it is first written. */
  slot = -1;
  readonly indexByValue = new Map<Scalar, number>();
  heapBytes = BASE_HEAP_BYTES;
  /** The dictionary slot of the context column that predicts this one, or -1. The decoder maintains the same state. */
  contextSlot = -1;
  /** For each index in the context's dictionary, the code of the value that last occurred with it. */
  lastCodes: Int32Array | number[] = [];

  indexValues(values: Scalar[]): IndexedColumn {
    const { indexByValue } = this;
    const indexes = new Int32Array(values.length);
    const codes = new Float64Array(values.length);
    const addedValues: Scalar[] = [];
    for (let row = 0; row < values.length; row++) {
      const value = values[row];
      let index = indexByValue.get(value);
      if (index === undefined) {
        index = indexByValue.size;
        indexByValue.set(value, index);
        addedValues.push(value);
        this.heapBytes += ENTRY_HEAP_BYTES + (typeof value === "string" ? 2 * value.length : 0);
      } else {
        codes[row] = index + 1;
      }
      indexes[row] = index;
    }
    return { indexes, codes, addedValues };
  }
}

/** The dictionaries of one document, by the path of their values. */
export class Dictionaries extends Map<number, Dictionary> {
  slotCount = 0;

  /** Evicts the largest dictionaries until the rest total at most `maxBytes`. */
  trim(maxBytes: number = MAX_DICTIONARY_BYTES): void {
    let heapBytes = 0;
    for (const [path, dictionary] of [...this].sort(([, a], [, b]) => a.heapBytes - b.heapBytes)) {
      heapBytes += dictionary.heapBytes + 8 * dictionary.lastCodes.length;
      if (heapBytes > maxBytes) this.delete(path);
    }
  }
}
