// Cloudflare cancels a request's background work 30 s after its response, and runs no `finally` when it does. So shared
// state cannot rely on its owner's clean-up. Instead an owner runs a timer, which stops when the owner is cancelled.

import { WireshiftError } from "../errors.ts";

const HEARTBEAT_INTERVAL_MS = 250;
const CHECK_INTERVAL_MS = 500;
/** Time without a beat after which waiters treat an owner as cancelled. */
const LIVENESS_TIMEOUT_MS = 1500;
/** Time without a beat, longer than any synchronous work, after which the owner's shared state is deleted. */
const EXPIRY_MS = 20_000;

export interface Owner {
  /** Since its last beat. Infinite once it has finished. */
  readonly msSinceHeartbeat: number;
}

export const isAlive = (owner: Owner): boolean => owner.msSinceHeartbeat < LIVENESS_TIMEOUT_MS;
export const isExpired = (owner: Owner): boolean => owner.msSinceHeartbeat > EXPIRY_MS;

export class Heartbeat implements Owner, Disposable {
  #lastBeatTime = Date.now();
  readonly #timer = setInterval(() => {
    this.#lastBeatTime = Date.now();
  }, HEARTBEAT_INTERVAL_MS);

  get msSinceHeartbeat(): number {
    return Date.now() - this.#lastBeatTime;
  }

  [Symbol.dispose](): void {
    this.stop();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#lastBeatTime = Number.NEGATIVE_INFINITY;
  }
}

/**
 * Lets one request wait for plain data that another one changes. Each waiter has a promise and a timer of its own,
 * because awaiting another request's promise hangs, or throws, once that request has been cancelled.
 */
export class Condition {
  readonly #waiters = new Set<(isNotified: boolean) => void>();

  notify(): void {
    if (this.#waiters.size === 0) return;
    for (const wake of this.#waiters) wake(true);
    this.#waiters.clear();
  }

  /** Waits until `isDone`, or returns false after `timeoutMs`. Throws "abandoned" if `owner` is cancelled first. */
  async waitUntil(
    isDone: () => boolean,
    owner?: Owner,
    timeoutMs: number = Number.POSITIVE_INFINITY,
  ): Promise<boolean> {
    const deadline = Date.now() + timeoutMs;
    for (let missedChecks = 0; !isDone();) {
      // Two checks, because after long synchronous work the owner's timer may be due but not yet run.
      if (missedChecks === 2) throw new WireshiftError("abandoned", "the request that was fetching this was cancelled");
      const remainingMs = deadline - Date.now();
      if (remainingMs <= 0) return false;
      const isNotified = await this.#waitForNotification(Math.min(remainingMs, CHECK_INTERVAL_MS));
      missedChecks = isNotified || !owner || isAlive(owner) ? 0 : missedChecks + 1;
    }
    return true;
  }

  async #waitForNotification(timeoutMs: number): Promise<boolean> {
    const { promise, resolve } = Promise.withResolvers<boolean>();
    const timer = setTimeout(resolve, timeoutMs, false);
    this.#waiters.add(resolve);
    const isNotified = await promise;
    // Only the request that set a timer can clear it, so this must not run inside `notify`.
    clearTimeout(timer);
    this.#waiters.delete(resolve);
    return isNotified;
  }
}
