import { createHash } from "node:crypto";
import type { Schema } from "./model.ts";
import { readSchema, type SchemaSource } from "./read.ts";

export type { SchemaSource } from "./read.ts";

/** Reads a .proto into the format-independent model. Throws a "config" error if it is invalid. */
export function loadSchema(source: SchemaSource): Schema {
  const { outline, ...schema } = readSchema(source);
  return { ...schema, fingerprint: createHash("sha256").update(outline).digest("hex").slice(0, 16) };
}
