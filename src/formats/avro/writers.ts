// Generates code per schema that calls avsc's writer. avsc's own types need an object per record, and validate it again.

import { Buffer } from "node:buffer";
import { CodeGenerator, generateLoop } from "../../schema/code.ts";
import { createEncodingError } from "../../schema/encoding-error.ts";
import type { EnumType, Field, MessageType, Row, Schema, Value } from "../../schema/model.ts";
import type { ValueCheck } from "../format.ts";
import { getDistinctValues } from "../names.ts";
import { toEpochMicros } from "../ticks.ts";
import { createUuidCheck } from "../uuid.ts";
import { getAvroType, getFileLayout } from "./schema.ts";
import type { Tap } from "./tap.ts";

const METHODS = {
  int: "writeLong",
  long: "writeInt64",
  decimal: "writeDecimal",
  float: "writeFloat",
  double: "writeDouble",
  boolean: "writeBoolean",
  string: "writeText",
} satisfies Record<string, keyof Tap>;

const toBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

function createSymbolLookup(field: Field, type: EnumType): (value: number) => number {
  const indices = new Map(getDistinctValues(type).map(({ number }, index) => [number, index]));
  return (value) => {
    const index = indices.get(value);
    if (index === undefined)
      throw createEncodingError(field, value, `a named value of ${type.fullName}`, "a number with no name");
    return index;
  };
}

export function createValueCheck(field: Field): ValueCheck | undefined {
  if (field.type.kind === "enum") return createSymbolLookup(field, field.type);
  return getAvroType(field) === "timestamp" ? (time: Row) => toEpochMicros(field, time) : createUuidCheck(field);
}

class AvroGenerator extends CodeGenerator {
  defineRecord(message: MessageType): string {
    return this.defineFunction(message, (name) => {
      const fields = message.fields.map((field, index) => `v = row[${index}]; ${this.#generateField(field)}`);
      return `function ${name}(t, row) { let v;\n${fields.join("\n")} }`;
    });
  }

  /** Returns a statement that writes the expression `value` as one value of `field`. */
  generateValue(field: Field, value: string): string {
    const { type } = field;
    if (type.kind === "message" && type.wellKnown === "wrapper")
      return this.generateValue(type.fields[0], `${value}[0]`);
    const avroType = getAvroType(field);
    if (avroType === "record") return `${this.defineRecord(type as MessageType)}(t, ${value});`;
    if (avroType === "enum") return `t.writeLong(${this.bind(createSymbolLookup(field, type as EnumType))}(${value}));`;
    if (avroType === "timestamp") return `t.writeInt64(${this.bind(toEpochMicros)}(${this.bind(field)}, ${value}));`;
    if (avroType === "uuid") return `t.writeUuid(${this.bind(field)}, ${value});`;
    if (avroType === "bytes") return `t.writeBytes(${this.bind(toBuffer)}(${value}));`;
    return `t.${METHODS[avroType]}(${value});`;
  }

  #generateField(field: Field): string {
    if (field.presence)
      return `if (v === undefined) t.writeLong(0); else { t.writeLong(1); ${this.generateValue(field, "v")} }`;
    if (field.shape === "single") return this.generateValue(field, "v");
    const member = field.key
      ? `t.writeText(String(v[i][0])); ${this.generateValue(field, "v[i][1]")}`
      : this.generateValue(field, "v[i]");
    return `if (v.length !== 0) t.writeLong(v.length); ${generateLoop(member)} t.writeLong(0);`;
  }
}

/** Each writes one record of the file. `writeRoot` is absent if the document is only its list. */
export interface Writers {
  writeItem(tap: Tap, item: Value): void;
  writeRoot?(tap: Tap, root: Value): void;
}

export function compileWriters(schema: Schema): Writers {
  const generator = new AvroGenerator(schema);
  const { list, hasRootRecord, isUnion } = getFileLayout(schema);
  const generateWriter = (branch: number, body: string): string =>
    `(t, v) => { ${isUnion ? `t.writeLong(${branch});` : ""} ${body} }`;
  const item = generateWriter(0, list ? generator.generateValue(list, "v") : "");
  const root = hasRootRecord ? generateWriter(1, `${generator.defineRecord(schema.root)}(t, v);`) : "undefined";
  return generator.compile(`{ writeItem: ${item}, writeRoot: ${root} }`);
}
