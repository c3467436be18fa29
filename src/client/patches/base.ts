// Patches apply to a private snapshot of each result, so the caller's edits never reach a later result or the store.

import type { Base, Loaded } from "../decode.ts";

/** The syntax of `Wireshift-Version`. Nothing else may be written into `Accept`. */
export const VERSION_ID: RegExp = /^[\w-]{1,22}$/;

/** Keyed by response, which survives copying a result or wrapping it in a reactive proxy. */
export const bases: WeakMap<Response, Base> = new WeakMap();

export function getBase({ response, data, version = "", url }: Loaded<unknown>, requestUrl: string): Base | undefined {
  const base = bases.get(response);
  return base && url === requestUrl && VERSION_ID.test(version) ? { ...base, version, callerData: data } : undefined;
}
