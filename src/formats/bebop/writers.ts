// Generates code per schema that calls BebopView, as bebopc's generated code would.

import type { BebopView } from "bebop";
import { CodeGenerator, generateLoop, type MainListRef } from "../../schema/code.ts";
import type { Field, MessageType, Row, Schema, Type, Value } from "../../schema/model.ts";
import { getPrimitive } from "../fixed-width.ts";
import { isDate, writeDate, writeGuid, writeInt64, writeText } from "./values.ts";

/** The main list's items are encoded separately, and inserted into the encoded root at byte `offset`. */
export interface Splice extends MainListRef {
  count: number;
  byteLength: number;
}

export type Write<T> = (view: BebopView, value: T, splice: Splice) => void;

export interface Writers {
  writeRoot: Write<Row>;
  writeItems: Write<Value[]>;
}

class BebopGenerator extends CodeGenerator {
  defineMessage(message: MessageType): string {
    return this.defineFunction(message, (name) => {
      const fields = message.fields.map((field, index) => `v = row[${index}]; ${this.#generateField(field)}`);
      return `function ${name}(w, row, splice) {
      const start = w.reserveMessageLength(); let v;
      ${fields.join("\n")}
      w.writeByte(0);
      w.fillMessageLength(start, w.length - start - 4 + (start < splice.offset ? splice.byteLength : 0));
    }`;
    });
  }

  generateItems(field: Field): string {
    const key = field.key ? this.#generateUnchecked({ kind: field.key }, "v[i][0]") : "";
    return generateLoop(key + this.#generateValue(field, field.key ? "v[i][1]" : "v[i]"));
  }

  #generateField(field: Field): string {
    let write =
      field.shape === "single"
        ? this.#generateValue(field, "v")
        : `w.writeUint32(v.length); ${this.generateItems(field)}`;
    if (field === this.mainList)
      write = `if (v === splice.array) { w.writeUint32(splice.count); splice.offset = w.length; } else { ${write} }`;
    return `if (v !== undefined) { w.writeByte(${field.number}); ${write} }`;
  }

  #generateValue(field: Field, value: string): string {
    const checkedWriter = field.uuid ? writeGuid : isDate(field.type) && writeDate;
    if (checkedWriter) return `${this.bind(checkedWriter)}(w, ${this.bind(field)}, ${value});`;
    return this.#generateUnchecked(field.type, value);
  }

  #generateUnchecked(type: Type, value: string): string {
    if (type.kind === "message") return `${this.defineMessage(type)}(w, ${value}, splice);`;
    if (type.kind === "string") return `${this.bind(writeText)}(w, ${value});`;
    if (type.kind === "bool") return `w.writeByte(${value} ? 1 : 0);`;
    if (type.kind.endsWith("64")) return `${this.bind(writeInt64)}(w, ${value});`;
    return `w.write${getPrimitive(type) ?? "Bytes"}(${value});`;
  }
}

export function compileWriters(schema: Schema): Writers {
  const generator = new BebopGenerator(schema);
  const items = generator.mainList ? generator.generateItems(generator.mainList) : "";
  const root = generator.defineMessage(schema.root);
  return generator.compile(`{ writeRoot: ${root}, writeItems(w, v, splice) { ${items} } }`);
}
