// Invalidation within one data centre. A generation is a random id in the Cache API. Each entry records the generations
// under which its fetch began, and is served only while they are current. So replacing one invalidates any number of
// entries with a constant number of calls, including entries that another isolate is still fetching.

import { LRUCache } from "lru-cache";
import { getCacheTag, type Resource } from "../policy/key.ts";
import type { CacheApi } from "../runtime/cache-api.ts";
import { RequestCoalescer } from "../runtime/coalescer.ts";
import { type Invocation, retryInBackground } from "../runtime/scope.ts";

const TTL_SECONDS = 7 * 86_400;

/**
 * A URL has three generations. Replacing "freshness" leaves its shared entries usable only as a stale-if-error
 * fallback, "content" makes them unusable, and "history" drops its earlier versions in every partition.
 */
export type GenerationKind = "freshness" | "content" | "history";

export interface GenerationKey {
  name: string;
  /** Lets a purge through the zone's API delete it in every data centre. */
  cacheTag?: string;
}

/** Why a URL's entries are invalidated. An "unknown" write may or may not have taken effect. */
export type InvalidationReason = "unknown" | "write" | "purge";

const REPLACED_KINDS: Record<InvalidationReason, GenerationKind[]> = {
  unknown: ["freshness"],
  write: ["freshness", "content"],
  purge: ["freshness", "content", "history"],
};

/** One generation covers all entries of a user or tenant, at every URL. */
export const getOwnerGenerationKey = (owner: string): GenerationKey => ({ name: `generations/${owner}` });

export function getGenerationKey(resource: Resource, kind: GenerationKind): GenerationKey {
  if (resource.partition && kind !== "history") return getOwnerGenerationKey(resource.partition.owners[0]);
  return { name: `generations/${resource.purgeKey}/${kind}`, cacheTag: getCacheTag(resource) };
}

/** When it was created, in milliseconds. NaN if the Cache API stores nothing: it then serves only for coalescing. */
export const getGenerationTime = (generation: string): number => Number.parseInt(generation, 10);

/** One for each isolate. */
export class Generations {
  readonly #cacheApi: CacheApi;
  readonly #coalescer = new RequestCoalescer();
  /** Appended to each generation that the Cache API could not replace, so that this isolate still observes the change. */
  readonly #localSuffixes = new LRUCache<string, string>({ max: 5000 });
  /** Orders events, since a Worker's clock stands still between I/O. */
  #sequence = 0;

  constructor(cacheApi: CacheApi) {
    this.#cacheApi = cacheApi;
  }

  /** A missing generation is created before the origin is contacted, so that a concurrent write replaces it. */
  async get(invocation: Invocation, key: GenerationKey): Promise<string> {
    const name = invocation.host + key.name;
    const readAt = this.#sequence;
    let stored = await this.#cacheApi.getMetadata<{ id: string }>(invocation, key.name);
    if (!stored) {
      const createGeneration = async (): Promise<{ id: string; storedAt: number }> => ({
        id: (await this.#cacheApi.probe(invocation)) ? await this.#put(invocation, key) : "",
        storedAt: ++this.#sequence,
      });
      // One that was stored before `readAt` has been deleted since. A later one is shared, or a crowd would not coalesce.
      stored = (
        await this.#coalescer.join(name, invocation.scope, createGeneration, ({ storedAt }) => storedAt > readAt)
      ).value;
    }
    return `${stored.id}/${this.#localSuffixes.get(name) ?? ""}`;
  }

  /** Invalidates a resource's entries. False as for `replace`. */
  invalidate(invocation: Invocation, resource: Resource, reason: InvalidationReason): Promise<boolean> {
    const keys = REPLACED_KINDS[reason].map((kind) => getGenerationKey(resource, kind));
    // The stale-if-error window starts at the new generation's time, so that must not wait for the next read.
    return this.replace(invocation, keys, reason === "unknown");
  }

  /** False if the Cache API failed. Other isolates may then serve the old entries until a retry succeeds. */
  async replace(invocation: Invocation, keys: GenerationKey[], isEager = false): Promise<boolean> {
    const replaceOne = async (key: GenerationKey): Promise<boolean> => {
      const tryReplace = (): Promise<boolean> => this.#tryReplace(invocation, key, isEager);
      if (await tryReplace()) return true;
      retryInBackground(invocation.scope, "replacing a cache generation", tryReplace);
      return false;
    };
    const distinctKeys = new Map(keys.map((key) => [key.name, key])).values();
    return (await Promise.all(distinctKeys.map(replaceOne))).every(Boolean);
  }

  /** `cache.delete` throws when it is rate-limited. A put may store nothing, so it is read back. */
  async #tryReplace(invocation: Invocation, key: GenerationKey, isEager: boolean): Promise<boolean> {
    const cacheApi = this.#cacheApi;
    const tryDelete = (): Promise<boolean> => cacheApi.delete(invocation, key.name);
    const tryOverwrite = async (): Promise<boolean> =>
      (await this.#put(invocation, key)) === (await cacheApi.getMetadata<{ id: string }>(invocation, key.name))?.id;
    const isReplaced = (!isEager && (await tryDelete())) || (await tryOverwrite()) || (await tryDelete());
    if (isReplaced && cacheApi.isWorking) this.#localSuffixes.delete(invocation.host + key.name);
    else this.#localSuffixes.set(invocation.host + key.name, crypto.randomUUID());
    return isReplaced;
  }

  async #put(invocation: Invocation, { name, cacheTag }: GenerationKey): Promise<string> {
    const id = `${Date.now()}-${crypto.randomUUID()}`;
    await this.#cacheApi.put(invocation, name, { metadata: { id }, ttlSeconds: TTL_SECONDS, cacheTag });
    return id;
  }
}
