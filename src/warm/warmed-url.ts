// Executes the commands for one warmed URL, and decides when to refresh it.

import { hasCode, serializeError } from "../errors.ts";
import type { Budget } from "../memory/budget.ts";
import type { VariantMetadata } from "../origin/metadata.ts";
import type { CacheStatus } from "../policy/cache-status.ts";
import { getFreshness, isServable, isUsableOnError, MIN_REFRESH_INTERVAL_MS } from "../policy/freshness.ts";
import type { Resource } from "../policy/key.ts";
import type { InvalidationReason } from "../purge/generations.ts";
import { EMPTY_JOURNAL, isPurged, type Journal } from "../purge/journal.ts";
import { createResultResponse } from "../runtime/durable-object.ts";
import { createBodyStream } from "../runtime/streams.ts";
import { getRepresentationName, getVariantName, type Variant } from "../variant/variant.ts";
import type { Blob } from "./blobs.ts";
import { Builder, withoutCoding } from "./builder.ts";
import { Deltas } from "./deltas.ts";
import { Manifest, type Snapshot } from "./manifest.ts";
import type { Command, DeltaCommand, EntryResult, Operations, ReadCommand, ReadResult } from "./protocol.ts";
import { Refresher, type WarmComponents } from "./refresh.ts";
import { getWarmStatus } from "./status.ts";

/** The delay before each retry of a failed refresh. After the last, only cron and requests try again. */
const RETRY_DELAYS_MS = [5000, 15_000, 45_000];
/** Dense compression starts this long after a build that a client waited for, when that client has its bytes. */
const COMPLETION_DELAY_MS = 1000;
/** With nothing to do, the alarm only checks that the URL is still configured. */
export const IDLE_ALARM_MS = 3_600_000;
/** After a response that could not be stored, reads bypass the WarmStore for this long. */
const UNCACHEABLE_BYPASS_MS = 30_000;

export class WarmedUrl {
  readonly resource: Resource;
  readonly #storage: DurableObjectStorage;
  readonly #components: WarmComponents;
  readonly #manifest: Manifest;
  #refresher: Refresher;
  #journal = EMPTY_JOURNAL;

  constructor(storage: DurableObjectStorage, resource: Resource, budget: Budget) {
    const manifest = new Manifest(storage, resource.rules.fingerprint);
    const builder = new Builder(manifest, resource, budget);
    const deltas = new Deltas(manifest, builder, budget, resource.rules.deltas);
    this.resource = resource;
    this.#storage = storage;
    this.#manifest = manifest;
    this.#components = { resource, manifest, builder, deltas, budget, getJournalAt: () => this.#journal.at };
    this.#refresher = new Refresher(this.#components);
  }

  /** Drops every snapshot and the history if `journal` has a purge that covers any of them. */
  applyPurges(journal: Journal): void {
    this.#journal = journal;
    const metas = this.#manifest.snapshotsNewestFirst.map(({ meta }) => meta);
    if (
      this.#manifest.history.applyPurges(journal, this.resource) ||
      metas.some((meta) => isPurged(journal, this.resource, meta))
    )
      this.#invalidate("purge");
    else for (const { fetch } of metas) if (fetch) fetch.journalAt = journal.at;
  }

