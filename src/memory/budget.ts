// Accounts for the memory that the requests and Durable Objects of one isolate share.
//
// Most memory is optional, and is granted or refused at once: a request that is refused streams instead. So a slow client
// or origin can make others stream, but cannot make them wait. Only small bodies, and work that cannot stream, wait for
// capacity, and only while their queue makes progress.

import { WireshiftError } from "../errors.ts";
import { DELTA_QUEUE, MAX_STREAMS, MEMORY, RESERVE_STALL_MS, RESERVE_STEP_BYTES, SMALL_QUEUE } from "../limits.ts";
import { Heartbeat, isAlive, isExpired, type Owner } from "../runtime/heartbeat.ts";
import { sleep } from "../runtime/timeout.ts";
import { type WaitOptions, WaitQueue } from "./wait-queue.ts";

/** Before each delta, so that other requests are served between two that block the thread. */
const DELTA_PAUSE_MS = 2;

/**
 * "buffer": a response body. "working": a build's reader, encoder and compressor. "stream": either of those once the pool
 * has refused it. "upload": a request body. The others are acquired through the `acquire` methods of `Budget`.
 */
type LeaseKind = "buffer" | "working" | "stream" | "upload" | "warm" | "fetch" | "background-fetch" | "delta";

export interface LeaseHolder {
  /** Leases of one owner count as one request's. */
  owner: Owner;
  /** Requests that keep the bytes in use after `owner` has ended. */
  getReaders?(): Owner[];
  /** It keeps its bytes when the budget refuses, so it counts as small only up to a quarter of `MEMORY.smallBodyBytes`. */
  cannotStream?: boolean;
  /** Whether it belongs to a large response, however few bytes it has so far. It then takes no permit. */
  isLarge?(): boolean;
  /** Makes the lease smaller if it can, by compressing its bytes. */
  compress?(): void;
}

export class Lease implements Disposable {
  bytes = 0;
  kind: LeaseKind;
  /** Whether it was granted as a small body, beyond the pool. */
  hasPermit = false;
  readonly holder: LeaseHolder;
  readonly #budget: Budget;
  /** How much of `bytes` the budget granted. */
  #grantedBytes = 0;

  constructor(budget: Budget, holder: LeaseHolder, kind: LeaseKind) {
    this.#budget = budget;
    this.holder = holder;
    this.kind = kind;
  }

  [Symbol.dispose](): void {
    this.setBytes(0);
  }

  /** Records `bytes` whether or not there is capacity. Zero ends the lease. */
  setBytes(bytes: number): void {
    this.#grantedBytes = Math.min(this.#grantedBytes, bytes);
    this.bytes = bytes;
    this.#budget.recordLease(this);
  }

