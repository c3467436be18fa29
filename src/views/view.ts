// A view is a smaller document that a route's owner derives from the origin's. docs/views.md has the rules.

import { createHash } from "node:crypto";
import { getErrorMessage, WireshiftError } from "../errors.ts";
import { isContainer } from "../json/value.ts";
import { parsePath, type Segment } from "./path.ts";

export interface ViewOptions {
  /** The paths to include. Everything else is dropped. */
  keep?: readonly string[];
  /** The paths to exclude. */
  drop?: readonly string[];
  /** Decimal places for the numbers at or under each path. */
  round?: Readonly<Record<string, number>>;
}

export interface Rule {
  action: "keep" | "drop" | "round";
  path: string;
  segments: Segment[];
  places: number;
}

export interface View {
  name: string;
  /** Rounding rules are in ascending order of precedence. */
  rules: Rule[];
  /** A hash of the rules, for the keys of cache entries. */
  fingerprint: string;
}

/** A double keeps 15 digits. */
const MAX_PLACES = 15;
/** The route compiles `schema`. */
const OPTION_NAMES = ["keep", "drop", "round", "schema"];

const isRecord = (value: unknown): boolean => isContainer(value) && !Array.isArray(value);
const countWildcards = ({ segments }: Rule): number => segments.filter((segment) => segment === "*").length;
const comparePrecedence = (a: Rule, b: Rule): number =>
  a.segments.length - b.segments.length || countWildcards(b) - countWildcards(a) || a.places - b.places;

/** Throws a "config" error that names the view, and the option or path that is wrong. */
export function compileView(name: string, options: ViewOptions): View {
  function throwConfigError(problem: string): never {
    throw new WireshiftError("config", `view ${JSON.stringify(name)}: ${problem}`);
  }

  function compileRule(action: Rule["action"], path: string, places = 0): Rule {
    try {
      return { action, path, segments: parsePath(path), places };
    } catch (error) {
      return throwConfigError(`${action} has the path ${path}, but ${getErrorMessage(error)}`);
    }
  }

  // The name is used in URLs, cache keys and headers.
  if (!/^[\w-]{1,64}$/.test(name)) throwConfigError("a name is 1 to 64 letters, digits, hyphens or underscores");
  if (!isRecord(options)) throwConfigError("it must be an object with keep, drop or round");
  const unknownOption = Object.keys(options).find((option) => !OPTION_NAMES.includes(option));
  if (unknownOption !== undefined)
    throwConfigError(`there is no option ${unknownOption}; the options are ${OPTION_NAMES.join(", ")}`);
  if (Object.values(options).every((value) => value === undefined)) throwConfigError("it needs keep, drop or round");
  if (options.keep !== undefined && options.drop !== undefined) throwConfigError("it takes keep or drop, not both");

  const action = options.keep === undefined ? "drop" : "keep";
  const { [action]: paths = [], round = {} } = options;
  if (!Array.isArray(paths) || paths.some((path) => typeof path !== "string"))
    throwConfigError(`${action} must be a list of paths, such as ["$[*].id"]`);
  if (action === "keep" && paths.length === 0) throwConfigError("keep needs at least one path");
  if (action === "drop" && paths.includes("$")) throwConfigError("drop has the path $, which is the whole document");
  if (!isRecord(round)) throwConfigError('round must give decimal places by path, such as { "$[*].price": 2 }');
  const roundingRules = Object.entries(round).map(([path, places]) =>
    Number.isInteger(places) && places >= 0 && places <= MAX_PLACES
      ? compileRule("round", path, places)
      : throwConfigError(`round needs a whole number of decimal places from 0 to ${MAX_PLACES} for ${path}`),
  );

  const rules = [...paths.map((path) => compileRule(action, path)), ...roundingRules.sort(comparePrecedence)];
  const canonicalRules = rules.map((rule) => JSON.stringify([rule.action, rule.segments, rule.places])).sort();
  return { name, rules, fingerprint: createHash("sha256").update(canonicalRules.join()).digest("hex").slice(0, 16) };
}
