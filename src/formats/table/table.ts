// The table model that Arrow and Parquet share. Its types come from a schema or from the document.

import type { Field, Row, Value } from "../../schema/model.ts";

/** A message is expanded at each use, so the column count can grow exponentially with nesting depth. */
export const MAX_COLUMNS = 4096;

export type LeafType =
  | { kind: "Bool" | "Int32" | "Uint32" | "Int64" | "Uint64" | "Float32" | "Float64" }
  /** A "json" value is its text. A "timestamp" is in microseconds and a "duration" in nanoseconds. */
  | { kind: "string" | "bytes" | "json" | "timestamp" | "duration" }
  | { kind: "enum"; defaultName: string }
  | { kind: "uuid"; field: Field };

export type ColumnType =
  | LeafType
  /** `columns` correspond to a row's values by index. A value whose column is undefined is omitted. */
  | { kind: "struct"; columns: (TableColumn | undefined)[] }
  | { kind: "list"; item: TableColumn }
  | { kind: "map"; key: TableColumn; value: TableColumn };

export interface TableColumn {
  name: string;
  nullable: boolean;
  type: ColumnType;
  /** Converts a conformed value to a value of `type`. Undefined is null, and is never converted. */
  convert?(value: never): Value | undefined;
}

export interface Table {
  columns: (TableColumn | undefined)[];
  /** How the rows map to the document. docs/layouts.md specifies the keys. */
  metadata: Map<string, string>;
}

/** The document without the items of its main list: one row under a schema, and JSON text without one. */
export type Envelope = { table: Table; row: Row } | string;

/** Both methods may throw a mismatch. */
export interface TableSink {
  writeRow(row: Row): void;
  end(envelope?: Envelope): void;
}
