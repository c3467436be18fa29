// The subset of JSONPath (RFC 9535) that can be evaluated on a stream: names, indices and wildcards.

import type { Step } from "../errors.ts";

/** The steps that one segment selects, or "*" for every member. */
export type Segment = Step[] | "*";

const NAME = String.raw`[A-Za-z_\P{ASCII}][\w\P{ASCII}]*`;
const PLAIN_NAME = new RegExp(`^${NAME}$`, "u");
const START = new RegExp(String.raw`[ \t\r\n]*(?:\.(\*|${NAME})|\[)`, "uy");
const SELECTOR = /[ \t\r\n]*(\*|0|[1-9]\d{0,14}|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')[ \t\r\n]*([,\]])/y;

const UNSUPPORTED_SYNTAX: [rest: RegExp, reason: string][] = [
  [/^\s*\.\./, "descendants (..) are not supported: name each level, or use *"],
  [/^\s*\?/, "filters are not supported"],
  [/^\s*-?\d*\s*:/, "slices are not supported: list the indices, as in [0,1,2]"],
  [/^\s*-\d/, "an index cannot count from the end, because the length of a streamed list is unknown"],
];

function throwSyntaxError(text: string, offset: number): never {
  const reason = UNSUPPORTED_SYNTAX.find(([rest]) => rest.test(text.slice(offset)))?.[1];
  throw new SyntaxError(reason ?? `expected .name, ["name"], [0] or [*] at character ${offset + 1}`);
}

/** A single-quoted name has the escapes of a JSON string, with the two quote characters swapped. */
function parseQuotedName(literal: string): string {
  const swapQuote = (match: string): string => ({ "\\'": "'", '"': '\\"' })[match] ?? match;
  try {
    return JSON.parse(literal[0] === '"' ? literal : `"${literal.slice(1, -1).replace(/\\.|"/g, swapQuote)}"`);
  } catch {
    throw new SyntaxError(`${literal} has a control character or a broken escape`);
  }
}

/** Throws a SyntaxError that gives the reason. */
export function parsePath(text: string): Segment[] {
  if (text[0] !== "$") throw new SyntaxError("a path starts with $");
  let offset = 1;
  function consume(pattern: RegExp): RegExpExecArray {
    pattern.lastIndex = offset;
    const match = pattern.exec(text) ?? throwSyntaxError(text, offset);
    offset = pattern.lastIndex;
    return match;
  }

  const segments: Segment[] = [];
  while (offset < text.length) {
    const [, name] = consume(START);
    const selectors = name ? [name === "*" ? name : `"${name}"`] : [];
    for (let isClosed = Boolean(name); !isClosed;) {
      const [, selector, delimiter] = consume(SELECTOR);
      selectors.push(selector);
      isClosed = delimiter === "]";
    }
    const steps = selectors
      .filter((selector) => selector !== "*")
      .map((selector) => (/^\d/.test(selector) ? +selector : parseQuotedName(selector)));
    segments.push(steps.length < selectors.length ? "*" : steps);
  }
  return segments;
}

export const formatKeySegment = (key: string): string =>
  PLAIN_NAME.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
