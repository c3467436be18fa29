// History storage in the Cache API, for URLs that are not warmed: one index, and each version whole, under zstd.

import { pipeline, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createZstdDecompress } from "node:zlib";
import { compress } from "../compression/codings.ts";
import { WireshiftError } from "../errors.ts";
import { BLOCK_BYTES, MAX_HISTORY_SECONDS } from "../limits.ts";
import { type CacheApi, type PutOptions, readStoredBody } from "../runtime/cache-api.ts";
import { type Chunks, yieldPeriodically } from "../runtime/chunks.ts";
import type { Invocation } from "../runtime/scope.ts";
import {
  type BlobRef,
  History,
  type HistoryStorage,
  type PurgeWatch,
  SOURCE_CHAIN,
  type VersionChain,
} from "./history.ts";

/** The newest version is stored again when it is half this old, so that it outlives its replacement by the full limit. */
const TTL_SECONDS = 2 * MAX_HISTORY_SECONDS;

export interface EdgeBlob extends BlobRef {
  storedAt: number;
}

export class EdgeHistoryStorage implements HistoryStorage<EdgeBlob> {
  readonly #cacheApi: CacheApi;
  readonly #invocation: Invocation;
  readonly #keyPrefix: string;
  readonly #putOptions: PutOptions;

  constructor(cacheApi: CacheApi, invocation: Invocation, keyPrefix: string, cacheTag: string) {
    this.#cacheApi = cacheApi;
    this.#invocation = invocation;
    this.#keyPrefix = keyPrefix;
    this.#putOptions = { ttlSeconds: TTL_SECONDS, cacheTag };
  }

  async loadHistory(): Promise<History<EdgeBlob>> {
    const index = await this.#cacheApi.getJson<{ chain: VersionChain<EdgeBlob>; watch: PurgeWatch }>(
      this.#invocation,
      this.#keyPrefix,
    );
    return new History(this, index ? [[SOURCE_CHAIN, index.chain]] : [], index?.watch);
  }

  /** A cleared chain needs no write: each load finds the same purge, until an append replaces the index. Blobs expire. */
  saveChain(
    _: string,
    chain: VersionChain<EdgeBlob> | undefined,
    watch: PurgeWatch | undefined,
  ): Promise<unknown> | undefined {
    return (
      chain &&
      this.#cacheApi.put(this.#invocation, this.#keyPrefix, {
        ...this.#putOptions,
        body: JSON.stringify({ chain, watch }),
      })
    );
  }

  /** Whether it is stored, and will be for at least MAX_HISTORY_SECONDS unless the cache evicts it. */
  async isRetained({ digest, storedAt }: EdgeBlob): Promise<boolean> {
    if (Date.now() - storedAt > MAX_HISTORY_SECONDS * 1000) return false;
    return (await this.#cacheApi.getMetadata(this.#invocation, `${this.#keyPrefix}/${digest}`)) !== undefined;
  }

  async writeBlob(digest: string, json: Chunks, size: number): Promise<EdgeBlob> {
    const bytes = await buffer(
      compress(yieldPeriodically(json, 12 * BLOCK_BYTES), "zstd", { content: "history", effort: "fast" }, { size }),
    );
    const body = { chunks: [bytes], length: bytes.length };
    await this.#cacheApi.put(this.#invocation, `${this.#keyPrefix}/${digest}`, { ...this.#putOptions, body });
    return { digest, length: bytes.length, storedAt: Date.now() };
  }

  async *readBlob({ digest, length }: EdgeBlob): AsyncGenerator<Uint8Array> {
    const record = await this.#cacheApi.match(this.#invocation, `${this.#keyPrefix}/${digest}`);
    if (!record) throw new WireshiftError("not-found", `the cache has evicted version ${digest}`);
    const compressed = Readable.from(
      readStoredBody({ body: record.body, length }, () => true),
      { objectMode: false },
    );
    yield* pipeline(compressed, createZstdDecompress({ chunkSize: BLOCK_BYTES }), () => {});
  }
}
