import { canBeAbsent, type Evolution } from "../evolution.ts";
import { getPrimitive, hasSameStorage } from "../fixed-width.ts";

export const evolution: Evolution = {
  identifiesBy: "number",
  canRead: hasSameStorage,
  // The accessor of an absent string or table returns null, and that of a non-optional number returns zero.
  detectsAbsence: (field) => canBeAbsent(field) || !getPrimitive(field.type),
};
