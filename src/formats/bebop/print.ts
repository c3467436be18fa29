import type { EnumType, Field, MessageType, Schema, Type } from "../../schema/model.ts";
import { getFieldSlots, getPrimitive } from "../fixed-width.ts";
import { GLOBAL_TYPES, KEYWORDS, splitWords } from "../keywords.ts";
import { createTypeNamer, formatBlock, getDistinctValues, NameScope, toCamelCase, toPascalCase } from "../names.ts";
import { isDate } from "./values.ts";

/** Bebop's own keywords, and the members of a generated record. */
const RESERVED_FIELDS = [
  ...KEYWORDS,
  ...splitWords("array map message mut service stream decode encode encodeInto readFrom opcode"),
];
const RESERVED_TYPES = [...GLOBAL_TYPES, ...splitWords("BebopRecord BebopRuntimeError BebopView Guid")];
/** bebopc changes the case of names and drops their underscores, so an underscore would not make a name unique. */
const SUFFIX = "X";

export function printBop(schema: Schema): string {
  const typeScope = new NameScope(RESERVED_TYPES, SUFFIX);
  const messages = schema.messages.filter((message) => message === schema.root || !isDate(message));
  const getName = createTypeNamer(schema, typeScope, [...messages, ...schema.enums]);
  const unusedType = typeScope.allocate("Unused");

  function formatType(type: Type): string {
    if (isDate(type)) return "date";
    if (type.kind === "message" || type.kind === "enum") return getName(type);
    return type.kind === "bytes" ? "byte[]" : (getPrimitive(type)?.toLowerCase() ?? "string");
  }

  function formatFieldType(field: Field): string {
    const value = field.uuid ? "guid" : formatType(field.type);
    if (field.key) return `map[${formatType({ kind: field.key })}, ${value}]`;
    return field.shape === "list" ? `${value}[]` : value;
  }

  /** bebopc allows no gap between indexes, and no member with the name of its type. */
  function formatMessage(type: MessageType): string {
    const scope = new NameScope([...RESERVED_FIELDS, toCamelCase(getName(type))], SUFFIX);
    const names = new Map(type.fields.map((field) => [field, scope.allocate(toCamelCase(field.name))]));
    const fields = getFieldSlots(type).map((field, index) =>
      field
        ? `${field.number} -> ${formatFieldType(field)} ${names.get(field)};`
        : `@deprecated("not in the .proto") ${index + 1} -> ${unusedType} ${scope.allocate(`unused${index + 1}`)};`,
    );
    return formatBlock(`message ${getName(type)}`, fields);
  }

  function formatEnum(type: EnumType): string {
    const scope = new NameScope([getName(type), "False", "None", "True"], SUFFIX);
    const values = getDistinctValues(type).map(
      ({ name, number }) => `${scope.allocate(toPascalCase(name))} = ${number};`,
    );
    return formatBlock(`enum ${getName(type)} : int32`, values);
  }

  const hasGap = messages.some((type) => getFieldSlots(type).includes(undefined));
  return `${[
    `// Derived by Wireshift from a .proto. A response is one ${getName(schema.root)}.`,
    ...schema.enums.map(formatEnum),
    ...messages.map(formatMessage),
    ...(hasGap ? [formatBlock(`message ${unusedType}`, [])] : []),
  ].join("\n\n")}\n`;
}
