// Small entries that this isolate has recently read. Every hit must read a generation from the Cache API, and with the
// entry in memory that is its only read.

import { LRUCache } from "lru-cache";
import { MEMORY_CACHE } from "../limits.ts";
import type { ResponseMetadata } from "../origin/metadata.ts";
import { isFresh } from "../policy/freshness.ts";
import type { CacheRecord } from "../runtime/cache-api.ts";

/** About the heap that parsed metadata takes. */
const METADATA_BYTES = 4096;

type MemoryRecord = CacheRecord<{ meta: ResponseMetadata }> & { length: number };

export class MemoryCache {
  readonly #records = new LRUCache<string, MemoryRecord>({
    maxSize: MEMORY_CACHE.totalBytes,
    sizeCalculation: ({ length }) => length + METADATA_BYTES,
  });

  /** Only a fresh record is returned, since another isolate may have replaced a stale one. */
  get(name: string): MemoryRecord | undefined {
    const record = this.#records.get(name);
    return isFresh(record?.metadata.meta) ? record : undefined;
  }

  /**
   * Buffers `record` if it is small, and keeps it if it is fresh and `isKept`. Returns the record to use, or undefined if
   * its body is shorter than its length: the Cache API can keep the start of a body whose put was interrupted.
   */
  async add<M extends object>(
    name: string,
    record: CacheRecord<M>,
    isKept = true,
  ): Promise<CacheRecord<M> | undefined> {
    this.delete(name);
    if ((record.length ?? 0) > MEMORY_CACHE.entryBytes) return record;
    const body = await new Response(record.body).bytes().catch(() => undefined);
    if (!body || body.length !== (record.length ?? body.length)) return undefined;
    const buffered = { ...record, body, length: body.length };
    if (isKept && isFresh((buffered as MemoryRecord).metadata.meta)) this.#records.set(name, buffered as MemoryRecord);
    return buffered;
  }

  delete(name: string): void {
    this.#records.delete(name);
  }
}
