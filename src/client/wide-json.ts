// `JSON.parse`, but an integer beyond 2^53 is an exact bigint.

import type { JsonValue } from "../json/value.ts";
import { WIDE_INTEGER } from "../json/wide-integers.ts";

/** Turns each match of `WIDE_INTEGER` outside a string into a string. The proxy's `quoteNumbers` is larger to bundle. */
function quoteIntegers(text: string, prefix: string): string {
  let offset = 0;
  let isInString = false;
  return text.replace(WIDE_INTEGER, (match, matchOffset) => {
    while (offset < matchOffset) {
      const code = text.charCodeAt(offset++);
      if (code === 0x5c /* backslash */) offset++;
      if (code === 0x22 /* quote */) isInString = !isInString;
    }
    const integer = match.slice(1);
    return isInString || Number.isSafeInteger(+integer) ? match : `${match[0]}"${prefix}${integer}"`;
  });
}

function reviveIntegers(container: Record<string, unknown>, prefix: string): void {
  for (const key of Array.isArray(container) ? container.keys() : Object.keys(container)) {
    const value = container[key];
    if (value && typeof value === "object") reviveIntegers(value as Record<string, unknown>, prefix);
    else if (typeof value === "string" && value.startsWith(prefix)) container[key] = BigInt(value.slice(prefix.length));
  }
}

export function parseWideText(text: string): JsonValue {
  // Marks the strings that were integers. React Native has no `crypto`.
  const prefix = `\x7f${Math.random()}:`;
  // The search needs an array around the document. Parsed without it, text such as `1,2` stays malformed.
  const documents = [JSON.parse(quoteIntegers(`[${text}]`, prefix).slice(1, -1))];
  reviveIntegers(documents as never, prefix);
  return documents[0];
}

export const parseWideJson = (bytes: Uint8Array): JsonValue =>
  parseWideText(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
