// Offsets come from the product's layout here. test/interop compares them with the compiler's.

import * as capnp from "capnp-es";
import { computeLayout, getDataType } from "../../../src/formats/capnp/layout.ts";
import { getElementType } from "../../../src/schema/entries.ts";
import { loadSchema } from "../../../src/schema/load.ts";

const { utils, ...classes } = capnp;
const classCache = new WeakMap();

function getClasses(type) {
  if (!classCache.has(type)) {
    const { slots, dataWords, pointerCount } = computeLayout(type);
    const size = new capnp.ObjectSize(dataWords * 8, pointerCount);
    const Struct = class extends capnp.Struct {
      static _capnp = { displayName: type.fullName, id: "0", size };
    };
    classCache.set(type, { slots, Struct, List: capnp.CompositeList(Struct) });
  }
  return classCache.get(type);
}

/** The library's Text drops a byte-order mark at the start of a string, so text is read as data. */
function readBlob(data, type) {
  const bytes = Uint8Array.from(data.toUint8Array());
  if (type.kind === "bytes") return bytes;
  if (bytes.at(-1) !== 0) throw new Error("text must end with a zero");
  return Buffer.from(bytes.subarray(0, -1)).toString();
}

function readList(struct, index, type) {
  const data = getDataType(type);
  const List = type.kind === "message" ? getClasses(type).List : classes[`${data ?? "Data"}List`];
  const items = utils.getList(index, List, struct);
  return Array.from({ length: items.length }, (_, itemIndex) => {
    if (type.kind === "message") return readMessage(items.get(itemIndex), type);
    return data ? items.get(itemIndex) : readBlob(items.get(itemIndex), type);
  });
}

function readField(struct, owner, { field, dataType, offset }) {
  if (dataType === "Bool") return utils.getBit(offset, struct);
  if (dataType) return utils[`get${dataType}`]((offset * dataType.slice(-2)) / 8, struct);
  if (utils.isNull(utils.getPointer(offset, struct))) return undefined;
  const type = getElementType(owner, field);
  if (field.key) return new Map(readList(struct, offset, type).map(({ key, value }) => [String(key), value]));
  if (field.shape === "list") return readList(struct, offset, type);
  if (type.kind === "message") return readMessage(utils.getStruct(offset, getClasses(type).Struct, struct), type);
  return readBlob(utils.getData(offset, struct), type);
}

function readMessage(struct, type) {
  const isActiveMember = (slot) =>
    slot.union.members[utils.getUint16(slot.union.allocator.tagOffset * 2, struct) - 1] === slot;
  const slots = getClasses(type).slots.filter((slot) => !slot.union || isActiveMember(slot));
  const entries = slots.map((slot) => [slot.field.name, readField(struct, type, slot)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** Decodes with capnp-es's struct and list classes, which the product does not use. */
export function decodeCapnp(bytes, source) {
  const { root } = loadSchema(source);
  return readMessage(new capnp.Message(bytes, false).getRoot(getClasses(root).Struct), root);
}
