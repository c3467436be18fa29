// Fetches a warmed URL from the origin, one fetch at a time, and publishes the result as a snapshot.

import { getErrorMessage, hasCode, WireshiftError } from "../errors.ts";
import { BLOCK_BYTES, MAX_WARM_BYTES } from "../limits.ts";
import type { Budget } from "../memory/budget.ts";
import { fetchDocument } from "../origin/document.ts";
import type { ResponseMetadata } from "../origin/metadata.ts";
import { createFillHeaders } from "../policy/access.ts";
import { applyCachePolicy, isReusable } from "../policy/cacheability.ts";
import { getStaleAction } from "../policy/freshness.ts";
import type { Resource } from "../policy/key.ts";
import { type Chunks, drainChunks, yieldPeriodically } from "../runtime/chunks.ts";
import { RequestCoalescer } from "../runtime/coalescer.ts";
import { discardBody } from "../runtime/streams.ts";
import { SOURCE_VARIANT } from "../variant/variant.ts";
import type { Builder } from "./builder.ts";
import type { Deltas } from "./deltas.ts";
import type { Manifest } from "./manifest.ts";

/** Why a fetch gave nothing to store. */
export interface RefreshFailure {
  error: WireshiftError;
  /** The origin responded, so a request with no snapshot to use should fetch that response for itself. */
  hasResponse: boolean;
  /** The origin is failing, so stale-if-error applies. */
  allowsStale: boolean;
}

export interface WarmComponents {
  resource: Resource;
  manifest: Manifest;
  builder: Builder;
  deltas: Deltas;
  budget: Budget;
  /** The latest purge that the object knows of. */
  getJournalAt(): number;
}

/** The whole body may take this many times the route's `timeout`, or a slow origin would block every later refresh. */
const BODY_TIMEOUT_FACTOR = 3;

const createResponseFailure = (message: string, allowsStale = false): RefreshFailure => ({
  error: new WireshiftError("origin", message),
  hasResponse: true,
  allowsStale,
});

function toRefreshFailure(error: unknown): RefreshFailure {
  if (hasCode(error, "origin") || hasCode(error, "timeout")) return { error, hasResponse: false, allowsStale: true };
  return createResponseFailure(getErrorMessage(error), !hasCode(error, "too-large"));
}

function getUnwarmableReason({ uncacheableReason, lifetime, vary }: ResponseMetadata): string | undefined {
  if (!lifetime) return uncacheableReason;
  if (!isReusable(lifetime)) return "the origin says that it is never fresh; set ttl";
  if (vary.length > 0) return `the origin varies on ${vary[0][0]}; if it is the same for everyone, set share: "public"`;
  return undefined;
}

async function* withTotalTimeout(body: Chunks, seconds: number): AsyncGenerator<Uint8Array> {
  const expiresAt = Date.now() + seconds * 1000;
  for await (const chunk of body) {
    if (Date.now() > expiresAt) throw new WireshiftError("timeout", `the origin's body took over ${seconds} s`);
    yield chunk;
  }
}

export class Refresher {
  lastFetch: { endedAt: number; failure: RefreshFailure | undefined } | undefined;
  /** Set by a write or a purge, which also replaces this refresher. Its fetches are then discarded. */
  isInvalidated = false;
  readonly #components: WarmComponents;
  readonly #coalescer = new RequestCoalescer();

  constructor(components: WarmComponents, lastFetch?: Refresher["lastFetch"]) {
    this.#components = components;
    this.lastFetch = lastFetch;
  }

  /** Fetches, builds every warm variant, then publishes them together. */
  refresh(): Promise<void> {
    return this.#coalescer.run("refresh", () => this.#fetch(true).then(() => this.completeSnapshot()));
  }

