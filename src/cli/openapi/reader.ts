// Reads a response's JSON Schema into a type node, with a note for each constraint that the node cannot express.

import { isValidJsonName } from "../../schema/infer/heuristics.ts";
import {
  type Choice,
  type Collection,
  getColumnName,
  getItemLocation,
  getMemberLocation,
  type Member,
  type NodeLocation,
  ROOT_LOCATION,
  type Structure,
  type TypeNode,
} from "../../schema/infer/type-node.ts";
import {
  type Conjunction,
  expandAlternatives,
  getAllowedTypes,
  type JsonType,
  MAX_ALTERNATIVES,
  toArray,
} from "./alternatives.ts";
import { getEntries, isSpecObject, type ResponseSchema, type SpecObject } from "./operation.ts";
import { readBoolean, readNumber, readString } from "./scalars.ts";

/** Keywords that affect a value's structure but are ignored. */
const UNSUPPORTED_KEYWORDS = ["not", "if", "dependentSchemas", "unevaluatedItems", "$dynamicRef", "$recursiveRef"];
const STRUCTURAL_KEYWORDS = [
  "properties",
  "additionalProperties",
  "patternProperties",
  "required",
  "items",
  "prefixItems",
];

const findDescription = (schemas: unknown[]): string | undefined =>
  schemas.filter(isSpecObject).find(({ description }) => typeof description === "string")?.description as string;

/** Builds an `anyOf` with one `allOf` for each of the `alternatives`. */
const createUnion = (alternatives: unknown[][]): SpecObject => ({ anyOf: alternatives.map((allOf) => ({ allOf })) });

function collectProperties(parts: Conjunction): Map<string, unknown[]> {
  const schemasByKey = new Map<string, unknown[]>();
  for (const [key, schema] of parts.flatMap(({ properties }) => getEntries(properties)))
    schemasByKey.getOrInsert(key, []).push(schema);
  return schemasByKey;
}

/** Returns the value schemas for keys that `properties` does not list. */
const getAdditionalSchemas = (parts: Conjunction): unknown[] =>
  parts
    .flatMap((part) => [
      part.additionalProperties,
      part.unevaluatedProperties,
      ...getEntries(part.patternProperties).map(([, schema]) => schema),
    ])
    .filter(Boolean);

const getStructuralValues = (part: SpecObject): unknown[] =>
  STRUCTURAL_KEYWORDS.filter((key) => key in part).map((key) => part[key]);

class SchemaReader {
  readonly notes = new Set<string>();
  /** Deferred reads of members, which may refer back to their container. */
  readonly pending: (() => void)[] = [];
  readonly #names: ResponseSchema["names"];
  readonly #hasUnions: boolean;
  readonly #ids = new Map<unknown, number>();
  readonly #containers = new Map<string, Choice>();

  constructor(names: ResponseSchema["names"], hasUnions: boolean) {
    this.#names = names;
    this.#hasUnions = hasUnions;
  }

