// The one queue in which the requests of an isolate wait for memory. Waiters are ordered within a resource.

import { Condition, isAlive, isExpired, type Owner } from "../runtime/heartbeat.ts";

/** A stall is counted in checks of this length, since a busy thread skews the clock. */
const STALL_CHECK_MS = 100;

export interface WaitOptions {
  /** Give up when no waiter for the same resource has succeeded for this long. */
  stallMs?: number;
  timeoutMs?: number;
  /** Try to acquire even while earlier waiters cannot. */
  isUnordered?: boolean;
}

interface Waiter extends WaitOptions {
  owner: Owner;
  wakeUp: Condition;
}

export class WaitQueue<Resource> {
  readonly #resources = new Map<Resource, { waiters: Set<Waiter>; successCount: number }>();

  countWaiters(resource: Resource): number {
    return [...(this.#resources.get(resource)?.waiters ?? [])].filter(({ owner }) => isAlive(owner)).length;
  }

  /** Wakes the waiters that are next. Call it when memory has been freed. */
  notify(): void {
    for (const { waiters } of this.#resources.values()) {
      for (const { wakeUp, owner, isUnordered } of waiters) {
        wakeUp.notify();
        if (!isUnordered && isAlive(owner)) break;
      }
    }
  }

  /** Waits until `tryAcquire` returns true. Returns false on a stall or a timeout. */
  async wait(resource: Resource, owner: Owner, tryAcquire: () => boolean, options: WaitOptions = {}): Promise<boolean> {
    const { stallMs = Number.POSITIVE_INFINITY, timeoutMs = Number.POSITIVE_INFINITY, isUnordered } = options;
    const state = this.#resources.getOrInsert(resource, { waiters: new Set(), successCount: 0 });
    if (state.waiters.size === 0 && tryAcquire()) return true;
    const waiter = { owner, isUnordered, wakeUp: new Condition() };
    const isNext = (): boolean =>
      state.waiters.values().find((each) => each === waiter || isAlive(each.owner)) === waiter;
    const deadline = Date.now() + timeoutMs;
    // A cancelled request runs no `finally`, so it stays in the queue until another removes it.
    for (const each of state.waiters) if (isExpired(each.owner)) state.waiters.delete(each);
    state.waiters.add(waiter);
    try {
      for (let idleMs = 0; idleMs < stallMs && Date.now() < deadline;) {
        const { successCount } = state;
        const checkMs = options.stallMs ? STALL_CHECK_MS : deadline - Date.now();
        if (await waiter.wakeUp.waitUntil(() => (isUnordered || isNext()) && tryAcquire(), undefined, checkMs)) {
          state.successCount++;
          return true;
        }
        idleMs = state.successCount === successCount ? idleMs + STALL_CHECK_MS : 0;
      }
      return false;
    } finally {
      state.waiters.delete(waiter);
      this.notify();
    }
  }
}