  async waitUntilIdle(): Promise<void> {
    for (const key of ["fetch", "refresh"])
      if (this.#coalescer.isRunning(key)) await this.#coalescer.run(key, async () => {}).catch(() => {});
  }

  /** For a client that is waiting: publishes the JSON as soon as it is validated, and builds nothing. */
  publishSourceOnly(): Promise<RefreshFailure | undefined> {
    const { manifest } = this.#components;
    return this.#coalescer.run("source", async () => {
      const failure = manifest.next ? undefined : await this.#fetch(false);
      manifest.publishNext();
      return failure;
    });
  }

  /** Builds the variants that the newest snapshot lacks, and publishes it. The slowest compression comes after that. */
  async completeSnapshot(): Promise<void> {
    const { manifest, builder, deltas } = this.#components;
    const [snapshot] = manifest.snapshotsNewestFirst;
    if (!snapshot) return;
    const failures = await builder.buildAllVariants(snapshot, (variant) => deltas.appendToHistory(snapshot, variant));
    await deltas.appendToHistory(snapshot).catch((error) => failures.push(`history: ${getErrorMessage(error)}`));
    if (!manifest.isLive(snapshot)) return;
    if (failures.length > 0) manifest.state.lastError = { at: Date.now(), message: failures.join("; ") };
    else if (!this.lastFetch?.failure && !this.#coalescer.isRunning("fetch")) manifest.state.attempts = 0;
    if (snapshot === manifest.next) manifest.publishNext();
    await builder.recompressVariants(snapshot).catch(console.error);
    manifest.collectGarbage();
  }

  /** The lease is taken outside the coalescer, so that a client never joins a fetch that is queued behind cron's. */
  async #fetch(isBackground: boolean): Promise<RefreshFailure | undefined> {
    const { manifest, budget } = this.#components;
    using _ = this.#coalescer.isRunning("fetch") ? undefined : await budget.acquireWarmFetch(isBackground);
    return await this.#coalescer.run("fetch", async () => {
      const { state } = manifest;
      state.attempts++;
      manifest.save();
      const failure = await this.#fetchSnapshot().catch(toRefreshFailure);
      this.lastFetch = { endedAt: Date.now(), failure };
      if (failure) state.lastError = { at: Date.now(), message: failure.error.message };
      else [state.lastSuccess, state.lastError] = [Date.now(), undefined];
      manifest.save();
      return failure;
    });
  }

  /** Sets `manifest.next`, or renews the newest snapshot if the body is unchanged. */
  async #fetchSnapshot(): Promise<RefreshFailure | undefined> {
    const { resource, manifest, getJournalAt } = this.#components;
    const { timeout, maxBodyBytes, deltas } = resource.rules;
    const stored = manifest.snapshotsNewestFirst[0]?.meta;
    const headers = await createFillHeaders(resource);
    const fetch = { requestedAt: Date.now(), journalAt: getJournalAt() };
    const limits = { timeout, maxBodyBytes: Math.min(maxBodyBytes, MAX_WARM_BYTES) };
    const document = await fetchDocument(resource, headers, {
      ...limits,
      expectsJson: true,
      acceptsJsonLines: true,
      stored,
    });
    if ("response" in document) {
      discardBody(document.response.body);
      const action = getStaleAction(document.status);
      if (action === "evict" && !this.isInvalidated) manifest.evict();
      return createResponseFailure(document.reason, action === "serve");
    }
    document.meta = applyCachePolicy(resource, document.meta, headers, fetch, true).meta;
    const reason = getUnwarmableReason(document.meta);
    if (reason) {
      document.discard();
      return createResponseFailure(`it may not be stored: ${reason}`);
    }

    using pins = manifest.blobs.pin();
    const blob =
      document.chunks &&
      (await manifest.blobs.write(withTotalTimeout(document.chunks, timeout * BODY_TIMEOUT_FACTOR), pins));
    const isChanged = blob && document.meta.tag !== stored?.tag;
    if (isChanged)
      await drainChunks(document.validateChunks(yieldPeriodically(manifest.blobs.read(blob), 12 * BLOCK_BYTES)));
    if (document.syntaxError) throw document.syntaxError;
    if (this.isInvalidated) return undefined;
    const { meta } = document;
    const [newest] = manifest.snapshotsNewestFirst;
    if (deltas) manifest.history.watchTags(meta, fetch.journalAt);
    if (isChanged)
      manifest.next = {
        meta,
        variants: { [SOURCE_VARIANT]: { blob, effort: "dense" } },
        mismatches: {},
        unmatchedPaths: {},
        deltas: {},
      };
    else if (newest?.meta.tag === meta.tag) newest.meta = meta;
    return undefined;
  }
}
