import type { Step } from "../../errors.ts";

/** The path step that matches every index of an array, or every key of a map. */
export const WILDCARD = -1;

/** Paths are stored as hashes. Colliding paths share a dictionary, which affects only the output size. */
export function extendPath(parent: number, step: Step): number {
  const text = String(step);
  let hash = Math.imul(parent + 1, 0x9e3779b1);
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash;
}
