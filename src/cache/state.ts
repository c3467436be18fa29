// What the requests of one isolate share. `createProxy` creates one.

import { LRUCache } from "lru-cache";
import { CpuBudget } from "../compression/cpu-budget.ts";
import { Budget } from "../memory/budget.ts";
import type { HeaderList } from "../origin/metadata.ts";
import { Generations } from "../purge/generations.ts";
import { JournalCache, type JournalReplica } from "../purge/journal-cache.ts";
import { CacheApi } from "../runtime/cache-api.ts";
import { RequestCoalescer } from "../runtime/coalescer.ts";
import type { Invocation } from "../runtime/scope.ts";
import type { Mismatches } from "../variant/mismatches.ts";
import type { RepresentationSet } from "../variant/variant.ts";
import { MemoryCache } from "./memory-cache.ts";

/** What this isolate has seen go wrong with a route's document or view. The status call reports it. */
export interface Diagnostics {
  /** The view's paths that matched nothing in the last document. */
  unmatchedPaths?: string[];
  lastMismatch?: { at: number; message: string };
  hasIgnoredTags?: boolean;
}

/** What a URL's last response showed about sharing it. */
interface SharingHint {
  isUncacheable: boolean;
  /** It had an entry, and now answers 404 or 410. */
  isDeleted?: boolean;
  /** The names in its `Vary` that a shared fill does not send. */
  unsharedVaryNames: string[];
}

const createLru = <V extends {}>(max: number): LRUCache<string, V> => new LRUCache({ max });

export class IsolateState {
  readonly budget = new Budget();
  readonly recompressionBudget = new CpuBudget();
  readonly coalescer = new RequestCoalescer();
  readonly cacheApi = new CacheApi();
  readonly generations = new Generations(this.cacheApi);
  readonly journal = new JournalCache(this.cacheApi);
  readonly memoryCache = new MemoryCache();
  /** By key prefix. */
  readonly sharingHints = createLru<SharingHint>(2000);
  /** By resource key: digests of the vendor media types that have entries. */
  readonly vendorTypes = createLru<Set<string>>(2000);
  /** By offer and version tag. */
  readonly mismatches = createLru<Mismatches>(500);
  /** By entry. */
  readonly entryActivity = createLru<{ isRecompressed: boolean; revalidatedAt: number }>(1000);
  readonly deltaBases = createLru<Set<string>>(50);
  readonly impossibleDeltas = createLru<true>(2000);
  readonly corsProbes = createLru<{ headers: HeaderList; probedAt: number }>(2000);
  readonly diagnostics = new Map<RepresentationSet, Diagnostics>();

  recordDiagnostics(offer: RepresentationSet, update: Diagnostics): void {
    this.diagnostics.set(offer, { ...this.diagnostics.get(offer), ...update });
  }
}

/** One request's access to the caches, for any URL. */
export interface CacheContext extends Invocation {
  state: IsolateState;
  /** `state.journal`, or NO_JOURNAL without WARM_STORE. */
  journal: JournalReplica;
  /** The client's. */
  headers: Headers;
}
