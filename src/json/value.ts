import { prependErrorPath, type Step } from "../errors.ts";

/** What `JSON.parse` gives, except that an integer beyond 2^53 is an exact bigint. */
export type JsonValue = null | boolean | number | bigint | string | JsonValue[] | JsonObject;
export interface JsonObject {
  [key: string]: JsonValue;
}

export type Container = "list" | "object";

/** Consecutive members of the innermost open container. The sink owns them and may change them. */
export interface Batch {
  members: JsonValue[] | JsonObject;
  /** The number of earlier members in the container. */
  offset: number;
  count: number;
  textBytes: number;
  /** The estimated heap size of `members`, distinct keys included. */
  heapBytes: number;
  /** False when there is certainly no lone surrogate, overflowed number or integer past 64 bits. */
  needsValidation: boolean;
}

/** Receives one long string. No chunk ends inside a character. */
export interface TextSink {
  write(chunk: string): void;
  /** `textBytes` is the size of the string's JSON text. */
  end(textBytes: number): void;
}

/**
 * Receives a document in order. A container too large for one batch arrives as `open`, batches and `close`; any other
 * value arrives whole, as a member. The document is the only member of an implicit outer array that is never opened.
 */
export interface JsonSink {
  /** `step` is the container's key or index in its parent, and undefined for the document. */
  open(container: Container, step: Step | undefined): void;
  batch(batch: Batch): void;
  close(): void;
  /** The whole document was well-formed. */
  end(): void;
  /** Requests a `WholeFloat` for a number such as `2.0`. */
  keepsFloats?: boolean;
  /**
   * If defined, receives a string too long for a batch in chunks, so that it is never whole in memory. The string is
   * member number `offset` of the innermost open container. `key` is undefined in an array.
   */
  text?(key: string | undefined, offset: number): TextSink;
}

/** Plain assignment would treat `__proto__` as the prototype. */
export function setKey(object: JsonObject, key: string, value: JsonValue): void {
  if (key === "__proto__")
    Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
  else object[key] = value;
}

export const isContainer = (value: unknown): value is object => typeof value === "object" && value !== null;

/**
 * Calls `visit` for each member, and replaces the member if it returns a value. A mismatch that it throws gets the
 * member's key, or its index counted from `offset`, in its path.
 */
export function visitMembers(
  members: Batch["members"],
  offset: number,
  visit: (value: JsonValue, step: Step) => JsonValue | undefined,
): void {
  let step: Step = offset;
  try {
    if (Array.isArray(members)) {
      for (let index = 0; index < members.length; index++, step++) {
        const replacement = visit(members[index], step);
        if (replacement !== undefined) members[index] = replacement;
      }
    } else {
      for (step in members) {
        const replacement = visit(members[step], step);
        if (replacement !== undefined) members[step] = replacement;
      }
    }
  } catch (error) {
    throw prependErrorPath(error, step);
  }
}

/** Describes the type of `value` for an error message, without disclosing the value. */
export function describeKind(value: JsonValue | undefined): string {
  if (value === undefined) return "nothing";
  if (value === null) return "null";
  if (Array.isArray(value)) return "a list";
  if (typeof value === "object") return "an object";
  if (typeof value === "bigint" || Number.isSafeInteger(value)) return "an integer";
  if (typeof value !== "number") return `a ${typeof value}`;
  return Number.isFinite(value) ? "a floating-point number" : "a number that overflows";
}

const MIN_INT64 = -(2n ** 63n);
const MAX_UINT64 = 2n ** 64n - 1n;

export function fits64Bits(value: bigint): boolean {
  return value >= MIN_INT64 && value <= MAX_UINT64;
}
