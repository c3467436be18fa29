// Definitions that the encoder and the decoder share. docs/columns.md is the specification.

export const MEDIA_TYPE = "application/vnd.wireshift.columns";
export const VERSION = 1;
/** "WSC" and the version, as a little-endian word. */
export const SIGNATURE: number = 0x435357 | (VERSION << 24);

/** A group starts with four words: the signature, its checksum, and the lengths of its directory and its data. */
export const GROUP_HEADER_BYTES = 16;

/** A column's index in the directory of its group. */
export type ColumnId = number;

export type ColumnKind =
  | "json"
  | "same"
  | "int"
  | "decimal"
  | "double"
  | "wide"
  | "text"
  | "pattern"
  | "numeral"
  | "splice"
  | "dict"
  | "mixed"
  | "list"
  | "row"
  | "record"
  | "map";

/** A column's directory entry. `size` is its byte length in the group's data section. */
export type DirectoryEntry = [kind: ColumnKind, count: number, size: number, ...parameters: unknown[]];

/** Tells the decoder where a group's columns go in the document. */
export type Instruction =
  | [action: "add", values: ColumnId, keys?: ColumnId]
  | [action: "open", empty: [] | Record<string, never>, key?: string]
  | [action: "close"];

/**
 * Brotli has no checksum, and a corrupt column would decode to other values. Each step is invertible, so a change to any
 * one word is detected. Seeding with the `previous` group's checksum detects a lost or repeated group.
 * Bytes after the last whole word are ignored.
 */
export function computeChecksum(bytes: Uint8Array, previous: number): number {
  const words = new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length >>> 2);
  let sum = previous;
  for (let index = 0; index < words.length; index++) {
    sum = Math.imul(sum ^ words[index], 0x9e3779b1);
    sum ^= sum >>> 15;
  }
  return sum;
}

/** Parsed, because `10 ** n` need not be exact. */
export const getPowerOfTen = (exponent: number): number => Number(`1e${exponent}`);
