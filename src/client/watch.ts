import { WireshiftError } from "../errors.ts";
import type { JsonValue } from "../json/value.ts";
import type { Loaded } from "./decode.ts";
import { type LoadOptions, load, type PatchOptions } from "./load.ts";
import { bases } from "./patches/base.ts";
import { importPatchCode } from "./patches/update.ts";
import { isRequest, type RequestInput } from "./request.ts";

export interface WatchOptions<Data> extends LoadOptions, PatchOptions<Data> {
  /** Seconds from the end of one request to the start of the next. 30 by default. */
  every?: number;
  /** Gets the first document, and then each one that differs from the previous one. */
  onData(data: Data, result: Loaded<Data>): unknown;
  /** Gets each failure, after which polling continues. `console.error` by default. */
  onError?(error: unknown): void;
}

/** The delay doubles after each failure, up to this or to `every`. */
const MAX_BACKOFF_SECONDS = 300;
/** Requests never overlap, so without a timeout a stalled one would end the polling. */
const IDLE_TIMEOUT_MS = 120_000;
/** A timer with a longer delay fires immediately. */
const MAX_TIMER_MS = 0x7fffffff;

const getSnapshot = ({ response, data }: Loaded<unknown>): unknown => bases.get(response)?.data ?? data;

function getRetryAfterMs(error: unknown): number {
  const headers = (error as { response?: Response } | undefined)?.response?.headers;
  const value = headers?.get("retry-after") ?? "";
  // A date in `Retry-After` is relative to the server's clock.
  const now = Date.parse(headers?.get("date") ?? "") || Date.now();
  return (/^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - now) || 0;
}

/** Polls with `since`, and reports each change. Returns a function that stops it. */
export function watch<Data = JsonValue>(input: RequestInput, watchOptions: WatchOptions<Data>): () => void {
  const template = isRequest(input) ? input : undefined;
  const { every = 30, onData, onError = console.error, signal = template?.signal, since, ...options } = watchOptions;
  if (!(every > 0)) throw new WireshiftError("config", `every: expected a number of seconds above 0, found ${every}`);
  if (typeof onData !== "function")
    throw new WireshiftError("config", `onData: expected a function, found ${typeof onData}`);
  const scope = globalThis as Partial<EventTarget> & { document?: EventTarget & { hidden: boolean } };
  const page = scope.document;
  const patchCode = importPatchCode();
  let current = since;
  let failureCount = 0;
  let isStopped = false;
  /** Whether the next request is deferred by a backoff or a hidden page, so that `resumePolling` may start it. */
  let isResumable = false;
  /** Between requests it starts the next one. During a request it is the idle timeout. */
  let timer: ReturnType<typeof setTimeout> | undefined;
  let controller: AbortController | undefined;

  function setTimer(delayMs: number, callback: () => void): void {
    clearTimeout(timer);
    if (!isStopped) timer = setTimeout(callback, Math.min(delayMs, MAX_TIMER_MS));
  }

  async function loadUpdate(): Promise<void> {
    controller = new AbortController();
    const onTimeout = (): void => controller?.abort(new WireshiftError("timeout", `no data for ${IDLE_TIMEOUT_MS} ms`));
    setTimer(IDLE_TIMEOUT_MS, onTimeout);
    const result = await load<Data>((template?.clone() as Request | undefined) ?? input, {
      ...options,
      since: current,
      signal: controller.signal,
      onProgress(progress) {
        setTimer(IDLE_TIMEOUT_MS, onTimeout);
        options.onProgress?.(progress);
      },
    });
    const isEqual = current && (await patchCode)?.isEqualJson;
    failureCount = 0;
    // There is no data after a 204, or a 304 to the caller's own validator.
    if (isStopped || result.data === undefined) return;
    const previous = current;
    const isSame = previous && (previous.data === result.data || isEqual?.(getSnapshot(previous), getSnapshot(result)));
    current = isSame ? { ...result, data: previous.data } : result;
    // An error from `onData` is reported, but causes no backoff.
    if (!isSame) (async () => onData(result.data, result))().catch(onError);
  }

  function pollOnce(): void {
    isResumable = !!page?.hidden;
    if (isResumable) return;
    loadUpdate().then(
      () => setTimer(every * 1000, pollOnce),
      (error) => {
        const seconds = Math.min(every * 2 ** ++failureCount, Math.max(every, MAX_BACKOFF_SECONDS));
        const retryAfterMs = getRetryAfterMs(error);
        isResumable = retryAfterMs <= 0;
        // The jitter keeps pages that failed together from retrying together.
        setTimer(Math.max(seconds * 1000, retryAfterMs) * (1 + Math.random() / 4), pollOnce);
        if (!isStopped) onError(error);
      },
    );
  }

  function resumePolling(): void {
    if (isResumable) pollOnce();
  }

  function stopPolling(): void {
    isStopped = true;
    clearTimeout(timer);
    controller?.abort();
    page?.removeEventListener("visibilitychange", resumePolling);
    scope.removeEventListener?.("online", resumePolling);
    signal?.removeEventListener("abort", stopPolling);
  }

  if (signal?.aborted) return stopPolling;
  page?.addEventListener("visibilitychange", resumePolling);
  scope.addEventListener?.("online", resumePolling);
  signal?.addEventListener("abort", stopPolling);
  pollOnce();
  return stopPolling;
}
