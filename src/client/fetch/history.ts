// The last version of each resource. A version is a digest of the whole body, and is used only after the proxy has
// confirmed or patched it for the current request, so a wrong entry costs bytes and never gives wrong data.

import type { Base } from "../decode.ts";

export interface HistoryEntry extends Base {
  /** From `estimateHeapBytes(data)`. */
  heapBytes: number;
  /** Of the response that the caller got for this version. */
  head: { status: number; statusText: string; headers: Headers };
  /** The time, in ms, until which the browser's HTTP cache may serve this version. */
  freshUntil: number;
}

/** Headers that differ for each request and select nothing. */
const TRACING_HEADER = /trace|baggage|request-?id|correlation|^(x-)?b3\b|^x-datadog-|^newrelic$/;
/** The heap of an entry's `head`. */
const HEAD_BYTES = 2048;
const CONTAINER_BYTES = 32;
const VALUE_BYTES = 16;
const MAX_SAMPLE_COUNT = 256;

/** A long array is estimated from evenly spaced items, so that `json()` does not wait for a visit to every value. */
export function estimateHeapBytes(value: unknown): number {
  if (typeof value !== "object" || !value) return VALUE_BYTES + (typeof value === "string" ? value.length : 0);
  const members = Array.isArray(value) ? value : Object.values(value);
  const stride = Math.max(1, members.length / MAX_SAMPLE_COUNT);
  let bytes = CONTAINER_BYTES;
  for (let index = 0; index < members.length; index += stride)
    bytes += stride * estimateHeapBytes(members[Math.floor(index)]);
  return Math.round(bytes);
}

/** Any header may identify the user or select the document. Cookies that a browser adds are unknown here. */
export function createHistoryKey(method: string, url: string, headers: Headers, body: string): string {
  const pairs = [...headers].filter(([name]) => !TRACING_HEADER.test(name));
  return JSON.stringify([method, url, pairs.sort(), body]);
}

/** For how many more ms a browser may reuse this response without a request. 0 outside a browser. */
export function getFreshMs(headers: Headers): number {
  const directives = headers.get("cache-control") ?? "";
  if (!("location" in globalThis) || /no-(cache|store)/i.test(directives)) return 0;
  const maxAge = /\bmax-age="?(\d+)/i.exec(directives)?.[1];
  const parseDate = (name: string): number => Date.parse(headers.get(name) ?? "");
  const lifetimeMs = maxAge ? Number(maxAge) * 1000 : parseDate("expires") - (parseDate("date") || Date.now());
  return lifetimeMs - Number(headers.get("age")) * 1000 || 0;
}

const getEntryBytes = (key: string, { heapBytes }: HistoryEntry): number => HEAD_BYTES + key.length + heapBytes;

/** An LRU cache. `lru-cache` is too large for the client bundle. */
export class History {
  readonly #entries = new Map<string, HistoryEntry>();
  #freeBytes: number;
  readonly #maxBytes: number;

  constructor(maxBytes: number) {
    this.#freeBytes = this.#maxBytes = maxBytes;
  }

  get(key: string): HistoryEntry | undefined {
    const entry = this.#entries.get(key);
    if (entry) this.set(key, entry);
    return entry;
  }

  set(key: string, entry: HistoryEntry): void {
    this.delete(key);
    if (getEntryBytes(key, entry) > this.#maxBytes) return;
    this.#entries.set(key, entry);
    this.#freeBytes -= getEntryBytes(key, entry);
    for (const [oldestKey] of this.#entries) {
      if (this.#freeBytes >= 0) break;
      this.delete(oldestKey);
    }
  }

  delete(key: string): void {
    const entry = this.#entries.get(key);
    if (entry) this.#freeBytes += getEntryBytes(key, entry);
    this.#entries.delete(key);
  }
}
