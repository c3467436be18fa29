// What the cache returns.

import type { Cursor } from "../memory/body.ts";
import type { HeaderList, VariantMetadata } from "../origin/metadata.ts";
import type { CacheStatuses } from "../policy/cache-status.ts";
import { readStoredBody, type StoredBody } from "../runtime/cache-api.ts";
import { discardBody } from "../runtime/streams.ts";
import type { CacheContext } from "./state.ts";

/** Where an entry's bytes are. `id` distinguishes them from other bytes stored under the same name. */
export interface BodyRef {
  name: string;
  id: string;
}

/** A stream from the Cache API goes to the client without passing through JavaScript. */
export interface CacheEntry extends VariantMetadata {
  body: ReadableStream | Uint8Array | Cursor;
  /** Absent while the body is still being built. */
  length?: number;
  /** Set if the edge has stored it. */
  bodyRef?: BodyRef;
}

export type StoredEntry = VariantMetadata & StoredBody & Pick<CacheEntry, "bodyRef">;

export const isUnread = ({ body }: StoredEntry): boolean => body instanceof Uint8Array || !body.locked;

/** Releases an entry that will not be sent. */
export function discardEntry(entry: CacheEntry | undefined): void {
  if (entry?.body instanceof ReadableStream) discardBody(entry.body);
  else if (entry && "close" in entry.body) entry.body.close();
}

export const readEntry = (stored: StoredBody, { state }: CacheContext): AsyncGenerator<Uint8Array> =>
  readStoredBody(stored, () => state.budget.isLowLoad);

export interface EntryOutcome extends CacheStatuses {
  /** "filled" came from the origin or the WarmStore, and "bypass" from the origin for this request alone. */
  kind: "hit" | "stale" | "filled" | "bypass" | "mismatch";
  entry: CacheEntry;
  /** Headers of the origin that only the request that caused the fetch may see. */
  requesterHeaders?: HeaderList;
  /** With "mismatch": why the entry is JSON and not the requested format. */
  fallbackReason?: string;
}

/** A response of the origin that is not transcoded. */
export interface PassthroughOutcome extends CacheStatuses {
  kind: "passthrough";
  response: Response;
}

/** Its receiver must send its body, or discard it. */
export type Outcome = EntryOutcome | PassthroughOutcome;
