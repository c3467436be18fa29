// Counts mismatches by path pattern, in which every array index and map key is `[*]`.

import { formatStep, type Mismatch, type Step } from "../../errors.ts";
import type { PathTracker } from "../../json/visitor.ts";

/** Bounds memory when a map is validated as a message, where each unknown key would create a group. */
export const MAX_GROUPS = 1000;

interface MismatchGroup {
  /** Such as `$.rows[*].price`. */
  pattern: string;
  first: Mismatch;
  count: number;
  /** Undefined if it is a mismatch in every typed format. */
  formats?: string[];
}

export class MismatchCounter implements PathTracker {
  readonly groups = new Map<string, MismatchGroup>();
  /** Mismatches beyond `MAX_GROUPS`. */
  ungroupedCount = 0;
  readonly #steps: Step[] = [];
  readonly #inCollection: boolean[] = [];

  enter(step: Step, inCollection: boolean): void {
    this.#steps.push(step);
    this.#inCollection.push(inCollection);
  }

  leave(): void {
    this.#steps.pop();
    this.#inCollection.pop();
  }

  get pattern(): string {
    return `$${this.#steps.map((step, index) => (this.#inCollection[index] ? "[*]" : formatStep(step))).join("")}`;
  }

  /** `path` is relative to the value being visited. */
  add({ path, expected, found }: Mismatch, formats?: string[]): void {
    const { pattern } = this;
    const key = `${pattern} ${expected} ${found}`;
    const group = this.groups.get(key);
    if (group) group.count++;
    else if (this.groups.size >= MAX_GROUPS) this.ungroupedCount++;
    else {
      const first = { path: `$${this.#steps.map(formatStep).join("")}${path.slice(1)}`, expected, found };
      this.groups.set(key, { pattern, first, count: 1, formats });
    }
  }
}
