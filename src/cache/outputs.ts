// The ways to start a variant's output: copy stored bytes, build from a source, or read from the WarmStore.

import type { Effort } from "../compression/codings.ts";
import { deserializeError, getErrorMessage, hasCode, mismatch, WireshiftError } from "../errors.ts";
import { Body } from "../memory/body.ts";
import type { FetchMetadata, ResponseMetadata, VariantMetadata } from "../origin/metadata.ts";
import { getVariantKey, type VariantRequest } from "../policy/key.ts";
import { buildVariantBody } from "../variant/build.ts";
import { addMismatch, throwKnownMismatch } from "../variant/mismatches.ts";
import { isVerbatim, SOURCE_VARIANT } from "../variant/variant.ts";
import { callWarmStore, type ReadCommand } from "../warm/protocol.ts";
import type { FillResult } from "./coalesce.ts";
import { isUnread, readEntry, type StoredEntry } from "./entry.ts";
import type { CacheRequest } from "./request.ts";
import { SharedOutput } from "./shared-output.ts";
import type { Source } from "./source.ts";

/** How long a waiting client gives a body without validators to prove unchanged, which saves transcoding it. */
const UNCHANGED_TIMEOUT_MS = 30;

/** For bytes that are already in their final form. */
export function copyOutput(request: CacheRequest, entry: StoredEntry, variantKey: string | undefined): SharedOutput {
  const { state, scope } = request.context;
  const { meta, format, coding, effort, plainLength, length } = entry;
  const body = new Body(readEntry(entry, request.context), state.budget, scope, {
    isCompressible: coding === "identity",
  });
  const getMetadata = (): VariantMetadata => ({ meta, format, coding, effort, plainLength });
  return new SharedOutput({ body, getMetadata, isStreaming: true, length }, request, variantKey);
}

export function buildOutput(
  request: CacheRequest,
  source: Source,
  { variant, orJson, orBrotli }: VariantRequest,
  variantKey: string | undefined,
  effort: Effort = "fast",
  maxStoredBytes?: number,
): SharedOutput {
  const {
    context: { state, scope },
    isNonRetryable,
  } = request;
  const { document, body } = source;
  if (!body) throw new WireshiftError("abandoned", "the origin returned 304, but the cached JSON was evicted");
  // The tag changes when the body ends.
  const getMismatchKey = (): string => `${variant.offer.fingerprint} ${document.meta.tag}`;
  throwKnownMismatch(state.mismatches.get(getMismatchKey()), variant);
  const build = buildVariantBody(
    {
      ...{ source: body, contentType: document.contentType, variant, effort, orJson, orBrotli, isNonRetryable },
      // JSON that is not stored goes out as it came, without validation.
      validate: (chunks) => (document.meta.lifetime ? document.validateChunks(chunks) : chunks),
      onValid() {
        document.isValid = true;
      },
      onError(error) {
        if (hasCode(error, "malformed")) document.syntaxError = error;
        if (document.meta.lifetime)
          state.mismatches.set(
            getMismatchKey(),
            addMismatch(state.mismatches.get(getMismatchKey()) ?? {}, variant, error),
          );
      },
      onUnmatched: (unmatchedPaths) => state.recordDiagnostics(variant.offer, { unmatchedPaths }),
    },
    state.budget,
    scope,
  );
  const getMetadata = (): VariantMetadata => ({ ...build.describe(), meta: document.meta });
  return new SharedOutput(
    { body: build.body, getMetadata, isStreaming: isVerbatim(variant), source, maxStoredBytes },
    request,
    variantKey,
  );
}

async function isUnchanged(
  { isBackground }: CacheRequest,
  { document, body }: Source,
  stale: StoredEntry,
): Promise<boolean> {
  if (!document.isValid) await body?.waitUntilSettled(isBackground ? undefined : UNCHANGED_TIMEOUT_MS);
  return document.meta.tag === stale.meta.tag && isUnread(stale);
}

