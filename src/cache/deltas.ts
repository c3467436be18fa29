// Finds what leads from the version that a client holds to the one that it is being served: a patch or a `dcz` delta.

import { getErrorMessage, hasCode, WireshiftError } from "../errors.ts";
import type { PatchRequest } from "../history/patch.ts";
import type { ResponseMetadata, VariantMetadata } from "../origin/metadata.ts";
import { isServable } from "../policy/freshness.ts";
import { hasWarmStore } from "../policy/key.ts";
import { hashValue } from "../runtime/text.ts";
import { formatRepresentationName, type RepresentationSet } from "../variant/variant.ts";
import { callWarmStore, type DeltaCommand, type Representation } from "../warm/protocol.ts";
import { readEdgeHistory } from "./edge-history.ts";
import { type CacheEntry, discardEntry, type EntryOutcome, type StoredEntry } from "./entry.ts";
import { coalesceOutput, openOutput } from "./fill.ts";
import { copyOutput, toEdgeMetadata } from "./outputs.ts";
import type { CacheRequest } from "./request.ts";

/** The full response is ready, so a delta is not worth a long wait. */
const WARM_STORE_TIMEOUT_MS = 5000;
const BASES_TTL_SECONDS = 3600;

interface DeltaSearch {
  /** The client's version id, or its dictionary's digest. */
  base: string;
  basesKey: string;
  variantKey: string;
  listBases(): Promise<string[]>;
  /** Throws "not-found" if there is no delta and never will be. */
  build(): Promise<StoredEntry>;
}

/** Changes with the full entry, and with the journal: any purge may cover a tag that only an earlier version had. */
const getBasesKey = ({ context }: CacheRequest, { meta }: VariantMetadata, { format, view }: Representation): string =>
  `bases/${hashValue([format, view, meta.tag, meta.generatedAt, meta.vary, context.journal.current.at])}`;

async function findOrBuild(
  request: CacheRequest,
  { base, basesKey, variantKey, listBases, build }: DeltaSearch,
): Promise<CacheEntry | undefined> {
  const {
    edge,
    context: { state, scope },
  } = request;
  const [basesId, deltaId] = [basesKey, variantKey].map((key) => edge.getCoalescingKey(key));
  try {
    if (state.impossibleDeltas.has(deltaId)) return undefined;
    // The bases are listed once for each version, so that an invented `base` costs no I/O.
    const bases =
      state.deltaBases.get(basesId) ?? new Set((await state.coalescer.join(basesId, scope, listBases)).value);
    state.deltaBases.set(basesId, bases);
    if (!bases.has(base)) return undefined;
    const stored = await edge.get(variantKey);
    if (stored && edge.isCurrent(stored.meta)) return stored;
    discardEntry(stored);
    const result = await coalesceOutput(request, variantKey, async () => ({
      value: copyOutput(request, await build(), variantKey),
      status: {},
    }));
    return ((await openOutput(request, result)) as EntryOutcome).entry;
  } catch (error) {
    if (hasCode(error, "not-found")) state.impossibleDeltas.set(deltaId, true);
    scope.suppressedErrors.push(`delta: ${getErrorMessage(error)}`);
    return undefined;
  }
}

function searchWarmStore(
  { edge, resource, context }: CacheRequest,
  basesKey: string,
  command: DeltaCommand,
): Pick<DeltaSearch, "listBases" | "build"> {
  const { view, format } = command;
  return {
    // The isolates of a data centre share the WarmStore's list.
    async listBases() {
      const shared = await edge.getJson<string[]>(basesKey);
      if (shared) return shared;
      const { response } = await callWarmStore<"bases">(
        resource,
        { op: "bases", view, format },
        WARM_STORE_TIMEOUT_MS,
        context.journal.current.at,
      );
      const bases = await response.json<string[]>();
      edge.putJson(basesKey, bases, BASES_TTL_SECONDS);
      return bases;
    },
    async build() {
      const fetch = await edge.beginFetch();
      const { result, response } = await context.scope.measureTime(
        "store",
        callWarmStore<"delta">(resource, command, WARM_STORE_TIMEOUT_MS, fetch.journalAt),
      );
      if ("bypass" in result) throw new WireshiftError(result.isTransient ? "busy" : "not-found", result.bypass);
      return {
        ...result,
        meta: toEdgeMetadata(result.meta, fetch),
        body: response.body as ReadableStream,
        length: result.length ?? 0,
      };
    },
  };
}

function searchEdgeHistory(
  request: CacheRequest,
  meta: ResponseMetadata,
  patch: PatchRequest,
): Pick<DeltaSearch, "listBases" | "build"> {
  return {
    listBases: async () => (await readEdgeHistory(request, meta)).listPatchBases(patch.offer),
    async build() {
      const body = await (await readEdgeHistory(request, meta)).buildPatch(patch, request.context.state.budget);
      if (!body) throw new WireshiftError("not-found", `versions ${patch.baseId} and ${patch.nextId} have no patch`);
      return { meta, format: "patch", coding: patch.coding, effort: "dense", length: body.length, body };
    },
  };
}

/** `base` is a dictionary's SHA-256 in base64url. The delta may lead to a newer version than `full`. */
export async function findDcz(
  request: CacheRequest,
  offer: RepresentationSet,
  full: VariantMetadata,
  base: string,
): Promise<CacheEntry | undefined> {
  if (!isServable(full.meta)) return undefined;
  const command = { op: "delta", view: offer.name, format: full.format, base } as const;
  const basesKey = getBasesKey(request, full, command);
  const variantKey = `dcz/${hashValue([command, full.meta.tag, full.meta.generatedAt])}`;
  return findOrBuild(request, { base, basesKey, variantKey, ...searchWarmStore(request, basesKey, command) });
}

/** A patch leads to `full` and never past it, or the client's next request would take it back to an older version. */
export function findPatch(
  request: CacheRequest,
  full: VariantMetadata,
  patch: PatchRequest,
): Promise<CacheEntry | undefined> {
  const { offer, coding, baseId: base, nextId: next } = patch;
  const command = { op: "delta", view: offer.name, format: "patch", base, patch: { next, coding } } as const;
  const basesKey = getBasesKey(request, full, command);
  const variantKey = `${formatRepresentationName("patch", offer.name)}.${coding}/${base}/${next}/${hashValue(full.meta.vary)}`;
  const search = hasWarmStore(request.resource)
    ? searchWarmStore(request, basesKey, command)
    : searchEdgeHistory(request, full.meta, patch);
  return findOrBuild(request, { base, basesKey, variantKey, ...search });
}