  readNode(schema: unknown, location: NodeLocation): TypeNode {
    const alternatives = expandAlternatives(schema);
    const parts = alternatives?.flat() ?? [];
    const node: TypeNode = { ...location, nullable: parts.some(({ nullable }) => nullable === true), choices: [] };
    if (!alternatives)
      this.#addNote(location, `It has over ${MAX_ALTERNATIVES} alternatives, so any JSON value is allowed.`);
    if (parts.some(({ $ref }) => typeof $ref === "string"))
      this.#addNote(location, "Its $ref is to a URL, which is not fetched.");
    for (const keyword of UNSUPPORTED_KEYWORDS.filter((entry) => parts.some((part) => entry in part)))
      this.#addNote(location, `\`${keyword}\` has no mapping, and is ignored.`);
    if (!alternatives?.every(getAllowedTypes)) return node;

    const filterByType = (...types: JsonType[]): Conjunction[] =>
      alternatives.filter((entry) => getAllowedTypes(entry)?.some((type) => types.includes(type)));
    node.nullable ||= filterByType("null").length > 0;
    const scalars = [
      [filterByType("boolean"), readBoolean],
      [filterByType("integer", "number"), readNumber],
      [filterByType("string"), readString],
    ] as const;
    for (const [found, read] of scalars) if (found.length > 0) node.choices.push(read(found));
    for (const type of ["array", "object"] as const) {
      // Protobuf has no untagged unions, so without `hasUnions` one message has the fields of all alternatives.
      const groups = this.#hasUnions
        ? filterByType(type).map((entry) => [entry])
        : [filterByType(type)].filter((entry) => entry.length > 0);
      node.choices.push(...new Set(groups.map((group) => this.#readContainer(type, group, location))));
    }
    return node;
  }

  #addNote({ path }: NodeLocation, note: string): void {
    this.notes.add(`${path}: ${note}`);
  }

  /** A `$ref` with sibling keywords is a shallow copy of its target, so parts are compared by keyword value. */
  #getContainerKey(type: string, alternatives: Conjunction[]): string {
    const getId = (value: unknown): number => this.#ids.getOrInsert(value, this.#ids.size);
    const getIds = (parts: Conjunction): number[] => [...new Set(parts.flatMap(getStructuralValues).map(getId))].sort();
    return `${type} ${[...new Set(alternatives.map((parts) => getIds(parts).join()))].sort().join("|")}`;
  }

  #readContainer(type: "array" | "object", alternatives: Conjunction[], location: NodeLocation): Choice {
    return this.#containers.getOrInsertComputed(this.#getContainerKey(type, alternatives), () =>
      type === "array" ? this.#readArray(alternatives, location) : this.#readObject(alternatives, location),
    );
  }

  #readCollection(kind: Collection["kind"], items: unknown, location: NodeLocation): Collection {
    const collection: Collection = { kind, item: { ...getItemLocation(location), nullable: false, choices: [] } };
    this.pending.push(() => Object.assign(collection.item, this.readNode(items, getItemLocation(location))));
    return collection;
  }

  #readStructure(
    kind: "record" | "row",
    alternatives: Conjunction[],
    name: string,
    members: () => Member[],
  ): Structure {
    const shared = alternatives[0].filter((part) => alternatives.every((parts) => parts.includes(part)));
    const named = shared.filter((part) => this.#names.has(part));
    // Prefers a part that is not a union, since all members of a union share its name.
    const namedPart = (alternatives.length === 1 && named.find((part) => !part.oneOf && !part.anyOf)) || named[0];
    const description = findDescription(namedPart ? [namedPart] : []);
    const structure: Structure = { kind, name: this.#names.get(namedPart) ?? name, members: [], description };
    this.pending.push(() => structure.members.push(...members()));
    return structure;
  }

  #readArray(alternatives: Conjunction[], location: NodeLocation): Choice {
    const [parts] = alternatives;
    const tuple = alternatives.flat().find(({ prefixItems }) => toArray(prefixItems).length > 0);
    const itemSchemas = alternatives.map((entry) => entry.map(({ items }) => items));
    if (!tuple) return this.#readCollection("list", createUnion(itemSchemas), location);
    const columns = toArray(tuple.prefixItems);
    const isFixedLength = parts.some(({ items, maxItems }) => items === false || Number(maxItems) <= columns.length);
    if (!isFixedLength || alternatives.length > 1 || columns.length < 2) {
      this.#addNote(location, "`prefixItems` maps only to one row of a fixed length, so any item is allowed.");
      return this.#readCollection("list", true, location);
    }
    const requiredCount = Math.max(...parts.map(({ minItems }) => Number(minItems) || 0));
    return this.#readStructure("row", alternatives, location.name, () =>
      columns.map((column, index) => ({
        key: getColumnName(index),
        node: this.readNode(column, getMemberLocation(location, index)),
        optional: index >= requiredCount,
      })),
    );
  }

  #readObject(alternatives: Conjunction[], location: NodeLocation): Choice {
    const properties = alternatives.map(collectProperties);
    const keys = [...new Set(properties.flatMap((entry) => [...entry.keys()]))];
    const valueSchemas = alternatives.map(getAdditionalSchemas);
    const valueSchema = valueSchemas.every((entry) => entry.length > 0) ? { anyOf: valueSchemas.flat() } : true;
    if (keys.length === 0) return this.#readCollection("map", valueSchema, location);
    if (!this.#hasUnions && !keys.every(isValidJsonName)) {
      this.#addNote(location, "One of its keys cannot name a protobuf field.");
      return this.#readCollection("map", true, location);
    }
    if (valueSchemas.flat().length > 0)
      this.#addNote(location, "It may have keys beyond its properties, and the type lacks them.");
    const required = new Set(alternatives[0].flatMap((part) => toArray(part.required)));
    return this.#readStructure("record", alternatives, location.name, () =>
      keys.flatMap((key) => {
        const schemas = properties.flatMap((entry) => (entry.has(key) ? [entry.get(key) as unknown[]] : []));
        if (schemas.flat().every((schema) => isSpecObject(schema) && schema.writeOnly === true)) return [];
        const isNamedObject = (schema: unknown) => isSpecObject(schema) && schema.properties && this.#names.has(schema);
        const description = findDescription(schemas.flat().filter((schema) => !isNamedObject(schema)));
        const node = this.readNode(createUnion(schemas), getMemberLocation(location, key));
        return { key, node, optional: !required.has(key), description };
      }),
    );
  }
}

export type DescribedType = { node: TypeNode; notes: string[] };

/** `hasUnions` is whether the output language supports unions of object types. */
export function readDescribedType({ schema, names }: ResponseSchema, hasUnions: boolean): DescribedType {
  const reader = new SchemaReader(names, hasUnions);
  const node = reader.readNode(schema, ROOT_LOCATION);
  for (const read of reader.pending) read();
  return { node, notes: [...reader.notes] };
}
