// Names for derived schemas, whose languages have their own keywords and no nesting of types.

import type { EnumType, MessageType, Schema } from "../schema/model.ts";

type NamedType = MessageType | EnumType;

/** Allocates unique identifiers, appending `suffix` to any that is reserved or already in use. */
export class NameScope {
  readonly #usedNames: Set<string>;
  readonly #suffix: string;

  constructor(reserved: Iterable<string> = [], suffix = "_") {
    this.#usedNames = new Set(reserved);
    this.#suffix = suffix;
  }

  allocate(preferredName: string): string {
    let name = preferredName;
    while (this.#usedNames.has(name)) name += this.#suffix;
    this.#usedNames.add(name);
    return name;
  }
}

/** Splits a type's name, relative to the root's package or to `google.protobuf`: `["Trip", "Rider"]`. */
export function getNameParts(schema: Schema, type: NamedType): string[] {
  const prefix = [`${schema.packageName}.`, "google.protobuf."].find((start) => type.fullName.startsWith(start));
  return type.fullName.slice(prefix?.length ?? 0).split(".");
}

/** Letters and digits only, starting with a capital: `dock_id` and `DOCK_ID` both give `DockId`. */
export function toPascalCase(name: string): string {
  const words = (/[a-z]/.test(name) ? name : name.toLowerCase()).split("_");
  const joined = words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");
  return /^[A-Z]/.test(joined) ? joined : `X${joined}`;
}

export function toCamelCase(name: string): string {
  return toPascalCase(name).replace(/^./, (letter) => letter.toLowerCase());
}

/** Returns a memoized function that flattens type names, as in `TripRider`. `types` get their names first, in order. */
export function createTypeNamer(schema: Schema, scope: NameScope, types: NamedType[]): (type: NamedType) => string {
  const allocateName = (type: NamedType): string =>
    scope.allocate(getNameParts(schema, type).map(toPascalCase).join(""));
  const names = new Map(types.map((type) => [type, allocateName(type)]));
  return (type) => names.getOrInsertComputed(type, allocateName);
}

/** Returns an enum's values without their aliases, which only protobuf allows. */
export function getDistinctValues({ values }: EnumType): EnumType["values"] {
  return [...Map.groupBy(values, ({ number }) => number).values()].map(([first]) => first);
}

/** Formats a braced declaration, with its members indented. */
export function formatBlock(header: string, members: string[]): string {
  const lines = members.flatMap((member) => member.split("\n")).map((line) => `  ${line}\n`);
  return `${header} {${lines.length > 0 ? "\n" : ""}${lines.join("")}}`;
}
