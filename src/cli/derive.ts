import { formats } from "../formats/registry.ts";
import type { Schema } from "../schema/model.ts";
import { createUsageError } from "./errors.ts";

const derivableFormats = formats.flatMap((format) =>
  format.kind === "typed" && format.derived ? { ...format, derived: format.derived } : [],
);

export const SCHEMA_LANGUAGES: string = derivableFormats
  .map(({ name, derived }) => `${name} (${derived.extension})`)
  .join(", ");

/** `language` is a format's name, or the extension of its schemas. */
export function deriveSchema(schema: Schema, language: string): string {
  const key = language.toLowerCase();
  const format = derivableFormats.find(({ name, derived }) => name === key || derived.extension === key);
  if (!format) throw createUsageError(`--format: expected one of ${SCHEMA_LANGUAGES}; found ${language}`);
  format.compile(schema); // throws the reason if the format cannot express it
  return format.derived.print(schema);
}
