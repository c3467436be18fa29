import type { Resource } from "../policy/key.ts";
import { EdgeCache } from "./edge.ts";
import type { CacheContext } from "./state.ts";

/** One request for one resource. Dispose of it once it has opened every body that it is going to read. */
export class CacheRequest implements Disposable {
  readonly context: CacheContext;
  readonly resource: Resource;
  readonly edge: EdgeCache;
  /** No client is waiting for it. */
  readonly isBackground: boolean;
  /** Anything but a read. It reaches the origin once, whatever happens. */
  readonly isNonRetryable: boolean;
  /** The client requested a patch, which needs the new version in the history before the response is sent. */
  readonly needsHistory: boolean;
  readonly #disposal = Promise.withResolvers<void>();

  constructor(
    context: CacheContext,
    resource: Resource,
    options: Partial<Pick<CacheRequest, "edge" | "isBackground" | "isNonRetryable" | "needsHistory">>,
  ) {
    this.context = context;
    this.resource = resource;
    this.edge = options.edge ?? new EdgeCache(context, resource);
    this.isBackground = options.isBackground ?? false;
    this.isNonRetryable = options.isNonRetryable ?? false;
    this.needsHistory = options.needsHistory ?? false;
  }

  get disposed(): Promise<void> {
    return this.#disposal.promise;
  }

  [Symbol.dispose](): void {
    this.#disposal.resolve();
  }
}
