// Serializes parsed JSON. Only a view needs this: any other JSON response is the origin's own bytes.

import { Buffer } from "node:buffer";
import { mismatch, type Step } from "../errors.ts";
import { describeKind, type JsonSink, type JsonValue, visitMembers } from "./value.ts";
import { WholeFloat } from "./whole-floats.ts";

const { rawJSON } = JSON as unknown as { rawJSON(text: string): JsonValue };

/** Formats `value` so that every parser reads a float. JavaScript prints 2.0, -0 and 1e20 as integers. */
export function formatFloat(value: number): string {
  if (!Number.isInteger(value)) return String(value);
  return Number.isSafeInteger(value) ? `${Object.is(value, -0) ? "-0" : value}.0` : value.toExponential();
}

/** Returns raw JSON for a number that `JSON.stringify` would reject or change. A container is updated in place. */
function toRawNumber(value: JsonValue): JsonValue | undefined {
  if (typeof value === "number") {
    if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return Object.is(value, -0) ? rawJSON("-0") : undefined;
    if (!Number.isFinite(value)) throw mismatch("a finite number", describeKind(value));
    return rawJSON(formatFloat(value));
  }
  if (typeof value === "bigint") return rawJSON(String(value));
  if (value instanceof WholeFloat) return rawJSON(formatFloat(value.value));
  if (typeof value === "object" && value !== null) visitMembers(value, 0, toRawNumber);
  return undefined;
}

/** Returns the compact JSON of `value`, which it may modify. */
export const printJson = (value: JsonValue): string => JSON.stringify(toRawNumber(value) ?? value);

/** Writes compact JSON. Integers of any length, -0 and lone surrogates are kept, and a float stays a float. */
export function createJsonPrinter(emit: (bytes: Uint8Array) => void): JsonSink {
  const closingBrackets: string[] = [];
  let isFirst = true;
  const write = (text: string): void => emit(Buffer.from(text));

  function beginMember(key: Step | undefined, opening: string): void {
    const text = `${isFirst ? "" : ","}${typeof key === "string" ? `${JSON.stringify(key)}:` : ""}${opening}`;
    if (text) write(text);
    isFirst = false;
  }

  return {
    keepsFloats: true,
    open(container, step) {
      beginMember(step, container === "list" ? "[" : "{");
      closingBrackets.push(container === "list" ? "]" : "}");
      isFirst = true;
    },
    batch({ members, offset }) {
      if (closingBrackets.length === 0) {
        write(printJson((members as JsonValue[])[0]));
      } else {
        visitMembers(members, offset, toRawNumber);
        beginMember(undefined, "");
        emit(Buffer.from(JSON.stringify(members)).subarray(1, -1));
      }
    },
    text(key) {
      beginMember(key, '"');
      return { write: (chunk) => write(JSON.stringify(chunk).slice(1, -1)), end: () => write('"') };
    },
    close() {
      write(closingBrackets.pop() as string);
      isFirst = false;
    },
    end() {},
  };
}
