import avsc from "avsc";
import { rebuildFromRecords } from "./rebuild.ts";

const longType = avsc.types.LongType.__with({
  fromBuffer: (buffer) => buffer.readBigInt64LE(),
  toBuffer: (value) => Buffer.from(BigInt64Array.of(value).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value) => typeof value === "bigint",
  compare: (a, b) => Number(a - b),
});

/** Creates avsc's type for `schema`, with longs as bigints and wrapped unions. */
export const createAvroType = (schema) =>
  avsc.Type.forSchema(schema, {
    wrapUnions: true,
    typeHook: (node) => (node === "long" || node.type === "long" ? longType : undefined),
  });

/** avsc loses a map key `__proto__`, so maps are read as arrays of pairs, which have the same encoding. */
function replaceMapsWithPairs(schema) {
  let count = 0;
  return JSON.parse(JSON.stringify(schema), (_, node) => {
    if (Array.isArray(node?.type) || node?.type !== "map") {
      return node?.type?.items?.pair ? { ...node, default: [] } : node;
    }
    const fields = [
      { name: "key", type: "string" },
      { name: "value", type: node.values },
    ];
    return { type: "array", items: { type: "record", name: `Pair${count++}`, pair: true, fields } };
  });
}

function unwrapValue(type, decoded) {
  if (decoded === null) return null;
  if (type.types) {
    const [[branch, content]] = Object.entries(decoded);
    return unwrapValue(
      type.types.find((node) => node.branchName === branch),
      content,
    );
  }
  if (type.itemsType) return decoded.map((item) => unwrapValue(type.itemsType, item));
  if (!type.fields) return decoded;
  const entries = type.fields.map((field) => [field.name, unwrapValue(field.type, decoded[field.name])]);
  return /(^|\.)Pair\d+$/.test(type.name) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}

/** Reads a container file's records with avsc, using the schema in its header. */
export async function readRecords(bytes) {
  let type: avsc.Type;
  const decoder = new avsc.streams.BlockDecoder({
    parseHook: (schema) => (type = createAvroType(replaceMapsWithPairs(schema))),
  });
  return (await decoder.end(bytes).toArray()).map((record) => unwrapValue(type, record));
}

export const decodeAvro = async (bytes, source) => rebuildFromRecords(source, await readRecords(bytes));
