// The source is the JSON that variants are built from: the edge's if that is fresh, and otherwise the origin's response.

import { isBypassed } from "../env.ts";
import { Body } from "../memory/body.ts";
import {
  Document,
  type DocumentOptions,
  detectGraphqlErrors,
  fetchDocument,
  isAttachment,
  openDocument,
  type Passthrough,
} from "../origin/document.ts";
import type { ResponseMetadata } from "../origin/metadata.ts";
import { createFillHeaders, isSentOnSharedFill } from "../policy/access.ts";
import type { CacheStatus } from "../policy/cache-status.ts";
import { applyCachePolicy, isAlwaysRevalidated, matchesVary } from "../policy/cacheability.ts";
import { getStaleAction, isFresh, isUsableOnError } from "../policy/freshness.ts";
import { expectsJson, hasWarmStore, type VariantRequest } from "../policy/key.ts";
import { discardStoredBody } from "../runtime/cache-api.ts";
import { type Chunks, drainChunks } from "../runtime/chunks.ts";
import { isJsonLines } from "../variant/json-lines.ts";
import { isVerbatim, type RepresentationSet, SOURCE_VARIANT } from "../variant/variant.ts";
import { coalesceFill, type FillResult, type SharedState } from "./coalesce.ts";
import { appendToEdgeHistory } from "./edge-history.ts";
import { readEntry, type StoredEntry } from "./entry.ts";
import type { CacheRequest } from "./request.ts";

export interface Source {
  document: Document;
  /** Absent if the origin only confirmed a variant whose JSON is not stored. */
  body?: Body;
  /** Whether the edge has it under this lifetime, or is about to. */
  isStored: boolean;
  /** Whether a stale version is stored that stale-if-error could serve. */
  hasFallback?: boolean;
}

export interface SourceRequest {
  requested: VariantRequest;
  /** As in `Attempt`. */
  usesCache: boolean;
  /** The client's headers as the origin would get them. A shared fill sends only a few. */
  clientHeaders: Headers;
  /** Of the requested variant's stale entry, which the origin may confirm. */
  stale?: ResponseMetadata;
}

/** Validates the document if no build did, and stores it. */
async function storeSource(
  { edge, context: { scope }, disposed }: CacheRequest,
  source: Source,
  body: Body,
): Promise<void> {
  const { document } = source;
  await disposed;
  await body.waitUntilIdle();
  await scope.waitForResponseSent();
  if (source.isStored || !body.isComplete || !body.isReplayable) return;
  const cursors = [body.openCursor(scope), body.openCursor(scope)];
  try {
    if (!document.isValid && !document.syntaxError)
      await drainChunks(document.validateChunks(body.readAll(cursors[0])));
    const variant = {
      meta: document.meta,
      format: "json",
      coding: "identity",
      effort: "dense",
      plainLength: body.length,
    } as const;
    if (document.isValid) await edge.put(SOURCE_VARIANT, variant, body.length, body.readAll(cursors[1]));
  } finally {
    for (const cursor of cursors) cursor.close();
  }
}

/** Starts to read `chunks` into memory, where they stay until they have been used and stored. */
function bufferSource(request: CacheRequest, source: Source, chunks: Chunks, whenFull?: "wait"): Source {
  const {
    context: { state, scope },
    resource,
  } = request;
  const body = new Body(chunks, state.budget, scope, { isCompressible: true, whenFull });
  const isNew = source.document.meta.lifetime && !source.isStored;
  const uses = [
    source.document.meta.lifetime ? storeSource(request, source, body) : undefined,
    isNew && resource.rules.deltas && !hasWarmStore(resource)
      ? appendToEdgeHistory(request, source.document, body)
      : undefined,
  ];
  // Whoever reads the body reports its failure.
  scope.runInBackground(Promise.allSettled([request.disposed, ...uses]).then(() => body.release()));
  return Object.assign(source, { body });
}

export const openStoredSource = (request: CacheRequest, entry: StoredEntry): Source =>
  bufferSource(
    request,
    { document: new Document(entry.meta, true), isStored: true },
    readEntry(entry, request.context),
  );

function getDocumentOptions(
  { context: { state, scope }, resource, isNonRetryable }: CacheRequest,
  { variant, isDropIn }: VariantRequest,
): DocumentOptions {
  return {
    timeout: resource.rules.timeout,
    // A write has already happened, so its response is never refused for its size.
    maxBodyBytes: isNonRetryable ? Number.POSITIVE_INFINITY : resource.rules.maxBodyBytes,
    expectsJson: expectsJson(resource),
    acceptsJsonLines: !isVerbatim(variant) && !isDropIn,
    skipsAttachments: isDropIn,
    useLargeBuffers: () => state.budget.isLowLoad,
    onBytes(bytes) {
      scope.metrics.originBytes += bytes;
    },
  };
}

/** From the origin's response to the client's own request. It is never stored or shared. */
export function openPrivateSource(
  request: CacheRequest,
  requested: VariantRequest,
  response: Response,
  status: CacheStatus,
): FillResult<Source> {
  const document = openDocument(
    response,
    request.context.headers.get("origin"),
    getDocumentOptions(request, requested),
  );
  if ("response" in document) return { value: document, status };
  // If transcoding fails, the response to a write must still be in memory to be sent as JSON.
  const whenFull = request.isNonRetryable && !isVerbatim(requested.variant) ? "wait" : undefined;
  return { value: bufferSource(request, { document, isStored: false }, document.chunks ?? [], whenFull), status };
}

