// Bytes that one request produces and any number of requests read, each at its own rate.
//
// A body buffers everything while the budget allows. Past that it overflows: it drops the blocks that have been read, and
// its slowest reader applies backpressure to its producer.

import { WireshiftError } from "../errors.ts";
import { MAX_BUFFERED_BODY_BYTES } from "../limits.ts";
import type { Chunks } from "../runtime/chunks.ts";
import { Condition, isExpired } from "../runtime/heartbeat.ts";
import type { RequestScope } from "../runtime/scope.ts";
import { BLOCK_OVERHEAD_BYTES, BlockBuffer } from "./block-buffer.ts";
import type { Budget, Lease, LeaseHolder } from "./budget.ts";

/** How far the producer of an overflowed body may be ahead of its readers. */
const WINDOW_BYTES = 24 * 1024;

export interface BodyOptions extends Pick<LeaseHolder, "isLarge"> {
  /** Whether its bytes are uncompressed, so that compressing them would free memory. */
  isCompressible: boolean;
  /** When the budget refuses, it overflows by default. It can first "wait" for capacity, or "keep" everything regardless. */
  whenFull?: "wait" | "keep";
}

/** One reader of a body. It applies backpressure to the producer until it is closed. */
export interface Cursor extends AsyncIterable<Uint8Array> {
  close(): void;
}

interface ReadPosition {
  /** Of the next block to read. */
  index: number;
  scope: RequestScope;
}

export class Body {
  /** Of all that has been produced. */
  length = 0;
  isComplete = false;
  hasOverflowed = false;
  readonly #scope: RequestScope;
  readonly #whenFull: BodyOptions["whenFull"];
  readonly #lease: Lease;
  /** Readers wait for the first, and the producer for the second. */
  readonly #produced = new Condition();
  readonly #consumed = new Condition();
  readonly #buffer = new BlockBuffer();
  readonly #cursors = new Map<Cursor, ReadPosition>();
  #isReleased = false;
  #failure: { error: unknown } | undefined;
  /** If set, the only cursor that applies backpressure. */
  #backpressureCursor: Cursor | undefined;

  /** Production starts at once, and runs as `scope`'s background work. */
  constructor(chunks: Chunks, budget: Budget, scope: RequestScope, { isCompressible, whenFull, isLarge }: BodyOptions) {
    this.#scope = scope;
    this.#whenFull = whenFull;
    this.#lease = budget.openLease({
      owner: scope,
      isLarge,
      cannotStream: whenFull !== undefined,
      getReaders: () => [...this.#cursors.values()].map((position) => position.scope),
      compress: () => {
        const freedBytes =
          isCompressible && (!this.hasOverflowed || this.#backpressureCursor) ? this.#buffer.compress() : 0;
        if (freedBytes > 0) this.#lease.setBytes(Math.max(0, this.#lease.bytes - freedBytes));
      },
    });
    // The number of open leases decides the size of reads, so this one counts before its first byte.
    this.#lease.setBytes(BLOCK_OVERHEAD_BYTES);
    scope.runInBackground(this.#produce(chunks));
  }

  /** Whether a new cursor would get all of it. */
  get isReplayable(): boolean {
    return this.#buffer.startIndex === 0 && !this.#failure;
  }

  get hasFailed(): boolean {
    return this.#failure !== undefined;
  }

  get readerCount(): number {
    return this.#cursors.size;
  }

  /** Reads from the first byte. Iteration ends early, with no error, if the cursor is closed or its next block is dropped. */
  openCursor(scope: RequestScope): Cursor {
    const position = { index: 0, scope: scope.startHeartbeat() };
    const cursor: Cursor = {
      [Symbol.asyncIterator]: () => this.#readBlocks(cursor, position),
      close: () => {
        if (this.#cursors.delete(cursor)) this.#notifyProducer();
      },
    };
    this.#cursors.set(cursor, position);
    return cursor;
  }

  /** Iterates `cursor`, and throws "abandoned" if it ends early. */
  async *readAll(cursor: Cursor): AsyncGenerator<Uint8Array> {
    let readBytes = 0;
    for await (const chunk of cursor) {
      readBytes += chunk.length;
      yield chunk;
    }
    if (!this.isComplete || readBytes < this.length)
      throw new WireshiftError("abandoned", `a shared body is no longer buffered past byte ${readBytes}`);
  }

  /** Requires `complete` and `isWhole`. */
  bytes(): Uint8Array {
    return this.#buffer.concat();
  }

  /** Waits until it is complete or has overflowed, or returns false after `timeoutMs`. Throws the producer's error. */
  waitUntilSettled(timeoutMs?: number): Promise<boolean> {
    return this.#waitForProducer(() => this.isComplete || this.hasOverflowed, timeoutMs);
  }

  /** Waits until it is longer than `bytes`, is complete or has overflowed, or returns false after `timeoutMs`. */
  waitUntilLongerThan(bytes: number, timeoutMs?: number): Promise<boolean> {
    return this.#waitForProducer(() => this.length > bytes || this.isComplete || this.hasOverflowed, timeoutMs);
  }

  /** Waits until it has overflowed, or is complete and has no reader left. */
  async waitUntilIdle(): Promise<void> {
    await this.waitUntilSettled();
    await this.#waitForReaders(() => this.hasOverflowed || this.#cursors.size === 0);
  }

  /** No more cursors will be opened: it keeps only unread blocks, and stops producing when no cursor is left. */
  release(): void {
    this.#isReleased = true;
    this.#notifyProducer();
  }

  /** Makes the producer wait for `cursor` alone. Slower cursors may then end early, and must get the rest elsewhere. */
  setBackpressureCursor(cursor: Cursor): void {
    this.#backpressureCursor = cursor;
    this.#consumed.notify();
  }

  async #waitForProducer(isDone: () => boolean, timeoutMs?: number): Promise<boolean> {
    const producer = this.isComplete ? undefined : this.#scope;
    const isInTime = await this.#produced.waitUntil(() => this.hasFailed || isDone(), producer, timeoutMs);
    if (this.#failure) throw this.#failure.error;
    return isInTime;
  }

  #waitForReaders(isDone: () => boolean): Promise<boolean> {
    return this.#consumed.waitUntil(() => {
      for (const [cursor, { scope }] of this.#cursors) if (isExpired(scope)) this.#cursors.delete(cursor);
      return isDone();
    });
  }

