// The schema model that all typed formats share, and the types of conformed values.
// The fingerprint hashes the model as JSON, so renaming a property of a message, field or enum changes it.

export type IntegerKind =
  "int32" | "sint32" | "sfixed32" | "uint32" | "fixed32" | "int64" | "sint64" | "sfixed64" | "uint64" | "fixed64";
export type ScalarKind = IntegerKind | "double" | "float" | "bool" | "string" | "bytes";

/** Both bounds are inclusive. */
export type Range = [first: number, last: number];

/** One `(wireshift.retired)` option. */
export interface Retired {
  range: Range;
  /** The removed field's type. Undefined if the numbers were never assigned. */
  was?: ScalarKind | "enum" | "message" | "repeated" | "map";
  optional: boolean;
  oneof?: string;
}

/** How a route treats JSON that its schema does not describe. */
export interface Rules {
  /** A key that the schema does not declare is a mismatch (the default), or is dropped. */
  unknownFields?: "mismatch" | "drop";
  /** A null or missing scalar without presence is a mismatch (the default), or becomes the type's zero value. */
  nulls?: "mismatch" | "default";
}

export interface EnumType {
  kind: "enum";
  /** With its package and parents, such as `bikes.Trip.Rider`. */
  fullName: string;
  /** In declaration order. The first is the default; aliases share a number. */
  values: { name: string; number: number }[];
  /** An open enum also accepts undeclared numbers. */
  open: boolean;
  reserved?: (string | Range)[];
}

/** Well-known types have their own JSON form. Once conformed they are rows like any other message's. */
export type WellKnown = "Timestamp" | "Duration" | "FieldMask" | "Struct" | "Value" | "ListValue" | "Any" | "wrapper";

export interface MessageType {
  kind: "message";
  fullName: string;
  /** In field-number order. Their types may refer to this message recursively. */
  fields: Field[];
  wellKnown?: WellKnown;
  reserved?: (string | Range)[];
  retired?: Retired[];
}

export type Type = { kind: ScalarKind } | EnumType | MessageType;

export interface Field {
  name: string;
  jsonName: string;
  number: number;
  shape: "single" | "list" | "map";
  /** The type of the value, of a list's items or of a map's values. */
  type: Type;
  /** The type of a map's keys: an integer kind, "bool" or "string". */
  key?: ScalarKind;
  /** Whether a singular value may be absent: true for optional fields, messages and members of a oneof. */
  presence: boolean;
  /** Proto2's `required`: never absent, and written even when it is zero. */
  required: boolean;
  /** The name of its oneof. At most one member is present. */
  oneof?: string;
  /** `(wireshift.uuid)`. Only the formats that encode it as 16 bytes validate the string. */
  uuid: boolean;
  /** `(wireshift.inline)`. */
  inline: boolean;
  /** `(wireshift.main)`. False excludes a list from the default choice of the main list. */
  main?: boolean;
  /** `packed` and `delimited` affect only protobuf's wire encoding. */
  packed: boolean;
  delimited: boolean;
}

export interface Schema {
  root: MessageType;
  /** The root's package, or "". */
  packageName: string;
  /** All messages reachable from the root, the root first. */
  messages: MessageType[];
  enums: EnumType[];
  /** Messages that a `google.protobuf.Any` may contain. Empty if no `Any` is reachable from the root. */
  packable: MessageType[];
  /** The path from the root to the main list: singular message fields, then a list or a map. Empty if none. */
  mainList: Field[];
  /** The route's rules that differ from their defaults. */
  rules: Rules;
  /** A hash of the types and rules above. Comments and whitespace do not affect it. */
  fingerprint: string;
}

/** A message: one value for each of its `fields`, in that order. Only a field with `presence` can be undefined. */
export type Row = (Value | undefined)[];
export type MapEntry = [key: string | number | bigint | boolean, value: Value];

/**
 * A conformed value, which encoders trust. A 64-bit integer is a number where that is exact, else a bigint. An enum is
 * its number, a float is already rounded, a list is an array, and a map is an array of entries with distinct keys.
 */
export type Value = string | number | bigint | boolean | Uint8Array | Row | Value[] | MapEntry[];

export const getJsonKeys = (field: Field): string[] => [...new Set([field.jsonName, field.name])];

/** Whether JSON's null is a value of `type`, rather than an absent value. */
export const isNullValueType = (type: Type): boolean =>
  "fullName" in type && /^google\.protobuf\.(Null)?Value$/.test(type.fullName);

export const isFreeForm = (type: Type): boolean =>
  type.kind === "message" && /^(Struct|Value|ListValue)$/.test(type.wellKnown ?? "");

/** Whether a list of `type` has an Arrow column per field. Readers need at least one column to count the rows. */
export const hasColumns = (type: Type): type is MessageType =>
  type.kind === "message" &&
  type.fields.length > 0 &&
  !isFreeForm(type) &&
  !/^(Timestamp|Duration|wrapper)$/.test(type.wellKnown ?? "");

/** Whether a JSON array given for `message` is the value of its only field, rather than a positional row. */
export function isListWrapper(message: MessageType): boolean {
  return message.fields.length === 1 && message.fields[0].shape === "list";
}
