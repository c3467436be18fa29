// Validates each option's name and type at run time, for callers without TypeScript.

import * as v from "valibot";
import { formatStep, type Step, WireshiftError } from "../errors.ts";
import { formats } from "../formats/registry.ts";
import type { CorsOptions, ProxyOptions, RouteOptions, SchemaOptions } from "./options.ts";

export const createOptionError = (name: string, problem: string): WireshiftError =>
  new WireshiftError("config", `bad option ${name}: ${problem}`);

type Validator = v.GenericSchema;

const isObject = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const isFunction = (value: unknown): boolean => typeof value === "function";
const mustBe = (expected: string, test: (value: unknown) => boolean): Validator =>
  v.custom(test, `it must be ${expected}`);
const mustMatch = (expected: string, pattern: RegExp): Validator =>
  mustBe(expected, (value) => typeof value === "string" && pattern.test(value));
const mustBeOneOf = (...choices: unknown[]): Validator =>
  mustBe(`one of ${choices.map((choice) => JSON.stringify(choice)).join(", ")}`, (value) => choices.includes(value));
const mustBeArray = (item: Validator): Validator => v.array(item, "it must be a list");
const mustBeRecord = (item: Validator): Validator =>
  v.pipe(mustBe("an object", isObject), v.record(v.string(), item) as Validator);

function mustBeOptions<T>(required: (keyof T)[], validators: Record<keyof T, Validator>): Validator {
  const entries = Object.entries<Validator>(validators).map(([name, validator]) => [
    name,
    required.includes(name as keyof T) ? validator : v.optional(validator),
  ]);
  const unknownOption = `there is no such option; there are ${Object.keys(validators).join(", ")}`;
  const object = v.strictObject(Object.fromEntries(entries), ({ expected }) =>
    expected === "never" ? unknownOption : "it is required",
  );
  return v.pipe(mustBe("an object", isObject), object as Validator);
}

const flag = mustBeOneOf(true, false);
const text = mustMatch("text", /\S/);
const seconds = mustBe(
  "a whole number of seconds, 0 or more",
  (value) => Number.isSafeInteger(value) && Number(value) >= 0,
);
const positive = mustBe("a number above 0", (value) => Number.isFinite(value) && Number(value) > 0);
const path = mustMatch('a path that starts with "/"', /^\/[^#]*$/);
const ONE_URL = "one URL, not a pattern: list each URL, or give `warm` a function that lists them (a real * is %2A)";
const warmPaths = mustBeArray(v.pipe(path, mustMatch(ONE_URL, /^[^*]*$/)));
const formatNames = mustBeArray(mustBeOneOf(...formats.map(({ name }) => name)));
const protoText = mustMatch(
  "the text of a .proto file, not its path (import it under a Text rule in wrangler.toml)",
  /[{;]/,
);
const isWebOrigin = (value: unknown): boolean =>
  typeof value === "string" && URL.parse(value)?.href.replace(/\/$/, "") === value && !/\/\/.*\//.test(value);
const webOrigin = mustBe('a web origin such as "https://app.example", with no path', isWebOrigin);

const schema = mustBeOptions<SchemaOptions>(["proto", "message"], {
  proto: protoText,
  message: text,
  imports: mustBeRecord(protoText),
  unknownFields: mustBeOneOf("mismatch", "drop"),
  nulls: mustBeOneOf("mismatch", "default"),
  publish: flag,
});

const cors = mustBeOptions<CorsOptions>(["origin"], {
  origin: v.lazy((value) => (value === "*" ? text : Array.isArray(value) ? mustBeArray(webOrigin) : webOrigin)),
  credentials: flag,
  allowHeaders: mustBeArray(text),
  allowMethods: mustBeArray(text),
  exposeHeaders: mustBeArray(text),
  maxAge: seconds,
});

const route = mustBeOptions<RouteOptions>(["path"], {
  path: v.lazy((value) => (value === "*" ? text : path)),
  methods: v.pipe(
    mustBeArray(mustMatch('a method such as "GET"', /^[A-Za-z-]+$/)),
    mustBe("a list of at least one method", (list) => String(list) !== ""),
  ),
  safeMethods: mustBeArray(mustMatch('a method such as "POST"', /^[A-Za-z-]+$/)),
  graphql: flag,
  schema,
  // `compileView` checks the rest of each view.
  views: mustBeRecord(v.looseObject({ schema: v.optional(schema) }, "it must be an object")),
  requestBodies: v.lazy((value) => (isObject(value) ? mustBeOptions(["message"], { message: text }) : flag)),
  ttl: seconds,
  staleWhileRevalidate: seconds,
  staleIfError: seconds,
  warm: v.lazy((value) => (isFunction(value) ? v.unknown() : warmPaths)),
  warmFormats: formatNames,
  share: mustBe(
    '"auto", "public", "user" or a function',
    (value) => isFunction(value) || ["auto", "public", "user"].includes(value as string),
  ),
  originHeaders: mustBe("a function", isFunction),
  formats: formatNames,
  cors,
  query: v.lazy((value) =>
    Array.isArray(value) ? mustBeArray(text) : mustBeOptions(["ignore"], { ignore: mustBeArray(text) }),
  ),
  deltas: flag,
  timeout: positive,
  maxBodyBytes: positive,
});

const isOrigin = (value: unknown): boolean =>
  typeof value === "string" ||
  value instanceof URL ||
  isFunction(value) ||
  isFunction((value as Partial<Fetcher>)?.fetch);

const proxy = mustBeOptions<ProxyOptions>(["routes"], {
  origin: mustBe("a URL, a service binding or a function", isOrigin),
  routes: mustBeArray(route),
  inspector: flag,
  log: flag,
});

function validate(validator: Validator, value: unknown, name: string): void {
  const [issue] = v.safeParse(validator, value, { abortEarly: true }).issues ?? [];
  if (!issue) return;
  const steps = (issue.path ?? []).map(({ key }) => formatStep(key as Step)).join("");
  throw createOptionError((name + steps).replace(/^\./, "") || "of createProxy", issue.message);
}

export const checkOptions = (options: unknown): void => validate(proxy, options, "");
export const checkWarmPaths = (paths: unknown, name: string): void => validate(warmPaths, paths, name);
