// The Durable Object that keeps the purge journal, and the call to it.

import type { Env } from "../env.ts";
import { callDurableObject, createResultResponse } from "../runtime/durable-object.ts";
import { applyJournalChange, EMPTY_JOURNAL, type Journal, type JournalChange } from "./journal.ts";

/** Other objects are named by a URL's key, which is hexadecimal. */
const OBJECT_NAME = "journal";
const TIMEOUT_MS = 2000;

/** Applies `change`, if any, and returns the journal. Throws if the object fails. */
export async function callJournalStore(
  env: Env,
  change: JournalChange = {},
  timeoutMs: number = TIMEOUT_MS,
): Promise<Journal> {
  return (await callDurableObject(env, OBJECT_NAME, { change }, timeoutMs)).response.json();
}

export class JournalStore {
  readonly #kv: SyncKvStorage;
  #journal: Journal;
  #json: string;

  constructor(kv: SyncKvStorage) {
    this.#kv = kv;
    this.#journal = kv.get<Journal>("journal") ?? EMPTY_JOURNAL;
    this.#json = JSON.stringify(this.#journal);
  }

  update(change: JournalChange): Response {
    const journal = applyJournalChange(this.#journal, change, Date.now());
    if (journal !== this.#journal) {
      // Stored first, so that a change which cannot be stored does not stay in memory and fail every later one.
      this.#kv.put("journal", journal);
      [this.#journal, this.#json] = [journal, JSON.stringify(journal)];
    }
    return createResultResponse({}, this.#json);
  }
}
