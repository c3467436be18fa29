import type { Env } from "../env.ts";
import { getErrorMessage } from "../errors.ts";
import { Heartbeat, type Owner } from "./heartbeat.ts";
import { sleep, withTimeout } from "./timeout.ts";

/** The longest that `waitForResponseSent` waits for the transfer. */
const MAX_TRANSFER_WAIT_MS = 250;
/** Bytes that the stream has taken still have to reach the socket, on the same thread. */
const FLUSH_MS = 10;

/** What the log and the metrics say of a request. Each phase adds what it learns. */
export interface RequestMetrics {
  route?: string;
  format?: string;
  outcome?: string;
  mismatch?: string;
  /** Decoded bytes read from the origin, bytes sent to the client, and the size of the response as the origin's JSON. */
  originBytes: number;
  sentBytes: number;
  jsonBytes?: number;
}

/** The life of one request: its handler, the transfer of its response, and the work that goes on after both. */
export class RequestScope implements Owner {
  /** Time spent waiting on I/O, in milliseconds. A Worker's clock stands still while it computes. */
  readonly timings = new Map<string, number>();
  /** Failures that the client does not see. */
  readonly suppressedErrors: string[] = [];
  readonly metrics: RequestMetrics = { originBytes: 0, sentBytes: 0 };
  readonly #context: Pick<ExecutionContext, "waitUntil">;
  readonly #handled = Promise.withResolvers<void>();
  #transfer: Promise<void> | undefined;
  #heartbeat: Heartbeat | undefined;
  #pendingCount = 0;
  #endCallback: (() => void) | undefined;

  constructor(context: Pick<ExecutionContext, "waitUntil">) {
    this.#context = context;
  }

  get msSinceHeartbeat(): number {
    return this.#heartbeat?.msSinceHeartbeat ?? Number.POSITIVE_INFINITY;
  }

  /** Call it before owning state that other requests wait on. An edge hit never does, and so starts no timer. */
  startHeartbeat(): this {
    if (this.#pendingCount === 0) this.runInBackground(this.#handled.promise);
    return this;
  }

  async measureTime<T>(name: string, step: Promise<T>): Promise<T> {
    const start = Date.now();
    try {
      return await step;
    } finally {
      this.timings.set(name, (this.timings.get(name) ?? 0) + Date.now() - start);
    }
  }

  /** Keeps `work` running if the client disconnects. It may be called at any time, from other background work too. */
  runInBackground(work: Promise<unknown>): void {
    if (this.#pendingCount++ === 0) {
      this.#heartbeat = new Heartbeat();
      if (work !== this.#handled.promise) this.runInBackground(this.#handled.promise);
    }
    const logError = (error: unknown): void =>
      console.warn(JSON.stringify({ wireshift: "background", error: getErrorMessage(error) }));
    this.#context.waitUntil(
      work.catch(logError).then(() => {
        if (--this.#pendingCount > 0) return;
        this.#heartbeat?.stop();
        this.#endCallback?.();
        this.#endCallback = undefined;
      }),
    );
  }

  /** `sending` settles when the client has read the response body. */
  trackTransfer(sending: Promise<void>): void {
    this.#transfer = sending;
    this.runInBackground(sending);
  }

  /** Runs `last` when all the work has ended. Call it once, when the handler has its response. */
  runAtEnd(last: () => void): void {
    if (this.#pendingCount === 0) last();
    else this.#endCallback = last;
  }

  markHandled(): void {
    this.#handled.resolve();
  }

  get handled(): Promise<void> {
    return this.#handled.promise;
  }

  /** Await it before work that would slow the response. A slow client delays it by `MAX_TRANSFER_WAIT_MS` at most. */
  async waitForResponseSent(): Promise<void> {
    await this.handled;
    if (this.#transfer) await withTimeout(this.#transfer, MAX_TRANSFER_WAIT_MS, () => {});
    await sleep(FLUSH_MS);
  }
}

/** One request to the Worker, as storage sees it. */
export interface Invocation {
  scope: RequestScope;
  env: Env;
  /** The proxy's scheme, host and port. The Cache API stores entries only under the zone's own hosts. */
  host: string;
}

/** Resolves to false if `operation` rejects, and records the error for the request's log line. */
export async function suppressError(
  scope: RequestScope,
  source: string,
  operation: Promise<unknown>,
): Promise<boolean> {
  try {
    await operation;
    return true;
  } catch (error) {
    scope.suppressedErrors.push(`${source}: ${getErrorMessage(error)}`);
    return false;
  }
}

/** All fit within the 30 s that background work may take. */
const RETRY_DELAYS_MS = [1000, 4000, 12_000];

/** Calls `attempt` after each delay until it returns true. Logs `description` if it never does. */
export function retryInBackground(scope: RequestScope, description: string, attempt: () => Promise<boolean>): void {
  async function retry(): Promise<void> {
    for (const delayMs of RETRY_DELAYS_MS) if (await sleep(delayMs).then(attempt)) return;
    throw new Error(`${description} failed after ${RETRY_DELAYS_MS.length} retries`);
  }
  scope.runInBackground(retry());
}
