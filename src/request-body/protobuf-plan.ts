// Per-message metadata for the protobuf converter, computed once per schema.

import { Buffer } from "node:buffer";
import protobuf from "protobufjs";
import { getElementType } from "../schema/entries.ts";
import type { Field, MessageType, Type } from "../schema/model.ts";
import {
  createEnumWriter,
  getEnumJsonByNumber,
  LENGTH_DELIMITED,
  SCALAR_WRITERS,
  START_GROUP,
  type WriteValue,
} from "./protobuf-wire.ts";

export interface FieldPlan {
  field: Field;
  index: number;
  /** Of one value, or one entry of a map. */
  wireType: number;
  isPackable: boolean;
  /** The quoted key and its colon. */
  key: Int32Array;
  keyBytes: number;
  /** The JSON of an absent scalar. */
  defaultJson: string;
  /** The indices of the other members of its oneof. */
  oneofSiblings: number[];
  /** Exactly one of `writeScalar` and `message` is defined. For a map, `message` is its entry type. */
  writeScalar: WriteValue | undefined;
  message: MessagePlan | undefined;
}

export interface MessagePlan {
  type: MessageType;
  fields: FieldPlan[];
  byNumber: (FieldPlan | undefined)[];
}

/**
 * The origin's key is assumed to be the name in the .proto, as `wireshift infer` writes it, or a custom `json_name`.
 */
const getJsonKey = ({ name, jsonName }: Field): string => (jsonName === protobuf.util.jsonName(name) ? name : jsonName);

function getDefaultJson(type: Type): string {
  if (type.kind === "enum") return getEnumJsonByNumber(type).get(type.values[0].number) as string;
  if (type.kind === "string" || type.kind === "bytes") return '""';
  if (type.kind === "double" || type.kind === "float") return "0.0";
  return type.kind === "bool" ? "false" : "0";
}

function getWireType({ kind }: Type, delimited: boolean): number {
  if (kind === "message") return delimited ? START_GROUP : LENGTH_DELIMITED;
  return (protobuf.types.basic as Record<string, number>)[kind === "enum" ? "int32" : kind];
}

/** `planCache` has the plans compiled so far, because messages may be recursive. */
export function compileMessagePlan(message: MessageType, planCache: Map<MessageType, MessagePlan>): MessagePlan {
  const cachedPlan = planCache.get(message);
  if (cachedPlan) return cachedPlan;
  const plan: MessagePlan = { type: message, fields: [], byNumber: [] };
  planCache.set(message, plan);
  for (const [index, field] of message.fields.entries()) {
    const type = getElementType(message, field);
    const wireType = getWireType(type, field.delimited);
    const key = Buffer.from(`${JSON.stringify(getJsonKey(field))}:`);
    const isOneofSibling = (other: Field): boolean =>
      other !== field && field.oneof !== undefined && other.oneof === field.oneof;
    plan.fields[index] = plan.byNumber[field.number] = {
      field,
      index,
      wireType,
      isPackable: field.shape === "list" && type.kind !== "message" && wireType !== LENGTH_DELIMITED,
      key: new Int32Array(
        Uint8Array.from({ length: Math.ceil(key.length / 4) * 4 }, (_, position) => key[position] ?? 0).buffer,
      ),
      keyBytes: key.length,
      defaultJson: getDefaultJson(type),
      oneofSiblings: message.fields.flatMap((other, position) => (isOneofSibling(other) ? position : [])),
      writeScalar:
        type.kind === "message" ? undefined : type.kind === "enum" ? createEnumWriter(type) : SCALAR_WRITERS[type.kind],
      message: type.kind === "message" ? compileMessagePlan(type, planCache) : undefined,
    };
  }
  return plan;
}
