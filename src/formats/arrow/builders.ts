// One builder for each Arrow layout. flechette's builders need whole arrays of objects and do not report their size.

import * as arrow from "@uwdata/flechette";
import type { Field, MapEntry, Row, Value } from "../../schema/model.ts";
import type { Primitive } from "../fixed-width.ts";
import { UUID_BYTES, writeUuid } from "../uuid.ts";
import { Bitmap, ByteBuffer, flushOffsets, type MemoryUsage, pushOffset } from "./buffers.ts";

export type Batch = arrow.Batch<unknown>;

export interface Builder<T = Value> {
  /** Undefined writes a placeholder that readers ignore: for a null, or for a field of a null struct. */
  push(value: T | undefined): void;
  /** Returns the values pushed since the last call, in memory that the next `push` overwrites. */
  flush(): Batch;
}

/** A builder with the schema attributes of its column. */
export interface Column {
  name: string;
  nullable: boolean;
  metadata?: Map<string, string>;
  builder: Builder;
}

const ALL_VALID = new Uint8Array();

type BatchOptions = Omit<ConstructorParameters<typeof arrow.Batch>[0], "nullCount">;
export const createBatch = (options: BatchOptions): Batch =>
  new arrow.Batch({ nullCount: 0, validity: ALL_VALID, ...options });

const createField = ({ name, nullable, metadata }: Column, { type }: Batch): arrow.Field =>
  arrow.field(name, type, nullable, metadata);

export const createColumn = (name: string, builder: Builder): Column => ({ name, nullable: false, builder });

/** `push` must write `width` bytes to `values`. */
function createFixedBuilder(type: arrow.DataType, width: number, values: ByteBuffer, push: Builder["push"]): Builder {
  return { push, flush: () => createBatch({ type, length: values.length / width, values: values.flush() }) };
}

export function createUuidBuilder(usage: MemoryUsage, field: Field): Builder {
  const values = new ByteBuffer(usage);
  return createFixedBuilder(arrow.fixedSizeBinary(UUID_BYTES), UUID_BYTES, values, (text) => {
    const offset = values.allocate(UUID_BYTES);
    if (text === undefined) values.array.fill(0, offset, values.length);
    else writeUuid(field, text as string, values.array, offset);
  });
}

export function createTimeBuilder(usage: MemoryUsage, type: arrow.DataType): Builder {
  const values = new ByteBuffer(usage);
  return createFixedBuilder(type, 8, values, (ticks = 0) => values.writeInt64(ticks as number | bigint));
}

export function createPrimitiveBuilder(usage: MemoryUsage, primitive: Primitive): Builder {
  if (primitive === "Bool") return createBoolBuilder(usage);
  const values = new ByteBuffer(usage);
  const create = (type: arrow.DataType, push: (value?: number) => void): Builder =>
    createFixedBuilder(type, primitive.endsWith("32") ? 4 : 8, values, push as Builder["push"]);
  if (primitive === "Float64") return create(arrow.float64(), (value = 0) => values.writeFloat64(value));
  if (primitive === "Float32") return create(arrow.float32(), (value = 0) => values.writeFloat32(value));
  const isSigned = primitive.startsWith("Int");
  if (primitive.endsWith("32")) return create(arrow.int(32, isSigned), (value = 0) => values.writeInt32(value));
  return create(arrow.int(64, isSigned), (value = 0) => values.writeInt64(value));
}

function createBoolBuilder(usage: MemoryUsage): Builder<boolean> {
  const bits = new Bitmap(usage);
  return {
    push: (value) => bits.push(value === true),
    flush: () => createBatch({ type: arrow.bool(), length: bits.length, values: bits.flush() }),
  };
}

/** For strings or bytes. */
export function createVariableBuilder(usage: MemoryUsage, type: arrow.DataType): Builder<string | Uint8Array> {
  const offsets = new ByteBuffer(usage);
  const values = new ByteBuffer(usage);
  return {
    push(value) {
      if (typeof value === "string") values.writeString(value);
      else if (value) values.writeBytes(value);
      pushOffset(offsets, values.length);
    },
    flush: () => createBatch({ type, ...flushOffsets(offsets), values: values.flush() }),
  };
}

export function createNullableBuilder(usage: MemoryUsage, content: Builder): Builder {
  const validity = new Bitmap(usage);
  return {
    push(value) {
      validity.push(value !== undefined);
      content.push(value);
    },
    flush() {
      const nullCount = validity.zeroCount;
      const bitmap = validity.flush();
      return Object.assign(content.flush(), { nullCount, validity: nullCount > 0 ? bitmap : ALL_VALID });
    },
  };
}

/** `columns` correspond to a row's values by index. A value whose column is undefined is omitted. */
export function createStructBuilder(columns: (Column | undefined)[]): Builder<Row> {
  const builders = columns.map((column) => column?.builder);
  const includedColumns = columns.filter((column) => column !== undefined);
  let count = 0;
  return {
    push(row) {
      for (let index = 0; index < builders.length; index++) builders[index]?.push(row?.[index]);
      count++;
    },
    flush() {
      const length = count;
      count = 0;
      const children = includedColumns.map((column) => column.builder.flush());
      const type = arrow.struct(includedColumns.map((column, index) => createField(column, children[index])));
      return createBatch({ type, length, children });
    },
  };
}

export function createListBuilder(usage: MemoryUsage, item: Column): Builder<Value[]> {
  const offsets = new ByteBuffer(usage);
  const { builder } = item;
  let count = 0;
  return {
    push(items) {
      if (items) {
        for (let index = 0; index < items.length; index++) builder.push(items[index]);
        count += items.length;
      }
      pushOffset(offsets, count);
    },
    flush() {
      count = 0;
      const child = builder.flush();
      return createBatch({ type: arrow.list(createField(item, child)), ...flushOffsets(offsets), children: [child] });
    },
  };
}

/** A map has the layout of a list of pairs. */
export function createMapBuilder(usage: MemoryUsage, key: Column, value: Column): Builder<MapEntry[]> {
  const entries = createListBuilder(usage, createColumn("entries", createStructBuilder([key, value])));
  return {
    push: entries.push,
    flush() {
      const batch = entries.flush();
      const [keys, values] = batch.children[0].children;
      return Object.assign(batch, { type: arrow.map(createField(key, keys), createField(value, values)) });
    },
  };
}
