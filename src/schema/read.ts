// Converts a .proto to the schema model. This runs in browsers too, so it imports nothing from Node.

import protobuf from "protobufjs";
import { findMainList } from "./main-list.ts";
import {
  type EnumType,
  type Field,
  getJsonKeys,
  type MessageType,
  type Retired,
  type Rules,
  type ScalarKind,
  type Schema,
  type Type,
  type WellKnown,
} from "./model.ts";
import { createSchemaError, listDeclaredTypes, parseProto, resolveTypes } from "./parse.ts";
import { findFirstGap, getReservedRanges, parseRetired, RETIRED_EXAMPLES } from "./retired.ts";

export interface SchemaSource extends Rules {
  /** The text of a .proto file. */
  proto: string;
  /** The message that describes the whole document. The package may be left out. */
  message: string;
  /** The text of imported files, by the path in their `import` line. Well-known types are built in. */
  imports?: Record<string, string>;
}

const MAX_FIELD_NUMBER = 2 ** 29 - 1;
const UNKNOWN_OPTION = /^\(wireshift\.(?!(uuid|main|inline)\)$)/;

const getFullName = (object: protobuf.ReflectionObject): string => object.fullName.slice(1);
const hasOption = (field: protobuf.Field, name: string): boolean => field.options?.[`(wireshift.${name})`] === true;

function getWellKnownKind(fullName: string): WellKnown | undefined {
  const name = /^google\.protobuf\.(\w+)$/.exec(fullName)?.[1] ?? "";
  if (/^(Timestamp|Duration|FieldMask|Struct|Value|ListValue|Any)$/.test(name)) return name as WellKnown;
  return /^(Double|Float|U?Int(32|64)|Bool|String|Bytes)Value$/.test(name) ? "wrapper" : undefined;
}

/** Describes an error that protoc rejects but protobufjs accepts, or a misuse of a Wireshift option. */
function validateField(field: Field, source: protobuf.Field, fieldsByKey: Map<string, Field>): string | undefined {
  if (field.number < 1 || field.number > MAX_FIELD_NUMBER || (field.number >= 19000 && field.number <= 19999)) {
    return `${field.number} is not a usable field number`;
  }
  const keyOwners = getJsonKeys(field).map((key) => fieldsByKey.get(key));
  const conflictingField = keyOwners.find((owner) => owner !== field);
  if ((source.parent as protobuf.Type).isReservedId(field.number)) return `the number ${field.number} is reserved`;
  if (conflictingField) return `it has the same JSON key as ${conflictingField.name}`;
  if (field.uuid && field.type.kind !== "string") return "(wireshift.uuid) needs a string field";
  if (field.inline && (field.shape !== "map" || new Set(fieldsByKey.values()).size > 1)) {
    return "(wireshift.inline) needs a map that is its message's only field";
  }
  const unknownOption = Object.keys(source.options ?? {}).find((option) => UNKNOWN_OPTION.test(option));
  return unknownOption && `there is no option ${unknownOption}`;
}

function readRetiredOptions(source: protobuf.Type, message: MessageType): Retired[] {
  const texts = (source.parsedOptions ?? []).flatMap((option) => option["(wireshift.retired)"] ?? []);
  return texts.map((text) => {
    const retired = parseRetired(String(text));
    const option = `${message.fullName}: (wireshift.retired) = ${JSON.stringify(text)}`;
    if (!retired) throw createSchemaError(`${option} must be like ${RETIRED_EXAMPLES}`);
    if (findFirstGap(getReservedRanges(message), ...retired.range))
      throw createSchemaError(`${option} needs its numbers reserved`);
    return retired;
  });
}

/** Converts protobufjs's reflection objects to the model, each once. */
class Converter {
  readonly messages = new Map<protobuf.Type, MessageType>();
  readonly enums = new Map<protobuf.Enum, EnumType>();
  readonly mainFields: Field[] = [];

