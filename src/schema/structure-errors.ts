// Mismatch errors for the structure of a message, as opposed to the type of one value.

import { mismatch, type WireshiftError } from "../errors.ts";
import { describeKind, type JsonValue } from "../json/value.ts";
import type { Field, MessageType } from "./model.ts";

export const createNotMessageError = (message: MessageType, json: JsonValue): WireshiftError =>
  mismatch(`an object or a positional list for ${message.fullName}`, describeKind(json));

export function createUnknownMemberError(message: MessageType, isArrayItem: boolean): WireshiftError {
  const remedy = 'add the field to the .proto, or set unknownFields: "drop" in the route\'s schema to leave it out';
  return mismatch(
    `only the fields of ${message.fullName}`,
    `${isArrayItem ? "an extra item" : "an unknown key"} (${remedy})`,
  );
}

export const createDuplicateFieldError = (field: Field): WireshiftError =>
  mismatch(`"${field.name}" or "${field.jsonName}"`, "both keys");

export function createAbsentFieldError(field: Field, json: null | undefined): WireshiftError {
  const expected = "fullName" in field.type ? field.type.fullName : field.type.kind;
  return mismatch(
    expected,
    `${describeKind(json)} (declare it optional${field.required ? "" : ', or set nulls: "default"'})`,
  );
}

export const createOneofConflictError = (field: Field): WireshiftError =>
  mismatch(`one member of the oneof ${field.oneof}`, "a second member");