  async *#readBlocks(cursor: Cursor, position: ReadPosition): AsyncGenerator<Uint8Array> {
    const hasNext = (): boolean => position.index < this.#buffer.endIndex;
    const hasEnded = (): boolean => !this.#cursors.has(cursor) || position.index < this.#buffer.startIndex;
    for (;;) {
      if (!hasNext() || this.#failure) await this.#waitForProducer(() => hasNext() || this.isComplete || hasEnded());
      if (!hasNext() || hasEnded()) return;
      const bytes = this.#buffer.get(position.index++);
      this.#notifyProducer();
      yield bytes;
    }
  }

  async #produce(chunks: Chunks): Promise<void> {
    try {
      for await (const bytes of chunks) {
        this.#buffer.push(bytes);
        this.length += bytes.length;
        this.#produced.notify();
        if (!this.#tryLeaseBuffer()) await this.#waitForCapacity();
        if (this.#isReleased && this.#cursors.size === 0)
          throw new WireshiftError("abandoned", "the body has no reader");
      }
      this.isComplete = true;
    } catch (error) {
      this.#failure = { error };
      this.#buffer.dropBefore(this.#buffer.endIndex);
    }
    this.#lease.setBytes(this.#buffer.memoryBytes);
    this.#produced.notify();
  }

  get #isBuffering(): boolean {
    return !this.hasOverflowed && !this.#isReleased && this.length <= MAX_BUFFERED_BODY_BYTES;
  }

  /** Records the buffer's size in the lease, and returns whether the producer may continue. */
  #tryLeaseBuffer(): boolean {
    const { memoryBytes } = this.#buffer;
    const keepsAll = this.#whenFull === "keep";
    // While one cursor controls backpressure, blocks stay buffered for slower readers, up to the limit for a body.
    const shouldBuffer =
      keepsAll || (this.#backpressureCursor ? memoryBytes <= MAX_BUFFERED_BODY_BYTES : this.#isBuffering);
    if (memoryBytes > WINDOW_BYTES && shouldBuffer && this.#lease.tryGrow(memoryBytes, true)) return true;
    this.#lease.setBytes(this.#buffer.memoryBytes);
    return keepsAll || memoryBytes <= WINDOW_BYTES;
  }

  async #waitForCapacity(): Promise<void> {
    const buffer = this.#buffer;
    if (this.#isBuffering && (await this.#lease.waitToGrow(buffer.memoryBytes, this.#whenFull === "wait"))) return;
    this.hasOverflowed = true;
    this.#produced.notify();
    await this.#waitForReaders(() => {
      this.#dropReadBlocks();
      const position = this.#backpressureCursor && this.#cursors.get(this.#backpressureCursor);
      if (!position) this.#backpressureCursor = undefined;
      while (position && buffer.startIndex < position.index && !this.#tryLeaseBuffer())
        this.#dropBefore(buffer.startIndex + 1);
      return this.#tryLeaseBuffer();
    });
  }

  #notifyProducer(): void {
    this.#dropReadBlocks();
    this.#consumed.notify();
  }

  #dropReadBlocks(): void {
    if (!this.#isReleased && (!this.hasOverflowed || this.#cursors.size === 0)) return;
    let { startIndex, endIndex } = this.#buffer;
    for (const { index } of this.#cursors.values()) if (index >= startIndex) endIndex = Math.min(endIndex, index);
    if (endIndex > startIndex) this.#dropBefore(endIndex);
  }

  #dropBefore(index: number): void {
    this.#buffer.dropBefore(index);
    this.#lease.setBytes(this.#buffer.memoryBytes);
  }
}
