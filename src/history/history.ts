// The earlier versions of one URL, from which patches and `dcz` deltas are built. The edge and the WarmStore differ
// only in their `HistoryStorage`. A client may hold any of the 720 versions of a day, so a version can be stored as the
// delta from its predecessor, with a whole one at intervals.

import { applyDelta } from "../compression/delta.ts";
import { WireshiftError } from "../errors.ts";
import { MAX_HISTORY_BYTES, MAX_HISTORY_SECONDS, MAX_HISTORY_VERSIONS } from "../limits.ts";
import type { Budget } from "../memory/budget.ts";
import type { ResponseMetadata } from "../origin/metadata.ts";
import { getLastPurgeTime, getTagSubject, getTags, type Journal } from "../purge/journal.ts";
import type { Chunks } from "../runtime/chunks.ts";
import { sleep } from "../runtime/timeout.ts";
import type { RepresentationSet } from "../variant/variant.ts";
import { buildCompressedPatch, estimatePatchBytes, getVersionId, type PatchRequest, type Version } from "./patch.ts";

/** Rebuilding a version applies at most this many deltas. */
const MAX_CHAINED_DELTAS = 32;
const MAX_WATCHED_TAGS = 2000;
/** The chain of the origin's own bytes, from which the patches of the document and of each view are built. */
export const SOURCE_CHAIN = "json";

export interface BlobRef {
  digest: string;
  /** As stored. */
  length: number;
}

export interface VersionRecord<B extends BlobRef> {
  /** Of the version's own bytes. A `dcz` client names its dictionary by this digest. */
  digest: string;
  length: number;
  /** False if `blob` is the delta from the previous record. */
  whole: boolean;
  blob: B;
  /** When a newer version replaced it, in milliseconds. */
  retiredAt?: number;
  /** Only in `SOURCE_CHAIN`. */
  version?: Version;
}

/** The versions of one representation. */
export interface VersionChain<B extends BlobRef> {
  /** Oldest first. The first is whole. */
  links: VersionRecord<B>[];
  /** The newest version, whole. */
  head: B;
  /** In `SOURCE_CHAIN`, the version before it, whole, because most clients hold that one. */
  previous?: B;
}

/** A purge after `journalAt` clears the history if it covers the URL, or a tag that any version had. */
export interface PurgeWatch {
  journalAt: number;
  subjects: string[];
}

/** A whole version, then the deltas to apply to it. `maxLength` is that of the longest version on the way. */
interface VersionLocation<B> {
  blobs: B[];
  maxLength: number;
}

export interface HistoryStorage<B extends BlobRef> {
  readBlob(blob: B): Chunks;
  /** An undefined `chain` has been cleared. */
  saveChain(
    name: string,
    chain: VersionChain<B> | undefined,
    watch: PurgeWatch | undefined,
  ): Promise<unknown> | undefined;
}

const isExpired = ({ retiredAt }: VersionRecord<BlobRef>, now: number): boolean =>
  retiredAt !== undefined && now - retiredAt > MAX_HISTORY_SECONDS * 1000;

/** Drops the oldest records while a limit is exceeded. A whole record goes together with the deltas that depend on it. */
export function applyHistoryLimits<R extends VersionRecord<BlobRef>>(records: R[], now: number): R[] {
  const nextWhole = records.findIndex((record, index) => index > 0 && record.whole);
  if (nextWhole < 0) return records;
  const totalBytes = records.reduce((sum, { blob }) => sum + blob.length, 0);
  const isOverLimit =
    totalBytes > MAX_HISTORY_BYTES || records.length > MAX_HISTORY_VERSIONS || isExpired(records[nextWhole - 1], now);
  return isOverLimit ? applyHistoryLimits(records.slice(nextWhole), now) : records;
}

export class History<B extends BlobRef> {
  /** Changes when the history is cleared, so that an append which began earlier can be dropped. */
  clearCount = 0;
  watch: PurgeWatch | undefined;
  readonly chains: Map<string, VersionChain<B>>;
  readonly #storage: HistoryStorage<B>;

  constructor(storage: HistoryStorage<B>, chains: Iterable<[string, VersionChain<B>]>, watch: PurgeWatch | undefined) {
    this.#storage = storage;
    this.chains = new Map(chains);
    this.watch = watch;
  }

  /** The versions that clients may still name, oldest first. */
  listRecords(name: string): VersionRecord<B>[] {
    const now = Date.now();
    return (this.chains.get(name)?.links ?? []).filter((record) => !isExpired(record, now));
  }

  listBlobs(name: string): B[] {
    const chain = this.chains.get(name);
    return chain ? [chain.head, chain.previous ?? chain.head, ...chain.links.map(({ blob }) => blob)] : [];
  }

  listPatchBases(offer: RepresentationSet): string[] {
    return this.listRecords(SOURCE_CHAIN).flatMap(({ version }) => (version ? getVersionId(version, offer) : []));
  }

