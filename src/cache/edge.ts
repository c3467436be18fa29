// The entries of one resource in this data centre, as one request sees them.

import { MEMORY_CACHE } from "../limits.ts";
import type { FetchMetadata, ResponseMetadata, VariantMetadata } from "../origin/metadata.ts";
import { getVaryValue } from "../policy/access.ts";
import { getAgeSeconds, markStale } from "../policy/freshness.ts";
import { getCacheTag, getKeyPrefix, type Resource } from "../policy/key.ts";
import { type GenerationKind, getGenerationKey, getGenerationTime } from "../purge/generations.ts";
import { getLastPurgeTime, isPurged, isRewarmed, type Journal } from "../purge/journal.ts";
import {
  type ByteRange,
  type CacheRecord,
  discardStoredBody,
  type PutOptions,
  type StoredBody,
} from "../runtime/cache-api.ts";
import type { Chunks } from "../runtime/chunks.ts";
import { hashValue } from "../runtime/text.ts";
import type { BodyRef, StoredEntry } from "./entry.ts";
import type { CacheContext } from "./state.ts";

/** An entry outlives its stale windows by this long, since it can still be revalidated instead of rebuilt. */
const REVALIDATION_SECONDS = 3600;
const VARY_INDEX_TTL_SECONDS = 7 * 86_400;

interface EntryMetadata extends VariantMetadata {
  length: number;
  id: string;
  /** A large body is stored first, and then this metadata, so that no entry refers to a put that was interrupted. */
  bodyRef?: BodyRef;
}

/** Stored under the variant key when the origin sends `Vary`. The entries are under keys derived from it. */
interface VaryIndex {
  names: string[];
}

/** `rules` is the route's fingerprint. */
type StoredRecord = CacheRecord<(EntryMetadata | VaryIndex) & { rules?: string }>;

/** The journal under which each response was last found not to be purged. */
const checkedJournals = new WeakMap<ResponseMetadata, Journal>();

function getTtlSeconds(meta: ResponseMetadata): number {
  const { fresh = 0, staleWhileRevalidate = 0, staleIfError = 0 } = meta.lifetime ?? {};
  return Math.max(0, fresh + Math.max(staleWhileRevalidate, staleIfError) - getAgeSeconds(meta)) + REVALIDATION_SECONDS;
}

const getVariedKey = (variantKey: string, vary: ResponseMetadata["vary"]): string => `${variantKey}/${hashValue(vary)}`;

export class EdgeCache {
  readonly keyPrefix: string;
  readonly #context: CacheContext;
  readonly #resource: Resource;
  readonly #arrivedAt = Date.now();
  /** Each generation is read once, so a request sees every write that was confirmed before it arrived. */
  #freshnessRead: Promise<string> | undefined;
  #contentRead: Promise<string> | undefined;
  /** The value of `#freshnessRead`, once it has resolved. */
  #generation: string | undefined;

  constructor(context: CacheContext, resource: Resource) {
    this.keyPrefix = getKeyPrefix(resource);
    this.#context = context;
    this.#resource = resource;
  }

