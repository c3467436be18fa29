// Gives the origin's JSON the shape of typed data. The proxy sends JSON because some value does not fit, so unlike its
// conformer this rejects nothing: such a value stays as the origin wrote it.

import type { JsonValue } from "../json/value.ts";
import { type Field, isListWrapper, type MessageType, type Rules, type Type } from "../schema/model.ts";
import { numberConformers } from "../schema/numbers.ts";
import { parseDuration, parseTimestamp } from "../schema/time.ts";
import {
  createEnumNameLookup,
  decodeBase64,
  durationText,
  getDefaultValue,
  isMessage,
  timestampText,
} from "./values.ts";

type Convert = (json: JsonValue) => unknown;

const identity: Convert = (json) => json;

const withFallback =
  (convert: Convert): Convert =>
  (json) => {
    try {
      return convert(json);
    } catch {
      return json;
    }
  };

const parseFieldMask = (mask: string): string[] =>
  mask === "" ? [] : mask.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`).split(",");

class ConverterCache {
  readonly #converters = new Map<Type, Convert>();
  readonly #rules: Rules;

  constructor(rules: Rules) {
    this.#rules = rules;
  }

  getConverter(type: Type): Convert {
    const convert = this.#converters.get(type) ?? this.#createConverter(type);
    this.#converters.set(type, convert);
    return convert;
  }

  #createConverter(type: Type): Convert {
    if (type.kind === "message")
      return this.#createWellKnownConverter(type) ?? ((json) => this.#convertMessage(type, json));
    if (type.kind === "string" || type.kind === "bool") return identity;
    if (type.kind === "bytes") return withFallback((json) => decodeBase64(json as string));
    if (type.kind === "enum") {
      const getName = createEnumNameLookup(type);
      const aliases = new Map<JsonValue, string>(type.values.map(({ name, number }) => [name, getName(number)]));
      if (type.fullName === "google.protobuf.NullValue") aliases.set(null, getName(0));
      return (json) => aliases.get(json) ?? (Number.isInteger(json) ? getName(json as number) : json);
    }
    const conform = numberConformers[type.kind];
    return withFallback(type.kind.endsWith("64") ? (json) => BigInt(conform(json)) : conform);
  }

  #createWellKnownConverter({ wellKnown, fields }: MessageType): Convert | undefined {
    if (wellKnown === "Timestamp") return withFallback((json) => timestampText(...parseTimestamp(json)));
    if (wellKnown === "Duration") return withFallback((json) => durationText(...parseDuration(json)));
    if (wellKnown === "FieldMask") return withFallback((json) => ({ paths: parseFieldMask(json as string) }));
    if (wellKnown === "wrapper") return this.getConverter(fields[0].type);
    return wellKnown && identity;
  }

  #convertMessage(type: MessageType, json: JsonValue): unknown {
    if (typeof json !== "object" || json === null) return json;
    const { fields } = type;
    const isRow = Array.isArray(json);
    if (isRow ? isListWrapper(type) : fields[0]?.inline)
      return { [fields[0].name]: this.#convertField(fields[0], json) };
    const remaining = new Map<string, JsonValue>(Object.entries(json));
    const entries = fields.map((field, index): [string, unknown] => {
      const key = isRow ? String(index) : remaining.has(field.name) ? field.name : field.jsonName;
      const value = remaining.get(key);
      remaining.delete(key);
      return [field.name, this.#convertField(field, value)];
    });
    return Object.fromEntries(this.#rules.unknownFields === "drop" ? entries : [...entries, ...remaining]);
  }

  #convertField(field: Field, json: JsonValue | undefined): unknown {
    const convert = this.getConverter(field.type);
    if (field.shape === "list") return Array.isArray(json) ? json.map(convert) : (json ?? []);
    if (field.shape === "map") {
      if (!isMessage(json)) return json ?? {};
      return Object.fromEntries(Object.entries(json).map(([key, value]) => [key, convert(value)]));
    }
    const value = json === undefined ? null : convert(json);
    const usesDefault = this.#rules.nulls === "default" && !field.presence && !field.required;
    return value ?? (usesDefault ? getDefaultValue(field.type) : null);
  }
}

export const createJsonShaper = (type: Type, rules: Rules): Convert => new ConverterCache(rules).getConverter(type);
