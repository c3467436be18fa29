// The only validation step of the typed formats: one function per message, compiled at start-up, that converts parsed
// JSON to a row or throws a mismatch.

import { prependErrorPath, type Step } from "../errors.ts";
import type { JsonObject, JsonValue } from "../json/value.ts";
import { CodeGenerator } from "./code.ts";
import { conformList, conformMap } from "./collections.ts";
import {
  getJsonKeys,
  isListWrapper,
  isNullValueType,
  type MessageType,
  type Row,
  type Rules,
  type Schema,
  type Type,
  type Value,
} from "./model.ts";
import { type Conform, createEnumConformer, createKeyConformer, scalarConformers } from "./scalars.ts";
import {
  createAbsentFieldError,
  createDuplicateFieldError,
  createNotMessageError,
  createOneofConflictError,
  createUnknownMemberError,
} from "./structure-errors.ts";
import { createWellKnownConformer, type FindPacker } from "./well-known.ts";

export type ConformOptions = Rules;

export interface Conformer {
  conformDocument: Conform<Row>;
  /** Conforms an item of the main list, or a value of the main map. */
  conformItem: Conform;
}

/** Encodes a message as protobuf, which is the content of an `Any` in every format. */
export type Pack = (message: MessageType, row: Row) => Uint8Array;

function getZeroValue(type: Type): Value {
  if (type.kind === "string") return "";
  if (type.kind === "bytes") return new Uint8Array();
  return type.kind === "bool" ? false : 0;
}

function locateUnknownMember(message: MessageType, json: JsonObject | JsonValue[]): unknown {
  const knownKeys = new Set(message.fields.flatMap(getJsonKeys));
  const isArray = Array.isArray(json);
  const step = isArray ? message.fields.length : Object.keys(json).find((key) => !knownKeys.has(key));
  return prependErrorPath(createUnknownMemberError(message, isArray), step as Step);
}

/** Prefixes the path of `error` with the JSON key or array index of the field at `index`. */
function locateFieldError(error: unknown, message: MessageType, index: number, json: object): unknown {
  const field = message.fields[index];
  if (Array.isArray(json)) return isListWrapper(message) ? error : prependErrorPath(error, index);
  return field.inline
    ? error
    : prependErrorPath(error, Object.hasOwn(json, field.jsonName) ? field.jsonName : field.name);
}

class ConformerGenerator extends CodeGenerator {
  /** For enums and well-known types. Undefined for a message that needs generated code. */
  readonly #builtInConformers = new Map<Type, Conform | undefined>();
  readonly #rules: Rules;
  readonly #findPacker: FindPacker;

  constructor(schema: Schema, rules: Rules, findPacker: FindPacker) {
    super(schema);
    this.#rules = rules;
    this.#findPacker = findPacker;
  }

  /** Returns the name of the function that conforms a value of `type`. */
  defineConformer(type: Type): string {
    if (type.kind !== "message" && type.kind !== "enum") return this.bind(scalarConformers[type.kind]);
    const builtIn = this.#builtInConformers.getOrInsertComputed(type, () =>
      type.kind === "enum" ? createEnumConformer(type) : createWellKnownConformer(type, this.#findPacker),
    );
    if (builtIn) return this.bind(builtIn);
    return this.defineFunction(type as MessageType, (name) => this.#generateFunction(name, type as MessageType));
  }

  #generateFunction(name: string, message: MessageType): string {
    const variables = message.fields.map((_, index) => `v${index}`);
    const checks = message.fields.map((_, index) => `fieldIndex = ${index}; ${this.#generateCheck(message, index)}`);
    return `function ${name}(json, wellFormed) {
      if (typeof json !== "object" || json === null) throw ${this.bind(createNotMessageError)}(${this.bind(message)}, json);
      let ${["alias", "keyCount = 0", "fieldIndex = 0", ...variables].join(", ")};
      if (Array.isArray(json)) { ${this.#generateArrayReads(message)} } else { ${this.#generateObjectReads(message)} }
      try { ${checks.join("\n")} }
      catch (error) { throw ${this.bind(locateFieldError)}(error, ${this.bind(message)}, fieldIndex, json); }
      return [${variables.join(", ")}];
    }`;
  }

