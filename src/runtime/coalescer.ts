// Request coalescing: concurrent callers with the same key share one execution.

import { hasCode } from "../errors.ts";
import { Condition, isAlive, isExpired, type Owner } from "./heartbeat.ts";

export interface Joined<T> {
  value: T;
  /** A "late" caller joined after the work had finished, while its result was still on its way to the cache. */
  role: "leader" | "waiter" | "late";
}

/** Whether a caller may use the leader's value. That must hold plain data only, since a stream belongs to one request. */
export type CanShare<T> = (value: T, isLate: boolean) => boolean;

export const shareWhileRunning: CanShare<unknown> = (_, isLate) => !isLate;

type Caller = { startHeartbeat(): Owner };

interface Execution {
  owner: Owner;
  settled: Condition;
  result?: { value: unknown } | { error: unknown };
}

/**
 * A value stays available while its leader's request lives, so that no request falls between the work and the cache.
 * An error goes only to the callers that were waiting. If the leader is cancelled, a waiter takes over.
 */
export class RequestCoalescer {
  readonly #executions = new Map<string, Execution>();

  /** All work under one `key` must return the same type. */
  async join<T>(
    key: string,
    caller: Caller,
    work: () => Promise<T>,
    canShare: CanShare<T> = () => true,
  ): Promise<Joined<T>> {
    for (let execution = this.#executions.get(key); execution; execution = this.#executions.get(key)) {
      const isLate = execution.result !== undefined;
      const result = await this.#waitForResult(execution);
      if (result && "error" in result) throw result.error;
      const value = result?.value as T;
      if (result && canShare(value, isLate)) return { value, role: isLate ? "late" : "waiter" };
      // Waiters that cannot share run concurrently. Electing a new leader would serialize them.
      if (result && !isLate) return { value: await work(), role: "leader" };
      this.#remove(key, execution);
    }
    return { value: await this.#lead(key, caller, work), role: "leader" };
  }

  /** `join` within a Durable Object, where work is not cancelled with the request that started it. */
  async run<T>(key: string, work: () => Promise<T>): Promise<T> {
    const owner = { msSinceHeartbeat: 0 };
    try {
      return (await this.join(key, { startHeartbeat: () => owner }, work, shareWhileRunning)).value;
    } finally {
      owner.msSinceHeartbeat = Number.POSITIVE_INFINITY;
    }
  }

  /** Runs `work` once the earlier work under `key` has finished. `work` must not throw. */
  async runExclusively(key: string, caller: Caller, work: () => Promise<void>): Promise<void> {
    while ((await this.join(key, caller, work, shareWhileRunning)).role !== "leader");
  }

  isRunning(key: string): boolean {
    return this.#executions.has(key) && !this.#executions.get(key)?.result;
  }

  /** Undefined if the leader's request has ended or was cancelled. */
  async #waitForResult(execution: Execution): Promise<Execution["result"]> {
    const { owner, settled } = execution;
    const isLate = execution.result !== undefined;
    if (isExpired(owner)) return undefined;
    try {
      await settled.waitUntil(() => (isLate ? isAlive(owner) : execution.result !== undefined), owner);
      return execution.result;
    } catch (error) {
      if (!hasCode(error, "abandoned")) throw error;
      return undefined;
    }
  }

  async #lead<T>(key: string, caller: Caller, work: () => Promise<T>): Promise<T> {
    for (const [otherKey, { owner }] of this.#executions) if (isExpired(owner)) this.#executions.delete(otherKey);
    const execution: Execution = { owner: caller.startHeartbeat(), settled: new Condition() };
    this.#executions.set(key, execution);
    try {
      const value = await work();
      execution.result = { value };
      return value;
    } catch (error) {
      execution.result = { error };
      this.#remove(key, execution);
      throw error;
    } finally {
      execution.settled.notify();
    }
  }

  #remove(key: string, execution: Execution): void {
    if (this.#executions.get(key) === execution) this.#executions.delete(key);
  }
}