  /** `head` is the new version, whole. `delta` leads to it from the present head. */
  async append(
    name: string,
    head: B,
    { length = head.length, version, delta }: { length?: number; version?: Version; delta?: B },
  ): Promise<void> {
    const { links = [], head: previous } = this.chains.get(name) ?? {};
    const last = links.at(-1);
    if (last) last.retiredAt = Date.now();
    const isChained = last && delta && links.length - links.findLastIndex(({ whole }) => whole) <= MAX_CHAINED_DELTAS;
    const record = { digest: head.digest, length, whole: !isChained, blob: isChained ? delta : head, version };
    await this.#save(name, {
      head,
      previous: version && previous,
      links: applyHistoryLimits([...links, record], Date.now()),
    });
  }

  /** Drops what has expired since the last append. */
  prune(): void {
    for (const [name, chain] of this.chains) {
      const links = applyHistoryLimits(chain.links, Date.now());
      if (links !== chain.links) this.#save(name, { ...chain, links });
    }
  }

  clear(): void {
    this.watch = undefined;
    this.clearCount++;
    for (const name of this.chains.keys()) this.#save(name, undefined);
  }

  /** Adds a response's tags to `watch`. `journalAt` is the journal that it has been checked against. True if any is new. */
  watchTags(meta: ResponseMetadata, journalAt: number): boolean {
    const watched = this.watch?.subjects ?? [];
    const subjects = [...new Set([...watched, ...getTags(meta).map(getTagSubject)])].slice(0, MAX_WATCHED_TAGS);
    this.watch = { journalAt, ...this.watch, subjects };
    return subjects.length > watched.length;
  }

  /** Clears the history, and returns true, if `journal` has a new purge that covers it. */
  applyPurges(journal: Journal, url: { target: string }): boolean {
    if (!this.watch || journal.at <= this.watch.journalAt) return false;
    const { journalAt, subjects } = this.watch;
    // Past the limit some tags are not listed, so any purge may be for one of them.
    const isCovered =
      subjects.length === MAX_WATCHED_TAGS ||
      getLastPurgeTime(journal, url) > journalAt ||
      subjects.some((subject) => journal.purges[subject] > journalAt);
    if (isCovered) this.clear();
    else this.watch.journalAt = journal.at;
    return isCovered;
  }

  locateVersion(name: string, record: VersionRecord<B>): VersionLocation<B> {
    const { links, head, previous } = this.chains.get(name) as VersionChain<B>;
    const whole = [head, previous].find((blob) => blob?.digest === record.digest);
    if (whole) return { blobs: [whole], maxLength: record.length };
    const upToRecord = links.slice(0, links.indexOf(record) + 1);
    const records = upToRecord.slice(upToRecord.findLastIndex(({ whole }) => whole));
    return { blobs: records.map(({ blob }) => blob), maxLength: Math.max(...records.map(({ length }) => length)) };
  }

  async rebuildVersion({ blobs: [whole, ...deltas], maxLength }: VersionLocation<B>): Promise<Uint8Array> {
    // Two buffers alternate. A new one for each step would accumulate faster than it is collected.
    const buffers = [new Uint8Array(maxLength), new Uint8Array(deltas.length > 0 ? maxLength : 0)];
    let bytes = await copyChunks(this.#storage.readBlob(whole), buffers[0]);
    for (const [index, delta] of deltas.entries()) {
      await sleep(0); // lets other requests run
      const deltaBytes = await copyChunks(this.#storage.readBlob(delta), new Uint8Array(delta.length));
      bytes = await applyDelta(bytes, deltaBytes, buffers[(index + 1) % 2]);
    }
    return bytes;
  }

  /**
   * Undefined if these two versions can never have a patch. Throws "busy" if one is not stored yet, or there is no
   * memory. The blobs of `listBlobs(SOURCE_CHAIN)`, as they are at the call, must stay readable until it has settled.
   */
  async buildPatch({ offer, coding, baseId, nextId }: PatchRequest, budget: Budget): Promise<Uint8Array | undefined> {
    const [base, next] = [baseId, nextId].map((id) => {
      const record = this.listRecords(SOURCE_CHAIN).findLast(
        ({ version }) => version && getVersionId(version, offer) === id,
      );
      if (!record?.version) throw new WireshiftError("busy", `version ${id} is not in the history`);
      const location = this.locateVersion(SOURCE_CHAIN, record);
      const rebuildBytes = location.blobs.length > 1 ? 2 * location.maxLength : 0;
      return { ...record.version, length: record.length, rebuildBytes, open: () => this.#readVersion(location) };
    });
    using _ = await budget.acquireDelta(estimatePatchBytes(next.length) + base.rebuildBytes + next.rebuildBytes);
    return await buildCompressedPatch(base, next, offer, coding);
  }

  async *#readVersion(location: VersionLocation<B>): AsyncGenerator<Uint8Array> {
    yield* location.blobs.length === 1
      ? this.#storage.readBlob(location.blobs[0])
      : [await this.rebuildVersion(location)];
  }

  #save(name: string, chain: VersionChain<B> | undefined): Promise<unknown> | undefined {
    if (chain) this.chains.set(name, chain);
    else this.chains.delete(name);
    return this.#storage.saveChain(name, chain, this.watch);
  }
}

/** Returns the part of `target` that `chunks` filled. */
export async function copyChunks(chunks: Chunks, target: Uint8Array): Promise<Uint8Array> {
  let offset = 0;
  for await (const chunk of chunks) {
    target.set(chunk, offset);
    offset += chunk.length;
  }
  return target.subarray(0, offset);
}
