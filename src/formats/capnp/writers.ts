// Generates code per schema that writes each field at its offset, as the code from `capnp compile` would.

import { ListElementSize, ObjectSize } from "capnp-es";
import { CodeGenerator, generateLoop, type MainListRef } from "../../schema/code.ts";
import { createEncodingError } from "../../schema/encoding-error.ts";
import { getElementType, getMainListField } from "../../schema/entries.ts";
import type { Field, MessageType, Row, Schema, Type, Value } from "../../schema/model.ts";
import { getHigh32, getLow32 } from "../fixed-width.ts";
import type { ValueCheck } from "../format.ts";
import { encodeUtf8 } from "../utf8.ts";
import { computeLayout, type DataType, getBitWidth, getDataType } from "./layout.ts";
import { type SegmentWriter, WORD_BYTES } from "./segment.ts";

interface ElementLayout {
  kind: ListElementSize;
  bits: number;
  /** How many words at the end of each item are pointers. */
  pointerCount: number;
  size?: ObjectSize;
}

export interface Writers {
  /** Writes the root and points to it from `pointer`. Sets `main.offset` to the main list's pointer, which stays null. */
  writeRoot(writer: SegmentWriter, pointer: number, row: Row, main: MainListRef): void;
  /** Writes items of the main list into allocated space at offset `first`. */
  writeItems(writer: SegmentWriter, first: number, items: Value[], main: MainListRef): void;
  element: ElementLayout;
}

const ELEMENT_SIZES: Record<number, ListElementSize> = {
  1: ListElementSize.BIT,
  16: ListElementSize.BYTE_2,
  32: ListElementSize.BYTE_4,
  64: ListElementSize.BYTE_8,
};

function getElementLayout(type: Type): ElementLayout {
  if (type.kind === "message") {
    const { dataWords, pointerCount } = computeLayout(type);
    const size = new ObjectSize(dataWords * WORD_BYTES, pointerCount);
    return { kind: ListElementSize.COMPOSITE, bits: (dataWords + pointerCount) * 64, pointerCount, size };
  }
  const dataType = getDataType(type);
  if (!dataType) return { kind: ListElementSize.POINTER, bits: 64, pointerCount: 1 };
  return { kind: ELEMENT_SIZES[getBitWidth(dataType)], bits: getBitWidth(dataType), pointerCount: 0 };
}

/** An open enum accepts any int32, which may exceed its 16-bit storage. The check returns the value. */
export function createValueCheck(field: Field): ValueCheck | undefined {
  const dataType = getDataType(field.type);
  if (!dataType || getBitWidth(dataType) !== 16) return undefined;
  const [min, max] = dataType === "Int16" ? [-(2 ** 15), 2 ** 15 - 1] : [0, 2 ** 16 - 1];
  const expected = `an enum number from ${min} to ${max} for Cap'n Proto`;
  return (value: number) => {
    if (value >= min && value <= max) return value;
    throw createEncodingError(field, value, expected, "a number out of range");
  };
}

class CapnpGenerator extends CodeGenerator {
  /** Returns statements that write the items of `v`, which have `type`, from offset `first`. */
  generateItems(field: Field, type: Type): string {
    const dataType = getDataType(type);
    if (dataType) return generateLoop(this.#generateData(field, dataType, "first", "i", "v[i]"));
    const position = `first + i * ${getElementLayout(type).bits / 8}`;
    if (type.kind !== "message") return generateLoop(this.generatePointer(type, position, "v[i]"));
    return generateLoop(`${this.#defineStruct(type)}(w, ${position}, v[i], main);`);
  }

  generatePointer(type: Type, position: string, value: string): string {
    if (type.kind === "bytes") return `w.writeBlob(${position}, ${value}, 0);`;
    if (type.kind !== "message") return `w.writeBlob(${position}, ${this.bind(encodeUtf8)}(${value}), 1);`;
    const size = this.bind(getElementLayout(type).size);
    return `${this.#defineStruct(type)}(w, w.initStruct(${position}, ${size}), ${value}, main);`;
  }

  #defineStruct(message: MessageType): string {
    return this.defineFunction(message, (name) => {
      const { slots, dataWords } = computeLayout(message);
      const fields = slots.map((slot, index) => {
        const { field, dataType, offset, union } = slot;
        const tag =
          union && `s.setUint16(start + ${union.allocator.tagOffset * 2}, ${union.members.indexOf(slot) + 1});`;
        const write = dataType
          ? this.#generateData(field, dataType, "start", String(offset), "v")
          : this.#generateChild(message, field, `start + ${(dataWords + offset) * WORD_BYTES}`);
        return `if ((v = row[${index}]) !== undefined) { ${tag ?? ""} ${write} }`;
      });
      return `function ${name}(w, start, row, main) { const s = w.segment; let v;\n${fields.join("\n")} }`;
    });
  }

  #generateChild(owner: MessageType, field: Field, position: string): string {
    const type = getElementType(owner, field);
    if (field.shape === "single") return this.generatePointer(type, position, "v");
    const { kind, bits, size } = getElementLayout(type);
    const list = `const first = w.initList(${position}, ${kind}, v.length, v.length * ${bits / 8}, ${this.bind(size)});
      ${this.generateItems(field, type)}`;
    return field === this.mainList ? `if (v === main.array) main.offset = ${position}; else { ${list} }` : list;
  }

  #generateData(field: Field, type: DataType, start: string, offset: string, value: string): string {
    if (type === "Bool") return `w.setBit(${start}, ${offset}, ${value});`;
    const position = `${start} + ${offset} * ${getBitWidth(type) / 8}`;
    if (type === "Int64" || type === "Uint64") {
      const [low, high] = [getLow32, getHigh32].map((getHalf) => `${this.bind(getHalf)}(${value})`);
      return `s.setInt32(${position}, ${low}); s.setInt32(${position} + 4, ${high});`;
    }
    const check = createValueCheck(field);
    return `s.set${type}(${position}, ${check ? `${this.bind(check)}(${value})` : value});`;
  }
}

export function compileWriters(schema: Schema): Writers {
  const generator = new CapnpGenerator(schema);
  const list = getMainListField(schema);
  const type = list?.type ?? schema.root;
  return generator.compile(`{
    writeRoot(w, pointer, row, main) { ${generator.generatePointer(schema.root, "pointer", "row")} },
    writeItems(w, first, v, main) { const s = w.segment; ${list ? generator.generateItems(list, type) : ""} },
    element: ${generator.bind(getElementLayout(type))},
  }`);
}
