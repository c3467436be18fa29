// The Durable Object class. One instance keeps the purge journal, and each of the others keeps one warmed URL.

import type { Env } from "../env.ts";
import { getErrorMessage } from "../errors.ts";
import type { Budget } from "../memory/budget.ts";
import type { Resource } from "../policy/key.ts";
import type { Journal, JournalChange } from "../purge/journal.ts";
import { JournalStore } from "../purge/journal-store.ts";
import type { WarmMessage } from "./protocol.ts";
import { UrlStore } from "./url-store.ts";

export interface WarmStoreObject {
  fetch(request: Request): Promise<Response>;
  alarm(): Promise<void>;
}

export type WarmStoreClass<E> = new (state: DurableObjectState, env: E) => WarmStoreObject;

export function createWarmStoreClass<E extends Env>(
  listResources: (env: E, journal: Journal) => Resource[],
  budget: Budget,
): WarmStoreClass<E> {
  return class WarmStore {
    readonly #kv: SyncKvStorage;
    readonly #urlStore: UrlStore;
    #journalStore: JournalStore | undefined;

    constructor({ storage }: DurableObjectState, env: E) {
      this.#kv = storage.kv;
      this.#urlStore = new UrlStore(storage, env, (journal) => listResources(env, journal), budget);
    }

    async fetch(request: Request): Promise<Response> {
      try {
        const message = await request.json<WarmMessage | { change: JournalChange }>();
        if (!("change" in message)) return await this.#urlStore.handleMessage(message);
        this.#journalStore ??= new JournalStore(this.#kv);
        return this.#journalStore.update(message.change);
      } catch (error) {
        return new Response(getErrorMessage(error), { status: 500 });
      }
    }

    alarm(): Promise<void> {
      return this.#urlStore.handleAlarm();
    }
  };
}
