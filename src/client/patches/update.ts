// Turns a base and an update, which is a patch or a 304, into the current document.

import { columns } from "../columns/index.ts";
import { type Base, type Decoded, type DecodeOptions, decode } from "../decode.ts";
import { getMediaType, ReplyError } from "../failure.ts";
import { cloneJson } from "../json.ts";
import { PATCH_MEDIA_TYPE } from "../request.ts";
import type { StoredEntry } from "./store.ts";

/** Call it before sending the request, so that the code downloads in parallel. Gives undefined if that fails. */
export const importPatchCode = (): Promise<typeof import("./lazy.ts") | undefined> =>
  import("./lazy.ts").catch(() => undefined);

export const isUpdate = (response: Response): boolean =>
  response.status === 304 || (response.ok && getMediaType(response) === PATCH_MEDIA_TYPE);

/** Undefined if the update does not apply to `base`. The whole document must then be requested. */
export async function decodeUpdate(
  response: Response,
  base: Base | StoredEntry,
  options: DecodeOptions,
): Promise<Decoded | undefined> {
  const decoder = { ...columns(), mediaTypes: [PATCH_MEDIA_TYPE] };
  // The arrays of a patch are not the document's, so `onRecords` does not get them.
  const update = await decode(response, decoder, undefined, { ...options, onRecords: undefined }).catch((error) => {
    // An abort, or an error from the caller's own callback, propagates.
    if (!(error instanceof ReplyError)) throw error;
  });
  return update ? (await importPatchCode())?.applyUpdate(update, base, cloneJson) : undefined;
}
