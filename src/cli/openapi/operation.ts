// Finds the response schema of one operation in an OpenAPI file.

import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { getErrorMessage } from "../../errors.ts";
import { createUsageError, withInputName } from "../errors.ts";

/** A JSON Schema or any other object of the description. Its values are not validated. */
export type SpecObject = Record<string, unknown>;

export interface ResponseSchema {
  schema: unknown;
  /** The name of each `$ref` target. */
  names: Map<unknown, string>;
}

const METHODS = /^(get|put|post|delete|options|head|patch|trace)$/;
const MAX_LISTED_OPERATIONS = 20;
/** A `$ref` with a scheme or a host. */
const REMOTE_REF = /^([a-z][\w+.-]*:|[/\\]{2})/i;
const FILE_URL = /^file:\/\/\//;
/** Some descriptions have a file for each schema. */
const MAX_FILES = 20_000;
/** Paths that describe no response. A `$ref` there may be broken, or be example data. */
const EXCLUDED_PATH =
  /^#\/(?!paths(\/|$))|(?<!\/properties)\/(examples?|parameters|requestBody|callbacks|links|headers)$/;

export const isSpecObject = (value: unknown): value is SpecObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);
export const getEntries = (value: unknown): [string, unknown][] => (isSpecObject(value) ? Object.entries(value) : []);
const getProperty = (value: unknown, key: string): unknown => (isSpecObject(value) ? value[key] : undefined);

async function loadDescription(file: string, selector: string, names: ResponseSchema["names"]): Promise<unknown> {
  // Imported lazily: it is slow to load, and only --openapi needs it.
  const { dereference } = await import("@apidevtools/json-schema-ref-parser");
  const isRemote = (value: unknown): boolean => REMOTE_REF.test(String(getProperty(value, "$ref") ?? ""));
  const isOtherOperation = (path: string, value: unknown): boolean =>
    !selector.includes(" /") &&
    /^#\/paths\/[^/]+\/[a-z]+$/.test(path) &&
    getProperty(value, "operationId") !== selector;
  return dereference(pathToFileURL(resolve(file)).href, {
    // A non-file URL resolves to `{}`, so that a remote `$ref` in another operation causes no error.
    resolve: {
      http: false,
      unfetched: { order: 1, canRead: ({ url }: { url: string }) => !FILE_URL.test(url), read: () => "{}" },
    },
    maxExternalDocuments: MAX_FILES,
    dereference: {
      excludedPathMatcher: (path, value) =>
        EXCLUDED_PATH.test(path) || isRemote(value) || isOtherOperation(path, value),
      onDereference: (reference: string, value: unknown) =>
        names.set(value, names.get(value) ?? reference.replace(/.*[/#]|\.(json|ya?ml)$/g, "")),
    },
  }).catch((error) => Promise.reject(createUsageError(getErrorMessage(error))));
}

/** `selector` is an `operationId`, or a method and a path such as `GET /pets`. */
export const loadResponseSchema = (file: string, selector: string): Promise<ResponseSchema> =>
  withInputName(file, () => findResponseSchema(file, selector));

async function findResponseSchema(file: string, selector: string): Promise<ResponseSchema> {
  const names = new Map<unknown, string>();
  const description = await loadDescription(file, selector, names);
  if (!/^3\.[01](\.|$)|^3$/.test(String(getProperty(description, "openapi"))))
    throw createUsageError("expected OpenAPI 3.0 or 3.1, with its version under the key `openapi`");

  const operations = getEntries(getProperty(description, "paths")).flatMap(([path, item]) =>
    getEntries(item)
      .filter(([method]) => METHODS.test(method))
      .map(([method, operation]) => ({ operation, line: `${method.toUpperCase()} ${path}` })),
  );
  const normalized = selector.replace(/^\w+(?= \/)/, (method) => method.toUpperCase());
  const found = operations.find(
    ({ operation, line }) => getProperty(operation, "operationId") === selector || line === normalized,
  );
  if (!found) {
    const choices = operations
      .slice(0, MAX_LISTED_OPERATIONS)
      .map(({ operation, line }) => getProperty(operation, "operationId") ?? line);
    const more =
      operations.length > MAX_LISTED_OPERATIONS ? `, and ${operations.length - MAX_LISTED_OPERATIONS} more` : "";
    throw createUsageError(`there is no operation "${selector}"; there are: ${choices.join(", ") || "none"}${more}`);
  }
  const responses = getEntries(getProperty(found.operation, "responses"));
  const successes = responses.filter(([status]) => status.startsWith("2"));
  const [schema] = (successes.length > 0 ? successes : responses.filter(([status]) => status === "default"))
    .flatMap(([, response]) => getEntries(getProperty(response, "content")))
    .flatMap(([type, media]) => (/[/+]json\s*(;|$)|^\*\/\*$/i.test(type) ? (getProperty(media, "schema") ?? []) : []));
  if (schema === undefined) throw createUsageError(`${found.line} has no successful response with a schema for JSON`);
  return { schema, names };
}