  /** Call it before a fetch whose response will be stored. */
  async beginFetch(): Promise<FetchMetadata> {
    const [freshness, content] = await Promise.all([this.#readFreshnessGeneration(), this.#readContentGeneration()]);
    return {
      requestedAt: Date.now(),
      journalAt: this.#context.journal.current.at,
      generations: { freshness, content },
    };
  }

  /** Changes with each purge or write, so that work which began before one is not joined after it. Call `get` first. */
  getCoalescingKey(work: string): string {
    const { journal, host } = this.#context;
    const purgedAt = getLastPurgeTime(journal.current, this.#resource);
    return `${work} ${host} ${this.keyPrefix} ${this.#resource.rules.fingerprint} ${purgedAt} ${this.#generation}`;
  }

  /** Whether no purge or write that this request knows of came after the response was requested. */
  isCurrent(meta: ResponseMetadata): boolean {
    return meta.fetch?.generations?.freshness === this.#generation && !this.#isPurged(meta);
  }

  /** Whether the journal is recent enough to rule out a purge of the response. */
  isJournalCurrent(meta: ResponseMetadata): boolean {
    return this.#context.journal.isCurrent(this.#arrivedAt, meta.fetch);
  }

  /** The entry under `variantKey`, fresh or stale, unless it may have been invalidated. */
  async get(variantKey: string, isRetry = false): Promise<StoredEntry | undefined> {
    const { state, journal, headers } = this.#context;
    const journalRefresh = journal.refresh(this.#context);
    const generationRead = this.#readFreshnessGeneration();
    let key = variantKey;
    let record = await this.#match(key);
    if (record && "names" in record.metadata) {
      key = getVariedKey(
        variantKey,
        record.metadata.names.map((name) => [name, getVaryValue(name, headers)]),
      );
      record = await this.#match(key);
    }
    // The fetch that follows a miss needs it, so it is read beside the other.
    if (!record) this.#readContentGeneration();
    const generation = await generationRead;
    if (!record || "names" in record.metadata) return undefined;
    if (journalRefresh) await journalRefresh;

    const { meta, format, coding, effort, plainLength, length, id, bodyRef } = record.metadata;
    const isGenerationCurrent = meta.fetch?.generations?.freshness === generation;
    const isUsable =
      getGenerationTime(generation) > 0 &&
      (isGenerationCurrent || meta.fetch?.generations?.content === (await this.#readContentGeneration())) &&
      this.isJournalCurrent(meta) &&
      !this.#isPurged(meta);
    if (!isUsable) return undefined;
    const body = bodyRef ? await this.openBody(bodyRef) : record.body;
    if (!body) {
      // Another isolate may have replaced the body since this one put the metadata in memory.
      state.memoryCache.delete(this.#context.host + this.#getName(key));
      return isRetry ? undefined : this.get(variantKey, true);
    }
    if (!bodyRef && record.length !== length) return undefined;
    const effectiveMeta = isGenerationCurrent ? meta : markStale(meta, getGenerationTime(generation));
    return {
      meta: effectiveMeta,
      format,
      coding,
      effort,
      plainLength,
      length,
      body,
      bodyRef: bodyRef ?? { name: this.#getName(key), id },
    };
  }

  /** Stores an entry unless it has been invalidated, and returns where its bytes are. */
  async put(
    variantKey: string,
    variant: VariantMetadata,
    length: number,
    body: Chunks | BodyRef,
  ): Promise<BodyRef | undefined> {
    const { meta } = variant;
    if (!this.isCurrent(meta)) return undefined;
    const isVaried = meta.vary.length > 0;
    if (isVaried) await this.#put(variantKey, { names: meta.vary.map(([name]) => name) }, VARY_INDEX_TTL_SECONDS);
    const key = isVaried ? getVariedKey(variantKey, meta.vary) : variantKey;
    if (!("id" in body) && length > MEMORY_CACHE.entryBytes) {
      const bodyRef = await this.putBody(meta, body, length, `${key}/body`);
      if (!bodyRef) return undefined;
      body = bodyRef;
    }
    const metadata: EntryMetadata = {
      ...variant,
      length,
      id: crypto.randomUUID(),
      bodyRef: "id" in body ? body : undefined,
    };
    const isStored = await this.#put(key, metadata, getTtlSeconds(meta), "id" in body ? "" : { chunks: body, length });
    return isStored ? (metadata.bodyRef ?? { name: this.#getName(key), id: metadata.id }) : undefined;
  }

  /** Stores bytes for `put` to refer to. Those that may still turn out invalid go under a random key. */
  async putBody(
    meta: ResponseMetadata,
    chunks: Chunks,
    length?: number,
    key = `bodies/${crypto.randomUUID()}`,
  ): Promise<BodyRef | undefined> {
    const id = crypto.randomUUID();
    const isStored = await this.#put(key, { id }, getTtlSeconds(meta), { chunks, length });
    return isStored ? { name: this.#getName(key), id } : undefined;
  }

  /** Undefined if those bytes have been replaced or evicted, or the cache cannot read `range` by itself. */
  async openBody({ name, id }: BodyRef, range?: ByteRange): Promise<StoredBody["body"] | undefined> {
    const record = await this.#context.state.cacheApi.match<{ id?: string }>(this.#context, name, range);
    return record?.metadata.id === id ? record.body : void discardStoredBody(record);
  }

  /** Small JSON values that are stored beside the entries. */
  getJson<T>(key: string): Promise<T | undefined> {
    return this.#context.state.cacheApi.getJson(this.#context, this.#getName(key));
  }

  putJson(key: string, value: unknown, ttlSeconds: number): void {
    this.#context.scope.runInBackground(this.#put(key, {}, ttlSeconds, JSON.stringify(value)));
  }

  #getName(key: string): string {
    return `${this.keyPrefix}/${key}`;
  }

  #readFreshnessGeneration(): Promise<string> {
    this.#freshnessRead ??= this.#readGeneration("freshness").then((generation) => {
      this.#generation = generation;
      return generation;
    });
    return this.#freshnessRead;
  }

  #readContentGeneration(): Promise<string> {
    this.#contentRead ??= this.#resource.partition ? this.#readFreshnessGeneration() : this.#readGeneration("content");
    return this.#contentRead;
  }

  #readGeneration(kind: GenerationKind): Promise<string> {
    return this.#context.state.generations.get(this.#context, getGenerationKey(this.#resource, kind));
  }

  #isPurged(meta: ResponseMetadata): boolean {
    const journal = this.#context.journal.current;
    if (checkedJournals.get(meta) === journal) return false;
    if (isPurged(journal, this.#resource, meta) || isRewarmed(journal, meta)) return true;
    checkedJournals.set(meta, journal);
    return false;
  }

  async #match(key: string): Promise<StoredRecord | undefined> {
    const { state, host, env } = this.#context;
    const name = this.#getName(key);
    // A purge through the zone's API deletes a URL's generations, but not those of its partitions' owners.
    const usesMemory = !this.#resource.partition || !env.PURGE_ZONE_ID;
    const inMemory = usesMemory ? state.memoryCache.get(host + name) : undefined;
    if (inMemory) await this.#readFreshnessGeneration();
    if (inMemory && this.isCurrent(inMemory.metadata.meta)) return inMemory as StoredRecord;
    const record = await state.cacheApi.match<StoredRecord["metadata"]>(this.#context, name);
    if (record?.metadata.rules !== this.#resource.rules.fingerprint) return void discardStoredBody(record);
    return state.memoryCache.add(host + name, record, usesMemory);
  }

  async #put(key: string, metadata: object, ttlSeconds: number, body?: PutOptions["body"]): Promise<boolean> {
    const { state, host } = this.#context;
    const options = { metadata: { ...metadata, rules: this.#resource.rules.fingerprint }, ttlSeconds, body };
    const isStored = await state.cacheApi.put(this.#context, this.#getName(key), {
      ...options,
      cacheTag: getCacheTag(this.#resource),
    });
    state.memoryCache.delete(host + this.#getName(key));
    return isStored;
  }
}
