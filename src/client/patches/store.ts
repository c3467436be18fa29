// The entries of `remember`'s Cache Storage: their format, verification and eviction.

import type { Base } from "../decode.ts";

/** The part of the browser's `Cache` that is used here. */
export interface Store {
  match(url: string): Promise<Response | undefined>;
  put(url: string, response: Response): Promise<void>;
  delete(url: string): Promise<boolean>;
  keys(): Promise<{ url: string }[]>;
}

export interface StoredEntry {
  response: Response;
  text: string;
  version: string;
}

export const MAX_ENTRY_COUNT = 32;
export const MAX_STORED_BYTES: number = 64 * 1024 * 1024;

/** The version and digest of the entry that each snapshot was last read from or written to. */
const entryIds = new WeakMap<object, string>();

/** JSON alone would lose -0, a bigint and an infinite number. */
const isSpecialNumber = (value: unknown): boolean =>
  typeof value === "bigint" || Object.is(value, -0) || (typeof value === "number" && !Number.isFinite(value));

function hasSpecialNumber(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return isSpecialNumber(value);
  return (Array.isArray(value) ? value : Object.values(value)).some(hasSpecialNumber);
}

/** The first line is the prefix of the strings that encode such numbers. It is empty if there are none: a replacer is slow. */
function serializeDocument(document: unknown): string {
  if (!hasSpecialNumber(document)) return `\n${JSON.stringify(document)}`;
  const prefix = crypto.randomUUID();
  const encodeNumber = (value: unknown): string => prefix + (typeof value === "bigint" ? `n${value}` : value || "-0");
  return `${prefix}\n${JSON.stringify(document, (_, value) => (isSpecialNumber(value) ? encodeNumber(value) : value))}`;
}

function deserializeDocument(text: string): unknown {
  const prefix = text.slice(0, text.indexOf("\n"));
  function reviveNumber(_: string, value: unknown): unknown {
    if (typeof value !== "string" || !value.startsWith(prefix)) return value;
    const literal = value.slice(prefix.length);
    return literal[0] === "n" ? BigInt(literal.slice(1)) : Number(literal);
  }
  return JSON.parse(text.slice(prefix.length), prefix ? reviveNumber : undefined);
}

async function computeDigest(bytes: Parameters<typeof crypto.subtle.digest>[1]): Promise<string> {
  return new Uint32Array(await crypto.subtle.digest("SHA-256", bytes)).join("-");
}

/** Undefined if the entry is corrupt. */
export async function parseEntry({ response, text }: StoredEntry): Promise<Base | undefined> {
  const digest = await computeDigest(new TextEncoder().encode(text));
  if (digest !== response.headers.get("digest")) return undefined;
  const base = deserializeDocument(text) as Base;
  entryIds.set(Object(base.data), `${base.version} ${digest}`);
  return base;
}

/** Deletes the least recently written entries until one more entry of `byteLength` fits. */
async function evictEntries(store: Store, byteLength: number): Promise<void> {
  let [count, total] = [1, byteLength];
  for (const { url } of [...(await store.keys())].reverse()) {
    const entry = await store.match(url).catch(() => undefined);
    total += Number(entry?.headers.get("size") ?? Number.NaN);
    if (!(++count <= MAX_ENTRY_COUNT && total <= MAX_STORED_BYTES)) await store.delete(url);
  }
}

/** If `base` is absent, private or too large, only deletes the URL's entry. */
export async function writeEntry(store: Store, url: string, base: Base | undefined): Promise<void> {
  const isStorable = base && !/\b(private|no-store)\b/i.test(base.cacheControl ?? "");
  const digest = (await store.match(url).catch(() => undefined))?.headers.get("digest");
  // After a 304 the entry is already current.
  if (isStorable && entryIds.get(Object(base.data)) === `${base.version} ${digest}`) return;
  await store.delete(url);
  if (!isStorable) return;
  const { data, version, finalUrl } = base;
  const bytes = new TextEncoder().encode(serializeDocument({ data, version, finalUrl }));
  if (bytes.length > MAX_STORED_BYTES) return;
  const headers = { digest: await computeDigest(bytes), size: `${bytes.length}` };
  entryIds.set(Object(data), `${version} ${headers.digest}`);
  const putEntry = (): Promise<void> => store.put(url, new Response(bytes, { headers }));
  await evictEntries(store, bytes.length);
  // If the site's quota is exhausted, evict every other entry and retry.
  await putEntry().catch(() => evictEntries(store, MAX_STORED_BYTES).then(putEntry));
}
