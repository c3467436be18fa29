// Splits a query into the proxy's own parameters, those that are forwarded, and those in the cache key.

import { codings } from "../compression/codings.ts";
import { formats } from "../formats/registry.ts";
import type { RouteOptions } from "./options.ts";

/** Parses a path from an option or an admin call, so that it is encoded as a request's would be. */
export const parsePath = (path: string): URL => new URL(`https://proxy.invalid${path}`);

/** A URL as one route reads it. */
export interface Query {
  /** The path and query without the proxy's parameters, as the origin gets them on a forwarded request. */
  forwarded: string;
  /** The path, and the parameters in the cache key. */
  target: string;
  format?: string;
  encoding?: string;
  view?: string;
}

const BINARY_FORMATS = formats.flatMap(({ kind, name }) => (kind === "verbatim" ? [] : name));

/** Some APIs have their own `_format`, such as `_format=xml`. So a parameter is consumed only if its value is recognized. */
function parseOverride(name: string, value: string, hasViews: boolean): Partial<Query> | undefined {
  const lower = value.toLowerCase();
  if (name === "_format" && BINARY_FORMATS.includes(lower)) return { format: lower };
  if (name === "_encoding" && ["auto", ...codings].includes(lower)) return { encoding: lower };
  return name === "_view" && hasViews ? { view: value } : undefined;
}

const isListed = (patterns: string[], name: string): boolean =>
  patterns.some((pattern) => (pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern));

/** Parameters are left exactly as written, since origins differ on escaping, and on order unless `query` lists them. */
export function parseQuery(
  { pathname, search }: URL,
  { query, views = {} }: Pick<RouteOptions, "query" | "views">,
): Query {
  if (search === "") return { forwarded: pathname, target: pathname };
  const overrides: Partial<Query> = {};
  const originParameters: { name: string; text: string }[] = [];
  for (const text of search.slice(1).split("&")) {
    const [[name, value] = ["", ""]] = new URLSearchParams(text);
    const override = parseOverride(name, value, Object.keys(views).length > 0);
    if (override) Object.assign(overrides, { ...override, ...overrides });
    else originParameters.push({ name, text });
  }
  const keyParameters = Array.isArray(query)
    ? originParameters
        .filter(({ name }) => isListed(query, name))
        .sort((a, b) => Number(a.name > b.name) - Number(a.name < b.name))
    : originParameters.filter(({ name }) => !isListed(query?.ignore ?? [], name));
  const joinQuery = (pairs: typeof originParameters): string =>
    pairs.length === 0 ? pathname : `${pathname}?${pairs.map(({ text }) => text).join("&")}`;
  return { ...overrides, forwarded: joinQuery(originParameters), target: joinQuery(keyParameters) };
}
