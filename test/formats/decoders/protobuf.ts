import protobuf from "protobufjs";

function convertValue(field, value) {
  if (field.resolvedType instanceof protobuf.Type) return convertMessage(field.resolvedType, value);
  if (field.type === "bytes") return Uint8Array.from(value);
  return field.type.endsWith("64") ? BigInt(value.toString()) : value;
}

function formatKey(field, key) {
  return field.keyType.endsWith("64") ? protobuf.util.longFromKey(key, /^(u|f)/.test(field.keyType)).toString() : key;
}

function convertMessage(type, decoded) {
  const entries = type.fieldsArray.flatMap((field) => {
    const name = field.protoName;
    const isPresent = Object.hasOwn(decoded, field.name);
    const value = isPresent ? decoded[field.name] : field.defaultValue;
    if (field.map)
      return [
        [name, new Map(Object.entries(value).map(([key, item]) => [formatKey(field, key), convertValue(field, item)]))],
      ];
    if (field.repeated) return [[name, value.map((item) => convertValue(field, item))]];
    const mayBeAbsent = field.hasPresence || field.resolvedType instanceof protobuf.Type;
    return mayBeAbsent && !isPresent ? [] : [[name, convertValue(field, value)]];
  });
  return Object.fromEntries(entries);
}

/** The root type as protobufjs itself reads the schema. */
export function reflectRootType(source) {
  const root = new protobuf.Root();
  for (const text of [source.proto, ...Object.values(source.imports ?? {})]) {
    for (const path of protobuf.parse(text, root, { keepCase: true }).imports ?? []) {
      const builtIn = protobuf.common.get(path);
      if (builtIn) root.addJSON(builtIn.nested);
    }
  }
  return root.resolveAll().lookupType(source.message);
}

/** Decodes with protobufjs's generated decoder, which the product does not use. */
export function decodeProtobuf(bytes, source) {
  const type = reflectRootType(source);
  return convertMessage(type, type.decode(bytes));
}