  #generateUnknownCheck(message: MessageType, guard: string): string {
    if (this.#rules.unknownFields === "drop") return "";
    return `${guard} throw ${this.bind(locateUnknownMember)}(${this.bind(message)}, json);`;
  }

  #generateArrayReads(message: MessageType): string {
    if (isListWrapper(message)) return "v0 = json;";
    const reads = message.fields.map((_, index) => `v${index} = json[${index}];`);
    return reads.join(" ") + this.#generateUnknownCheck(message, `if (json.length > ${message.fields.length})`);
  }

  /** Reads each declared key by name, which V8 compiles to a plain load, and detects unknown keys by counting. */
  #generateObjectReads(message: MessageType): string {
    if (message.fields[0]?.inline) return "v0 = json;";
    const reads = message.fields.map((field, index) => {
      const [read, aliasRead] = getJsonKeys(field).map((key) => {
        const literal = JSON.stringify(key);
        return key in Object.prototype
          ? `(Object.hasOwn(json, ${literal}) ? json[${literal}] : undefined)`
          : `json[${literal}]`;
      });
      const error = `${this.bind(prependErrorPath)}(${this.bind(createDuplicateFieldError)}(${this.bind(field)}), ${JSON.stringify(field.name)})`;
      const aliasCheck = `if ((alias = ${aliasRead}) !== undefined) { if (v${index} !== undefined) throw ${error}; v${index} = alias; }`;
      return `v${index} = ${read}; ${aliasRead ? aliasCheck : ""} if (v${index} !== undefined) keyCount++;`;
    });
    const guard = "for (const key in json) keyCount--; if (keyCount !== 0)";
    return reads.join("\n") + this.#generateUnknownCheck(message, guard);
  }

  /** Returns statements that replace the JSON value of the field at `index` with its conformed value. */
  #generateCheck({ fields }: MessageType, index: number): string {
    const field = fields[index];
    const value = `v${index}`;
    const conform = this.defineConformer(field.type);
    if (field.shape !== "single") {
      const call = field.key
        ? `${this.bind(conformMap)}(${value}, ${this.bind(createKeyConformer(field.key))}`
        : `${this.bind(conformList)}(${value}`;
      return `${value} = ${value} == null ? [] : ${call}, ${conform}, wellFormed);`;
    }
    let onAbsent = `throw ${this.bind(createAbsentFieldError)}(${this.bind(field)}, ${value})`;
    if (field.presence) onAbsent = `${value} = undefined`;
    else if (this.#rules.nulls === "default" && !field.required)
      onAbsent = `${value} = ${this.bind(getZeroValue(field.type))}`;
    const check = `if (${value} ${isNullValueType(field.type) ? "=== undefined" : "== null"}) ${onAbsent}; else ${value} = ${conform}(${value}, wellFormed);`;
    const conflicts = fields.flatMap((other, otherIndex) =>
      otherIndex < index && field.oneof && other.oneof === field.oneof ? `v${otherIndex} !== undefined` : [],
    );
    if (conflicts.length === 0) return check;
    return `${check} if (${value} !== undefined && (${conflicts.join(" || ")})) throw ${this.bind(createOneofConflictError)}(${this.bind(field)});`;
  }
}

export function compileConformer(schema: Schema, options: ConformOptions, pack: Pack): Conformer {
  const generator = new ConformerGenerator(schema, options, (fullName) => {
    const index = schema.packable.findIndex((candidate) => candidate.fullName === fullName);
    const message = schema.packable[index];
    return message && { message, pack: (json) => pack(message, packable[index](json)) };
  });
  const types = [schema.root, schema.mainList.at(-1)?.type ?? schema.root, ...schema.packable];
  const names = types.map((type) => generator.defineConformer(type));
  const [conformDocument, conformItem, ...packable] = generator.compile<Conform<Row>[]>(`[${names.join(", ")}]`);
  return { conformDocument, conformItem };
}
