import { Buffer } from "node:buffer";
import { Dictionaries, type Scalar } from "./dictionary.ts";
import {
  type ColumnId,
  type ColumnKind,
  computeChecksum,
  type DirectoryEntry,
  GROUP_HEADER_BYTES,
  type Instruction,
  SIGNATURE,
} from "./layout.ts";

/** How many earlier columns a new one is compared with. Comparing with all would be quadratic in a wide table. */
const MAX_RECENT_COLUMNS = 12;
/** Smaller chunks save only another 1% of the compressed size, and each costs a call to the compressor. */
const MIN_CHUNK_BYTES = 4096;

export interface WrittenColumn<Values> {
  id: ColumnId;
  values: Values;
}

export interface DictionaryColumn {
  id: ColumnId;
  slot: number;
  indexes: Int32Array;
  size: number;
}

/** The most recent columns of each row count, which a new column may be encoded relative to. */
class RecentColumns<Column> {
  readonly #byRowCount = new Map<number, Column[]>();

  get(rowCount: number): Column[] {
    return this.#byRowCount.get(rowCount) ?? [];
  }

  add(rowCount: number, column: Column): void {
    this.#byRowCount.set(rowCount, [column, ...this.get(rowCount).slice(0, MAX_RECENT_COLUMNS - 1)]);
  }
}

/** The columns written so far. Each may refer to earlier ones. */
export class Group {
  readonly scalars = new RecentColumns<WrittenColumn<Scalar[]>>();
  readonly strings = new RecentColumns<WrittenColumn<Scalar[]>>();
  readonly integers = new RecentColumns<WrittenColumn<Float64Array>>();
  readonly dictionaryColumns = new RecentColumns<DictionaryColumn>();
  readonly instructions: Instruction[] = [];
  readonly dictionaries: Dictionaries;
  #checksum: number;
  readonly #directory: DirectoryEntry[] = [];
  /** The data section, as runs of similar bytes: a text column, or one byte plane of an integer column. */
  readonly #runs: Uint8Array[] = [];
  #dataBytes = 0;
  #integerBytes = 0;

  constructor(previous?: Group) {
    this.dictionaries = previous?.dictionaries ?? new Dictionaries();
    this.#checksum = previous ? previous.#checksum : 0;
  }

  add(kind: ColumnKind, rowCount: number, parameters: unknown[], data?: Uint8Array): ColumnId {
    const size = data?.length ?? 0;
    const runLength = kind === "int" ? rowCount : size;
    for (let offset = 0; data && offset < size; offset += runLength)
      this.#runs.push(data.subarray(offset, offset + runLength));
    this.#dataBytes += size;
    if (kind === "int") this.#integerBytes += size;
    return this.#directory.push([kind, rowCount, size, ...parameters]) - 1;
  }

  /**
   * The chunks end where the kind of data changes, so that a compressor can start new entropy tables. `isMostlyText`
   * counts the directory as text; only such a group is likely to be smaller as JSON.
   */
  serialize(): { chunks: Uint8Array[]; isMostlyText: boolean } {
    const directory = Buffer.from(JSON.stringify([this.#directory, this.instructions]));
    const padding = -(directory.length + this.#dataBytes) & 3;
    const bytes = new Uint8Array(GROUP_HEADER_BYTES + directory.length + this.#dataBytes + padding);
    let offset = GROUP_HEADER_BYTES;
    const starts = [0];
    for (const run of [directory, ...this.#runs]) {
      if (offset - starts[starts.length - 1] >= MIN_CHUNK_BYTES) starts.push(offset);
      bytes.set(run, offset);
      offset += run.length;
    }
    const words = new Int32Array(bytes.buffer);
    words.set([SIGNATURE, 0, directory.length, this.#dataBytes + padding]);
    words[1] = this.#checksum = computeChecksum(bytes.subarray(8), this.#checksum);
    const chunks = starts.map((start, index) => bytes.subarray(start, starts[index + 1]));
    return { chunks, isMostlyText: this.#integerBytes < bytes.length / 2 };
  }
}
