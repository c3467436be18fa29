// The Avro schema of a container file.

import { getMainListField, hasEnvelope } from "../../schema/entries.ts";
import type { EnumType, Field, MessageType, Schema, Type } from "../../schema/model.ts";
import { getPrimitive, type Primitive } from "../fixed-width.ts";
import { splitWords } from "../keywords.ts";
import { getDistinctValues, getNameParts, NameScope } from "../names.ts";
import { UUID_BYTES } from "../uuid.ts";

/** A schema, or a default, as JSON. */
type AvroJson = unknown;

const PRIMITIVES = {
  Int32: "int",
  Uint32: "long",
  Int64: "long",
  Uint64: "decimal",
  Float32: "float",
  Float64: "double",
  Bool: "boolean",
} as const;

/** A value's Avro type or logical type. The schema and the writers both derive from this. */
export type AvroType = (typeof PRIMITIVES)[Primitive] | "string" | "bytes" | "uuid" | "timestamp" | "enum" | "record";

/** A wrapper message has the type of its content. */
export function getAvroType({ type, uuid }: Field): AvroType {
  if (uuid) return "uuid";
  if (type.kind === "enum" || type.kind === "string" || type.kind === "bytes") return type.kind;
  if (type.kind !== "message") return PRIMITIVES[getPrimitive(type) as Primitive];
  if (type.wellKnown === "wrapper") return getAvroType(type.fields[0]);
  return type.wellKnown === "Timestamp" ? "timestamp" : "record";
}

/** The sequence of records in the file. */
interface FileLayout {
  /** The main list, whose items come first. */
  list?: Field;
  /** Whether the root follows as the last record. */
  hasRootRecord: boolean;
  /** Whether the file's schema is the union of item and root, so that each record starts with a branch index. */
  isUnion: boolean;
}

export function getFileLayout(schema: Schema): FileLayout {
  const list = getMainListField(schema);
  const hasRootRecord = hasEnvelope(schema);
  // A union cannot name one type twice.
  return { list, hasRootRecord, isUnion: hasRootRecord && list !== undefined && list.type !== schema.root };
}

const RESERVED_NAMES = splitWords(
  "null boolean int long float double bytes string record enum array map fixed union error",
);
const ZERO_VALUES: Partial<Record<AvroType, AvroJson>> = {
  boolean: false,
  string: "",
  bytes: "",
  decimal: "\0",
  uuid: "\0".repeat(UUID_BYTES),
};

function getDefault(field: Field): AvroJson {
  if (field.required) return undefined;
  if (field.shape !== "single") return field.shape === "list" ? [] : {};
  if (field.presence) return null;
  return field.type.kind === "enum" ? field.type.values[0].name : (ZERO_VALUES[getAvroType(field)] ?? 0);
}

/** All names are in one namespace, because Avro cannot refer from a namespace to a type without one. */
export function deriveAvroSchema(schema: Schema): AvroJson {
  const scope = new NameScope(RESERVED_NAMES);
  const fullNames = new Map<Type | "uuid", string>();

  /** Returns the definition at a type's first use, and its name after that. */
  function defineNamedType(source: MessageType | EnumType | "uuid", type: string, createBody: () => object): AvroJson {
    if (fullNames.has(source)) return fullNames.get(source);
    const name = scope.allocate(source === "uuid" ? "Uuid" : getNameParts(schema, source).join("_"));
    const fullName = schema.packageName ? `${schema.packageName}.${name}` : name;
    fullNames.set(source, fullName);
    return { type, name: fullName, ...createBody() };
  }

  function describeValue(field: Field): AvroJson {
    const avroType = getAvroType(field);
    if (avroType === "record") return describeRecord(field.type as MessageType);
    if (avroType === "uuid") return defineNamedType("uuid", "fixed", () => ({ size: UUID_BYTES, logicalType: "uuid" }));
    if (avroType === "timestamp") return { type: "long", logicalType: "timestamp-micros" };
    if (avroType === "decimal") return { type: "bytes", logicalType: "decimal", precision: 20, scale: 0 };
    if (field.type.kind !== "enum") return avroType;
    const names = getDistinctValues(field.type).map(({ name }) => name);
    // An older reader gets the default for a symbol that it lacks, so the default must not be a meaningful value.
    const unknown = new NameScope(names).allocate("UNRECOGNIZED");
    return defineNamedType(field.type, "enum", () => ({ symbols: [...names, unknown], default: unknown }));
  }

  function describeRecord(message: MessageType): AvroJson {
    const describe = (field: Field) => ({ name: field.name, type: describeField(field), default: getDefault(field) });
    return defineNamedType(message, "record", () => ({ fields: message.fields.map(describe) }));
  }

  function describeField(field: Field): AvroJson {
    const value = describeValue(field);
    if (field.shape === "list") return { type: "array", items: value };
    if (field.shape === "map") return { type: "map", values: value };
    return field.presence ? ["null", value] : value;
  }

  const { list, isUnion } = getFileLayout(schema);
  if (!list) return describeRecord(schema.root);
  return isUnion ? [describeValue(list), describeRecord(schema.root)] : describeValue(list);
}