  async execute(command: Command): Promise<Response> {
    switch (command.op) {
      case "read":
        return this.#read(command);
      case "delta":
        return this.#readDelta(command);
      case "bases":
        return createResultResponse({}, JSON.stringify(await this.#components.deltas.listBases(command)));
      case "refresh":
      case "status":
        return createResultResponse({}, createBodyStream(this.#streamStatus(command), undefined).body);
      case "invalidate":
        this.#invalidate(command.reason);
        return createResultResponse({});
    }
  }

  async handleAlarm(): Promise<void> {
    const { attempts, lastError } = this.#manifest.state;
    const { lastFetch } = this.#refresher;
    const hasFetchSucceeded = lastFetch !== undefined && !lastFetch.failure && !lastError;
    if (attempts > 0 && attempts <= RETRY_DELAYS_MS.length && !hasFetchSucceeded) await this.#refresh();
    else await this.#refresher.completeSnapshot();
    await this.scheduleAlarm(IDLE_ALARM_MS);
  }

  /** Moves the alarm earlier, never later. */
  async scheduleAlarm(delayMs: number): Promise<void> {
    const dueAt = await this.#storage.getAlarm();
    if (dueAt === null || dueAt > Date.now() + delayMs || dueAt < Date.now())
      await this.#storage.setAlarm(Date.now() + delayMs);
  }

  async *#streamStatus(command: Operations["refresh" | "status"][0]): AsyncGenerator<Uint8Array> {
    if (command.op === "refresh" && command.isForced) await this.#refresher.waitUntilIdle();
    if (command.op === "refresh") await this.#refresh();
    yield new TextEncoder().encode(JSON.stringify(getWarmStatus(this.resource, this.#manifest)));
  }

  #invalidate(reason: InvalidationReason): void {
    this.#manifest.invalidate(reason);
    // Later requests must not join a fetch that began before the invalidation.
    const { lastFetch } = this.#refresher;
    this.#refresher.isInvalidated = true;
    this.#refresher = new Refresher(this.#components, reason === "unknown" ? lastFetch : undefined);
  }

  async #runWithRetryAlarm<T>(work: () => Promise<T>): Promise<T> {
    const delayMs = RETRY_DELAYS_MS[this.#manifest.state.attempts] ?? IDLE_ALARM_MS;
    // Set first, in case a restart interrupts `work`, and again, in case it fired while `work` waited for memory.
    await this.scheduleAlarm(delayMs);
    const result = await work();
    if (this.#refresher.lastFetch?.failure) await this.scheduleAlarm(delayMs);
    return result;
  }

  #refresh(): Promise<void> {
    return this.#runWithRetryAlarm(() => this.#refresher.refresh());
  }

  /** Makes the current snapshot servable, or returns the result to send instead. */
  async #ensureServable(): Promise<CacheStatus | Exclude<ReadResult, EntryResult>> {
    const manifest = this.#manifest;
    const refresher = this.#refresher;
    const freshness = getFreshness(manifest.current?.meta);
    if (freshness === "fresh") return {};
    const { endedAt = 0, failure: lastFailure } = refresher.lastFetch ?? {};
    // Once the origin has timed out, no further request waits for it while a stale snapshot can be served.
    const hasTimedOut = lastFailure?.error.code === "timeout";
    if (freshness === "stale-while-revalidate" || (freshness === "stale-if-error" && hasTimedOut)) {
      if (!lastFailure || Date.now() - endedAt >= MIN_REFRESH_INTERVAL_MS) this.#refresh().catch(console.error);
      return { detail: hasTimedOut ? "stale-if-error" : freshness };
    }
    if (lastFailure && !lastFailure.allowsStale && Date.now() - endedAt < UNCACHEABLE_BYPASS_MS)
      return { bypass: lastFailure.error.message };

    const fwd = manifest.current ? "stale" : "uri-miss";
    const failure = await this.#runWithRetryAlarm(() => refresher.publishSourceOnly());
    this.applyPurges(this.#journal);
    if (failure?.allowsStale && isUsableOnError(manifest.current?.meta)) return { fwd, detail: "stale-if-error" };
    // Under a stream of writes every fetch may be discarded, so the request does not wait for another.
    if (refresher.isInvalidated) return { bypass: "refresh discarded: the URL was invalidated during the fetch" };
    if (!failure) return { fwd, stored: true };
    return failure.hasResponse ? { bypass: failure.error.message } : { failure: serializeError(failure.error) };
  }

  async #read(command: ReadCommand): Promise<Response> {
    const manifest = this.#manifest;
    const variant = this.#components.builder.resolveVariant(command, command.coding);
    const status = await this.#ensureServable();
    if ("bypass" in status || "failure" in status) return createResultResponse(status);
    const { current } = manifest;
    if (!current) return createResultResponse({ bypass: "the URL was invalidated during the read" });
    try {
      return await this.#readVariant(current, variant, command, status);
    } catch (error) {
      if (!hasCode(error, "mismatch")) throw error;
      const fallback = command.allowsFallback && manifest.findFallbackSnapshot(getRepresentationName(variant));
      if (!fallback) return createResultResponse({ failure: serializeError(error) });
      return this.#readVariant(fallback, variant, command, { fwd: "stale", detail: "last-good" });
    }
  }

  async #readVariant(
    snapshot: Snapshot,
    requested: Variant,
    command: ReadCommand,
    status: CacheStatus,
  ): Promise<Response> {
    using _ = this.#manifest.pinSnapshot(snapshot);
    const { builder, deltas } = this.#components;
    const needsBuild =
      !snapshot.variants[getVariantName(requested)] && !snapshot.mismatches[getRepresentationName(requested)];
    if (needsBuild || status.stored) await this.scheduleAlarm(COMPLETION_DELAY_MS);
    const variant = await builder.buildSmallestVariant(snapshot, requested, command);
    // The client is about to hold this version, however soon the next one replaces it.
    deltas.appendToHistory(snapshot).catch(console.error);
    if (needsBuild) deltas.appendToHistory(snapshot, variant).catch(console.error);
    const { blob, effort } = snapshot.variants[getVariantName(variant)];
    const result = {
      ...describeVariant(snapshot, variant),
      effort,
      status: needsBuild ? { detail: "built", ...status } : status,
    };
    const { edgeEntry } = command;
    const isUnchanged =
      edgeEntry?.tag === snapshot.meta.tag &&
      edgeEntry.format === result.format &&
      edgeEntry.coding === result.coding &&
      edgeEntry.effort === effort;
    return isUnchanged ? createResultResponse(result) : this.#sendBlob(result, blob);
  }

  async #readDelta({ view, format, base, patch }: DeltaCommand): Promise<Response> {
    const { builder, deltas } = this.#components;
    const snapshot = this.#manifest.current;
    const variant = builder.resolveVariant({ view, format: patch ? "json" : format }, patch?.coding ?? "zstd");
    const noDelta = { bypass: "there is no delta that is smaller than the full response" };
    // A patch leads to the version that the edge is serving, and a `dcz` delta to the current snapshot.
    if (!snapshot || !(patch || isServable(snapshot.meta)) || snapshot.mismatches[getRepresentationName(variant)])
      return createResultResponse(noDelta);
    try {
      using _ = this.#manifest.pinSnapshot(snapshot);
      const blob = await (patch
        ? deltas.getPatch(snapshot, { ...variant, baseId: base, nextId: patch.next })
        : deltas.getDcz(snapshot, variant, base));
      if (!blob) return createResultResponse(noDelta);
      return this.#sendBlob({ ...describeVariant(snapshot, variant), format, effort: "dense", status: {} }, blob);
    } catch (error) {
      if (!hasCode(error, "busy")) throw error;
      return createResultResponse({ bypass: error.message, isTransient: true });
    }
  }

  /** The blob stays pinned until its download ends, whatever is published meanwhile. */
  #sendBlob(result: EntryResult, blob: Blob): Response {
    const { blobs } = this.#manifest;
    const { body, sent } = createBodyStream(blobs.read(blob), blob.length);
    const pins = blobs.pin([blob]);
    sent.finally(() => pins[Symbol.dispose]());
    return createResultResponse({ ...result, length: blob.length }, body);
  }
}

function describeVariant({ meta, variants }: Snapshot, variant: Variant): Omit<VariantMetadata, "effort"> {
  const plainLength = variants[getVariantName(withoutCoding(variant))]?.blob.length;
  return { meta, format: variant.transcoder.format.name, coding: variant.coding, plainLength };
}
