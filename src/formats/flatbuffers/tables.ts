// Maps the model's types to FlatBuffers types, for both the writers and the .fbs.

import { createSyntheticField, getElementType } from "../../schema/entries.ts";
import type { Field, MessageType, Type } from "../../schema/model.ts";
import { getPrimitive } from "../fixed-width.ts";

/** A vector cannot contain vectors, so each item of a list of bytes is wrapped in a table. */
export const BYTES_ITEM: MessageType = {
  kind: "message",
  fullName: "Bytes",
  fields: [createSyntheticField("value", 1, { kind: "bytes" })],
};

export function getVectorElementType(owner: MessageType, field: Field): Type {
  return field.shape === "list" && field.type.kind === "bytes" ? BYTES_ITEM : getElementType(owner, field);
}

/** The inline size in a table or vector: of the scalar itself, or of an offset. */
export function getInlineBytes(type: Type): number {
  if (type.kind === "bool") return 1;
  return getPrimitive(type)?.endsWith("64") ? 8 : 4;
}
