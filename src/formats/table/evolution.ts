import type { Field, Type } from "../../schema/model.ts";
import { canBeAbsent, describeMainListChange, type Evolution } from "../evolution.ts";
import { getPrimitive } from "../fixed-width.ts";

function getColumnType(type: Type): string {
  if (type.kind === "message" && type.wellKnown === "wrapper") return getColumnType(type.fields[0].type);
  return type.kind === "enum" ? "enum" : (getPrimitive(type) ?? type.kind);
}

const getSignature = ({ type, key, uuid }: Field): string =>
  `${key && getColumnType({ kind: key })} ${getColumnType(type)} ${uuid}`;

/** A stream is self-describing, so it always decodes. A change breaks code that expects a column's name and type. */
export const evolution: Evolution = {
  identifiesBy: "name",
  canRead: (before, after) => getSignature(before) === getSignature(after),
  detectsAbsence: (field, isRemoved) => !isRemoved && canBeAbsent(field),
  findDocumentChange: describeMainListChange,
};