  convertMessage(source: protobuf.Type): MessageType {
    const existing = this.messages.get(source);
    if (existing) return existing;
    const fullName = getFullName(source);
    const message: MessageType = { kind: "message", fullName, fields: [], wellKnown: getWellKnownKind(fullName) };
    this.messages.set(source, message);
    const sources = source.fieldsArray.filter((field) => !field.declaringField).sort((a, b) => a.id - b.id);
    message.fields = sources.map((field) => this.#convertField(field));
    if (source.reserved?.length) message.reserved = source.reserved as MessageType["reserved"];
    const retired = readRetiredOptions(source, message);
    if (retired.length > 0) message.retired = retired;
    const fieldsByKey = new Map(message.fields.flatMap((field) => getJsonKeys(field).map((key) => [key, field])));
    for (const [index, field] of message.fields.entries()) {
      const problem = validateField(field, sources[index], fieldsByKey);
      if (problem) throw createSchemaError(`${fullName}.${field.name}: ${problem}`);
    }
    return message;
  }

  #convertField(source: protobuf.Field): Field {
    const type = this.#convertType(source);
    const shape = source.map ? "map" : source.repeated ? "list" : "single";
    const oneof = source.partOf && !source.options?.proto3_optional ? source.partOf.name : undefined;
    const field: Field = {
      name: source.protoName ?? source.name,
      jsonName: source.jsonName ?? source.name,
      number: source.id,
      shape,
      type,
      key: source instanceof protobuf.MapField ? (source.keyType as ScalarKind) : undefined,
      presence: shape === "single" && !source.required && (type.kind === "message" || Boolean(source.hasPresence)),
      required: source.required,
      oneof,
      uuid: hasOption(source, "uuid"),
      inline: hasOption(source, "inline"),
      main: source.options?.["(wireshift.main)"],
      packed: shape === "list" && source.packed && !["string", "bytes", "message"].includes(type.kind),
      delimited: shape !== "map" && source.delimited,
    };
    if (hasOption(source, "main")) this.mainFields.push(field);
    return field;
  }

  #convertType(field: protobuf.Field): Type {
    const source = field.resolvedType;
    if (source instanceof protobuf.Type) return this.convertMessage(source);
    if (!source) return { kind: field.type as ScalarKind };
    const existing = this.enums.get(source);
    if (existing) return existing;
    const values = Object.entries(source.values).map(([name, number]) => ({ name, number }));
    // protobufjs resolves editions' features but has no accessor for this one.
    const open = (source as unknown as { _features: { enum_type: string } })._features.enum_type === "OPEN";
    if (values.length === 0 || (open && values[0].number !== 0)) {
      throw createSchemaError(`${getFullName(source)}: an enum's first value must be 0`);
    }
    const type: EnumType = { kind: "enum", fullName: getFullName(source), values, open };
    if (source.reserved?.length) type.reserved = source.reserved as EnumType["reserved"];
    this.enums.set(source, type);
    return type;
  }
}

function findRoot(types: protobuf.Type[], name: string): protobuf.Type {
  const suffix = name.startsWith(".") ? name : `.${name}`;
  const exact = types.find((type) => type.fullName === suffix);
  const matches = exact ? [exact] : types.filter((type) => type.fullName.endsWith(suffix));
  if (matches.length === 1) return matches[0];
  const candidates = (matches.length > 1 ? matches : types).filter((type) => !type.fullName.startsWith(".google."));
  const problem = matches.length > 1 ? "is ambiguous" : "is not declared";
  throw createSchemaError(
    `message "${name}" ${problem}; the choices are: ${candidates.map(getFullName).join(", ") || "none"}`,
  );
}

function getPackageName(type: protobuf.Type): string {
  let parent = type.parent;
  while (parent instanceof protobuf.Type) parent = parent.parent;
  return parent ? getFullName(parent) : "";
}

/** The returned `outline` is the serialized model, which the fingerprint hashes. */
export function readSchema(options: SchemaSource): Omit<Schema, "fingerprint"> & { outline: string } {
  const { proto, message, imports = {}, nulls, unknownFields } = options;
  const parsed = parseProto(proto, imports);
  resolveTypes(parsed);
  const declared = listDeclaredTypes(parsed);
  const source = findRoot(declared, message);
  const converter = new Converter();
  const root = converter.convertMessage(source);
  const messages = [...converter.messages.values()];
  const enums = [...converter.enums.values()];
  const hasAny = messages.some((type) => type.wellKnown === "Any");
  const packable = hasAny ? declared.map((type) => converter.convertMessage(type)) : [];
  const mainList = findMainList(root, converter.mainFields);
  const rules: Rules = { ...(nulls === "default" && { nulls }), ...(unknownFields === "drop" && { unknownFields }) };
  const parts = [messages, packable, [...converter.enums.values()], mainList, ...Object.entries(rules)];
  const outline = JSON.stringify(parts, (key, value) => (key === "type" ? (value.fullName ?? value.kind) : value));
  return { root, packageName: getPackageName(source), messages, enums, packable, mainList, rules, outline };
}
