// Builds protobuf messages and fields from type nodes.

import { WireshiftError } from "../../errors.ts";
import type { DeclaredType } from "../../formats/protobuf/declarations.ts";
import { createSyntheticField } from "../../schema/entries.ts";
import {
  type Choice,
  type Collection,
  type Container,
  collectReachableNodes,
  getTypeName,
  isCollection,
  isContainer,
  isStructure,
  type Member,
  type TypeNode,
} from "../../schema/infer/type-node.ts";
import { loadSchema } from "../../schema/load.ts";
import type { Field, MessageType, Type } from "../../schema/model.ts";
import { getReservedRanges } from "../../schema/retired.ts";
import { createFieldNamer, createTypeNamer, type FieldNames } from "./naming.ts";

const [VALUE, STRUCT] = loadSchema({
  proto: `syntax = "proto3"; import "google/protobuf/struct.proto";
    message M { google.protobuf.Value a = 1; google.protobuf.Struct b = 2; }`,
  message: "M",
}).root.fields.map((field) => field.type);

const SCHEMALESS_HINT =
  "The columns format, MessagePack and CBOR hold integers of up to 64 bits exactly, with no schema.";

const JSON_KINDS: Record<string, string> = { map: "object", record: "object", row: "array", list: "array" };

/** A field's cardinality and type, with a `note` for its comment. */
type FieldType = Pick<Field, "shape" | "type" | "key"> & { note?: string };

const createSingular = (type: Type, note?: string): FieldType => ({ shape: "single", type, note });
const isOpenObject = (choice: Choice): boolean => choice.kind === "map" && choice.item.choices.length === 0;

/** Exceeds `highest` and every retired number: a gap may have been used before, and Cap'n Proto cannot fill one. */
export function getNextNumber(type: DeclaredType, highest: number): number {
  // A range that ends at `max` reserves numbers for future use, so numbers below it remain available.
  const retired = getReservedRanges(type).flatMap(([, last]) => (last < 2 ** 29 - 1 ? last : []));
  const next = Math.max(highest, ...retired) + 1;
  return next >= 19000 && next <= 19999 ? 20000 : next;
}

export class MessageBuilder {
  /** The generated messages, in creation order. */
  readonly messages: MessageType[] = [];
  readonly comments = new Map<Field | DeclaredType, string>();
  /** The field generated for each collection. */
  readonly fields = new Map<Collection, Field>();
  readonly warnings: string[] = [];
  readonly #messagesByChoice = new Map<Choice, MessageType>();
  readonly #prefix: string;
  readonly #nameType: (baseName: string) => string;

  constructor(packageName: string, namesInUse: string[]) {
    this.#prefix = packageName && `${packageName}.`;
    this.#nameType = createTypeNamer(namesInUse);
  }

  buildRoot(fullName: string, node: TypeNode): MessageType {
    const [choice] = node.choices;
    if (node.choices.length !== 1 || node.nullable || !isContainer(choice))
      throw new WireshiftError("unsupported", `roots must be all objects or all arrays; found: ${formatKinds(node)}`);
    return this.#buildMessage(choice, () => fullName);
  }

  /** Every singular field is optional, since samples cannot prove that a key is always present and non-null. */
  appendFields(message: MessageType, members: Member[]): Field[] {
    const keys = members.map(({ key }) => key);
    const nameField = createFieldNamer(message, keys);
    const first = message.fields.length;
    let number = message.fields.at(-1)?.number ?? 0;
    for (const { key, node, description } of members) {
      number = getNextNumber(message, number);
      const fieldType = this.#resolveFieldType(node);
      message.fields.push(this.#buildField(nameField(key), number, node.choices[0], fieldType, description));
    }
    return message.fields.slice(first);
  }

  #buildField(names: FieldNames, number: number, choice: Choice, fieldType: FieldType, description?: string): Field {
    const { note, ...typeProperties } = fieldType;
    const flags = { presence: fieldType.shape === "single", required: false, packed: true };
    const field: Field = {
      ...createSyntheticField(names.name, number, fieldType.type),
      ...names,
      ...typeProperties,
      ...flags,
    };
    if (description || note) this.comments.set(field, [description?.trim(), note].filter(Boolean).join("\n"));
    if (fieldType.shape !== "single") this.fields.set(choice as Collection, field);
    return field;
  }

  /** A nested or top-level collection gets a wrapper message. */
  #buildMessage(choice: Container, fullName: () => string): MessageType {
    const existing = this.#messagesByChoice.get(choice);
    if (existing) return existing;
    const message: MessageType = { kind: "message", fullName: fullName(), fields: [] };
    this.#messagesByChoice.set(choice, message);
    this.messages.push(message);
    if (isStructure(choice)) {
      if (choice.description) this.comments.set(message, choice.description);
      this.appendFields(message, choice.members);
    } else {
      const name = choice.kind === "map" ? "entries" : "items";
      const field = this.#buildField({ name, jsonName: name }, 1, choice, this.#resolveCollection(choice));
      message.fields.push(Object.assign(field, { inline: choice.kind === "map" }));
    }
    return message;
  }

  #resolveFieldType(node: TypeNode): FieldType {
    const [choice] = node.choices;
    const isRepeated = node.choices.length === 1 && isCollection(choice) && !isOpenObject(choice);
    return isRepeated ? this.#resolveCollection(choice) : this.#resolveSingular(node);
  }

  #resolveCollection({ kind, item }: Collection): FieldType {
    const fieldType = item.nullable && item.choices.length > 0 ? this.#resolveMixed(item) : this.#resolveSingular(item);
    return { ...fieldType, shape: kind, key: kind === "map" ? "string" : undefined };
  }

  #resolveSingular(node: TypeNode): FieldType {
    const [choice] = node.choices;
    if (!choice)
      return createSingular(VALUE, this.#addWarning(node, "No type is known, so any JSON value is allowed."));
    if (node.choices.length > 1) return this.#resolveMixed(node);
    if (isOpenObject(choice))
      return createSingular(STRUCT, this.#addWarning(node, "No key is known, so any JSON object is allowed."));
    if (isContainer(choice))
      return createSingular(this.#buildMessage(choice, () => this.#prefix + this.#nameType(getTypeName(choice, node))));
    if (choice.proto) return createSingular({ kind: choice.proto }, choice.hint);
    const problem = "No integer type holds all of these numbers, and a double would round one.";
    throw new WireshiftError("unsupported", `${node.path}: ${problem} ${SCHEMALESS_HINT}`);
  }

  #resolveMixed(node: TypeNode): FieldType {
    const mixed = `Mixes ${formatKinds(node)}.`;
    const choices = collectReachableNodes(node).flatMap(({ choices }) => choices);
    const wide = choices.some((choice) => "wide" in choice && choice.wide);
    if (!wide) return createSingular(VALUE, this.#addWarning(node, `${mixed} Only google.protobuf.Value holds that.`));
    const reason =
      "Only google.protobuf.Value holds that, and it cannot hold the integer beyond 2^53 that is there too.";
    throw new WireshiftError("unsupported", `${node.path}: ${mixed} ${reason} ${SCHEMALESS_HINT}`);
  }

  #addWarning({ path }: TypeNode, note: string): string {
    this.warnings.push(`${path}: ${note}`);
    return note;
  }
}

function formatKinds({ choices, nullable }: TypeNode): string {
  const names = choices.map(({ kind }) => JSON_KINDS[kind] ?? kind);
  return [...names, ...(nullable ? ["null"] : [])].join(", ") || "anything";
}
