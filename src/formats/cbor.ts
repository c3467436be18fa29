import { Buffer } from "node:buffer";
import { addExtension, Encoder } from "cbor-x/encode";
import type { Container, JsonObject, JsonValue } from "../json/value.ts";
import { WholeFloat } from "../json/whole-floats.ts";
import type { PlainFormat } from "./format.ts";
import { createLengthPrefixedEncoder } from "./length-prefixed.ts";

/** Up to this output size, every array and map has a definite length, which some decoders require. */
const MAX_DEFINITE_BYTES = 4 * 1024 * 1024;
/** cbor-x reserves up to twelve bytes per character of a string, in a buffer that it never frees. */
const LONG_STRING_LENGTH = 64 * 1024;

const MAJOR_TYPE = { text: 0x60, list: 0x80, object: 0xa0 };
const INDEFINITE = 0x1f;
const BREAK = 0xff;

// Without these options cbor-x writes its own record tags, and two-byte counts on small maps.
const libraryEncoder = new Encoder({ useRecords: false, variableMapSize: true });

// cbor-x documents neither that an extension may have no tag, nor that it reads this option anew for each number. The
// version is pinned, and the tests give the bytes.
addExtension({
  Class: WholeFloat,
  encode(this: { alwaysUseFloat: boolean }, { value }: WholeFloat, write: (value: number) => void) {
    this.alwaysUseFloat = true;
    write(value);
    this.alwaysUseFloat = false;
  },
} as never);

/** The library returns a view of a buffer that all requests share. */
const encodeWithLibrary = (value: JsonValue): Uint8Array => new Uint8Array(libraryEncoder.encode(value));

/** A header is an unsigned integer under another major type. */
function encodeHeader(kind: Container | "text", count: number): Uint8Array {
  const bytes = encodeWithLibrary(count);
  bytes[0] |= MAJOR_TYPE[kind];
  return bytes;
}

/**
 * Prepares `value` in place for cbor-x, which would write an integer past 32 bits as a float, and -0 as the integer 0.
 * Returns undefined if `value` contains a long string.
 */
function prepareValue(value: JsonValue): JsonValue | undefined {
  if (typeof value === "string") return value.length < LONG_STRING_LENGTH ? value : undefined;
  if (typeof value === "number") {
    if (value >= -(2 ** 32) && value < 2 ** 32) return Object.is(value, -0) ? new WholeFloat(value) : value;
    return Number.isSafeInteger(value) ? BigInt(value) : value;
  }
  if (typeof value !== "object" || value === null || value instanceof WholeFloat) return value;
  return (Array.isArray(value) ? prepareArray(value) : prepareObject(value)) ? value : undefined;
}

function prepareArray(array: JsonValue[]): boolean {
  for (let index = 0; index < array.length; index++) {
    const member = prepareValue(array[index]);
    if (member === undefined) return false;
    if (typeof member !== "number" && member !== array[index]) array[index] = member;
  }
  return true;
}

function prepareObject(object: JsonObject): boolean {
  for (const key in object) {
    const member = prepareValue(object[key]);
    if (member === undefined || key.length >= LONG_STRING_LENGTH) return false;
    if (typeof member !== "number" && member !== object[key]) object[key] = member;
  }
  return true;
}

/** Encodes `value` with the library, except for long strings and the headers of the containers around them. */
function encodeChunks(value: JsonValue): Uint8Array[] {
  const prepared = prepareValue(value);
  if (prepared !== undefined) return [encodeWithLibrary(prepared)];
  if (typeof value === "string") return [encodeHeader("text", Buffer.byteLength(value)), Buffer.from(value)];
  if (Array.isArray(value)) return [encodeHeader("list", value.length), ...value.flatMap(encodeChunks)];
  const entries = Object.entries(value as JsonObject);
  return [encodeHeader("object", entries.length), ...entries.flat().flatMap(encodeChunks)];
}

function encode(value: JsonValue): Uint8Array {
  const chunks = encodeChunks(value);
  return chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
}

export const cbor: PlainFormat = {
  kind: "plain",
  name: "cbor",
  mediaTypes: ["application/cbor"],
  buffersOutput: false,
  createEncoder(emit) {
    const indefinite = {
      thresholdBytes: MAX_DEFINITE_BYTES,
      encodeHeader: (container: Container) => Uint8Array.of(MAJOR_TYPE[container] | INDEFINITE),
      footer: Uint8Array.of(BREAK),
    };
    return createLengthPrefixedEncoder({ name: "CBOR", encode, encodeHeader, indefinite }, emit);
  },
};
