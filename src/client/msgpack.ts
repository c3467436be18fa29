import type { JsonValue } from "../json/value.ts";
import { narrowInteger } from "../json/wide-integers.ts";
import { createSchemalessDecoder, type Decoder } from "./decoder.ts";
import { SchemalessReader } from "./schemaless.ts";

const MEDIA_TYPES = ["application/vnd.msgpack", "application/msgpack", "application/x-msgpack"];

class MsgpackReader extends SchemalessReader {
  readValue(isKey: boolean): unknown {
    const typeByte = this.bytes[this.consumeBytes(1)];
    if (typeByte < 0x80) return typeByte;
    if (typeByte < 0x90) return this.readObject(typeByte - 0x80);
    if (typeByte < 0xa0) return this.readArray(typeByte - 0x90);
    if (typeByte < 0xc0) return this.readString(typeByte - 0xa0, isKey);
    if (typeByte >= 0xe0) return typeByte - 0x100;
    if (typeByte === 0xc0) return null;
    if (typeByte === 0xc2 || typeByte === 0xc3) return typeByte === 0xc3;
    if (typeByte === 0xcb) return this.view.getFloat64(this.consumeBytes(8));
    if (typeByte >= 0xcc && typeByte <= 0xcf) return this.readUnsigned(1 << (typeByte - 0xcc));
    if (typeByte >= 0xde) return this.readObject(this.readUnsigned(2 << (typeByte - 0xde)) as number);
    if (typeByte >= 0xdc) return this.readArray(this.readUnsigned(2 << (typeByte - 0xdc)) as number);
    if (typeByte >= 0xd9) return this.readString(this.readUnsigned(1 << (typeByte - 0xd9)) as number, isKey);
    if (typeByte === 0xd0) return this.view.getInt8(this.consumeBytes(1));
    if (typeByte === 0xd1) return this.view.getInt16(this.consumeBytes(2));
    if (typeByte === 0xd2) return this.view.getInt32(this.consumeBytes(4));
    if (typeByte === 0xd3) return narrowInteger(this.view.getBigInt64(this.consumeBytes(8)));
    return typeByte === 0xca ? this.view.getFloat32(this.consumeBytes(4)) : this.throwUnsupported(typeByte);
  }
}

/** Gives the origin's JSON document. An integer beyond 2^53 is an exact bigint. */
export function msgpack<Data = JsonValue>(): Decoder<Data> {
  return createSchemalessDecoder("msgpack", MEDIA_TYPES, (bytes) => new MsgpackReader(bytes).readDocument());
}
