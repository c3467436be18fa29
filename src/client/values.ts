// The form of each value in typed data, whether it came as protobuf, Arrow or JSON.

import type { EnumType, Type } from "../schema/model.ts";

export { formatDuration as durationText, formatTimestamp as timestampText } from "../schema/time.ts";

export type Message = Record<string, unknown>;

/** An aliased number gets its first name, and an unnamed number its decimal digits. */
export function createEnumNameLookup({ values }: EnumType): (number: number) => string {
  const names = new Map(values.toReversed().map(({ name, number }) => [number, name]));
  return (number) => names.get(number) ?? String(number);
}

/** The value of an omitted field that has no presence. */
export function getDefaultValue(type: Type): unknown {
  if (type.kind === "enum") return type.values[0].name;
  if (type.kind === "message") return null;
  if (type.kind === "string") return "";
  if (type.kind === "bytes") return new Uint8Array();
  if (type.kind === "bool") return false;
  return type.kind.endsWith("64") ? 0n : 0;
}

export function decodeBase64(text: string): Uint8Array {
  return Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (character) => character.charCodeAt(0));
}

export const isMessage = (value: unknown): value is Message =>
  typeof value === "object" && value !== null && !Array.isArray(value);
