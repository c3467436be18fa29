import { mismatch, prependErrorPath } from "../errors.ts";
import { describeKind, type JsonObject, type JsonValue } from "../json/value.ts";
import type { MapEntry, Value } from "./model.ts";
import type { Conform } from "./scalars.ts";

export function isObject(value: JsonValue): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Conforms the items in place, to avoid a second array. `offset` is the index of the first item in the whole array. */
export function conformList(json: JsonValue, conformItem: Conform, isWellFormed?: boolean, offset = 0): Value[] {
  if (!Array.isArray(json)) throw mismatch("a list", describeKind(json));
  const items = json as Value[];
  let index = 0;
  try {
    for (; index < json.length; index++) items[index] = conformItem(json[index], isWellFormed);
  } catch (error) {
    throw prependErrorPath(error, offset + index);
  }
  return items;
}

export function conformMap(
  json: JsonValue,
  conformKey: (conformKey: string) => Value,
  conformValue: Conform,
  isWellFormed?: boolean,
): MapEntry[] {
  if (!isObject(json)) throw mismatch("an object", describeKind(json));
  const entries: MapEntry[] = [];
  for (const name in json) {
    try {
      entries.push([conformKey(name) as MapEntry[0], conformValue(json[name], isWellFormed)]);
    } catch (error) {
      throw prependErrorPath(error, name);
    }
    json[name] = null; // lets the raw values of a large map be garbage-collected during the loop
  }
  return entries;
}
