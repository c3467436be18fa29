// Generates code per schema that calls protobufjs's Writer. protobufjs's own encoders need message objects, which would
// have to be built from rows first.

import protobuf from "protobufjs";
import { CodeGenerator, generateLoop } from "../../schema/code.ts";
import type { Field, MessageType, Row, Schema, Type, Value } from "../../schema/model.ts";
import { type RowWriter, toLong } from "./row-writer.ts";

export type Write<T> = (writer: RowWriter, value: T) => void;

const LENGTH_DELIMITED = 2;
const START_GROUP = 3;
const END_GROUP = 4;

const computeTag = (number: number, wireType: number): number => number * 8 + wireType;
const getWriterMethod = (type: Type): string => (type.kind === "enum" ? "int32" : type.kind);

function generateNonZeroTest(type: Type, value: string): string {
  if (type.kind === "string" || type.kind === "bytes") return `${value}.length !== 0`;
  if (type.kind === "double" || type.kind === "float") return `!Object.is(${value}, 0)`;
  return type.kind === "bool" ? value : `${value} !== 0`;
}

function generateTag(number: number, wireType: number): string {
  return `w.${computeTag(number, wireType) < 0x80 ? "byte" : "uint32"}(${computeTag(number, wireType)});`;
}

class ProtobufGenerator extends CodeGenerator {
  defineMessage(message: MessageType): string {
    return this.defineFunction(message, (name) => {
      const fields = message.fields.map((field, index) => `v = row[${index}]; ${this.generateField(field)}`);
      return `function ${name}(w, row) { let v;\n${fields.join("\n")} }`;
    });
  }

  /** Returns statements that write the variable `v` as the value of `field`. */
  generateField(field: Field): string {
    const { number, type, key } = field;
    const fork = `${generateTag(number, LENGTH_DELIMITED)} w.fork();`;
    if (key) {
      const entry = this.#generateTagged(1, { kind: key }, "v[i][0]") + this.#generateTagged(2, type, "v[i][1]");
      return generateLoop(`${fork} ${entry} w.ldelim();`);
    }
    if (field.packed) {
      const loop = `${fork} ${generateLoop(this.#generateScalar(type, "v[i]"))} w.ldelim();`;
      const bulk = `${generateTag(number, LENGTH_DELIMITED)} w.${getWriterMethod(type)}s(v);`;
      return `if (v.length !== 0) { ${type.kind.endsWith("64") ? loop : bulk} }`;
    }
    if (field.shape === "list") return generateLoop(this.#generateTagged(number, type, "v[i]", field.delimited));
    const condition = field.presence || field.required ? "v !== undefined" : generateNonZeroTest(type, "v");
    return `if (${condition}) { ${this.#generateTagged(number, type, "v", field.delimited)} }`;
  }

  #generateTagged(number: number, type: Type, value: string, delimited = false): string {
    if (type.kind !== "message") {
      const wireType = (protobuf.types.basic as Record<string, number>)[getWriterMethod(type)];
      return `${generateTag(number, wireType)} ${this.#generateScalar(type, value)}`;
    }
    const body = `${this.defineMessage(type)}(w, ${value});`;
    if (delimited) return `${generateTag(number, START_GROUP)} ${body} ${generateTag(number, END_GROUP)}`;
    return `${generateTag(number, LENGTH_DELIMITED)} w.fork(); ${body} w.ldelim();`;
  }

  #generateScalar(type: Type, value: string): string {
    return `w.${getWriterMethod(type)}(${type.kind.endsWith("64") ? `${this.bind(toLong)}(${value})` : value});`;
  }
}

export interface Writers {
  messages: Map<MessageType, Write<Row>>;
  /** Writes items of the main list, each with its tag. */
  writeItems: Write<Value[]>;
}

export function compileWriters(schema: Schema, messages: MessageType[]): Writers {
  const generator = new ProtobufGenerator(schema);
  const entries = messages.map((message) => `[${generator.bind(message)}, ${generator.defineMessage(message)}]`);
  const listSource = generator.mainList ? generator.generateField(generator.mainList) : "";
  return generator.compile(`{ messages: new Map([${entries.join(", ")}]), writeItems(w, v) { ${listSource} } }`);
}

/** Runs `write` and returns its output, then resets `writer` for reuse. */
export function encodeValue<T>(writer: RowWriter, write: Write<T>, value: T): Uint8Array {
  write(writer, value);
  const bytes = writer.finish();
  writer.reset();
  return bytes;
}

/** Returns the bytes before and after the content of a message field. */
export function encodeFrame(field: Field, contentBytes: number): [before: Uint8Array, after: Uint8Array] {
  const writeTag = (wireType: number) => new protobuf.Writer().uint32(computeTag(field.number, wireType));
  if (field.delimited) return [writeTag(START_GROUP).finish(), writeTag(END_GROUP).finish()];
  return [writeTag(LENGTH_DELIMITED).uint32(contentBytes).finish(), new Uint8Array()];
}
