// Drives protobufjs's Reader from closures. Its own decoders are generated code, which a Content Security Policy
// without 'unsafe-eval' forbids, and their objects would have to be built a second time in our shape.

import protobuf from "protobufjs";
import type { Field, MessageType, Type } from "../schema/model.ts";
import { createEnumNameLookup, durationText, getDefaultValue, type Message, timestampText } from "./values.ts";

type Read = (reader: protobuf.Reader) => unknown;
type ReadField = (reader: protobuf.Reader, message: Message) => void;
/** Reads fields up to the position `end`, or up to the end of a group. */
type ReadFields = (reader: protobuf.Reader, end: number) => unknown;

const LENGTH_DELIMITED = 2;
const START_GROUP = 3;
const END_GROUP = 4;

const words = new Int32Array(2);
const signed = new BigInt64Array(words.buffer);
const unsigned = new BigUint64Array(words.buffer);

function toBigInt({ low, high }: protobuf.Long, view: BigInt64Array | BigUint64Array): bigint {
  words[0] = low;
  words[1] = high;
  return view[0];
}

const SCALARS: Record<string, Read> = {
  int32: (reader) => reader.int32(),
  sint32: (reader) => reader.sint32(),
  sfixed32: (reader) => reader.sfixed32(),
  uint32: (reader) => reader.uint32(),
  fixed32: (reader) => reader.fixed32(),
  int64: (reader) => toBigInt(reader.int64(), signed),
  sint64: (reader) => toBigInt(reader.sint64(), signed),
  sfixed64: (reader) => toBigInt(reader.sfixed64(), signed),
  uint64: (reader) => toBigInt(reader.uint64(), unsigned),
  fixed64: (reader) => toBigInt(reader.fixed64(), unsigned),
  double: (reader) => reader.double(),
  float: (reader) => reader.float(),
  bool: (reader) => reader.bool(),
  string: (reader) => reader.string(),
  bytes: (reader) => reader.bytes(),
};

function getWireType({ kind }: Type, delimited: boolean): number {
  if (kind === "message") return delimited ? START_GROUP : LENGTH_DELIMITED;
  return (protobuf.types.basic as Record<string, number>)[kind === "enum" ? "int32" : kind];
}

/** Converts a well-known type's fields to the value that it represents. */
function createUnwrapper({ wellKnown, fields }: MessageType): ((message: Message) => unknown) | undefined {
  if (wellKnown === "Timestamp") return ({ seconds, nanos }) => timestampText(Number(seconds), nanos as number);
  if (wellKnown === "Duration") return ({ seconds, nanos }) => durationText(Number(seconds), nanos as number);
  if (wellKnown === "Value")
    return (message) =>
      Object.values(message)
        .slice(1)
        .find((value) => value !== null) ?? null;
  if (wellKnown === "wrapper" || wellKnown === "Struct" || wellKnown === "ListValue")
    return (message) => message[fields[0].name];
  return undefined;
}

/** On the wire a map is a repeated field of this type. */
function createMapEntryType(field: Field): MessageType {
  const member = { ...field, shape: "single" as const, key: undefined };
  const key = { ...member, name: "key", number: 1, type: { kind: field.key ?? "string" } };
  return { kind: "message", fullName: field.name, fields: [key, { ...member, name: "value", number: 2 }] };
}

const readers = new WeakMap<MessageType, ReadFields>();

function createValueReader(type: Type, delimited: boolean): Read {
  if (type.kind === "enum") {
    const getName = createEnumNameLookup(type);
    return (reader) => getName(reader.int32());
  }
  if (type.kind !== "message") return SCALARS[type.kind];
  const read = getMessageReader(type);
  return delimited ? (reader) => read(reader, reader.len) : (reader) => read(reader, reader.uint32() + reader.pos);
}

function createFieldReaders(field: Field): [wireType: number, ReadField][] {
  const { name, shape, delimited } = field;
  const type = shape === "map" ? createMapEntryType(field) : field.type;
  const read = createValueReader(type, delimited);
  const wireType = getWireType(type, delimited);
  const setValue: ReadField = (reader, message) => {
    message[name] = read(reader);
  };
  const appendValue: ReadField = (reader, message) => (message[name] as unknown[]).push(read(reader));
  const appendPacked: ReadField = (reader, message) => {
    const array = message[name] as unknown[];
    for (const end = reader.uint32() + reader.pos; reader.pos < end;) array.push(read(reader));
  };
  if (shape === "single") return [[wireType, setValue]];
  const isPackable = wireType !== LENGTH_DELIMITED && wireType !== START_GROUP;
  return isPackable
    ? [
        [wireType, appendValue],
        [LENGTH_DELIMITED, appendPacked],
      ]
    : [[wireType, appendValue]];
}

function getMessageReader(type: MessageType): ReadFields {
  const cached = readers.get(type);
  if (cached) return cached;
  const { fields, fullName } = type;
  const template = Object.fromEntries(
    fields.map((field) => [field.name, field.presence ? null : getDefaultValue(field.type)]),
  );
  const collections = fields.filter(({ shape }) => shape !== "single").map(({ name }) => name);
  const maps = fields.filter(({ shape }) => shape === "map").map(({ name }) => name);
  const hasInheritedName = fields.some(({ name }) => name in {});
  const unwrap = createUnwrapper(type);
  const fieldReaders: (ReadField | undefined)[] = [];

  function skipField(reader: protobuf.Reader, tag: number): void {
    const field = fields.find(({ number }) => number === tag >>> 3);
    if (field)
      throw new Error(
        `${fullName}.${field.name} has another type in the response than in the schema: wire type ${tag & 7}`,
      );
    reader.skipType(tag & 7);
  }

  const read: ReadFields = (reader, end) => {
    // A spread is five times slower in V8, but assignment would go to the prototype for a name such as `__proto__`.
    const message: Message = hasInheritedName ? { ...template } : Object.assign({}, template);
    for (let index = 0; index < collections.length; index++) message[collections[index]] = [];
    while (reader.pos < end) {
      const tag = reader.uint32();
      const readField = fieldReaders[tag];
      if (readField) readField(reader, message);
      else if ((tag & 7) === END_GROUP) break;
      else skipField(reader, tag);
    }
    if (reader.pos > end) throw new Error(`a field runs past the end of ${fullName}`);
    for (const name of maps)
      message[name] = Object.fromEntries((message[name] as Message[]).map(({ key, value }) => [key, value]));
    return unwrap ? unwrap(message) : message;
  };

  // Cached before its fields' readers are created, since the type may be recursive.
  readers.set(type, read);
  for (const field of fields)
    for (const [wireType, readField] of createFieldReaders(field))
      fieldReaders[field.number * 8 + wireType] = readField;
  return read;
}

export function decodeProtobuf(root: MessageType, bytes: Uint8Array): Message {
  return getMessageReader(root)(new protobuf.Reader(bytes), bytes.length) as Message;
}
