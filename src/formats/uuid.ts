import { createEncodingError } from "../schema/encoding-error.ts";
import type { Field } from "../schema/model.ts";
import type { ValueCheck } from "./format.ts";

export const UUID_BYTES = 16;

const BYTE_OFFSETS = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
const DASH_OFFSETS = [8, 13, 18, 23];
const NIBBLES = Int8Array.from({ length: 128 }, (_, code) => "0123456789abcdef".indexOf(String.fromCharCode(code)));

/** Writes a UUID's bytes in text order. Upper case or missing dashes would not round-trip, so they are a mismatch. */
export function writeUuid(field: Field, text: string, target: Uint8Array, offset: number): void {
  let isValid = text.length === 36;
  for (let index = 0; isValid && index < DASH_OFFSETS.length; index++)
    isValid = text.charCodeAt(DASH_OFFSETS[index]) === 0x2d;
  for (let index = 0; isValid && index < UUID_BYTES; index++) {
    const position = BYTE_OFFSETS[index];
    const byte = ((NIBBLES[text.charCodeAt(position)] ?? -1) << 4) | (NIBBLES[text.charCodeAt(position + 1)] ?? -1);
    target[offset + index] = byte;
    isValid = byte >= 0;
  }
  if (!isValid) throw createEncodingError(field, text, "a lower-case UUID with dashes", "other text");
}

const scratch = new Uint8Array(UUID_BYTES);

export const createUuidCheck = (field: Field): ValueCheck | undefined =>
  field.uuid ? (text: string) => writeUuid(field, text, scratch, 0) : undefined;
