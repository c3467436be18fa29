// A WarmStore's durable state. One synchronous write changes all of it, which is what makes publishing atomic.

import type { Effort } from "../compression/codings.ts";
import { History, type HistoryStorage, type PurgeWatch, type VersionChain } from "../history/history.ts";
import type { ResponseMetadata } from "../origin/metadata.ts";
import { isUsableOnError, markStale } from "../policy/freshness.ts";
import { LAYOUT_VERSION } from "../policy/key.ts";
import type { InvalidationReason } from "../purge/generations.ts";
import type { Mismatches } from "../variant/mismatches.ts";
import { formatVariantName } from "../variant/variant.ts";
import { type Blob, Blobs } from "./blobs.ts";

export interface StoredVariant {
  blob: Blob;
  effort: Effort;
}

/** One body of the origin and the variants and deltas built from it. */
export interface Snapshot {
  meta: ResponseMetadata;
  variants: Record<string, StoredVariant>;
  mismatches: Mismatches;
  /** By view. */
  unmatchedPaths: Record<string, string[]>;
  /** By representation and dictionary. Null where a delta would save too little. */
  deltas: Record<string, Blob | null>;
}

export interface ManifestState {
  /** The fingerprint of the rules under which the snapshots were built. */
  rules: string;
  /** The layout of `snapshots`. Absent in what 0.2 stored. */
  layout?: number;
  /** When the freshness of the last snapshot that a write or a purge invalidated would have ended. */
  freshUntil?: number;
  /** The current one, then those that hold some representation's last good variant. */
  snapshots: Snapshot[];
  /** The history's purge watch. It outlasts the snapshots that a write or a refresh drops. */
  watch?: PurgeWatch;
  lastSuccess?: number;
  lastError?: { at: number; message: string };
  /** Refreshes begun since the last success. Counting at the start also catches one that a restart cut off. */
  attempts: number;
  transcodes: number;
}

export const parseVariantName = (variant: string): [representation: string, coding: string] =>
  variant.split(".") as [string, string];

const listBlobs = ({ variants, deltas }: Snapshot): Blob[] => [
  ...Object.values(variants).map(({ blob }) => blob),
  ...Object.values(deltas).filter((blob) => blob !== null),
];

const createEmptyState = (rules: string): ManifestState => ({
  rules,
  layout: LAYOUT_VERSION,
  snapshots: [],
  attempts: 0,
  transcodes: 0,
});

const HISTORY_KEY_PREFIX = "history:";

function loadHistory(kv: SyncKvStorage, blobs: Blobs, watch: PurgeWatch | undefined): History<Blob> {
  const storage: HistoryStorage<Blob> = {
    readBlob: (blob) => blobs.read(blob),
    // The watch is saved with the manifest.
    saveChain: (name, chain) =>
      void (chain ? kv.put(HISTORY_KEY_PREFIX + name, chain) : kv.delete(HISTORY_KEY_PREFIX + name)),
  };
  const chains = [...kv.list<VersionChain<Blob>>({ prefix: HISTORY_KEY_PREFIX })];
  return new History(
    storage,
    chains.map(([key, chain]) => [key.slice(HISTORY_KEY_PREFIX.length), chain]),
    watch,
  );
}

export class Manifest {
  readonly blobs: Blobs;
  readonly history: History<Blob>;
  state: ManifestState;
  /** Fetched and validated, but still being built. */
  next: Snapshot | undefined;
  readonly #kv: SyncKvStorage;
  readonly #pinned: Snapshot[] = [];

  /** What was stored under other `rules` is dropped. */
  constructor({ kv, sql }: DurableObjectStorage, rules: string) {
    const stored = kv.get<ManifestState>("state") ?? createEmptyState(rules);
    this.#kv = kv;
    this.blobs = new Blobs(sql);
    this.history = loadHistory(kv, this.blobs, stored.watch);
    // A change of layout alone keeps the history, so returning clients still get patches.
    if (stored.rules !== rules) this.history.clear();
    this.state = stored.rules === rules && stored.layout === LAYOUT_VERSION ? stored : createEmptyState(rules);
    if (this.state !== stored) this.collectGarbage();
  }

  get current(): Snapshot | undefined {
    return this.state.snapshots[0];
  }

  /** Includes `next`. */
  get snapshotsNewestFirst(): Snapshot[] {
    return [...(this.next ? [this.next] : []), ...this.state.snapshots];
  }

  /** False once a newer snapshot or a purge has replaced it. */
  isLive(snapshot: Snapshot): boolean {
    return snapshot === this.current || snapshot === this.next;
  }

  /** Keeps a snapshot's blobs stored until disposed, whatever is published or purged meanwhile. */
  pinSnapshot(snapshot: Snapshot): Disposable {
    this.#pinned.push(snapshot);
    return { [Symbol.dispose]: () => this.#pinned.splice(this.#pinned.indexOf(snapshot), 1) };
  }

  publishNext(): void {
    if (!this.next) return;
    this.state.snapshots.unshift(this.next);
    this.next = undefined;
    this.collectGarbage();
  }

  findFallbackSnapshot(representation: string): Snapshot | undefined {
    return this.state.snapshots.find(
      ({ meta, variants }) => variants[formatVariantName(representation, "identity")] && isUsableOnError(meta),
    );
  }

  /** Drops the snapshots, but keeps the history and the refresh counters. */
  evict(): void {
    [this.state.snapshots, this.next] = [[], undefined];
    this.collectGarbage();
  }

  invalidate(reason: InvalidationReason): void {
    const { rules, lastSuccess, lastError } = this.state;
    const expiryTimes = this.snapshotsNewestFirst.map(
      ({ meta }) => meta.generatedAt + (meta.lifetime?.fresh ?? 0) * 1000,
    );
    const freshUntil = Math.max(this.state.freshUntil ?? 0, ...expiryTimes);
    if (reason === "purge") this.history.clear();
    if (reason === "unknown") {
      this.publishNext();
      for (const snapshot of this.state.snapshots) snapshot.meta = markStale(snapshot.meta, Date.now());
    } else [this.state, this.next] = [{ ...createEmptyState(rules), lastSuccess, lastError }, undefined];
    this.state.freshUntil = freshUntil;
    this.collectGarbage();
  }

  save(): void {
    this.#kv.put("state", { ...this.state, watch: this.history.watch });
  }

  /** Saves the state, and deletes the variants and blobs that can no longer be served. */
  collectGarbage(): void {
    const [current, ...older] = this.state.snapshots;
    const kept = older.flatMap((snapshot) => {
      const needed = Object.entries(snapshot.variants).filter(
        ([name]) => this.findFallbackSnapshot(parseVariantName(name)[0]) === snapshot,
      );
      return needed.length > 0 ? { ...snapshot, variants: Object.fromEntries(needed), deltas: {} } : [];
    });
    this.state.snapshots = current ? [current, ...kept] : [];
    this.save();
    this.history.prune();
    const historyBlobs = this.history.chains.keys().flatMap((name) => this.history.listBlobs(name));
    this.blobs.sweep([...[...this.snapshotsNewestFirst, ...this.#pinned].flatMap(listBlobs), ...historyBlobs]);
  }
}
