import type { Field, MessageType } from "../../schema/model.ts";
import { type BreakingChange, canBeAbsent, type Evolution } from "../evolution.ts";
import { hasSameStorage } from "../fixed-width.ts";
import { computeLayout, getBitWidth, getDataType, type Slot } from "./layout.ts";

const getFieldBits = ({ type }: Field): number => getBitWidth(getDataType(type) ?? "Uint64");

function describeLocation(slot: Slot): string {
  const { dataType, offset, union } = slot;
  return [dataType && getBitWidth(dataType), offset, union?.allocator.tagOffset, union?.members.indexOf(slot)].join();
}

function findMessageChanges(before: MessageType, after: MessageType): BreakingChange[] {
  const newSlots = new Map(computeLayout(after).declaredSlots.map((slot) => [slot.field.number, slot]));
  const maxNumber = after.fields.at(-1)?.number ?? 0;
  return computeLayout(before).slots.flatMap((slot): BreakingChange[] => {
    const newSlot = newSlots.get(slot.field.number);
    if (!newSlot) return slot.field.number < maxNumber ? [[slot.field, "its slot in the struct was reallocated"]] : [];
    const hasMoved = describeLocation(newSlot) !== describeLocation(slot);
    return hasMoved ? [[slot.field, "its offset in the struct changed"]] : [];
  });
}

export const evolution: Evolution = {
  identifiesBy: "number",
  canRead: (before, after) => hasSameStorage(before, after) && getFieldBits(before) === getFieldBits(after),
  detectsAbsence: canBeAbsent,
  findMessageChanges,
};
