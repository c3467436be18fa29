// Generates code per schema that calls the library's Builder, as flatc's generated code would.

import type { Builder } from "flatbuffers";
import { CodeGenerator, type MainListRef } from "../../schema/code.ts";
import { getMainListField } from "../../schema/entries.ts";
import type { Field, MessageType, Row, Schema, Type, Value } from "../../schema/model.ts";
import { getHigh32, getLow32, getPrimitive } from "../fixed-width.ts";
import { encodeUtf8 } from "../utf8.ts";
import { BYTES_ITEM, getInlineBytes, getVectorElementType } from "./tables.ts";

export interface Writers {
  /** `main.offset` is the offset of the main list's vector, which is written before the root. */
  writeRoot(builder: Builder, row: Row, main: MainListRef): number;
  /** Writes an item of the main list. Returns its offset, unless it is a scalar, which is stored inline in the vector. */
  writeItem(builder: Builder, item: Value, main: MainListRef): number;
}

class FlatBuffersGenerator extends CodeGenerator {
  /** Zeros are written too: a field may then gain or lose `optional` with no change for readers. */
  defineTable(message: MessageType): string {
    return this.defineFunction(message, (name) => {
      const slots = message.fields.map((field, index) => {
        const value = `v${index}`;
        const isInline = field.shape === "single" && getPrimitive(field.type) !== undefined;
        const width = isInline ? getInlineBytes(field.type) : 4;
        const child = isInline ? "" : `if (${value} !== undefined) { ${this.#generateChild(message, field, value)} }`;
        const add = isInline
          ? `b.prep(${width}, 0); ${this.generateScalar(field.type, value)}`
          : `b.addOffset(${value});`;
        const slot = `if (${value} !== undefined) { ${add} b.slot(${field.number - 1}); }`;
        return { width, prepare: `let ${value} = row[${index}]; ${child}`, slot };
      });
      const widestFirst = slots.toSorted((a, b) => b.width - a.width);
      return `function ${name}(b, row, main) {
      ${slots.map(({ prepare }) => prepare).join("\n")}
      b.startObject(${message.fields.at(-1)?.number ?? 0});
      ${widestFirst.map(({ slot }) => slot).join("\n")}
      return b.endObject();
    }`;
    });
  }

  /** Returns statements that write a scalar into space that `prep` has reserved. */
  generateScalar(type: Type, value: string): string {
    if (type.kind === "bool") return `b.writeInt8(${value} ? 1 : 0);`;
    if (type.kind === "double" || type.kind === "float") return `b.write${getPrimitive(type)}(${value});`;
    if (getInlineBytes(type) === 4) return `b.writeInt32(${value});`;
    return `b.writeInt32(${this.bind(getHigh32)}(${value})); b.writeInt32(${this.bind(getLow32)}(${value}));`;
  }

  /** Returns an expression that writes a string, bytes or a table, and evaluates to its offset. */
  generateOffset(type: Type, value: string): string {
    if (type.kind === "bytes") return `b.createByteVector(${value})`;
    if (type.kind !== "message") return `b.createString(${this.bind(encodeUtf8)}(${value}))`;
    return `${this.defineTable(type)}(b, ${type === BYTES_ITEM ? `[${value}]` : value}, main)`;
  }

  /** Returns statements that write a non-inline field, and assign its offset to the variable named by `value`. */
  #generateChild(owner: MessageType, field: Field, value: string): string {
    const type = getVectorElementType(owner, field);
    if (field.shape === "single") return `${value} = ${this.generateOffset(type, value)};`;
    const primitive = getPrimitive(type);
    const add = primitive ? this.generateScalar(type, "items[i]") : "b.addOffset(items[i]);";
    const vector = `const items = ${value}${primitive ? "" : `.map((item) => ${this.generateOffset(type, "item")})`};
      b.startVector(${getInlineBytes(type)}, items.length, ${getInlineBytes(type)});
      for (let i = items.length - 1; i >= 0; i--) { ${add} }
      ${value} = b.endVector();`;
    return field === this.mainList ? `if (${value} === main.array) ${value} = main.offset; else { ${vector} }` : vector;
  }
}

export function compileWriters(schema: Schema): Writers {
  const generator = new FlatBuffersGenerator(schema);
  const list = getMainListField(schema);
  const type = list && getVectorElementType(schema.root, list);
  let item = "";
  if (type && getPrimitive(type)) item = `b.prep(${getInlineBytes(type)}, 0); ${generator.generateScalar(type, "v")}`;
  else if (type) item = `return ${generator.generateOffset(type, "v")};`;
  return generator.compile(`{ writeRoot: ${generator.defineTable(schema.root)}, writeItem(b, v, main) { ${item} } }`);
}
