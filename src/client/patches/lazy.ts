// The patch code that no request waits for, and that bundlers can therefore split off. It imports no value that the rest
// of the client imports: such a module becomes an extra startup chunk in every app.

import type { Base, Decoded, Loaded } from "../decode.ts";
import { applyPatch } from "./patch.ts";
import { parseEntry, type StoredEntry } from "./store.ts";

export { writeEntry } from "./store.ts";

/** Distinguishes -0 from 0, and one key order from another. */
export function isEqualJson(left: unknown, right: unknown): boolean {
  if (typeof left !== "object" || typeof right !== "object" || !left || !right) return Object.is(left, right);
  if (Array.isArray(left) || Array.isArray(right)) return areEqualArrays(left, right);
  return (
    areEqualArrays(Object.keys(left), Object.keys(right)) && areEqualArrays(Object.values(left), Object.values(right))
  );
}

function areEqualArrays(left: unknown, right: unknown): boolean {
  if (!Array.isArray(left) || !Array.isArray(right) || left.length !== right.length) return false;
  for (let index = 0; index < left.length; index++) if (!isEqualJson(left[index], right[index])) return false;
  return true;
}

/** `update` is a 304, or a patch decoded as columns. Returns undefined if it does not apply to `base`. */
export async function applyUpdate(
  update: Loaded<unknown>,
  source: Base | StoredEntry,
  cloneJson: (document: unknown) => unknown,
): Promise<Decoded | undefined> {
  const base = "text" in source ? await parseEntry(source) : source;
  if (!base) return undefined;
  const { data: baseData, callerData, version: baseVersion, finalUrl } = base;
  const { response, notModified, data: parts } = update;
  const version = response.headers.get("wireshift-version") ?? baseVersion;
  // A redirect may have a different target now.
  if (response.url !== finalUrl || (notModified && version !== baseVersion)) return undefined;
  const applyTo = (data: unknown): unknown =>
    notModified ? data : applyPatch(cloneJson(parts), data, baseVersion, version);
  try {
    const snapshot = applyTo(baseData);
    const data = isEqualJson(baseData, callerData) ? applyTo(callerData) : cloneJson(snapshot);
    // A patch or a 304 is always `no-store`, for HTTP caches. Its document may be stored if its base could be.
    const cacheControl = /\bprivate\b/i.test(response.headers.get("cache-control") ?? "")
      ? "private"
      : base.cacheControl;
    return {
      result: { ...update, data, format: notModified ? update.format : "patch" },
      base: { data: snapshot, version, finalUrl, cacheControl },
    };
  } catch {
    return undefined;
  }
}
