// Maps the model's types to Cap'n Proto types, for both the writers and the .capnp.

import { createSyntheticField } from "../../schema/entries.ts";
import type { EnumType, Field, MessageType, Retired, Type } from "../../schema/model.ts";
import { findSkippedNumbers, formatRange, RETIRED_EXAMPLES } from "../../schema/retired.ts";
import { getPrimitive, type Primitive } from "../fixed-width.ts";
import { createUnsupportedError } from "../format.ts";
import { StructAllocator, UnionAllocator } from "./allocator.ts";

export type DataType = Primitive | "Int16" | "Uint16";

/** A Cap'n Proto enum numbers its names from 0 without gaps, so it needs a placeholder for every unused number. */
const MAX_ENUMERANT = 1023;

/**
 * Uint16 is a native enum. The others are plain integers, 16 bits wide if possible, so that adding a negative or a high
 * value moves no field.
 */
export function getEnumStorage({ values }: EnumType): "Uint16" | "Int16" | "Int32" {
  if (values.every(({ number }) => number >= 0 && number <= MAX_ENUMERANT)) return "Uint16";
  return values.every(({ number }) => number >= -(2 ** 15) && number < 2 ** 15) ? "Int16" : "Int32";
}

/** Returns undefined for a pointer type. */
export function getDataType(type: Type): DataType | undefined {
  return type.kind === "enum" ? getEnumStorage(type) : getPrimitive(type);
}

export const getBitWidth = (type: DataType): number => (type === "Bool" ? 1 : Number(type.slice(-2)));

export interface UnionLayout {
  /** The ordinal of the Void member, which means that no other member is set. */
  unsetOrdinal: number;
  allocator: UnionAllocator;
  /** A member's tag is its index here plus one. */
  members: Slot[];
}

export interface Slot {
  field: Field;
  ordinal: number;
  dataType: DataType | undefined;
  /** In units of the data type's width, or the index of the pointer. */
  offset: number;
  /** For a member of a oneof, and for an optional number, which has no null pointer to show its absence. */
  union?: UnionLayout;
}

interface StructLayout {
  /** One for each field, in the same order. */
  slots: Slot[];
  /** `slots` and the slots of retired fields, by ordinal. */
  declaredSlots: Slot[];
  dataWords: number;
  pointerCount: number;
}

/** A placeholder occupies the slot of the retired field, and is never written. */
function createPlaceholders({ range: [number], was, optional, oneof }: Retired): Field[] {
  if (!was) return [];
  const isPointer = was === "message" || was === "repeated" || was === "map";
  const unused = { name: "unused", number: 0 };
  const type: Type =
    was === "enum"
      ? { kind: "enum", fullName: "Retired", values: [unused], open: true }
      : { kind: isPointer ? "bytes" : was };
  return [{ ...createSyntheticField(`retired${number}`, number, type), presence: optional, oneof }];
}

/** Returns the `(wireshift.retired)` option that preserves a field's slot after its removal. */
export function createRetiredOption({ number, shape, type, presence, oneof }: Field): Retired {
  const singularType = type.kind === "enum" && getEnumStorage(type) === "Int32" ? "int32" : type.kind;
  const was = shape === "single" ? singularType : shape === "list" ? "repeated" : "map";
  return { range: [number, number], was, optional: presence && type.kind !== "message", oneof };
}

/** A skipped number may belong to a removed field, without which every later field would move for older readers. */
export function checkSkippedNumbers({ fullName, fields, retired = [] }: MessageType): void {
  const retiredRanges = retired.map(({ range }) => range);
  const gap = findSkippedNumbers(fields, retiredRanges);
  if (!gap) return;
  const problem = `${fullName} skips ${formatRange(gap)}, and Cap'n Proto needs the size of every removed field`;
  const remedy = `reserve it, and declare its type with \`option (wireshift.retired)\`, such as ${RETIRED_EXAMPLES}`;
  throw createUnsupportedError(problem, remedy);
}

/** Ordinals follow the field numbers, so a field with a new highest number moves no other. */
export function computeLayout(message: MessageType): StructLayout {
  const struct = new StructAllocator();
  const unions = new Map<string | Field, UnionLayout>();
  let nextOrdinal = 0;
  const placeholders = (message.retired ?? []).flatMap(createPlaceholders);
  const fields = [...message.fields, ...placeholders].sort((a, b) => a.number - b.number);
  const declaredSlots = fields.map((field) => {
    const dataType = field.shape === "single" ? getDataType(field.type) : undefined;
    const key = field.oneof ?? field;
    if ((field.oneof || (dataType && field.presence)) && !unions.has(key)) {
      unions.set(key, { unsetOrdinal: nextOrdinal++, allocator: new UnionAllocator(struct), members: [] });
    }
    const union = unions.get(key);
    const allocator = union?.allocator ?? struct;
    const offset = dataType ? allocator.allocateData(Math.log2(getBitWidth(dataType))) : allocator.allocatePointer();
    const slot: Slot = { field, ordinal: nextOrdinal++, dataType, offset, union };
    union?.members.push(slot);
    return slot;
  });
  const slots = declaredSlots.filter(({ field }) => !placeholders.includes(field));
  return { slots, declaredSlots, dataWords: struct.dataWords, pointerCount: struct.pointerCount };
}
