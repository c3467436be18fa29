// Each typed format's compatibility rules for readers built from an older schema, for `wireshift check --against`.

import type { EnumType, Field, MessageType, Schema } from "../schema/model.ts";

/** A field of the old or the new message, and a description of the breaking change to it. */
export type BreakingChange = [field: Field, change: string];

export interface Evolution {
  /** How a reader identifies fields and enum values. */
  identifiesBy: "number" | "name";
  /** Whether a reader of `before` decodes `after` correctly. Both have one shape; nested messages are compared separately. */
  canRead(before: Field, after: Field): boolean;
  /** Whether a reader detects that `field` is absent, instead of failing or reading a zero. */
  detectsAbsence(field: Field, isRemoved: boolean): boolean;
  /** For a format whose readers match types by name. */
  getTypeName?(schema: Schema, type: MessageType | EnumType): string;
  /** Finds the other breaking changes within one message. */
  findMessageChanges?(before: MessageType, after: MessageType): BreakingChange[];
  /** Describes a breaking change to the document as a whole. */
  findDocumentChange?(before: Schema, after: Schema): string | undefined;
}

export const canBeAbsent = (field: Field): boolean => field.presence || field.shape !== "single";

/** For formats in which the main list is the Arrow table or the Avro records. */
export function describeMainListChange(before: Schema, after: Schema): string | undefined {
  const formatPath = ({ mainList }: Schema): string => mainList.map(({ name }) => name).join(".") || "none";
  const [oldPath, newPath] = [before, after].map(formatPath);
  return oldPath === newPath ? undefined : `the main list changed from ${oldPath} to ${newPath}`;
}
