// A variant that is being built or copied. Any number of requests send it to their clients while it is being stored.
//
// A slow client never slows the others. Once the body is too large to buffer, it is produced as fast as the cache reads
// it, and a client that falls behind gets the rest from the cache.

import { WireshiftError } from "../errors.ts";
import { BLOCK_BYTES, MEMORY, STREAM_AFTER_MS, STREAM_WITH_FALLBACK_AFTER_MS } from "../limits.ts";
import type { Body, Cursor } from "../memory/body.ts";
import { getTagDigest, type VariantMetadata } from "../origin/metadata.ts";
import type { StoredBody } from "../runtime/cache-api.ts";
import { prependChunks } from "../runtime/chunks.ts";
import { Condition, type Owner } from "../runtime/heartbeat.ts";
import type { SharedState } from "./coalesce.ts";
import { type BodyRef, type CacheEntry, readEntry } from "./entry.ts";
import type { CacheRequest } from "./request.ts";
import type { Source } from "./source.ts";

export interface PendingVariant {
  body: Body;
  /** Its tag and lengths are final only once `body` is complete. */
  getMetadata(): VariantMetadata;
  /** Whether its bytes may be sent before all of them are known to be valid. */
  isStreaming: boolean;
  /** Absent if the bytes are copied from storage. */
  source?: Source;
  /** If it is known from the start. */
  length?: number;
  /** The length of the entry that it would replace. A longer output is not stored. */
  maxStoredBytes?: number;
}

export class SharedOutput {
  readonly pending: PendingVariant;
  /** The request that is storing it, until that has ended. */
  #writer: Owner | undefined;
  /** Whether the cache is getting, or has, bytes that `body` may already have dropped. */
  #isSpilled = false;
  #bodyRef: BodyRef | undefined;
  readonly #writeEnded = new Condition();

  /** With a `variantKey`, it is stored under that key if it turns out valid. */
  constructor(pending: PendingVariant, request: CacheRequest, variantKey: string | undefined) {
    this.pending = pending;
    const write = variantKey === undefined ? undefined : this.#store(request, variantKey);
    request.context.scope.runInBackground(
      Promise.allSettled([write, request.disposed]).then(() => pending.body.release()),
    );
  }

  describe(): SharedState {
    const { body, source, getMetadata } = this.pending;
    const isReadable = body.isReplayable || (this.#isSpilled && !body.hasFailed);
    return { meta: getMetadata().meta, body, isReadable, isMalformed: source?.document.syntaxError !== undefined };
  }

  /**
   * Opens it for one client once it may be sent. Throws the build's error if that comes first. `canRecover`: the client
   * detects a truncated body, and then repeats the request.
   */
  async open(request: CacheRequest, hasFallback: boolean, canRecover: boolean): Promise<CacheEntry> {
    const { body, getMetadata } = this.pending;
    // Opened before waiting, or a waiter that wakes late would find that the leader has already released the body.
    const cursor = body.openCursor(request.context.scope);
    const chunks = this.#read(cursor, request);
    const head: Uint8Array[] = [];
    try {
      await this.#waitUntilSendable(request, hasFallback, canRecover);
      // A body that fails before its first chunk is written loses its headers too, and the client could not tell why.
      if (canRecover && !body.isComplete) head.push((await chunks.next()).value ?? new Uint8Array());
    } catch (error) {
      cursor.close();
      throw error;
    }
    const length = body.isComplete ? body.length : this.pending.length;
    if (!body.isComplete || !body.isReplayable || body.length > BLOCK_BYTES)
      return {
        ...getMetadata(),
        length,
        body: { [Symbol.asyncIterator]: () => prependChunks(head, chunks), close: cursor.close },
      };
    const bytes = body.bytes();
    cursor.close();
    return { ...getMetadata(), length, body: bytes };
  }

  /**
   * Binary output waits until it is known to be valid, or is too large to buffer, unless the client can recover. JSON waits
   * only briefly: long enough for most bodies to get a length and a stable ETag, and longer if a stale entry could replace
   * a broken body.
   */
  async #waitUntilSendable(
    { resource, context }: CacheRequest,
    hasFallback: boolean,
    canRecover: boolean,
  ): Promise<void> {
    const { body, isStreaming, source } = this.pending;
    // `Wireshift-Version` is a digest of the whole body.
    const needsVersion = resource.rules.deltas && source?.document.meta.lifetime;
    // So is the first part of the ETag. If the rest matches `If-None-Match`, the response may turn out to be a 304.
    const { tag } = this.pending.getMetadata().meta;
    const mayBeUnchanged = context.headers.get("if-none-match")?.includes(`${tag.slice(getTagDigest(tag).length)}~`);
    if (needsVersion || !(isStreaming || (canRecover && !hasFallback && !mayBeUnchanged)))
      await body.waitUntilSettled();
    else {
      if (isStreaming) {
        await source?.body?.waitUntilLongerThan(0);
        await body.waitUntilSettled(hasFallback || !source ? STREAM_WITH_FALLBACK_AFTER_MS : STREAM_AFTER_MS);
      }
      // A build's format and coding are final only once it has output.
      if (source) await body.waitUntilLongerThan(0);
      const maxBufferedBytes = isStreaming ? MEMORY.smallBodyBytes : BLOCK_BYTES;
      if (source?.body?.isComplete && source.body.length <= maxBufferedBytes) await body.waitUntilSettled();
    }
    if (hasFallback && source?.document.syntaxError) throw source.document.syntaxError;
  }

