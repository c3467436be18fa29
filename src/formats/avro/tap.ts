import { Buffer } from "node:buffer";
// @ts-expect-error avsc has no types for this module. Its entry point would bring in RPC, an IDL parser and node:fs.
import { Tap as UntypedTap } from "avsc/lib/utils.js";
import type { Field } from "../../schema/model.ts";
import { copyAscii } from "../utf8.ts";
import { UUID_BYTES, writeUuid } from "../uuid.ts";

/** avsc's writer. Past the end of `buf` it writes nothing but still advances `pos`, which gives the required size. */
interface LibraryTap {
  buf: Buffer;
  pos: number;
  writeBoolean(value: boolean): void;
  writeLong(value: number): void;
  packLongBytes(littleEndian: Buffer): void;
  writeFloat(value: number): void;
  writeDouble(value: number): void;
  writeString(value: string): void;
  writeBytes(value: Uint8Array): void;
}
const LibraryTap: new (buffer: Buffer) => LibraryTap = UntypedTap;

/** `writeLong` doubles its argument and subtracts one, which is exact below this. */
const EXACT_LONG_LIMIT = 2 ** 52;
/** Below this length a string's size is one byte, and a loop copies faster than a native call. */
const SHORT_STRING_LENGTH = 64;
/** A sign byte, then 64 bits. */
const DECIMAL_BYTES = 9;

const longScratch = Buffer.alloc(8);
const decimalScratch = Buffer.alloc(DECIMAL_BYTES);

/** Adds the value types that avsc's Tap lacks. */
export class Tap extends LibraryTap {
  writeInt64(value: number | bigint): void {
    if (typeof value === "number" && Math.abs(value) < EXACT_LONG_LIMIT) {
      this.writeLong(value);
    } else {
      longScratch.writeBigInt64LE(BigInt(value));
      this.packLongBytes(longScratch);
    }
  }

  /** Writes an unsigned integer as the shortest big-endian two's complement. */
  writeDecimal(value: number | bigint): void {
    decimalScratch.writeBigUInt64BE(BigInt(value), 1);
    let start = 0;
    while (start < DECIMAL_BYTES - 1 && decimalScratch[start] === 0 && decimalScratch[start + 1] < 0x80) start++;
    this.writeLong(DECIMAL_BYTES - start);
    for (; start < DECIMAL_BYTES; start++) this.buf[this.pos++] = decimalScratch[start];
  }

  writeUuid(field: Field, text: string): void {
    writeUuid(field, text, this.buf, this.pos);
    this.pos += UUID_BYTES;
  }

  /** `writeString` makes a native call for every string's byte length, which costs more than copying a short string. */
  writeText(text: string): void {
    if (text.length < SHORT_STRING_LENGTH && copyAscii(text, this.buf, this.pos + 1)) {
      this.writeLong(text.length);
      this.pos += text.length;
    } else {
      this.writeString(text);
    }
  }
}
