// Formats the model's types as .proto declarations.

import protobuf from "protobufjs";
import type { EnumType, Field, MessageType } from "../../schema/model.ts";
import { hideOption } from "../../schema/published.ts";
import { formatRange, formatRetiredOption } from "../../schema/retired.ts";
import { formatBlock } from "../names.ts";

export type DeclaredType = MessageType | EnumType;
export type Syntax = "proto2" | "proto3" | "editions";

export interface PrintOptions {
  syntax: Syntax;
  getTypeName(type: DeclaredType): string;
  /** Whether Wireshift's options go in comments, so that the file compiles without wireshift/options.proto. */
  isPublished?: boolean;
  comments?: Map<Field | DeclaredType, string>;
}

const DEFAULT_OPTIONS: PrintOptions = { syntax: "proto3", getTypeName: (type) => type.fullName };

const WELL_KNOWN_FILES: Record<string, RegExp> = {
  any: /^Any$/,
  duration: /^Duration$/,
  empty: /^Empty$/,
  field_mask: /^FieldMask$/,
  struct: /^(Struct|(List|Null)?Value)$/,
  timestamp: /^Timestamp$/,
  wrappers: /^(Double|Float|U?Int(32|64)|Bool|String|Bytes)Value$/,
};

export function findWellKnownFile({ fullName }: DeclaredType): string | undefined {
  const name = /^google\.protobuf\.(\w+)$/.exec(fullName)?.[1] ?? "";
  const file = Object.keys(WELL_KNOWN_FILES).find((entry) => WELL_KNOWN_FILES[entry].test(name));
  return file && `google/protobuf/${file}.proto`;
}

export const isImplicit = (field: Field): boolean => field.shape === "single" && !field.presence && !field.required;

/** protoc and protobufjs agree only on octal escapes. `*` is escaped because it could delimit a hidden option. */
function quoteString(text: string): string {
  const escapeOctal = (character: string): string => `\\${character.charCodeAt(0).toString(8).padStart(3, "0")}`;
  return `"${text.replace(/["\\*]|[^ -\uffff]/g, escapeOctal)}"`;
}

/** Every line is prefixed with `//`, so that text from an API description cannot become a declaration. */
function prependComment(declaration: Field | DeclaredType, text: string, { comments }: PrintOptions): string {
  const comment = comments?.get(declaration)?.trim();
  const lines = comment?.split(/\r\n|[\r\n\u2028\u2029]/) ?? [];
  return [...lines.map((line) => `// ${line.replace(/\p{Cc}/gu, " ")}`.trimEnd()), text].join("\n");
}

function formatLabel(field: Field, syntax: Syntax): string {
  if (field.shape === "list") return "repeated ";
  if (field.shape === "map" || field.oneof || syntax === "editions") return "";
  if (field.required) return "required ";
  return syntax === "proto2" || (field.presence && field.type.kind !== "message") ? "optional " : "";
}

function listStandardOptions(field: Field, syntax: Syntax): string[] {
  const options: string[] = [];
  const isPackable = field.shape === "list" && !["string", "bytes", "message"].includes(field.type.kind);
  if (field.jsonName !== protobuf.util.jsonName(field.name)) options.push(`json_name = ${quoteString(field.jsonName)}`);
  if (syntax === "editions") {
    if (isImplicit(field)) options.push("features.field_presence = IMPLICIT");
    if (field.required) options.push("features.field_presence = LEGACY_REQUIRED");
    if (field.delimited) options.push("features.message_encoding = DELIMITED");
    if (isPackable && !field.packed) options.push("features.repeated_field_encoding = EXPANDED");
  } else if (isPackable && field.packed !== (syntax === "proto3")) options.push(`packed = ${field.packed}`);
  return options;
}

function listCustomOptions({ uuid, main, inline }: Field): string[] {
  const options = Object.entries({ uuid: uuid || undefined, main, inline: inline || undefined });
  return options.flatMap(([name, value]) => (value === undefined ? [] : `(wireshift.${name}) = ${value}`));
}

function formatOptions(field: Field, { syntax, isPublished }: PrintOptions): string {
  const standard = listStandardOptions(field, syntax).join(", ");
  const custom = listCustomOptions(field).join(", ");
  if (!custom) return standard && ` [${standard}]`;
  const wrap = isPublished ? hideOption : String;
  return standard ? ` [${standard}${wrap(`, ${custom}`)}]` : ` ${wrap(`[${custom}]`)}`;
}

/** Formats a field's type with its label, such as `repeated shop.Item`. */
export function formatFieldType(field: Field, options: PrintOptions = DEFAULT_OPTIONS): string {
  const name = "fullName" in field.type ? options.getTypeName(field.type) : field.type.kind;
  return field.key ? `map<${field.key}, ${name}>` : formatLabel(field, options.syntax) + name;
}

export function formatField(field: Field, options: PrintOptions): string {
  const line = `${formatFieldType(field, options)} ${field.name} = ${field.number}${formatOptions(field, options)};`;
  return prependComment(field, line, options);
}

export const formatEnumValue = ({ name, number }: EnumType["values"][number]): string => `${name} = ${number};`;

/** Reserved names are omitted, since they do not affect a response. */
const formatReserved = ({ reserved = [] }: DeclaredType): string[] =>
  reserved.flatMap((entry) => (typeof entry === "string" ? [] : `reserved ${formatRange(entry)};`));

function formatEnumBody(type: EnumType, syntax: Syntax): string[] {
  const { values, open } = type;
  return [
    ...(new Set(values.map(({ number }) => number)).size < values.length ? ["option allow_alias = true;"] : []),
    ...(syntax === "editions" && !open ? ["option features.enum_type = CLOSED;"] : []),
    ...formatReserved(type),
    ...values.map(formatEnumValue),
  ];
}

function formatMessageBody(type: MessageType, options: PrintOptions): string[] {
  const retired = (type.retired ?? []).map(formatRetiredOption).map(options.isPublished ? hideOption : String);
  const members = [...Map.groupBy(type.fields, (field) => field.oneof ?? field)].map(([key, fields]) => {
    const lines = fields.map((field) => formatField(field, options));
    return typeof key === "string" ? formatBlock(`oneof ${key}`, lines) : lines[0];
  });
  return [...formatReserved(type), ...retired, ...members];
}

/** `nested` has the nested declarations. Without `type`, the result is a message that contains only those. */
export function formatDeclaration(
  name: string,
  type: DeclaredType | undefined,
  nested: string[],
  options: PrintOptions,
): string {
  if (!type) return formatBlock(`message ${name}`, nested);
  const body = type.kind === "enum" ? formatEnumBody(type, options.syntax) : formatMessageBody(type, options);
  return prependComment(type, formatBlock(`${type.kind} ${name}`, [...nested, ...body]), options);
}

/** Returns the files that a .proto with `fields` must import. */
export function listImports(fields: Field[], { isPublished }: PrintOptions): string[] {
  const files = new Set(fields.flatMap(({ type }) => ("fullName" in type && findWellKnownFile(type)) || []));
  if (!isPublished && fields.some((field) => listCustomOptions(field).length > 0)) files.add("wireshift/options.proto");
  return [...files].sort();
}

export const formatImport = (file: string): string => `import "${file}";`;
