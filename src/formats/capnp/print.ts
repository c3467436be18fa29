import { createHash } from "node:crypto";
import { getElementType } from "../../schema/entries.ts";
import type { EnumType, Field, MessageType, Schema, Type } from "../../schema/model.ts";
import { GLOBAL_TYPES, splitWords } from "../keywords.ts";
import { createTypeNamer, formatBlock, getDistinctValues, NameScope, toCamelCase } from "../names.ts";
import { computeLayout, getDataType, getEnumStorage, type Slot, type UnionLayout } from "./layout.ts";

/** Built-in types, and the classes inside a generated struct. */
const RESERVED_TYPES = [
  ...GLOBAL_TYPES,
  ...splitWords(`AnyList AnyPointer AnyStruct Bool Capability Data Float32 Float64 Int8 Int16 Int32 Int64 List Text UInt8
    UInt16 UInt32 UInt64 Void Builder Pipeline Reader Which`),
];
/** Members of a generated JavaScript or Python class. */
const RESERVED_FIELDS = splitWords("constructor toString which");
/** Generated C++ has enumerants and union members in upper case, where these names are macros. */
const MACROS = splitWords("eof infinity nan null");
/** In C++ a union is a nested class of its struct, as these are. */
const RESERVED_UNIONS = splitWords("builder pipeline reader");
/** Names may have no underscore. */
const SUFFIX = "X";

/** Depends only on the root's name, so that types keep their ids as the schema changes. The top bit must be set. */
function computeFileId({ root }: Schema): string {
  return (createHash("sha256").update(root.fullName).digest().readBigUInt64BE() | (1n << 63n)).toString(16);
}

const allocateName = (scope: NameScope, name: string): string => scope.allocate(toCamelCase(name));

export function printCapnp(schema: Schema): string {
  const getName = createTypeNamer(schema, new NameScope(RESERVED_TYPES, SUFFIX), [...schema.messages, ...schema.enums]);
  const structs = new Set(schema.messages);

  function formatType(type: Type): string {
    if (type.kind === "message") structs.add(type);
    const isEnum = type.kind === "enum" && getEnumStorage(type) === "Uint16" && schema.enums.includes(type);
    if (type.kind === "message" || isEnum) return getName(type);
    return getDataType(type)?.replace("Uint", "UInt") ?? (type.kind === "bytes" ? "Data" : "Text");
  }

  function formatStruct(type: MessageType): string {
    const scope = new NameScope(RESERVED_FIELDS, SUFFIX);
    const formatField = (name: string, { field, ordinal }: Slot): string => {
      const member = formatType(getElementType(type, field));
      return `${name} @${ordinal} :${field.shape === "single" ? member : `List(${member})`};`;
    };
    const formatUnion = ({ oneof, name }: Field, { unsetOrdinal, members }: UnionLayout): string => {
      const unionScope = new NameScope([...RESERVED_UNIONS, toCamelCase(getName(type))], SUFFIX);
      const memberScope = new NameScope([...RESERVED_FIELDS, ...MACROS, "unset"], SUFFIX);
      const header = `${scope.allocate(allocateName(unionScope, oneof ?? name))} :union`;
      const lines = members.map((slot) =>
        formatField(oneof ? allocateName(memberScope, slot.field.name) : "value", slot),
      );
      return formatBlock(header, [`unset @${unsetOrdinal} :Void;`, ...lines]);
    };
    const members = computeLayout(type).declaredSlots.flatMap((slot) => {
      if (!slot.union) return formatField(allocateName(scope, slot.field.name), slot);
      return slot === slot.union.members[0] ? formatUnion(slot.field, slot.union) : [];
    });
    return formatBlock(`struct ${getName(type)}`, members);
  }

  function formatEnum(type: EnumType): string {
    const scope = new NameScope(MACROS, SUFFIX);
    const names = new Map(getDistinctValues(type).map(({ name, number }) => [number, allocateName(scope, name)]));
    if (getEnumStorage(type) !== "Uint16") {
      const constants = [...names].map(([number, name]) => `const ${name} :${formatType(type)} = ${number};`);
      return formatBlock(`struct ${getName(type)}`, constants);
    }
    const enumerants = Array.from(
      { length: Math.max(...names.keys()) + 1 },
      (_, number) => `${names.get(number) ?? scope.allocate(`unused${number}`)} @${number};`,
    );
    return formatBlock(`enum ${getName(type)}`, enumerants);
  }

  const parts = [
    `# Derived by Wireshift from a .proto. A response is one ${getName(schema.root)}.\n@0x${computeFileId(schema)};`,
    ...schema.enums.map(formatEnum),
  ];
  // `formatStruct` adds the structs for map entries during the iteration.
  for (const type of structs) parts.push(formatStruct(type));
  return `${parts.join("\n\n")}\n`;
}
