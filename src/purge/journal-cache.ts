// An isolate's copy of the purge journal. Isolates share it through the Cache API, so each data centre calls the Durable
// Object about once in `JOURNAL.refreshAfterMs`, however many requests it serves.

import { isBypassed } from "../env.ts";
import { getErrorMessage } from "../errors.ts";
import { JOURNAL } from "../limits.ts";
import type { FetchMetadata } from "../origin/metadata.ts";
import type { CacheApi } from "../runtime/cache-api.ts";
import { RequestCoalescer, shareWhileRunning } from "../runtime/coalescer.ts";
import type { Invocation } from "../runtime/scope.ts";
import { EMPTY_JOURNAL, type Journal, type JournalChange } from "./journal.ts";
import { callJournalStore } from "./journal-store.ts";

export interface JournalReplica {
  /** False without WARM_STORE. The journal is then empty, and updates do nothing. */
  readonly isEnabled: boolean;
  readonly current: Journal;
  /**
   * Whether `current` is recent enough for a request that arrived at `time`. A response that was only just fetched
   * needs no journal, which keeps most of the load off the origin while the journal is unreachable.
   */
  isCurrent(time?: number, fetch?: FetchMetadata): boolean;
  /** Starts a refresh in the background if one is due. Returns it only if `current` is too old to use meanwhile. */
  refresh(invocation: Invocation): Promise<unknown> | undefined;
  /** Applies `change` in the Durable Object, and reads the result. Throws if the object fails. */
  update(invocation: Invocation, change?: JournalChange): Promise<void>;
}

export const NO_JOURNAL: JournalReplica = {
  isEnabled: false,
  current: EMPTY_JOURNAL,
  isCurrent: () => true,
  refresh: () => undefined,
  update: async () => {},
};

const JOURNAL_KEY = "journal";
/** Holds the time when an isolate of this data centre last began to call the Durable Object. */
const LEASE_KEY = "journal-claim";
/** How long a failure, or another isolate's lease, delays the next attempt. */
const RETRY_DELAY_MS = 1000;
/** Without it, all isolates of a data centre would refresh at the same instant. */
const JITTER_MS = 2000;

interface SharedJournal {
  journal: Journal;
  /** When the Durable Object was called. */
  readAt: number;
}

export class JournalCache implements JournalReplica {
  readonly isEnabled = true;
  current: Journal = EMPTY_JOURNAL;
  readonly #cacheApi: CacheApi;
  readonly #coalescer = new RequestCoalescer();
  #readAt = 0;
  #refreshDueAt = 0;
  #failedAt = 0;

  constructor(cacheApi: CacheApi) {
    this.#cacheApi = cacheApi;
  }

  isCurrent(time: number = Date.now(), fetch?: FetchMetadata): boolean {
    const { requestedAt = 0, copiedAt = 0 } = fetch ?? {};
    return time - Math.max(this.#readAt, requestedAt, copiedAt - JOURNAL.refreshAfterMs) < JOURNAL.maxAgeMs;
  }

  refresh(invocation: Invocation): Promise<unknown> | undefined {
    const { scope, env } = invocation;
    const now = Date.now();
    if (now < this.#refreshDueAt || isBypassed(env)) return undefined;
    const refresh = this.#coalescer
      .join(JOURNAL_KEY, scope, () => this.#load(invocation), shareWhileRunning)
      .catch((error) => {
        this.#failedAt = Date.now();
        this.#refreshDueAt = Date.now() + RETRY_DELAY_MS;
        scope.suppressedErrors.push(`purge journal: ${getErrorMessage(error)}`);
      });
    scope.runInBackground(refresh);
    // A journal that hangs would otherwise add its timeout to most requests.
    const isFailing = this.#failedAt > Math.max(this.#readAt, now - JOURNAL.maxAgeMs);
    return isFailing || this.isCurrent() ? undefined : refresh;
  }

  async update(invocation: Invocation, change?: JournalChange): Promise<void> {
    const readAt = Date.now();
    const shared = { journal: await callJournalStore(invocation.env, change), readAt };
    this.#merge(shared);
    const options = { ttlSeconds: JOURNAL.maxAgeMs / 1000, body: JSON.stringify(shared) };
    invocation.scope.runInBackground(this.#cacheApi.put(invocation, JOURNAL_KEY, options));
  }

  async #load(invocation: Invocation): Promise<void> {
    const shared = await this.#cacheApi.getJson<SharedJournal>(invocation, JOURNAL_KEY);
    if (shared) this.#merge(shared);
    const ageMs = Date.now() - this.#readAt;
    if (ageMs < JOURNAL.refreshAfterMs) return;
    // While its copy is still usable, an isolate leaves the call to another that holds the lease.
    if (ageMs < JOURNAL.maxAgeMs - RETRY_DELAY_MS) {
      this.#refreshDueAt = Date.now() + RETRY_DELAY_MS;
      const lease = await this.#cacheApi.getMetadata<{ at: number }>(invocation, LEASE_KEY);
      if (Date.now() - (lease?.at ?? 0) < RETRY_DELAY_MS) return;
      await this.#cacheApi.put(invocation, LEASE_KEY, {
        metadata: { at: Date.now() },
        ttlSeconds: RETRY_DELAY_MS / 1000,
      });
    }
    await this.update(invocation);
  }

  #merge({ journal, readAt }: SharedJournal): void {
    // `current` keeps its identity while nothing changes, since callers memoize by it.
    if (journal.at > this.current.at) this.current = journal;
    this.#readAt = Math.max(readAt, this.#readAt);
    this.#refreshDueAt = this.#readAt + JOURNAL.refreshAfterMs + Math.random() * JITTER_MS;
  }
}
