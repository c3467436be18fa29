import protobuf from "protobufjs";
import { retainHiddenClasses } from "../../runtime/hidden-classes.ts";
import { getHigh32, getLow32 } from "../fixed-width.ts";
import { getMaxUtf8Bytes, writeUtf8 } from "../utf8.ts";

/** The members of protobufjs's Writer that its type declarations omit. The version is pinned. */
type WriterInternals = Omit<protobuf.Writer, "string" | "double"> & {
  buf: Uint8Array;
  pos: number;
  view: DataView | null;
  _reserve(bytes: number): void;
  /** Writes `length` as a varint at `offset`, where one byte was reserved, and moves the content if it needs more. */
  _delim(offset: number, length: number): void;
};

/**
 * protobufjs's Writer, with faster tags, strings and doubles. Its BufferWriter is unusable: in workerd it can throw on
 * long strings.
 */
export class RowWriter extends (protobuf.Writer as unknown as new () => WriterInternals) {
  /** The default allocates small buffers from a shared pool, so one response would retain the memory of others. */
  static alloc(size: number): Uint8Array {
    return new Uint8Array(size);
  }

  /** Writes a one-byte tag. */
  byte(value: number): void {
    if (this.pos === this.buf.length) this._reserve(1);
    this.buf[this.pos++] = value;
  }

  string(text: string): void {
    this._reserve(getMaxUtf8Bytes(text) + 5);
    const { buf, pos } = this;
    const length = writeUtf8(text, buf, pos + 1);
    if (length >= 0x80) return void this._delim(pos, length);
    buf[pos] = length;
    this.pos = pos + 1 + length;
  }

  double(value: number): void {
    this._reserve(8);
    this.view ??= new DataView(this.buf.buffer);
    this.view.setFloat64(this.pos, value, true);
    this.pos += 8;
  }
}

// The Writer allocates a LongBits for each 64-bit integer.
retainHiddenClasses(RowWriter, () => protobuf.util.LongBits.from(-1));

/** The Writer takes a 64-bit integer as a number or as two words, and writes a bigint as 0. */
export function toLong(value: number | bigint): number | { low: number; high: number } {
  return typeof value === "number" ? value : { low: getLow32(value), high: getHigh32(value) };
}
