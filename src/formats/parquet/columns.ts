// Maps table columns to Parquet's schema, and splits nested values into leaf columns with their levels.

import type { SchemaElement } from "hyparquet-writer";
import { mismatch } from "../../errors.ts";
import type { Row, Value } from "../../schema/model.ts";
import type { LeafType, Table, TableColumn } from "../table/table.ts";
import { UUID_BYTES, writeUuid } from "../uuid.ts";

const TEXT = { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } } as const;

const LEAF_ELEMENTS: Record<LeafType["kind"], Omit<SchemaElement, "name">> = {
  Bool: { type: "BOOLEAN" },
  Int32: { type: "INT32" },
  Uint32: { type: "INT32", converted_type: "UINT_32" },
  Int64: { type: "INT64" },
  Uint64: { type: "INT64", converted_type: "UINT_64" },
  Float32: { type: "FLOAT" },
  Float64: { type: "DOUBLE" },
  string: TEXT,
  enum: TEXT,
  bytes: { type: "BYTE_ARRAY" },
  json: { type: "BYTE_ARRAY", converted_type: "JSON", logical_type: { type: "JSON" } },
  uuid: { type: "FIXED_LEN_BYTE_ARRAY", type_length: UUID_BYTES, logical_type: { type: "UUID" } },
  timestamp: { type: "INT64", logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MICROS" } },
  duration: { type: "INT64" },
};

/** The estimated heap size of a value's slot with its levels, of a string's header, and of a Uint8Array's. */
const HEAP_BYTES = { slot: 16, string: 16, byteArray: 96 };

/** One leaf column of the row group being built. `values` has undefined for each null or empty ancestor. */
export interface Leaf {
  /** The schema elements from the root to the leaf. */
  path: SchemaElement[];
  maxDefinitionLevel: number;
  values: (Value | undefined)[];
  definitionLevels: number[];
  repetitionLevels: number[];
}

/** `definitionLevel` counts the optional and repeated ancestors that are present. */
type WriteValue = (value: Value | undefined, definitionLevel: number, repetitionLevel: number) => void;

const countRepetitions = (path: SchemaElement[], type: string): number =>
  path.filter((element) => element.repetition_type === type).length;

/** Buffers rows as leaf columns. */
export class RowGroupBuffer {
  /** Depth first, as in the file's footer. */
  readonly schema: SchemaElement[] = [];
  readonly leaves: Leaf[] = [];
  readonly writeRow: (row: Row) => void;
  heapBytes = 0;
  readonly #maxHeapBytes: number;

  constructor(columns: Table["columns"], maxHeapBytes: number) {
    this.#maxHeapBytes = maxHeapBytes;
    const write = this.#createStructWriter([], { name: "schema" }, columns);
    this.writeRow = (row) => write(row, 0, 0);
  }

  #addElement(parentPath: SchemaElement[], element: SchemaElement): SchemaElement[] {
    this.schema.push(element);
    return [...parentPath, element];
  }

  #createWriter(parentPath: SchemaElement[], column: TableColumn): WriteValue {
    const { convert, nullable } = column;
    const write = this.#createTypeWriter(parentPath, column);
    return (input, definitionLevel, repetitionLevel) => {
      const value = convert && input !== undefined ? convert(input as never) : input;
      write(value, nullable && value !== undefined ? definitionLevel + 1 : definitionLevel, repetitionLevel);
    };
  }

  #createTypeWriter(parentPath: SchemaElement[], { name, nullable, type }: TableColumn): WriteValue {
    const element: SchemaElement = { name, repetition_type: nullable ? "OPTIONAL" : "REQUIRED" };
    if (type.kind === "list" || type.kind === "map") {
      const annotation = type.kind === "list" ? "LIST" : "MAP";
      const path = this.#addElement(parentPath, {
        ...element,
        num_children: 1,
        converted_type: annotation,
        logical_type: { type: annotation },
      });
      const repeated: SchemaElement = {
        name: type.kind === "list" ? "list" : "key_value",
        repetition_type: "REPEATED",
      };
      const writeItem =
        type.kind === "map"
          ? this.#createStructWriter(path, repeated, [type.key, type.value])
          : this.#createWriter(this.#addElement(path, { ...repeated, num_children: 1 }), {
              ...type.item,
              name: "element",
            });
      const itemLevel = countRepetitions(path, "REPEATED") + 1;
      return (value, definitionLevel, repetitionLevel) => {
        const items = value as Value[] | undefined;
        if (!items?.length) return writeItem(undefined, definitionLevel, repetitionLevel);
        for (let index = 0; index < items.length; index++)
          writeItem(items[index], definitionLevel + 1, index === 0 ? repetitionLevel : itemLevel);
      };
    }
    if (type.kind === "struct" && type.columns.some(Boolean))
      return this.#createStructWriter(parentPath, element, type.columns);
    // Parquet has no empty struct.
    const write = this.#createLeafWriter(parentPath, {
      ...element,
      ...LEAF_ELEMENTS[type.kind === "struct" ? "json" : type.kind],
    });
    if (type.kind === "struct") return (value, ...levels) => write(value && "{}", ...levels);
    if (type.kind !== "uuid") return write;
    return (text, ...levels) => {
      const bytes = text === undefined ? undefined : new Uint8Array(UUID_BYTES);
      if (bytes) writeUuid(type.field, text as string, bytes, 0);
      write(bytes, ...levels);
    };
  }

  #createStructWriter(parentPath: SchemaElement[], element: SchemaElement, columns: Table["columns"]): WriteValue {
    const path = this.#addElement(parentPath, { ...element, num_children: columns.filter(Boolean).length });
    const writers = columns.map((column) => column && this.#createWriter(path, column));
    return (row, definitionLevel, repetitionLevel) => {
      for (let index = 0; index < writers.length; index++)
        writers[index]?.((row as Row | undefined)?.[index], definitionLevel, repetitionLevel);
    };
  }

  #createLeafWriter(parentPath: SchemaElement[], element: SchemaElement): WriteValue {
    const path = this.#addElement(parentPath, element);
    const maxRepetitionLevel = countRepetitions(path, "REPEATED");
    const maxDefinitionLevel = maxRepetitionLevel + countRepetitions(path, "OPTIONAL");
    const leaf: Leaf = { path, maxDefinitionLevel, values: [], definitionLevels: [], repetitionLevels: [] };
    this.leaves.push(leaf);
    return (value, definitionLevel, repetitionLevel) => {
      leaf.values.push(value);
      if (maxDefinitionLevel > 0) leaf.definitionLevels.push(definitionLevel);
      if (maxRepetitionLevel > 0) leaf.repetitionLevels.push(repetitionLevel);
      this.heapBytes += HEAP_BYTES.slot;
      if (typeof value === "string") this.heapBytes += HEAP_BYTES.string + value.length;
      else if (typeof value === "object") this.heapBytes += HEAP_BYTES.byteArray + value.length;
      if (this.heapBytes > this.#maxHeapBytes)
        throw mismatch(`at most ${this.#maxHeapBytes} bytes in one Parquet row group`, "a record that exceeds it");
    };
  }
}
