import { BebopView } from "bebop";
import { loadSchema } from "../../../src/schema/load.ts";

const READERS = [
  [/^(uint|fixed)32$/, "readUint32"],
  [/^(uint|fixed)64$/, "readUint64"],
  [/32$|^enum$/, "readInt32"],
  [/64$/, "readInt64"],
  [/^float$/, "readFloat32"],
  [/^double$/, "readFloat64"],
  [/^string$/, "readString"],
];

/** BebopView's `readDate` would truncate to milliseconds. */
function readTimestamp(view) {
  const ticks = view.readUint64();
  return { seconds: ticks / 10_000_000n - 62_135_596_800n, nanos: Number(ticks % 10_000_000n) * 100 };
}

function readValue(view, type, uuid = false) {
  if (uuid) return view.readGuid();
  if (type.kind === "message") return type.wellKnown === "Timestamp" ? readTimestamp(view) : readMessage(view, type);
  if (type.kind === "bool") return view.readByte() === 1;
  if (type.kind === "bytes") return Uint8Array.from(view.readBytes());
  return view[READERS.find(([pattern]) => pattern.test(type.kind))[1]]();
}

function readField(view, { shape, key, type, uuid }) {
  if (shape === "single") return readValue(view, type, uuid);
  const members = Array.from({ length: view.readUint32() }, () =>
    key ? [String(readValue(view, { kind: key })), readValue(view, type, uuid)] : readValue(view, type, uuid),
  );
  return key ? new Map(members) : members;
}

function readMessage(view, type) {
  const end = view.readMessageLength() + view.index;
  const result = {};
  for (let index = view.readByte(); index !== 0; index = view.readByte()) {
    const found = type.fields.find(({ number }) => number === index);
    result[found.name] = readField(view, found);
  }
  if (view.index !== end) throw new Error(`${type.fullName} states the wrong length`);
  return result;
}

/** Decodes with the reading half of BebopView. */
export function decodeBebop(bytes, source) {
  const view = BebopView.getInstance();
  view.startReading(bytes);
  const result = readMessage(view, loadSchema(source).root);
  if (view.index !== bytes.length) throw new Error("bytes follow the message");
  return result;
}
