// Text for keys and headers.

import { createHash } from "node:crypto";
import querystring from "node:querystring";

/** 128 bits of SHA-256, in hex. */
export function hashValue(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 32);
}

/** JSON that is safe in a header: printable ASCII alone. */
export function toHeaderJson(value: unknown): string {
  return JSON.stringify(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** The members of a comma-separated header, in lower case. A comma in a quoted value separates nothing. */
export function parseHeaderList(header: string | null | undefined): string[] {
  const members = header?.match(/(?:="(?:[^"\\]|\\.)*"|[^,])+/g) ?? [];
  return members.map((member) => member.trim().toLowerCase()).filter(Boolean);
}

/** A set of names, written with spaces between them. */
export const createNameSet = (...lines: string[]): ReadonlySet<string> =>
  new Set(lines.flatMap((line) => line.split(" ")));

/** Maps spellings of one URL or target, such as `?q=a+b&n=1` and `?n=1&q=a%20b`, to one string. Not itself a URL. */
export function normalizeUrl(url: string): string {
  const [path, ...query] = url.split("?");
  const pairs = [...new URLSearchParams(query.join("?"))].map((pair) => pair.join("=")).sort();
  return querystring.unescape(path) + (pairs.length > 0 ? `?${pairs.join("&")}` : "");
}
