// Expands `allOf`, `oneOf` and `anyOf` to disjunctive normal form: a value matches every part of some alternative.

import { isSpecObject, type SpecObject } from "./operation.ts";

export type JsonType = "null" | "boolean" | "integer" | "number" | "string" | "array" | "object";
export type Conjunction = SpecObject[];

/** Undefined if there are more than `MAX_ALTERNATIVES`. */
type Expansion = Conjunction[] | undefined;

/** Unions inside an `allOf` multiply the number of alternatives. */
export const MAX_ALTERNATIVES = 1000;

export const toArray = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

function multiplyAlternatives(factors: Expansion[]): Expansion {
  return factors.reduce((product, factor) =>
    product && factor && product.length * factor.length <= MAX_ALTERNATIVES
      ? product.flatMap((parts) => factor.map((factorParts) => [...new Set([...parts, ...factorParts])]))
      : undefined,
  );
}

/** `cache` has the result for each schema visited so far. */
export function expandAlternatives(schema: unknown, cache: Map<unknown, Expansion> = new Map()): Expansion {
  if (!isSpecObject(schema)) return schema === false ? [] : [[]];
  if (cache.has(schema)) return cache.get(schema);
  // A member of a union may have the union in its own `allOf`, where it adds only its own keywords.
  cache.set(schema, [[schema]]);
  const expandAll = (schemas: unknown) => toArray(schemas).map((member) => expandAlternatives(member, cache));
  const unions = [schema.oneOf, schema.anyOf]
    .filter(Array.isArray)
    .map(expandAll)
    .map((members) => (members.includes(undefined) ? undefined : (members as Conjunction[][]).flat()));
  const alternatives = multiplyAlternatives([[[schema]], ...expandAll(schema.allOf), ...unions]);
  cache.set(schema, alternatives);
  return alternatives;
}

/** Returns the values that `enum` or `const` allows. */
export const getEnumValues = (parts: Conjunction): unknown[] | undefined =>
  parts
    .flatMap((part) => ("const" in part ? [[part.const]] : Array.isArray(part.enum) ? [part.enum] : []))
    .sort((a, b) => a.length - b.length)[0];

function getValueType(value: unknown): JsonType {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return Number.isInteger(value) ? "integer" : (typeof value as JsonType);
}

/** Returns undefined if any type is allowed. Without `type`, the type is inferred from the other keywords. */
export function getAllowedTypes(parts: Conjunction): JsonType[] | undefined {
  // In YAML, an unquoted null in `type` parses as null instead of a string.
  const declared = parts
    .filter(({ type }) => type !== undefined)
    .map(({ type }) => [type].flat().map(String) as JsonType[]);
  const allowsType = (types: JsonType[], type: JsonType): boolean =>
    types.includes(type) || (type === "integer" && types.includes("number"));
  if (declared.length > 0)
    return [...new Set(declared.flat())].filter((type) => declared.every((types) => allowsType(types, type)));
  const values = getEnumValues(parts);
  if (values) return [...new Set(values.map(getValueType))];
  if (parts.some((part) => part.properties || part.additionalProperties || part.patternProperties)) return ["object"];
  return parts.some((part) => part.items || part.prefixItems) ? ["array"] : undefined;
}
