// The table that Arrow would have given, from a JSON fallback.

import type { JsonValue } from "../json/value.ts";
import { getMainListField } from "../schema/entries.ts";
import { type Field, hasColumns, type ScalarKind, type Type } from "../schema/model.ts";
import type { ResponseContext } from "./decoder.ts";
import { createJsonShaper } from "./from-json.ts";
import { type Model, resolveModel, type SchemaOptions } from "./schema.ts";
import { type Column, getColumnIndex, type Table } from "./table.ts";
import { isMessage, type Message } from "./values.ts";

function getArrayConstructor(type: Type): { from(values: never): Column } | undefined {
  if (type.kind === "message")
    return type.wellKnown === "wrapper" ? getArrayConstructor(type.fields[0].type) : undefined;
  if (type.kind === "double") return Float64Array;
  if (type.kind === "float") return Float32Array;
  const isUnsigned = /^(uint|fixed)/.test(type.kind);
  if (type.kind.endsWith("32")) return isUnsigned ? Uint32Array : Int32Array;
  if (type.kind.endsWith("64")) return isUnsigned ? BigUint64Array : BigInt64Array;
  return undefined;
}

/** A typed array would turn a null or a value that did not fit into some other number. */
function toColumn(values: unknown[], { shape, type }: Field): Column {
  const array = shape === "single" ? getArrayConstructor(type) : undefined;
  const kind = array === BigInt64Array || array === BigUint64Array ? "bigint" : "number";
  if (!array || !values.every((value) => typeof value === kind)) return values;
  const typed = array.from(values as never);
  return values.every((value, index) => Object.is(value, typed[index])) ? typed : values;
}

/** A map's entries as rows, with keys of the type that Arrow's column has. */
function toEntryRows(map: Message, kind: ScalarKind): Message[] {
  const convert = createJsonShaper({ kind }, {});
  const convertKey = kind === "bool" ? (key: string) => key === "true" || (key !== "false" && key) : convert;
  return Object.entries(map).map(([key, value]) => ({ key: convertKey(key), value }));
}

function createTable(model: Model, document: Message): Table<unknown> {
  const listField = getMainListField(model);
  const key = model.mainList.at(-1)?.key;
  const main = model.mainList.reduce<unknown>(
    (parent, { name }) => (isMessage(parent) ? parent[name] : parent),
    document,
  );
  const items = key && isMessage(main) ? toEntryRows(main, key) : (main ?? []);
  if (listField && !Array.isArray(items))
    throw new Error(`${listField.name}: expected an array of rows, found ${typeof items}`);
  const rows = listField ? (items as unknown[]) : [document];
  const item = listField?.type ?? model.root;
  const itemFields = hasColumns(item) ? item.fields : [];
  const fields: Field[] = itemFields.length > 0 || !listField ? itemFields : [{ ...listField, shape: "single" }];
  const names = fields.map(({ name }) => name);
  return {
    length: rows.length,
    names,
    column(name) {
      const field = fields[getColumnIndex(names, name)];
      return toColumn(fields === itemFields ? rows.map((row) => (isMessage(row) ? row[name] : null)) : rows, field);
    },
    rows: () => rows,
    document: () => document,
  };
}

export async function createTableConverter(
  schema: SchemaOptions,
  context: ResponseContext,
): Promise<(json: JsonValue) => Table<unknown>> {
  const model = await resolveModel(schema, context);
  const convert = createJsonShaper(model.root, model.rules);
  return (json) => createTable(model, convert(json) as Message);
}