/** Builds the variant, or reuses the bytes of `stale` if the source has not changed. */
export async function startFromSource(
  request: CacheRequest,
  requested: VariantRequest,
  result: FillResult<Source>,
  stale: StoredEntry | undefined,
): Promise<FillResult<SharedOutput>> {
  const { value: source, status, requesterHeaders } = result;
  if ("response" in source) return { value: source, status };
  if (
    request.isNonRetryable &&
    !isVerbatim(requested.variant) &&
    (await source.body?.waitUntilSettled()) &&
    source.body?.hasOverflowed
  )
    throw mismatch("a response to a write that is small enough to buffer", "a larger one");
  const canReuse = stale !== undefined && (await isUnchanged(request, source, stale));
  const { meta } = source.document;
  // The source is itself one of the variants, and is stored once.
  const isSource = getVariantKey(requested) === SOURCE_VARIANT;
  const variantKey = meta.lifetime && !(isSource && source.isStored) ? getVariantKey(requested) : undefined;
  if (isSource && variantKey) source.isStored = true;
  const value = canReuse
    ? copyOutput(request, { ...stale, meta }, variantKey)
    : buildOutput(request, source, requested, variantKey);
  const detail = meta.fetch && (meta.uncacheableReason ?? (canReuse ? "unchanged" : "built"));
  return { value, status: { detail, ...status }, requesterHeaders };
}

/** Adds the edge's generations, taken before the WarmStore was called, to the metadata that it returned. */
export const toEdgeMetadata = (
  meta: ResponseMetadata,
  { requestedAt, generations }: FetchMetadata,
): ResponseMetadata => ({
  ...meta,
  fetch: meta.fetch && { ...meta.fetch, copiedAt: requestedAt, generations },
});

/** Returns `bypass`, with the reason, if the origin must be used instead. */
export async function startFromWarmStore(
  request: CacheRequest,
  requested: VariantRequest,
  stale: StoredEntry | undefined,
): Promise<FillResult<SharedOutput> | { bypass: string }> {
  const {
    resource,
    edge,
    context: { scope },
  } = request;
  const { variant, acceptsJson, orJson, orBrotli } = requested;
  const command: ReadCommand = {
    ...{ op: "read", view: variant.offer.name, format: variant.transcoder.format.name, coding: variant.coding },
    ...{ orJson, orBrotli, allowsFallback: !acceptsJson },
    edgeEntry: stale && { tag: stale.meta.tag, format: stale.format, coding: stale.coding, effort: stale.effort },
  };
  const fetch = await edge.beginFetch();
  // The WarmStore may have to wait for the origin's headers and for its body, and then build.
  const timeoutMs = resource.rules.timeout * 2000 + 5000;
  const { result, response } = await scope
    .measureTime("store", callWarmStore<"read">(resource, command, timeoutMs, fetch.journalAt))
    .catch((error) => {
      scope.suppressedErrors.push(`WarmStore: ${getErrorMessage(error)}`);
      return { result: { bypass: hasCode(error, "busy") ? error.message : "it is unavailable" }, response: undefined };
    });
  if ("failure" in result) throw deserializeError(result.failure);
  if ("bypass" in result) return result;

  const meta = toEdgeMetadata(result.meta, fetch);
  const reused = result.length === undefined ? stale : undefined;
  const isAlreadyStored = reused?.meta.generatedAt === meta.generatedAt && edge.isCurrent(reused.meta);
  const variantKey = isAlreadyStored || result.status.detail === "last-good" ? undefined : getVariantKey(requested);
  const { body, length } = reused ?? { body: response?.body as ReadableStream, length: result.length ?? 0 };
  return {
    value: copyOutput(request, { ...result, meta, body, length }, variantKey),
    status: { fwd: stale ? "stale" : "uri-miss", stored: true, detail: reused && "unchanged" },
    warmStatus: result.status,
  };
}