  /** Grows to `bytes` if there is capacity. With `reclaimMemory`, bodies are compressed before it is refused. */
  tryGrow(bytes: number, reclaimMemory = false): boolean {
    if (bytes <= this.#grantedBytes) return true;
    if (!this.#budget.requestCapacity(this, bytes, reclaimMemory)) return false;
    this.#grantedBytes = bytes;
    this.setBytes(bytes);
    return true;
  }

  /** Waits until it may grow to `bytes`. Throws "busy" if the queue stalls. */
  async reserve(bytes: number): Promise<void> {
    await this.#budget.reserve(this, bytes);
    this.#grantedBytes = bytes;
  }

  /** For a body that `tryGrow` refused: a small one waits for a permit, and then with `mayReserve` any waits for capacity. */
  async waitToGrow(bytes: number, mayReserve: boolean): Promise<boolean> {
    if (await this.#budget.waitForPermit(this, bytes)) return true;
    if (!this.holder.cannotStream) this.kind = "stream";
    if (mayReserve) await this.reserve(bytes + RESERVE_STEP_BYTES).catch(() => {});
    return bytes <= this.#grantedBytes;
  }
}

const sumBytes = (leases: Lease[]): number => leases.reduce((total, { bytes }) => total + bytes, 0);
const countOwners = (leases: Lease[]): number => new Set(leases.map(({ holder }) => holder.owner)).size;

/** Each body is judged alone, so neither a build's working memory nor its source makes its output large. */
const isSmallBody = ({ kind, holder }: Lease, bytes: number): boolean =>
  kind !== "working" && !holder.isLarge?.() && bytes <= MEMORY.smallBodyBytes / (holder.cannotStream ? 4 : 1);

export class Budget {
  readonly #leases = new Set<Lease>();
  readonly #queue = new WaitQueue<LeaseKind | "permit" | "reservation">();
  /** Slow peers have every permit, so waiting for one would be waiting for them. */
  #arePermitsStalled = false;

  openLease(holder: LeaseHolder, kind: LeaseKind = "buffer"): Lease {
    return new Lease(this, holder, kind);
  }

  /** Waits until WarmStore builds leave capacity for `bytes`. Never call it while holding another such lease. */
  acquireWarmBuild(bytes: number): Promise<Disposable> {
    const isSmall = bytes <= MEMORY.smallBodyBytes;
    return this.#acquire("warm", bytes, isSmall ? Number.POSITIVE_INFINITY : MEMORY.warm, { isUnordered: isSmall });
  }

  /**
   * Waits until a WarmStore may fetch from the origin. Take it before the request is sent, and keep it until the body is
   * stored and validated: `using _ = await budget.acquireWarmFetch(isBackground)`. Start the origin's timeout after it.
   * Fetches wait only for each other, so a stalled origin delays no build. A fetch that a client waits for (`isBackground`
   * false) does not queue behind those of cron.
   */
  acquireWarmFetch(isBackground: boolean): Promise<Disposable> {
    return this.#acquire(isBackground ? "background-fetch" : "fetch", MEMORY.warmFetch, MEMORY.warm);
  }

  /**
   * Waits until no other delta or patch is being built and `bytes` fit, since one can take most of an isolate's memory.
   * Throws "busy" past the limits of `DELTA_QUEUE`, unless `isBackground`, which means that no client waits.
   */
  async acquireDelta(bytes: number, isBackground = false): Promise<Disposable> {
    const isQueueFull = this.#queue.countWaiters("delta") >= DELTA_QUEUE.length;
    const timeoutMs = isBackground ? undefined : isQueueFull ? 0 : DELTA_QUEUE.waitMs;
    using leases = new DisposableStack();
    leases.use(await this.#acquire("delta", 1, 0, { timeoutMs }));
    if (isBackground) leases.use(await this.acquireWarmBuild(bytes));
    else await leases.use(this.openLease({ owner: leases.use(new Heartbeat()) }, "working")).reserve(bytes);
    await sleep(DELTA_PAUSE_MS);
    return leases.move();
  }

  /** Whether the responses that the pool refused are so many, or so large, that no more may start to stream. */
  get isExhausted(): boolean {
    const streams = this.#getLeases("stream");
    const totalBytes = sumBytes(this.#getLeases().filter(({ hasPermit }) => !hasPermit));
    const isOverLimit = sumBytes(streams) > MEMORY.ceiling / 4 && totalBytes > MEMORY.total;
    return isOverLimit || countOwners(streams) > MAX_STREAMS;
  }

  /** Whether so few leases are open that each request can afford large buffers. */
  get isLowLoad(): boolean {
    return this.#leases.size <= MEMORY.lowLoadLeaseCount;
  }

  recordLease(lease: Lease): void {
    if (lease.bytes > 0) this.#leases.add(lease);
    else if (this.#leases.delete(lease)) this.#releasePermit(lease);
  }

  /** Whether `lease` may grow to `bytes` now. It takes a permit if it needs one. */
  requestCapacity(lease: Lease, bytes: number, reclaimMemory: boolean): boolean {
    if (lease.hasPermit && !isSmallBody(lease, bytes)) this.#releasePermit(lease);
    const others = this.#getLeases().filter((each) => each !== lease);
    // Other requests count several times, so one alone may fill the pool, and many together only a part of it.
    const getWeight = ({ holder, kind }: Lease): number =>
      holder.owner === lease.holder.owner ? 1 : kind === "working" ? 3 : 4;
    if (others.reduce((total, each) => total + each.bytes * getWeight(each), bytes) <= MEMORY.pool) return true;
    if (isSmallBody(lease, bytes) && this.#tryAcquirePermit(lease, bytes, others)) return true;
    if (!reclaimMemory) return false;
    const addedBytes = bytes - lease.bytes;
    this.#compressBodies();
    return this.requestCapacity(lease, lease.bytes + addedBytes, false);
  }

  async waitForPermit(lease: Lease, bytes: number): Promise<boolean> {
    if (!isSmallBody(lease, bytes)) return false;
    const { owner } = lease.holder;
    const deadline = Date.now() + SMALL_QUEUE.timeoutMs;
    const tryGrow = (): boolean => lease.tryGrow(bytes);
    if (!this.#arePermitsStalled && (await this.#queue.wait("permit", owner, tryGrow, SMALL_QUEUE))) return true;
    this.#arePermitsStalled = true;
    // A whole crowd must not start to stream at once, or most of it would be refused.
    const canProceed = (): boolean => tryGrow() || countOwners(this.#getLeases("stream")) < MAX_STREAMS / 2;
    await this.#queue.wait("permit", owner, canProceed, { timeoutMs: deadline - Date.now() });
    return tryGrow();
  }

  async reserve(lease: Lease, bytes: number): Promise<void> {
    const isUpload = lease.kind === "upload";
    const tryAcquire = (): boolean => {
      const leases = this.#getLeases().filter((each) => each !== lease);
      const otherBytes = sumBytes(leases.filter(({ holder }) => holder.owner !== lease.holder.owner));
      // Uploads that each have a part of their bytes would wait for each other for ever, so the largest always proceeds.
      const isLargestUpload = isUpload && leases.every((each) => each.kind !== "upload" || each.bytes <= lease.bytes);
      const fits = isLargestUpload || otherBytes <= MEMORY.ceiling / 4 || sumBytes(leases) + bytes <= MEMORY.ceiling;
      if (fits) lease.setBytes(bytes);
      return fits;
    };
    if (!isUpload && bytes <= MEMORY.smallBodyBytes) return lease.setBytes(bytes);
    if (isUpload && (tryAcquire() || lease.tryGrow(bytes) || (await this.waitForPermit(lease, bytes)))) return;
    if (sumBytes(this.#getLeases()) + bytes > MEMORY.ceiling) this.#compressBodies();
    const options = { stallMs: RESERVE_STALL_MS, isUnordered: isUpload };
    if (!(await this.#queue.wait(isUpload ? "upload" : "reservation", lease.holder.owner, tryAcquire, options)))
      throw new WireshiftError("busy", `no memory for ${bytes} bytes that cannot stream, after ${RESERVE_STALL_MS} ms`);
  }

  /** Waits until the leases of `kind` leave `bytes` of `capacity` free, or until there are none. */
  async #acquire(kind: LeaseKind, bytes: number, capacity: number, options?: WaitOptions): Promise<Disposable> {
    using stack = new DisposableStack();
    const owner = stack.use(new Heartbeat());
    const lease = stack.use(this.openLease({ owner }, kind));
    const tryAcquire = (): boolean => {
      // A client waits only briefly for a delta, so a cancelled one must be noticed early.
      const usedBytes = sumBytes(
        this.#getLeases(kind).filter(({ holder }) => kind !== "delta" || isAlive(holder.owner)),
      );
      const fits = usedBytes === 0 || usedBytes + bytes <= capacity;
      if (fits) lease.setBytes(bytes);
      return fits;
    };
    if (await this.#queue.wait(kind, owner, tryAcquire, options)) return stack.move();
    throw new WireshiftError("busy", `the ${kind} queue is full, or did not advance in time`);
  }

  /**
   * A few requests at a time may buffer small bodies beyond the pool, so that each can finish. If all could, a crowd would
   * fill the memory with partial bodies. While the permits are stalled, only the bytes that have arrived are limited.
   */
  #tryAcquirePermit(lease: Lease, bytes: number, others: Lease[]): boolean {
    const permitted = others.filter(({ hasPermit, holder }) => hasPermit && holder.owner !== lease.holder.owner);
    const isPermitFree = countOwners(permitted) < MEMORY.permits;
    const isGranted = isPermitFree || (this.#arePermitsStalled && sumBytes(permitted) + bytes <= MEMORY.stalledPermits);
    lease.hasPermit ||= isGranted;
    return isGranted;
  }

  #releasePermit(lease: Lease): void {
    lease.hasPermit = false;
    this.#arePermitsStalled &&= countOwners(this.#getLeases().filter(({ hasPermit }) => hasPermit)) >= MEMORY.permits;
    this.#queue.notify();
  }

  #compressBodies(): void {
    for (const { holder } of this.#getLeases()) holder.compress?.();
  }

  /** The memory of a cancelled request is garbage, so its leases are dropped. */
  #getLeases(kind?: LeaseKind): Lease[] {
    for (const lease of this.#leases) {
      const { owner, getReaders } = lease.holder;
      if (isExpired(owner) && (getReaders?.() ?? []).every(isExpired)) this.#leases.delete(lease);
    }
    return [...this.#leases].filter((lease) => !kind || lease.kind === kind);
  }
}
