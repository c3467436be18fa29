// Maps a schema to a table whose rows are the items of the main list.

import { getMainListField, hasEnvelope } from "../../schema/entries.ts";
import {
  type Field,
  hasColumns,
  isFreeForm,
  type MessageType,
  type Row,
  type Schema,
  type Type,
} from "../../schema/model.ts";
import { getPrimitive } from "../fixed-width.ts";
import { createUnsupportedError, type TableEncoding, type TypedFormat, type ValueCheck } from "../format.ts";
import { toDurationNanos, toEpochMicros } from "../ticks.ts";
import { createUuidCheck } from "../uuid.ts";
import { evolution } from "./evolution.ts";
import { jsonFormatters } from "./free-form.ts";
import { type ColumnType, MAX_COLUMNS, type Table, type TableColumn } from "./table.ts";

const TIME_TYPES = new Map([
  ["Timestamp", { kind: "timestamp" as const, toTicks: toEpochMicros }],
  ["Duration", { kind: "duration" as const, toTicks: toDurationNanos }],
]);

const getWellKnownKind = (type: Type): string => (type.kind === "message" && type.wellKnown) || "";
const getScalarType = (type: Type): ColumnType => ({ kind: getPrimitive(type) ?? (type.kind as "string" | "bytes") });

function createValueCheck(field: Field): ValueCheck | undefined {
  const time = TIME_TYPES.get(getWellKnownKind(field.type));
  return time ? (row: Row) => time.toTicks(field, row) : createUuidCheck(field);
}

/** Creates the columns of one table. Throws "unsupported" for a message that a table cannot describe. */
class ColumnFactory {
  readonly #ancestors = new Set<MessageType>();
  #columnCount = 0;

  /** Creates a column for each of the message's fields, omitting the field at the end of `omittedPath`. */
  createMessageColumns(message: MessageType, omittedPath: Field[] = []): Table["columns"] {
    if (this.#ancestors.has(message) || isFreeForm(message)) {
      const remedy = isFreeForm(message) ? "" : "; declare the recursive part as a google.protobuf.Struct";
      throw createUnsupportedError(
        "Arrow and Parquet have no recursive types",
        `${message.fullName} contains itself${remedy}`,
      );
    }
    this.#ancestors.add(message);
    const columns = message.fields.map((field) => {
      if (field !== omittedPath[0]) return this.#createFieldColumn(field);
      return omittedPath.length > 1 ? this.#createFieldColumn(field, omittedPath.slice(1)) : undefined;
    });
    this.#ancestors.delete(message);
    return columns;
  }

  /** Creates the column for a singular field's value, a list's items or a map's values. */
  createValueColumn(field: Field, name: string, omittedPath?: Field[]): TableColumn {
    if (++this.#columnCount > MAX_COLUMNS) {
      const remedy = "declare the widest part as a map, or as a google.protobuf.Struct, which is one column";
      throw createUnsupportedError(`the schema expands to more than ${MAX_COLUMNS} Arrow or Parquet columns`, remedy);
    }
    const convert = !omittedPath && jsonFormatters[getWellKnownKind(field.type)];
    if (convert) return { name, nullable: true, type: { kind: "json" }, convert };
    return { name, nullable: false, ...this.#resolveType(field, omittedPath) };
  }

  #createFieldColumn(field: Field, omittedPath?: Field[]): TableColumn {
    const { name, shape } = field;
    if (field.key) {
      const key = { name: "key", nullable: false, type: getScalarType({ kind: field.key }) };
      return { name, nullable: false, type: { kind: "map", key, value: this.createValueColumn(field, "value") } };
    }
    const column = this.createValueColumn(field, shape === "list" ? "item" : name, omittedPath);
    if (shape === "list") return { name, nullable: false, type: { kind: "list", item: column } };
    return { ...column, nullable: column.nullable || field.presence };
  }

  #resolveType(field: Field, omittedPath?: Field[]): Pick<TableColumn, "type" | "convert"> {
    const { type } = field;
    if (type.kind === "enum") {
      const names = new Map(type.values.toReversed().map(({ number, name }) => [number, name]));
      // An undeclared number is written as its digits, which is unambiguous because no name starts with a digit.
      const convert = (value: number) => names.get(value) ?? String(value);
      return { type: { kind: "enum", defaultName: type.values[0].name }, convert };
    }
    if (field.uuid) return { type: { kind: "uuid", field } };
    if (type.kind !== "message") return { type: getScalarType(type) };
    const time = TIME_TYPES.get(getWellKnownKind(type));
    if (time) return { type: { kind: time.kind }, convert: (row: Row) => time.toTicks(field, row) };
    if (type.wellKnown === "wrapper")
      return { type: getScalarType(type.fields[0].type), convert: (row: Row) => row[0] };
    return { type: { kind: "struct", columns: this.createMessageColumns(type, omittedPath) } };
  }
}

function createTable(schema: Schema): Table {
  const { root, mainList } = schema;
  const factory = new ColumnFactory();
  const list = getMainListField(schema);
  const metadata = new Map<string, string>();
  if (mainList.at(-1)?.key) metadata.set("wireshift:map", "true");
  if (list) metadata.set("wireshift:list", mainList.map((field) => field.name).join("."));
  else if (root.fields.length > 0) return { columns: factory.createMessageColumns(root), metadata };
  if (list && hasColumns(list.type)) return { columns: factory.createMessageColumns(list.type), metadata };
  const emptyStruct: TableColumn = { name: "value", nullable: false, type: { kind: "struct", columns: [] } };
  const column = list ? factory.createValueColumn(list, list.name) : emptyStruct;
  return { columns: [column], metadata: metadata.set("wireshift:value", column.name) };
}

/** Returns the members of the format contract that follow from how a format encodes a table. */
export const defineTableFormat = (encoding: TableEncoding): Omit<TypedFormat, "name" | "mediaTypes"> => ({
  kind: "typed",
  table: encoding,
  evolution,
  createValueCheck,
  compile(schema) {
    const { root, mainList } = schema;
    // Throws at start-up if the document has too many columns.
    new ColumnFactory().createMessageColumns(root);
    const envelope = { columns: new ColumnFactory().createMessageColumns(root, mainList), metadata: new Map() };
    const table = createTable(schema);
    const hasValueColumn = table.metadata.has("wireshift:value");
    return {
      buffersOutput: false,
      bufferBytes: encoding.bufferBytes,
      createEncoder(emit) {
        const sink = encoding.createEncoder(table, emit);
        function writeItems(items: unknown[]): void {
          for (const item of items) sink.writeRow((hasValueColumn ? [item] : item) as Row);
        }
        return {
          writeItems,
          end(row) {
            if (mainList.length === 0) writeItems([row]);
            sink.end(mainList.length > 0 && hasEnvelope(schema) ? { table: envelope, row } : undefined);
          },
        };
      },
    };
  },
});
