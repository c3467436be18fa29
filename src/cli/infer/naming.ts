import protobuf from "protobufjs";
import { GLOBAL_TYPES } from "../../formats/keywords.ts";
import { toPascalCase } from "../../formats/names.ts";
import { type Field, getJsonKeys, type MessageType } from "../../schema/model.ts";

export type FieldNames = Pick<Field, "name" | "jsonName">;

/** protoc and its generators ignore case and underscores when they look for clashes. A map also takes `<Name>Entry`. */
const normalizeName = (name: string): string => name.toLowerCase().replace(/_|entry$/g, "");

export const isFieldName = (key: string): boolean => /^[A-Za-z]\w*$/.test(key) && !(key in Object.prototype);

function toIdentifier(key: string): string {
  const sanitized = key.normalize("NFKD").replace(/\p{M}/gu, "");
  const name = sanitized.replace(/[^A-Za-z0-9]+/g, "_").replace(/^_|_$/g, "");
  return isFieldName(name) ? name : `field_${name}`.replace(/_$/, "");
}

/** The finder returns `base` if it is available, and otherwise appends `separator` and a number from 2 up. */
function createNameFinder(separator: string): (base: string, isAvailable: (name: string) => boolean) => string {
  const suffixes = new Map<string, number>();
  return (base, isAvailable) => {
    let name = base;
    while (!isAvailable(name)) name = base + separator + suffixes.set(base, (suffixes.get(base) ?? 1) + 1).get(base);
    return name;
  };
}

/** Names new fields of `message`. A field accepts both `name` and `jsonName`, so neither may be another field's key. */
export function createFieldNamer(message: MessageType, keys: string[]): (key: string) => FieldNames {
  const acceptedKeys = new Set([...keys, ...message.fields.flatMap(getJsonKeys)]);
  const usedNames = new Set(message.fields.map((field) => normalizeName(field.name)));
  // A key that is a valid field name has priority for that name.
  const preferredNames = new Set(keys.filter(isFieldName).map(normalizeName));
  const findName = createNameFinder("_");
  return (key) => {
    const isAvailable = (name: string): boolean =>
      !usedNames.has(normalizeName(name)) &&
      !message.reserved?.includes(name) &&
      (name === key || !(acceptedKeys.has(name) || preferredNames.has(normalizeName(name))));
    const name = findName(isFieldName(key) ? key : toIdentifier(key), isAvailable);
    usedNames.add(normalizeName(name));
    const defaultJsonName = protobuf.util.jsonName(name);
    return { name, jsonName: name === key && !acceptedKeys.has(defaultJsonName) ? defaultJsonName : key };
  };
}

/** The namer returns a unique type name on each call. */
export function createTypeNamer(namesInUse: string[]): (baseName: string) => string {
  const usedNames = new Set(namesInUse);
  const findName = createNameFinder("");
  return (baseName) => {
    const sanitized = toPascalCase(toIdentifier(baseName)).replace(/(?<=.)Entry$/, "Item");
    const base = GLOBAL_TYPES.includes(sanitized) ? `${sanitized}Data` : sanitized;
    const name = findName(base, (candidate) => !usedNames.has(candidate));
    usedNames.add(name);
    return name;
  };
}
