import type { EnumType, Field, MessageType, Schema, Type } from "../../schema/model.ts";
import { getFieldSlots, getPrimitive } from "../fixed-width.ts";
import { GLOBAL_TYPES, KEYWORDS, splitWords } from "../keywords.ts";
import { createTypeNamer, formatBlock, getDistinctValues, NameScope, toCamelCase } from "../names.ts";
import { getVectorElementType } from "./tables.ts";

/** flatc escapes the keywords of each language in a field's name, but not the members that it adds itself. */
const RESERVED_FIELDS = splitWords("bb bbPos builder constructor init pack self unPack unpack unpackTo verify");
const RESERVED_TYPES = [...GLOBAL_TYPES, ...splitWords("Builder Table Traits Verify")];
/** Macros in C and C++, constants in Python, and the bounds that flatc adds to every C++ enum. */
const RESERVED_VALUES = splitWords("EOF False MAX MIN NULL None True");
/** flatc's case conversion can drop an underscore, so an underscore would not make a name unique. */
const SUFFIX = "X";

/** Field names collide if they are equal in camel case, or if one equals a generated accessor of another field. */
function createFieldNamer(fields: Field[], table: string): (preferredName: string) => string {
  const accessors = fields.flatMap(({ name, shape, type }) =>
    shape === "single" && getPrimitive(type)
      ? []
      : ["length", "array", "byte_vector"].map((accessor) => toCamelCase(`${name}_${accessor}`)),
  );
  const scope = new NameScope([...RESERVED_FIELDS, ...accessors, toCamelCase(table)], SUFFIX);
  return (preferredName) => {
    const key = toCamelCase(preferredName);
    return preferredName + "_x".repeat(scope.allocate(key).length - key.length);
  };
}

/** An enum field's default must be a declared value, and a closed enum may not declare 0. */
function formatDefault({ shape, type, presence }: Field): string {
  if (shape !== "single" || !getPrimitive(type)) return "";
  if (presence) return " = null";
  return type.kind === "enum" && type.values[0].number !== 0 ? ` = ${type.values[0].number}` : "";
}

export function printFbs(schema: Schema): string {
  const getName = createTypeNamer(schema, new NameScope(RESERVED_TYPES, SUFFIX), [...schema.messages, ...schema.enums]);
  const tables = new Set(schema.messages);

  function formatType(type: Type): string {
    if (type.kind === "message") tables.add(type);
    if (type.kind === "message" || type.kind === "enum") return getName(type);
    return type.kind === "bytes" ? "[ubyte]" : (getPrimitive(type)?.toLowerCase() ?? "string");
  }

  /** flatc allows no gap between ids. */
  function formatTable(type: MessageType): string {
    const allocateName = createFieldNamer(type.fields, getName(type));
    const names = new Map(type.fields.map((field) => [field, allocateName(field.name)]));
    const fields = getFieldSlots(type).map((field, id) => {
      if (!field) return `${allocateName(`unused_${id + 1}`)}: bool (id: ${id}, deprecated);`;
      const element = formatType(getVectorElementType(type, field));
      return `${names.get(field)}: ${field.shape === "single" ? element : `[${element}]`}${formatDefault(field)} (id: ${id});`;
    });
    return formatBlock(`table ${getName(type)}`, fields);
  }

  function formatEnum(type: EnumType): string {
    const scope = new NameScope(RESERVED_VALUES, SUFFIX);
    const values = getDistinctValues(type).sort((a, b) => a.number - b.number);
    const lines = values.map(({ name, number }) => `${scope.allocate(name)} = ${number},`);
    return formatBlock(`enum ${getName(type)} : int32`, lines);
  }

  const namespace = schema.packageName.split(".").map((part) => new NameScope(KEYWORDS).allocate(part));
  const parts = ["// Derived by Wireshift from a .proto."];
  if (schema.packageName) parts.push(`namespace ${namespace.join(".")};`);
  parts.push(...schema.enums.map(formatEnum));
  // `formatTable` adds the tables for map entries and for items of bytes during the iteration.
  for (const type of tables) parts.push(formatTable(type));
  return `${parts.join("\n\n")}\n\nroot_type ${getName(schema.root)};\n`;
}
