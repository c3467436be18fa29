// Names the cause of a syntax error. `JSON.parse`'s own message quotes the text, which may be private.

import { WireshiftError } from "../errors.ts";

const CAUSES: [pattern: RegExp, cause: string][] = [
  [/^(NaN|Infinity)/, "NaN or Infinity, which JSON cannot hold"],
  [/^(\xff\xfe|\xfe\xff)/, "UTF-16, where JSON must be UTF-8"],
  [/^,\s*[\]}]/, "a trailing comma"],
  [/^\/[/*]/, "a comment"],
  [/^'/, "a string in single quotes"],
  [/^[<`]/, "HTML or other markup"],
  [/^[^\s\deE.+,:"[\]{}-]/, "text outside quotes"],
];

/** Strings and keywords, complete or truncated, are matched only to skip them. */
const TOKENS = /"(?:[^"\\]|\\.)*"?|true|false|null|[a-z]{1,4}$|(,\s*[\]}]|[^\s\deE.+,:[\]{}-].{0,7})/gs;

export function createMalformedError(cause: string, position: number): WireshiftError {
  return new WireshiftError("malformed", `the body is not valid JSON: ${cause} (at or after byte ${position})`);
}

/** `invalidText` starts at the syntax error, and is decoded as Latin-1. */
export function findCause(invalidText: string): string {
  return CAUSES.find(([pattern]) => pattern.test(invalidText))?.[1] ?? "a syntax error";
}

/** `text` is decoded as Latin-1, and starts outside any string, at byte `position` of the document. */
export function diagnoseSyntaxError(text: string, position: number): WireshiftError {
  for (const { 1: invalidText, index } of text.matchAll(TOKENS)) {
    if (invalidText) return createMalformedError(findCause(invalidText), position + index);
  }
  return createMalformedError(findCause(""), position);
}