  async *#read(cursor: Cursor, { edge, context }: CacheRequest): AsyncGenerator<Uint8Array> {
    const { body } = this.pending;
    let sentBytes = 0;
    let stored: StoredBody["body"] | undefined;
    let hasTriedCache = false;
    for await (const chunk of cursor) {
      sentBytes += chunk.length;
      yield chunk;
      // A client that is still far from the end when the cache has it all should not keep it in memory.
      if (hasTriedCache || !this.#bodyRef || body.length - sentBytes <= MEMORY.smallBodyBytes) continue;
      hasTriedCache = true;
      stored = await edge.openBody(this.#bodyRef);
      if (stored) break;
    }
    if (!stored && body.isComplete && sentBytes === body.length) return;
    await this.#writeEnded.waitUntil(() => this.#writer === undefined, this.#writer);
    cursor.close();
    stored ??= this.#bodyRef && (await edge.openBody(this.#bodyRef));
    if (!stored)
      throw new WireshiftError("abandoned", `the body after byte ${sentBytes} is neither in memory nor in the cache`);
    let skipBytes = sentBytes;
    for await (const chunk of readEntry({ body: stored, length: body.length }, context)) {
      if (skipBytes < chunk.length) yield chunk.subarray(skipBytes);
      skipBytes = Math.max(0, skipBytes - chunk.length);
    }
  }

  async #store(request: CacheRequest, variantKey: string): Promise<void> {
    const { edge, context } = request;
    const { body, getMetadata, source, maxStoredBytes = Infinity } = this.pending;
    const isValid = (): boolean =>
      body.isComplete && body.length <= maxStoredBytes && (source?.document.isValid ?? true);
    const cursor = body.openCursor(context.scope);
    this.#writer = context.scope;
    try {
      await body.waitUntilSettled();
      if (!body.hasOverflowed) {
        await context.scope.waitForResponseSent();
        if (isValid()) this.#bodyRef = await edge.put(variantKey, getMetadata(), body.length, body.readAll(cursor));
      } else if (await context.state.cacheApi.probe(context)) {
        this.#isSpilled = true;
        body.setBackpressureCursor(cursor);
        const bodyRef = await edge.putBody(
          getMetadata().meta,
          this.#abortWithoutClients(body.readAll(cursor), request),
        );
        if (body.isComplete) this.#bodyRef = bodyRef;
        if (bodyRef && isValid()) await edge.put(variantKey, getMetadata(), body.length, bodyRef);
      }
    } finally {
      cursor.close();
      this.#writer = undefined;
      this.#isSpilled &&= this.#bodyRef !== undefined;
      this.#writeEnded.notify();
    }
  }

  /** A download of hundreds of megabytes ends when its last client disconnects. */
  async *#abortWithoutClients(
    chunks: AsyncIterable<Uint8Array>,
    { isBackground, disposed }: CacheRequest,
  ): AsyncGenerator<Uint8Array> {
    const { body } = this.pending;
    if (!isBackground) await disposed;
    for await (const chunk of chunks) {
      if (!isBackground && !body.isComplete && body.readerCount <= 1)
        throw new WireshiftError("abandoned", "every client has disconnected");
      yield chunk;
    }
  }
}
