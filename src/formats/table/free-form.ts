// `Value`, `Struct` and `ListValue` contain themselves, which no Arrow type can, so their columns hold JSON text.

import type { MapEntry, Row } from "../../schema/model.ts";

function formatStruct([entries]: Row): string {
  const members = (entries as MapEntry[]).map(([key, value]) => `${JSON.stringify(key)}:${formatValue(value as Row)}`);
  return `{${members.join(",")}}`;
}

const formatListValue = ([items]: Row): string => `[${(items as Row[]).map(formatValue).join(",")}]`;

function formatValue([, number, text, bool, struct, list]: Row): string {
  if (struct) return formatStruct(struct as Row);
  if (list) return formatListValue(list as Row);
  // JSON.stringify would drop the sign.
  return Object.is(number, -0) ? "-0.0" : JSON.stringify(number ?? text ?? bool ?? null);
}

/** Undefined represents JSON's null, which is an Arrow null here as in any other column. */
export const jsonFormatters: Partial<Record<string, (row: Row) => string | undefined>> = {
  Struct: formatStruct,
  ListValue: formatListValue,
  Value: (row) => (row[0] === undefined ? formatValue(row) : undefined),
};
