// `JSON.parse` rounds integers beyond 2^53.

import { quoteNumbers } from "./quote.ts";

/**
 * Matches an integer of 16 to 309 digits and the character before it. 2^53 has 16 digits, and more than 309 overflow a
 * double. V8 searches faster when the first `\d` are unrolled.
 */
export const WIDE_INTEGER: RegExp = /[\t\n\r ,:[]-?[1-9]\d\d\d\d\d\d\d{9,302}(?=[\t\n\r ]*[,\]}])/g;

export function quoteWideIntegers(text: string, marker: string): string {
  const spans: number[] = [];
  for (let match = WIDE_INTEGER.exec(text); match; match = WIDE_INTEGER.exec(text)) {
    spans.push(match.index + 1, WIDE_INTEGER.lastIndex);
  }
  return quoteNumbers(text, marker, spans);
}

/** Returns a number if `integer` is safe, else the bigint. */
export function narrowInteger(integer: bigint): number | bigint {
  return integer >= -9007199254740991n && integer <= 9007199254740991n ? Number(integer) : integer;
}
