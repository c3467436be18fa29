// `createFetch` also sends requests to other servers and for other types, so it extends the caller's `Accept`.

import { MAX_ACCEPT_LENGTH, PATCH_MEDIA_TYPE, parseRanges, VENDOR_JSON } from "../request.ts";

/** Whether the first range, at full weight, is JSON or a wildcard, and the caller does not negotiate with the proxy itself. */
export const prefersJson = (accept: string): boolean =>
  /^(\*\/\*|application\/([^\s,;]+\+)?json)\s*(;(?!\s*q=)[^,;]*)*(,|$)/i.test(accept) && !/wireshift/i.test(accept);

/**
 * Appends the patch and columns ranges of `negotiated`, which is what `load` would send, to the caller's ranges. They go
 * last because some servers read only the first range. The result needs a CORS preflight only if `accept` does.
 */
export function mergeAccept(accept: string, negotiated: string): string {
  const hasBase = negotiated.startsWith(PATCH_MEDIA_TYPE);
  const ranges = parseRanges(accept);
  // `v=1` is the default.
  const added = parseRanges(negotiated.replace(/;v=1\b/g, "")).filter((range) => range.includes("wireshift"));
  const candidates = [
    [accept, ...added],
    [...ranges, ...added.map((range) => range.replace(";stream=1", ""))],
  ];
  if (hasBase) {
    // The proxy has answered this request with JSON before, and forwards no range to the origin except a vendor's.
    const vendor = ranges.filter((range) => VENDOR_JSON.test(range));
    const json = vendor.length ? vendor : ["application/json"];
    const [patch, format] = added;
    candidates.splice(0, 2, [...json, ...added], [...json, patch, format.split(";")[0]], [...json, patch]);
  }
  const limit = accept.length > MAX_ACCEPT_LENGTH ? Infinity : MAX_ACCEPT_LENGTH;
  return candidates.map((candidate) => candidate.join()).find(({ length }) => length <= limit) ?? accept;
}

/** False if `accept` is too long to be extended with a patch range. */
export const canAcceptPatch = (accept: string, version: string): boolean =>
  mergeAccept(accept, `${PATCH_MEDIA_TYPE};base=${version},wireshift`) !== accept;
