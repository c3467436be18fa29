// Definitions shared by the patch builder and reader. docs/patches.md is the specification.

import type { Step } from "../errors.ts";

export const PATCH_MEDIA_TYPE = "application/vnd.wireshift.patch";
export const PATCH_VERSION = 1;
/** The syntax of a `Wireshift-Version`. No other value may be written into an `Accept` header. */
export const VERSION_ID: RegExp = /^[\w-]{1,22}$/;

/** Maps a column of old values to as many new ones. Each edit reads its data from the patch's next columns. */
export type Edit =
  | [action: "set"]
  | [action: "add", scale: number]
  | [action: "digits"]
  | [action: "text"]
  | [action: "split", chosen: Edit, others: Edit]
  | [action: "fields", ...fields: Field[]]
  | [action: "lists" | "objects", rearranged: 0 | 1, changed?: Edit];

/** A sparse field changes only in the rows that its first column lists. */
export type Field = [step: Step, sparse: 0 | 1, edit: Edit];

/** `guard` is a hash of the old values that the edit replaces. There is no edit if the documents are equal. */
export type Head = [version: number, base: string, next: string, guard: number, edit?: Edit];

/** The guard also covers each item of an edited array whose index is a multiple of this. */
export const GUARD_STRIDE = 1024;

/** A `scale` of 0 adds the doubles unscaled. */
export const applyDifference = (old: number, difference: number, scale: number): number =>
  scale === 0 ? old + difference : (Math.round(old * scale) + difference) / scale;

/** A double holds every integer of this many digits. */
const MAX_DIGITS = 15;
const ZERO = 0x30;

/** Returns the last `MAX_DIGITS` digits of `text` as one integer, ignoring other characters. */
export function extractDigits(text: string): number {
  let integer = 0;
  for (let index = text.length - 1, count = 0, weight = 1; index >= 0 && count < MAX_DIGITS; index--) {
    const digit = text.charCodeAt(index) ^ ZERO;
    if (digit > 9) continue;
    integer += digit * weight;
    weight *= 10;
    count++;
  }
  return integer;
}

/** Replaces the digits that `digitsOf` reads with those of `integer`. */
export function replaceDigits(text: string, integer: number): string {
  let tail = "";
  let index = text.length;
  for (let rest = integer, count = 0; index > 0 && count < MAX_DIGITS;) {
    if ((text.charCodeAt(--index) ^ ZERO) > 9) tail = text[index] + tail;
    else {
      tail = (rest % 10) + tail;
      rest = Math.floor(rest / 10);
      count++;
    }
  }
  return text.slice(0, index) + tail;
}
