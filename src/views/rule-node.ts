import type { Step } from "../errors.ts";
import type { Rule } from "./view.ts";

/**
 * The effect of a view on all values that match the same rules, such as the third item of every row. A node is created
 * when a document first reaches it, so its rules are evaluated once, and a path without a node is unmatched.
 */
export class RuleNode {
  /** At an "ancestor" of a `keep` path, arrays, objects and nulls are kept, and other values are dropped. */
  readonly disposition: "keep" | "drop" | "ancestor";
  readonly rounding: Rule | undefined;
  /** Whether rounding applies here, or any rule to a descendant. */
  readonly hasRules: boolean;
  readonly #pendingRules: Rule[];
  readonly #depth: number;
  readonly #unmatched: Set<Rule>;
  /** The children that a rule names by key or index. Null until the document reaches that child. */
  readonly #namedChildren = new Map<Step, RuleNode | null>();
  #defaultChild: RuleNode | undefined;
  #hasRounded = false;

  /** The leading segments of `rules` match this node. Each rule is deleted from `unmatched` when it fully matches. */
  constructor(rules: Rule[], unmatched: Set<Rule>, parent?: RuleNode) {
    const depth = parent ? parent.#depth + 1 : 0;
    const completedRules = rules.filter(({ segments }) => segments.length === depth);
    const selectingRules = completedRules.filter(({ action }) => action !== "round");
    for (const rule of selectingRules) unmatched.delete(rule);
    const hasKeepRule = rules.some(({ action }) => action === "keep");
    if (selectingRules.length > 0) this.disposition = hasKeepRule ? "keep" : "drop";
    else if (parent && parent.disposition !== "ancestor") this.disposition = parent.disposition;
    else this.disposition = hasKeepRule ? "ancestor" : parent ? "drop" : "keep";

    const isDropped = this.disposition === "drop";
    this.rounding = isDropped
      ? undefined
      : (completedRules.findLast(({ action }) => action === "round") ?? parent?.rounding);
    this.#pendingRules = rules.filter(
      ({ action, segments }) => segments.length > depth && !(isDropped && action === "round"),
    );
    this.hasRules = this.#pendingRules.length > 0 || this.rounding !== undefined;
    this.#depth = depth;
    this.#unmatched = unmatched;
    for (const { segments } of this.#pendingRules) {
      const segment = segments[depth];
      if (segment !== "*") for (const step of segment) this.#namedChildren.set(step, null);
    }
  }

  getChild(step: Step): RuleNode {
    const namedChild = this.#namedChildren.size === 0 ? undefined : this.#namedChildren.get(step);
    if (namedChild) return namedChild;
    if (namedChild === undefined && this.#defaultChild) return this.#defaultChild;
    const matchesStep = ({ segments }: Rule): boolean => {
      const segment = segments[this.#depth];
      return segment === "*" || segment.includes(step);
    };
    const child = new RuleNode(this.#pendingRules.filter(matchesStep), this.#unmatched, this);
    if (namedChild === null) this.#namedChildren.set(step, child);
    else this.#defaultChild = child;
    return child;
  }

  /** Returns the decimal places for a number at this node, and marks the rounding rule as matched. */
  getDecimalPlaces(): number | undefined {
    if (!this.#hasRounded && this.rounding) this.#unmatched.delete(this.rounding);
    this.#hasRounded = true;
    return this.rounding?.places;
  }
}
