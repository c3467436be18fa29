// This data centre's Cache API. Any call may fail or store nothing, and neither fails a request.

import { getErrorMessage, WireshiftError } from "../errors.ts";
import type { Chunks } from "./chunks.ts";
import { memoize } from "./memo.ts";
import type { Invocation } from "./scope.ts";
import { createBodyStream, discardBody, readChunks } from "./streams.ts";
import { toHeaderJson } from "./text.ts";
import { withTimeout } from "./timeout.ts";

/** Not `caches.default`, whose entries the zone can serve without running the Worker. */
const CACHE_NAME = "wireshift";
const METADATA_HEADER = "wireshift-entry";
const STALL_TIMEOUT_MS = 10_000;
/** How long the probe's result is reused. A failure may be transient, and disables the edge cache meanwhile. */
const PROBE_TTL_MS = { success: 60_000, failure: 1000 };

export interface StoredBody {
  body: ReadableStream | Uint8Array;
  length: number;
}

/** `end` is exclusive. */
export interface ByteRange {
  start: number;
  end: number;
}

export interface CacheRecord<M> {
  /** Requests share it, so it must not be mutated. */
  metadata: M;
  body: StoredBody["body"];
  /** Undefined if the cache does not say. */
  length: number | undefined;
}

export interface PutOptions {
  metadata?: object;
  ttlSeconds: number;
  /** For Cloudflare's purge API. */
  cacheTag?: string;
  body?: string | { chunks: Chunks; length: number | undefined };
}

export function discardStoredBody(stored: Pick<StoredBody, "body"> | undefined): void {
  if (stored?.body instanceof ReadableStream) discardBody(stored.body);
}

/** Throws "abandoned" if the store fails part-way, so that the caller can use the origin instead. */
export async function* readStoredBody(
  { body, length }: StoredBody,
  isLowLoad: () => boolean,
): AsyncGenerator<Uint8Array> {
  if (body instanceof Uint8Array) return yield body;
  let bytesRead = 0;
  const throwTruncated = (): never => {
    throw new WireshiftError("abandoned", `a stored body ended after ${bytesRead} of ${length} bytes`);
  };
  const wrapRead = <T>(read: Promise<T>): Promise<T> =>
    withTimeout(read, STALL_TIMEOUT_MS, throwTruncated).catch(throwTruncated);
  for await (const chunk of readChunks(body, { wrapRead, useLargeBuffers: isLowLoad })) {
    bytesRead += chunk.length;
    yield chunk;
  }
  if (bytesRead !== length) throwTruncated();
}

/** One for each isolate. */
export class CacheApi {
  readonly #parseMetadata = memoize((text): object => JSON.parse(text));
  #cache: Cache | undefined;
  #lastProbe = { isWorking: true, expiresAt: 0 };

  /** As of the last `probe`. */
  get isWorking(): boolean {
    return this.#lastProbe.isWorking;
  }

  /** Whether this cache stores anything. On workers.dev, and behind Cloudflare Access, it may not. */
  async probe(invocation: Invocation): Promise<boolean> {
    if (Date.now() >= this.#lastProbe.expiresAt) {
      await this.put(invocation, "probe", { ttlSeconds: PROBE_TTL_MS.success / 1000 });
      const isWorking = (await this.getMetadata(invocation, "probe")) !== undefined;
      this.#lastProbe = { isWorking, expiresAt: Date.now() + PROBE_TTL_MS[isWorking ? "success" : "failure"] };
    }
    return this.isWorking;
  }

  /** With a `range`, undefined unless the cache returns just that part. */
  match<M>(invocation: Invocation, name: string, range?: ByteRange): Promise<CacheRecord<M> | undefined> {
    return this.#call(invocation, name, async (cache, url) => {
      const key = range ? new Request(url, { headers: { range: `bytes=${range.start}-${range.end - 1}` } }) : url;
      const response = await invocation.scope.measureTime("edge", cache.match(key));
      if (!response || (range && response.status !== 206)) return void discardBody(response?.body);
      const { headers } = response;
      const length = headers.get("content-length");
      const metadata = this.#parseMetadata(headers.get(METADATA_HEADER) ?? "") as M;
      return { metadata, body: response.body as ReadableStream, length: length === null ? undefined : Number(length) };
    });
  }

  async getMetadata<M>(invocation: Invocation, name: string): Promise<M | undefined> {
    const record = await this.match<M>(invocation, name);
    discardStoredBody(record);
    return record?.metadata;
  }

  async getJson<T>(invocation: Invocation, name: string): Promise<T | undefined> {
    const record = await this.match(invocation, name);
    return record && new Response(record.body).json<T>().catch(() => undefined);
  }

  /** False if it failed. True does not promise that anything was stored. */
  async put(
    invocation: Invocation,
    name: string,
    { metadata = {}, ttlSeconds, cacheTag, body = "" }: PutOptions,
  ): Promise<boolean> {
    const headers = new Headers({
      [METADATA_HEADER]: toHeaderJson(metadata),
      "cache-control": `max-age=${Math.ceil(ttlSeconds)}`,
    });
    if (cacheTag) headers.set("cache-tag", cacheTag);
    const succeeded = await this.#call(invocation, name, (cache, url) => {
      const upload =
        typeof body === "string" ? undefined : createBodyStream(body.chunks, body.length, STALL_TIMEOUT_MS);
      const put = cache.put(url, new Response(upload?.body ?? (body as string), { headers })).then(() => true);
      // The body may arrive at any rate, but the cache must keep reading it, and finish soon after its end.
      const timeout = Promise.resolve(upload?.sent).then(() => withTimeout(put, STALL_TIMEOUT_MS, () => false));
      return Promise.race([put, timeout]).finally(() => discardBody(upload?.body));
    });
    return succeeded === true;
  }

  /** False if it failed. */
  async delete(invocation: Invocation, name: string): Promise<boolean> {
    return (await this.#call(invocation, name, (cache, url) => cache.delete(url))) !== undefined;
  }

  async #call<T>(
    { scope, host }: Invocation,
    name: string,
    operation: (cache: Cache, url: string) => Promise<T>,
  ): Promise<T | undefined> {
    try {
      this.#cache ??= await caches.open(CACHE_NAME);
      return await operation(this.#cache, `${host}/_wireshift/${name}`);
    } catch (error) {
      scope.suppressedErrors.push(`edge cache: ${getErrorMessage(error)}`);
      return undefined;
    }
  }
}
