import type { Evolution } from "../evolution.ts";
import { hasSameStorage } from "../fixed-width.ts";

export const evolution: Evolution = {
  identifiesBy: "number",
  canRead: (before, after) => hasSameStorage(before, after) && before.uuid === after.uuid,
  // Every field of a Bebop message is optional.
  detectsAbsence: () => true,
  findMessageChanges(before, after) {
    const oldNumbers = new Set(before.fields.map(({ number }) => number));
    const maxNumber = before.fields.at(-1)?.number ?? 0;
    return after.fields
      .filter(({ number }) => number < maxNumber && !oldNumbers.has(number))
      .map((field) => [field, "its number was unused, and older readers cannot skip it to reach later fields"]);
  },
};
