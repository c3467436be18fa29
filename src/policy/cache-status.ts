/** The parameters of one cache's member of `Cache-Status` (RFC 9211). */
export interface CacheStatus {
  /** Why the request was forwarded. Absent on a hit. */
  fwd?: "uri-miss" | "stale" | "bypass" | "method";
  stored?: boolean;
  collapsed?: boolean;
  detail?: string;
}

export interface CacheStatuses {
  status: CacheStatus;
  /** The WarmStore's, if it was called. */
  warmStatus?: CacheStatus;
}

/** Whether the origin got the client's own request, and not a cache fill. */
export const isPrivateFetch = ({ fwd }: CacheStatus): boolean => fwd === "bypass" || fwd === "method";
