// Converts the output of Avro and Arrow readers to the form of support/random-schema.ts, using protobufjs's reflection.
// The input has objects with null for absent fields, arrays, maps as objects or arrays of pairs, enum names, times
// as counts, and UUIDs and decimals as bytes.

import protobuf from "protobufjs";
import { loadSchema } from "../../../src/schema/load.ts";
import { reflectRootType } from "./protobuf.ts";

const toHex = (bytes) => Buffer.from(bytes).toString("hex");

/** These convert Arrow's JSON text, once parsed, to the well-known messages that it represents. */
const toStruct = (json) => ({ fields: new Map(Object.entries(json).map(([key, item]) => [key, toValue(item)])) });
const toListValue = (json) => ({ values: json.map(toValue) });
function toValue(json) {
  if (json === null) return { null_value: 0 };
  if (typeof json === "object")
    return Array.isArray(json) ? { list_value: toListValue(json) } : { struct_value: toStruct(json) };
  return { [`${typeof json === "boolean" ? "bool" : typeof json}_value`]: json };
}
const FREE_FORM = {
  ".google.protobuf.Struct": toStruct,
  ".google.protobuf.ListValue": toListValue,
  ".google.protobuf.Value": toValue,
};

function convertValue(field, decoded) {
  const type = field.resolvedType;
  if (type instanceof protobuf.Enum) return type.values[decoded] ?? Number(decoded);
  if (type?.fullName === ".google.protobuf.Timestamp") {
    const micros = ((decoded % 1_000_000n) + 1_000_000n) % 1_000_000n;
    return { seconds: (decoded - micros) / 1_000_000n, nanos: Number(micros) * 1000 };
  }
  if (type?.fullName === ".google.protobuf.Duration" && typeof decoded === "bigint") {
    return { seconds: decoded / 1_000_000_000n, nanos: Number(decoded % 1_000_000_000n) };
  }
  if (/^\.google\.protobuf\.(?!List)\w+Value$/.test(type?.fullName))
    return { value: convertValue(type.fields.value, decoded) };
  const freeForm = typeof decoded === "string" || decoded === null ? FREE_FORM[type?.fullName] : undefined;
  if (freeForm) return freeForm(JSON.parse(decoded));
  if (type) return convertMessage(type, decoded);
  if (field.options?.["(wireshift.uuid)"]) return toHex(decoded).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  if (field.type === "bytes") return Uint8Array.from(decoded);
  if (decoded instanceof Uint8Array) return BigInt.asIntN(8 * decoded.length, BigInt(`0x${toHex(decoded)}`));
  return typeof decoded === "bigint" && field.type.endsWith("32") ? Number(decoded) : decoded;
}

function convertMessage(type, decoded) {
  const entries = type.fieldsArray.flatMap((field) => {
    const name = field.protoName;
    const content = decoded[name];
    if (content === null) return [];
    const pairs = field.map && (Array.isArray(content) ? content : Object.entries(content));
    if (pairs) return [[name, new Map(pairs.map(([key, item]) => [String(key), convertValue(field, item)]))]];
    return [
      [name, field.repeated ? Array.from(content, (item) => convertValue(field, item)) : convertValue(field, content)],
    ];
  });
  return Object.fromEntries(entries);
}

/** Inserts the main list's `items` into `root` at `path`. */
function assembleDocument(source, root, path, items) {
  const parent = path.slice(0, -1).reduce((object, name) => object?.[name], root);
  const isMap = loadSchema(source).mainList.at(-1)?.key;
  if (path.length > 0 && (parent || items.length > 0))
    parent[path.at(-1)] = isMap ? items.map(({ key, value }) => [key, value]) : items;
  return convertMessage(reflectRootType(source), root);
}

/** Rebuilds the document from an Avro file's records, as docs/layouts.md describes. */
export function rebuildFromRecords(source, records) {
  const { root, mainList } = loadSchema(source);
  const isListOnly = mainList.length === 1 && root.fields.length === 1;
  const path = mainList.map((field) => field.name);
  return isListOnly
    ? assembleDocument(source, {}, path, records)
    : assembleDocument(source, records.at(-1), path, records.slice(0, -1));
}

/** Rebuilds the document from an Arrow table's rows, schema metadata and envelope row, as docs/layouts.md describes. */
export function rebuildFromTable(source, { rows, metadata, envelope }) {
  const column = metadata.get("wireshift:value");
  const values = column ? rows.map((row) => row[column]) : rows;
  const path = metadata.get("wireshift:list")?.split(".");
  return path ? assembleDocument(source, envelope ?? {}, path, values) : assembleDocument(source, values[0], []);
}
