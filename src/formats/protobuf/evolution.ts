import type { Field, MessageType, Type } from "../../schema/model.ts";
import { type BreakingChange, canBeAbsent, type Evolution } from "../evolution.ts";
import { isImplicit } from "./declarations.ts";

/** For each type, the narrower types that have the same wire encoding. */
const NARROWER_TYPES: Record<string, string[]> = { int64: ["int32", "uint32"], uint64: ["uint32"], sint64: ["sint32"] };

const getWireKind = ({ kind }: Pick<Type, "kind">): string => (kind === "enum" ? "int32" : kind);
const canReadKind = (before = "", after = ""): boolean =>
  before === after || NARROWER_TYPES[before]?.includes(after) === true;

function canRead(before: Field, after: Field): boolean {
  // A field without presence is omitted when it is zero, and the reader would decode that as null.
  if (before.presence && isImplicit(after)) return false;
  const canReadValues = canReadKind(getWireKind(before.type), getWireKind(after.type));
  return canReadValues && canReadKind(before.key, after.key) && before.delimited === after.delimited;
}

function findMessageChanges(before: MessageType, after: MessageType): BreakingChange[] {
  const newFields = new Map(after.fields.map((field) => [field.number, field]));
  return before.fields.flatMap((field): BreakingChange[] => {
    const { type, oneof } = field;
    const newField = newFields.get(field.number);
    if (!newField) return [];
    if (type.kind === "enum" && !type.open && newField.type.kind === "enum") {
      const added = newField.type.values.find(({ number }) => !type.values.some((value) => value.number === number));
      if (added) return [[field, `its enum gained ${added.name}, which readers of a closed enum drop`]];
    }
    if (!oneof) return [];
    const sibling = before.fields.find(
      (other) => other !== field && other.oneof === oneof && newFields.has(other.number),
    );
    if (!sibling || (newField.oneof && newField.oneof === newFields.get(sibling.number)?.oneof)) return [];
    return [[field, `it can now be set together with ${sibling.name}, and readers of a oneof keep one`]];
  });
}

export const evolution: Evolution = {
  identifiesBy: "number",
  canRead,
  detectsAbsence: canBeAbsent,
  findMessageChanges,
};
