// Before each command or alarm, finds the object's URL in the configuration and applies the purge journal to it.

import type { Env } from "../env.ts";
import { JOURNAL } from "../limits.ts";
import type { Budget } from "../memory/budget.ts";
import type { Resource } from "../policy/key.ts";
import { EMPTY_JOURNAL, type Journal } from "../purge/journal.ts";
import { callJournalStore } from "../purge/journal-store.ts";
import { createResultResponse } from "../runtime/durable-object.ts";
import { getRulesId, RULES_HEADER, type WarmMessage } from "./protocol.ts";
import { IDLE_ALARM_MS, WarmedUrl } from "./warmed-url.ts";

/** No client waits for a refresh, and cron starts hundreds at once, whose builds may delay this call. */
const BACKGROUND_JOURNAL_TIMEOUT_MS = 60_000;

export class UrlStore {
  readonly #storage: DurableObjectStorage;
  readonly #env: Env;
  readonly #listResources: (journal: Journal) => Resource[];
  readonly #budget: Budget;
  #journal = EMPTY_JOURNAL;
  #journalReadAt = 0;
  #url: WarmedUrl | undefined;
  /** The journal whose warm lists `#url` was last looked up in. */
  #resolvedIn: Journal | undefined;

  constructor(
    storage: DurableObjectStorage,
    env: Env,
    listResources: (journal: Journal) => Resource[],
    budget: Budget,
  ) {
    this.#storage = storage;
    this.#env = env;
    this.#listResources = listResources;
    this.#budget = budget;
  }

  async handleMessage({ key, rules, command, journalAt }: WarmMessage): Promise<Response> {
    // An invalidation serves nothing, so it goes ahead without the journal, and under any deploy.
    const isInvalidation = command.op === "invalidate";
    const timeoutMs = command.op === "refresh" ? BACKGROUND_JOURNAL_TIMEOUT_MS : undefined;
    await this.#refreshJournal(journalAt, timeoutMs).catch((error) => isInvalidation || Promise.reject(error));
    const url = await this.#openUrl(key);
    // A rollback could otherwise serve what is stored for a URL that this deploy does not warm.
    if (!url && isInvalidation) await this.#deleteStorage();
    const ownRules = url ? getRulesId(url.resource.rules) : "";
    const response =
      url && (isInvalidation || ownRules === rules) ? await url.execute(command) : createResultResponse({});
    response.headers.set(RULES_HEADER, ownRules);
    return response;
  }

  /** An object whose URL is no longer warmed deletes its storage. So does one of layout 1, which stored no key. */
  async handleAlarm(): Promise<void> {
    await this.#refreshJournal(0, BACKGROUND_JOURNAL_TIMEOUT_MS);
    const url = await this.#openUrl(this.#storage.kv.get<string>("key"));
    await (url ? url.handleAlarm() : this.#deleteStorage());
  }

  #deleteStorage(): Promise<void> {
    this.#url = undefined;
    return this.#storage.deleteAll();
  }

  async #refreshJournal(minimumAt: number, timeoutMs?: number): Promise<void> {
    const now = Date.now();
    if (this.#journal.at >= minimumAt && now - this.#journalReadAt < JOURNAL.refreshAfterMs) return;
    const journal = await callJournalStore(this.#env, {}, timeoutMs);
    if (journal.at > this.#journal.at) this.#journal = journal;
    this.#journalReadAt = now;
  }

  async #openUrl(key: string | undefined): Promise<WarmedUrl | undefined> {
    const journal = this.#journal;
    if (!this.#url || this.#resolvedIn !== journal) {
      const resource = this.#listResources(journal).find((candidate) => candidate.key === key);
      if (!resource) return undefined;
      this.#url ??= new WarmedUrl(this.#storage, resource, this.#budget);
      this.#url.resource.warmViews = resource.warmViews;
      this.#resolvedIn = journal;
    }
    const url = this.#url;
    // Even if the journal is unchanged, since a fetch from before its last purge may have ended meanwhile.
    url.applyPurges(journal);
    if (this.#storage.kv.get("key") === undefined) {
      this.#storage.kv.put("key", key);
      await url.scheduleAlarm(IDLE_ALARM_MS);
    }
    return url;
  }
}
