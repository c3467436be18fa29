import { WireshiftError } from "../errors.ts";
import type { Message } from "./values.ts";

export type NumberColumn = Float64Array | Float32Array | Int32Array | Uint32Array;
export type BigIntColumn = BigInt64Array | BigUint64Array;

/** A typed array if all its values are numbers of the field's type, else a plain array. */
export type Column<Value = unknown> =
  | Value[]
  | (unknown extends Value ? NumberColumn | BigIntColumn : never)
  | (Value extends number ? NumberColumn : Value extends bigint ? BigIntColumn : never);

type Cells<Row> = Row extends Uint8Array ? Record<string, Row> : Row extends object ? Row : Record<string, Row>;

/** The main list by column. Columns and rows are built on demand. */
export interface Table<Row = Message, Document = Message> {
  length: number;
  /** The column names. */
  names: string[];
  column<Name extends keyof Cells<Row> & string>(name: Name): Column<Cells<Row>[Name]>;
  /** The main list's items. */
  rows(): Row[];
  /** The whole document, as the protobuf decoder gives it. */
  document(): Document;
}

export function getColumnIndex(names: string[], name: string): number {
  if (names.includes(name)) return names.indexOf(name);
  throw new WireshiftError("not-found", `there is no column "${name}"; there are ${names.join(", ")}`);
}