/** Remembers what a response shows about sharing its URL. */
function recordSharingHint(
  { context, edge, resource }: CacheRequest,
  fetched: Document | Passthrough,
  hadEntry = false,
): void {
  const { sharingHints } = context.state;
  if ("response" in fetched) {
    // A transient failure shows nothing, and an export is passed through only to clients that ask for JSON.
    const { status, response } = fetched;
    if (
      status >= 500 ||
      status === 408 ||
      status === 429 ||
      isJsonLines(response.headers.get("content-type")) ||
      isAttachment(response.headers)
    )
      return;
    // A shared fill worked before, so the document is stored again as soon as it is back.
    if ((status === 404 || status === 410) && (hadEntry || sharingHints.get(edge.keyPrefix)?.isDeleted))
      return void sharingHints.set(edge.keyPrefix, { isUncacheable: false, isDeleted: true, unsharedVaryNames: [] });
  }
  const { lifetime, vary = [], hasIgnoredTags } = "meta" in fetched ? fetched.meta : ({} as Partial<ResponseMetadata>);
  const unsharedVaryNames = resource.partition
    ? []
    : vary.flatMap(([name]) => (isSentOnSharedFill(resource.rules, name) ? [] : name));
  // Such a fetch has the client's headers and waits for no other, so a hint would only cost the next response its version.
  const needsNoHint = resource.partition && isAlwaysRevalidated(resource.rules);
  if (needsNoHint || (lifetime && unsharedVaryNames.length === 0)) sharingHints.delete(edge.keyPrefix);
  else sharingHints.set(edge.keyPrefix, { isUncacheable: !lifetime, unsharedVaryNames });
  if (hasIgnoredTags)
    context.state.recordDiagnostics(resource.rules.offers.get("") as RepresentationSet, { hasIgnoredTags });
}

/** Whether the origin should get the client's non-credential headers. The response is then not stored. */
function needsPersonalFetch({ context: { state, headers }, edge }: CacheRequest): boolean {
  const hint = state.sharingHints.get(edge.keyPrefix);
  return hint !== undefined && (hint.isUncacheable || hint.unsharedVaryNames.some((name) => headers.has(name)));
}

async function fetchSource(
  request: CacheRequest,
  { requested, usesCache, clientHeaders, stale }: SourceRequest,
): Promise<FillResult<Source>> {
  const { edge, context, resource } = request;
  const { state, scope } = context;
  const isPersonal = !usesCache || needsPersonalFetch(request);
  const cached = isPersonal ? undefined : await edge.get(SOURCE_VARIANT);
  if (cached && isFresh(cached.meta)) return { value: openStoredSource(request, cached), status: {} };
  try {
    const stored = isPersonal ? undefined : (cached?.meta ?? stale);
    const fwd = stored ? "stale" : "uri-miss";
    const headers = resource.partition
      ? new Headers(clientHeaders)
      : await createFillHeaders(resource, clientHeaders, isPersonal);
    const fetch = isPersonal ? { requestedAt: Date.now(), journalAt: 0 } : await edge.beginFetch();
    const document = await scope.measureTime(
      "origin",
      fetchDocument(resource, headers, { ...getDocumentOptions(request, requested), stored }),
    );
    if ("response" in document) {
      recordSharingHint(request, document, stored !== undefined);
      if ((stored || stale || resource.warmViews) && getStaleAction(document.status) === "evict")
        await state.generations.invalidate(context, resource, "write");
      return { value: document, status: { fwd } };
    }
    const { meta, requesterHeaders } = applyCachePolicy(
      resource,
      document.meta,
      resource.partition || isPersonal ? context.headers : headers,
      fetch,
    );
    document.meta = meta;
    recordSharingHint(request, document);
    if (isPersonal && meta.lifetime) {
      const uncacheableReason = isBypassed(context.env)
        ? "WIRESHIFT_BYPASS is set"
        : "fetched with this client's headers";
      document.meta = { ...meta, lifetime: undefined, uncacheableReason };
    }
    const source: Source = { document, isStored: false, hasFallback: isUsableOnError(stored) };
    const mayHaveErrors = resource.rules.graphql && document.meta.lifetime;
    if (mayHaveErrors) document.chunks &&= detectGraphqlErrors(document, document.chunks);
    const chunks = document.chunks ?? (cached && readEntry(cached, context));
    if (chunks) bufferSource(request, source, chunks);
    // `errors` may be the last key, and decides the response's headers and whether others may share it.
    if (mayHaveErrors) await source.body?.waitUntilSettled();
    return { value: source, status: { fwd, stored: document.meta.lifetime !== undefined }, requesterHeaders };
  } finally {
    discardStoredBody(cached);
  }
}

/** Requests that may share an entry also share one fetch, and follow its body as it arrives. */
export async function obtainSource(request: CacheRequest, sourceRequest: SourceRequest): Promise<FillResult<Source>> {
  const { usesCache, stale } = sourceRequest;
  if (!usesCache || needsPersonalFetch(request)) return fetchSource(request, sourceRequest);
  const describeSource = ({ document: { meta, syntaxError }, body }: Source): SharedState => ({
    meta,
    body,
    isReadable: body ? body.isReplayable : meta.tag === stale?.tag,
    isMalformed: syntaxError !== undefined,
  });
  const result = await coalesceFill(
    request,
    "source",
    () => fetchSource(request, sourceRequest),
    describeSource,
    stale,
  );
  // The origin may turn out to vary on a header that the shared fill did not send.
  const isSuitable = "response" in result.value || matchesVary(result.value.document.meta, request.context.headers);
  return isSuitable ? result : fetchSource(request, { ...sourceRequest, usesCache: false });
}
