// The booleans, numbers and strings of a JSON Schema. Each function takes all the alternatives of its type.

import type { Scalar } from "../../schema/infer/type-node.ts";
import { printLiteral } from "../types/print.ts";
import { type Conjunction, getAllowedTypes, getEnumValues } from "./alternatives.ts";

const HINTS: Record<string, string> = {
  uuid: "If it is always in lower case, (wireshift.uuid) is smaller.",
  "date-time": "google.protobuf.Timestamp is smaller, but loses the UTC offset.",
};

const getFormat = (parts: Conjunction): string => String(parts.find(({ format }) => format)?.format ?? "");

/** Prints a union of the `enum` and `const` literals if every alternative has some, and otherwise `type`. */
function printScalarType(type: "boolean" | "number" | "string", alternatives: Conjunction[]): string {
  const enums = alternatives.map((parts) => getEnumValues(parts)?.filter((value) => typeof value === type));
  if (!enums.every((values) => values?.length)) return type;
  return [...new Set(enums.flat())]
    .map((value) => (typeof value === "string" ? printLiteral(value) : String(value)))
    .join(" | ");
}

export function readBoolean(alternatives: Conjunction[]): Scalar {
  return { kind: "bool", proto: "bool", typescript: printScalarType("boolean", alternatives) };
}

/** An enum maps to a string, since a protobuf enum would reject values that the API adds later. */
export function readString(alternatives: Conjunction[]): Scalar {
  const [format, ...others] = new Set(alternatives.map(getFormat));
  const hint = others.length === 0 && Object.hasOwn(HINTS, format) ? HINTS[format] : undefined;
  return { kind: "string", proto: "string", typescript: printScalarType("string", alternatives), hint };
}

const getBound = (parts: Conjunction, key: string): number => Number(parts.find((part) => key in part)?.[key]);

export function readNumber(alternatives: Conjunction[]): Scalar {
  const isSmall = (parts: Conjunction): boolean =>
    /^(u?int(8|16)|int32)$/.test(getFormat(parts)) ||
    (getBound(parts, "minimum") >= -(2 ** 31) && getBound(parts, "maximum") < 2 ** 31);
  const isWide = (parts: Conjunction): boolean =>
    !isSmall(parts) && (/^u?int64$/.test(getFormat(parts)) || getBound(parts, "maximum") > Number.MAX_SAFE_INTEGER);
  const isInteger = alternatives.every((parts) => !getAllowedTypes(parts)?.includes("number"));
  const isUnsigned = alternatives.every((parts) => getFormat(parts) === "uint64");
  const integer = alternatives.every(isSmall) ? "int32" : isUnsigned ? "uint64" : "int64";
  const wide = alternatives.some((parts) => getAllowedTypes(parts)?.includes("integer") && isWide(parts));
  // A `float` is a double too, or the digits that the origin writes would be rounded.
  const typescript = wide ? "number | bigint" : printScalarType("number", alternatives);
  return { kind: "number", proto: isInteger ? integer : "double", typescript };
}
