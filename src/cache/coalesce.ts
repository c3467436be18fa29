// Request coalescing for fills: when a request may use the source or the variant that another request is producing.

import { WireshiftError } from "../errors.ts";
import type { Body } from "../memory/body.ts";
import type { Passthrough } from "../origin/document.ts";
import type { HeaderList, ResponseMetadata } from "../origin/metadata.ts";
import type { CacheStatuses } from "../policy/cache-status.ts";
import { isAlwaysRevalidated, isReusable, matchesVary } from "../policy/cacheability.ts";
import { getStaleAction, isFresh, isUsableOnError } from "../policy/freshness.ts";
import type { CacheRequest } from "./request.ts";

/** A value or a response to pass through, and how the request came by it. */
export interface FillResult<T> extends CacheStatuses {
  value: T | Passthrough;
  requesterHeaders?: HeaderList;
}

/** The state of a shared value, as a joining request sees it. */
export interface SharedState {
  meta: ResponseMetadata;
  /** Absent if there are no bytes to read. */
  body?: Body;
  /** Whether this request could still get all that it needs from the value. */
  isReadable: boolean;
  isMalformed: boolean;
}

const hasEnded = ({ body }: SharedState): boolean => !body || body.isComplete || body.hasFailed;

/** `isLate`: the body had ended before this request arrived, so it counts as a stored response would. */
function canShareValue({ edge, context }: CacheRequest, shared: SharedState, isLate: boolean): boolean {
  const { meta, body, isReadable, isMalformed } = shared;
  // A request that was waiting gets the failure too, so that a crowd does not retry a failing origin.
  const isUsable = isLate
    ? isReadable && !isMalformed && isFresh(meta)
    : (isReadable || body?.hasFailed) && meta.lifetime && isReusable(meta.lifetime);
  return Boolean(isUsable) && matchesVary(meta, context.headers) && edge.isJournalCurrent(meta) && edge.isCurrent(meta);
}

/** Runs `work`, unless another request is running it under `name` and its result suits this request too. */
export async function coalesceFill<T extends object>(
  request: CacheRequest,
  name: string,
  work: () => Promise<FillResult<T>>,
  describe: (value: T) => SharedState,
  stale?: ResponseMetadata,
): Promise<FillResult<T>> {
  // No result could be shared, so waiting for another request's would only add its latency.
  if (isAlwaysRevalidated(request.resource.rules) && !request.resource.warmViews) return work();
  const { state, scope } = request.context;
  function canShare({ value }: FillResult<T>, joinedLate: boolean): boolean {
    // The origin's error response cannot be shared, but the fact of it can, with requests that have a stale entry.
    if ("response" in value) return !joinedLate && getStaleAction(value.status) === "serve" && isUsableOnError(stale);
    const shared = describe(value);
    return canShareValue(request, shared, joinedLate && hasEnded(shared));
  }
  const joined = await state.coalescer.join(request.edge.getCoalescingKey(name), scope, work, canShare);
  if (joined.role === "leader") return joined.value;
  const { value, status, warmStatus } = joined.value;
  if ("response" in value) throw new WireshiftError("origin", `the origin answered ${value.status}`);
  const hasWaited = status.fwd && (joined.role === "waiter" || !hasEnded(describe(value)));
  return hasWaited
    ? { value, warmStatus, status: { ...status, collapsed: true, detail: undefined } }
    : { value, status: {} };
}
