import { ByteBuffer, Encoding } from "flatbuffers";
import { loadSchema } from "../../../src/schema/load.ts";

const NUMBERS = [
  [/^(uint|fixed)32$/, "readUint32", 4],
  [/^(uint|fixed)64$/, "readUint64", 8],
  [/32$|^enum$/, "readInt32", 4],
  [/64$/, "readInt64", 8],
  [/^float$/, "readFloat32", 4],
  [/^double$/, "readFloat64", 8],
  [/^bool$/, "readUint8", 1],
];

const findScalarReader = (type) => NUMBERS.find(([pattern]) => pattern.test(type.kind)) ?? [undefined, undefined, 4];

/** Returns the buffer offset of field `number` in `table`, or undefined if it is absent. */
function getFieldOffset(buffer, table, number) {
  const offset = buffer.__offset(table, 2 + 2 * number);
  return offset === 0 ? undefined : table + offset;
}

function readValue(buffer, position, type) {
  const [, reader, width] = findScalarReader(type);
  if (position % width !== 0) throw new Error(`a ${type.kind} is not aligned`);
  if (reader) return type.kind === "bool" ? buffer[reader](position) === 1 : buffer[reader](position);
  if (type.kind === "message") return readTable(buffer, buffer.__indirect(position), type);
  // The library's own decoding drops a byte-order mark at the start of a string.
  const bytes = buffer.__string(position, Encoding.UTF8_BYTES);
  return type.kind === "bytes" ? Uint8Array.from(bytes) : Buffer.from(bytes).toString();
}

function readField(buffer, position, { shape, key, type }) {
  if (shape === "single") return readValue(buffer, position, type);
  const width = key ? 4 : findScalarReader(type)[2];
  const positions = Array.from(
    { length: buffer.__vector_len(position) },
    (_, index) => buffer.__vector(position) + index * width,
  );
  const readWrappedField = (element, number, innerType) =>
    readValue(buffer, getFieldOffset(buffer, buffer.__indirect(element), number), innerType);
  if (key)
    return new Map(
      positions.map((entry) => [String(readWrappedField(entry, 1, { kind: key })), readWrappedField(entry, 2, type)]),
    );
  return positions.map((element) =>
    type.kind === "bytes" ? readWrappedField(element, 1, type) : readValue(buffer, element, type),
  );
}

function readTable(buffer, start, type) {
  const present = type.fields.filter(({ number }) => getFieldOffset(buffer, start, number) !== undefined);
  return Object.fromEntries(
    present.map((field) => [field.name, readField(buffer, getFieldOffset(buffer, start, field.number), field)]),
  );
}

/** Decodes with ByteBuffer, through the calls that flatc's code makes. */
export function decodeFlatBuffers(bytes, source) {
  return readValue(new ByteBuffer(bytes), 0, loadSchema(source).root);
}
