// The JSON forms of the well-known types, conformed to rows of their ordinary fields.

import { mismatch, prependErrorPath } from "../errors.ts";
import { checkText } from "../json/exact.ts";
import { describeKind, type JsonValue } from "../json/value.ts";
import { conformList, conformMap, isObject } from "./collections.ts";
import type { MessageType, Row, ScalarKind } from "./model.ts";
import { type Conform, scalarConformers } from "./scalars.ts";
import { parseDuration, parseTimestamp } from "./time.ts";

/** Looks up the message that an `Any` names, with a function that conforms and encodes it. */
export type FindPacker = (fullName: string) => { message: MessageType; pack: Conform<Uint8Array> } | undefined;

const conformStruct: Conform<Row> = (json) => [conformMap(json, checkText, conformValue)];
const conformListValue: Conform<Row> = (json) => [conformList(json, conformValue)];

/** The row has the members of Value's oneof, in field-number order: null, number, string, bool, struct, list. */
function conformValue(json: JsonValue): Row {
  const row: Row = [undefined, undefined, undefined, undefined, undefined, undefined];
  if (typeof json === "bigint") throw mismatch("a number that a double holds exactly", "an integer beyond 2^53");
  if (json === null) row[0] = 0;
  else if (typeof json === "number") row[1] = scalarConformers.double(json);
  else if (typeof json === "string") row[2] = checkText(json);
  else if (typeof json === "boolean") row[3] = json;
  else if (Array.isArray(json)) row[5] = conformListValue(json);
  else row[4] = conformStruct(json);
  return row;
}

function conformFieldMask(json: JsonValue): Row {
  if (typeof json !== "string" || !/^[A-Za-z0-9.,]*$/.test(json)) {
    throw mismatch("a field mask of camelCase paths", typeof json === "string" ? "other text" : describeKind(json));
  }
  return [json === "" ? [] : json.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`).split(",")];
}

function conformAny(json: JsonValue, findPacker: FindPacker): Row {
  if (!isObject(json)) throw mismatch("an object with @type", describeKind(json));
  const { "@type": url, ...fields } = json;
  const keys = Object.keys(fields);
  if (url === undefined && keys.length === 0) return ["", new Uint8Array()];
  const packer = typeof url === "string" ? findPacker(url.slice(url.lastIndexOf("/") + 1)) : undefined;
  if (!packer) throw prependErrorPath(mismatch("the URL of a message in the schema", describeKind(url)), "@type");
  if (!packer.message.wellKnown) return [scalarConformers.string(url), packer.pack(fields)];
  if (keys.join() !== "value") throw mismatch("only the keys @type and value", "other keys");
  return [scalarConformers.string(url), packer.pack(fields.value)];
}

const CONFORMERS = {
  Timestamp: parseTimestamp,
  Duration: parseDuration,
  FieldMask: conformFieldMask,
  Struct: conformStruct,
  Value: conformValue,
  ListValue: conformListValue,
};

export function createWellKnownConformer(
  { wellKnown, fields }: MessageType,
  findPacker: FindPacker,
): Conform<Row> | undefined {
  if (wellKnown === "Any") return (json) => conformAny(json, findPacker);
  if (wellKnown !== "wrapper") return wellKnown && CONFORMERS[wellKnown];
  const conformScalar = scalarConformers[fields[0].type.kind as ScalarKind];
  return (json) => [conformScalar(json)];
}
