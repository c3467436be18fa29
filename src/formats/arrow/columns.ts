// Maps each column of a table to an Arrow builder.

import * as arrow from "@uwdata/flechette";
import type { ColumnType, Table, TableColumn } from "../table/table.ts";
import type { MemoryUsage } from "./buffers.ts";
import type { Builder, Column } from "./builders.ts";
import * as builders from "./builders.ts";
import { createDictionaryBuilder, createStringBuilder } from "./strings.ts";

export const createRowBuilder = (usage: MemoryUsage, columns: Table["columns"]): Builder =>
  builders.createStructBuilder(columns.map((column) => column && createColumn(usage, column)));

function createColumn(usage: MemoryUsage, { name, nullable, type, convert }: TableColumn): Column {
  const content = createBuilder(usage, type);
  const { push, flush } = nullable ? builders.createNullableBuilder(usage, content) : content;
  const builder: Builder = {
    push: convert ? (value) => push(value === undefined ? value : convert(value as never)) : push,
    flush,
  };
  const extension = { "ARROW:extension:name": `arrow.${type.kind}`, "ARROW:extension:metadata": "" };
  const metadata = type.kind === "json" || type.kind === "uuid" ? new Map(Object.entries(extension)) : undefined;
  return { name, nullable, metadata, builder };
}

function createBuilder(usage: MemoryUsage, type: ColumnType): Builder {
  switch (type.kind) {
    case "struct":
      return createRowBuilder(usage, type.columns);
    case "list":
      return builders.createListBuilder(usage, createColumn(usage, type.item));
    case "map": {
      // Some readers reject dictionary-encoded keys.
      const keys =
        type.key.type.kind === "string"
          ? builders.createVariableBuilder(usage, arrow.utf8())
          : createBuilder(usage, type.key.type);
      return builders.createMapBuilder(usage, builders.createColumn("key", keys), createColumn(usage, type.value));
    }
    case "enum":
      return createDictionaryBuilder(usage, type.defaultName);
    case "string":
      return createStringBuilder(usage);
    case "json":
    case "bytes":
      return builders.createVariableBuilder(usage, type.kind === "json" ? arrow.utf8() : arrow.binary());
    case "uuid":
      return builders.createUuidBuilder(usage, type.field);
    case "timestamp":
      return builders.createTimeBuilder(usage, arrow.timestamp(arrow.TimeUnit.MICROSECOND, "UTC"));
    case "duration":
      return builders.createTimeBuilder(usage, arrow.duration(arrow.TimeUnit.NANOSECOND));
    default:
      return builders.createPrimitiveBuilder(usage, type.kind);
  }
}
