import { hasEnvelope } from "../../schema/entries.ts";
import { canBeAbsent, describeMainListChange, type Evolution } from "../evolution.ts";
import { getNameParts } from "../names.ts";
import { type AvroType, getAvroType } from "./schema.ts";

/** The promotions of Avro's schema resolution that lose no digits, by the reader's type. */
const PROMOTIONS: Partial<Record<AvroType, AvroType[]>> = { long: ["int"], double: ["int", "float"] };

export const evolution: Evolution = {
  identifiesBy: "name",
  canRead(before, after) {
    const [readerType, writerType] = [before, after].map(getAvroType);
    return readerType === writerType || PROMOTIONS[readerType]?.includes(writerType) === true;
  },
  detectsAbsence: canBeAbsent,
  // Resolution ignores namespaces, and a root that is only its list is not in the file.
  getTypeName: (schema, type) =>
    type === schema.root && !hasEnvelope(schema) && !schema.mainList[0].key ? "" : getNameParts(schema, type).join("_"),
  findDocumentChange(before, after) {
    const change = describeMainListChange(before, after);
    if (change || hasEnvelope(before) === hasEnvelope(after)) return change;
    return `it ${hasEnvelope(after) ? "now has" : "no longer has"} fields outside its main list, which form the last record`;
  },
};
