// The history of a URL that is not warmed. Each partition, and each set of `Vary` values, has its own.

import { getErrorMessage, WireshiftError } from "../errors.ts";
import { type EdgeBlob, EdgeHistoryStorage } from "../history/edge-storage.ts";
import { type History, SOURCE_CHAIN } from "../history/history.ts";
import { getVersion } from "../history/patch.ts";
import { DELTA_QUEUE } from "../limits.ts";
import type { Body } from "../memory/body.ts";
import type { Document } from "../origin/document.ts";
import type { ResponseMetadata } from "../origin/metadata.ts";
import { getCacheTag } from "../policy/key.ts";
import { getGenerationKey } from "../purge/generations.ts";
import { isPurged } from "../purge/journal.ts";
import { shareWhileRunning } from "../runtime/coalescer.ts";
import { hashValue } from "../runtime/text.ts";
import { withTimeout } from "../runtime/timeout.ts";
import type { CacheRequest } from "./request.ts";

/** The name includes the URL's "history" generation, so a purge reaches every partition, though they cannot be listed. */
async function openStorage(
  { context, resource, edge }: CacheRequest,
  { vary }: ResponseMetadata,
): Promise<EdgeHistoryStorage> {
  const { cacheApi, generations } = context.state;
  const generation = await generations.get(context, getGenerationKey(resource, "history"));
  const keyPrefix = `${edge.keyPrefix}/versions/${hashValue([generation, resource.rules.fingerprint, vary])}`;
  return new EdgeHistoryStorage(cacheApi, context, keyPrefix, getCacheTag(resource));
}

async function loadHistory(
  { context, resource }: CacheRequest,
  storage: EdgeHistoryStorage,
): Promise<History<EdgeBlob>> {
  const history = await storage.loadHistory();
  await context.journal.refresh(context);
  if (!context.journal.isCurrent()) throw new WireshiftError("busy", "the purge journal cannot be read");
  history.applyPurges(context.journal.current, resource);
  return history;
}

/** An append reads and rewrites the index, so one isolate runs them one at a time. `work` must not throw. */
const runWithHistoryLock = (
  { context: { state, scope }, edge }: CacheRequest,
  work: () => Promise<void>,
): Promise<void> => state.coalescer.runExclusively(`history ${edge.keyPrefix}`, scope, work);

async function appendVersion(
  request: CacheRequest,
  storage: EdgeHistoryStorage,
  meta: ResponseMetadata,
  body: Body,
): Promise<void> {
  const { journal, scope } = request.context;
  const history = await loadHistory(request, storage);
  if (isPurged(journal.current, request.resource, meta)) return;
  const version = getVersion(meta);
  const hasNewTags = history.watchTags(meta, journal.current.at);
  const records = history.listRecords(SOURCE_CHAIN);
  const known = records.findLast(({ digest }) => digest === version.digest);
  const retained = known && (await storage.isRetained(known.blob)) ? known.blob : undefined;
  // An origin that is contacted for every request mostly confirms the newest version.
  if (retained && known === records.at(-1) && !hasNewTags) return;
  const cursor = body.openCursor(scope);
  try {
    const blob = retained ?? (await storage.writeBlob(version.digest, body.readAll(cursor), body.length));
    await history.append(SOURCE_CHAIN, blob, { length: body.length, version });
  } finally {
    cursor.close();
  }
}

/** Appends a body that is arriving from the origin. It must stay buffered until this has settled. */
export async function appendToEdgeHistory(request: CacheRequest, document: Document, body: Body): Promise<void> {
  const { edge, context } = request;
  const { state, scope } = context;
  if (!edge.isCurrent(document.meta)) return;
  // Opened first, so that a purge during the download makes this version unreachable.
  const storage = openStorage(request, document.meta);
  await body.waitUntilSettled();
  if (!body.isComplete || !document.meta.lifetime) return;
  async function append(): Promise<void> {
    await request.disposed;
    await body.waitUntilIdle();
    if (!request.needsHistory) await scope.waitForResponseSent();
    if (document.isValid && body.isReplayable && (await state.cacheApi.probe(context)))
      await appendVersion(request, await storage, document.meta, body);
  }
  const logError = (error: unknown): void =>
    console.warn(JSON.stringify({ wireshift: "history", error: getErrorMessage(error) }));
  const key = edge.getCoalescingKey(`history ${hashValue([document.meta.tag, document.meta.vary])}`);
  await state.coalescer.join(
    key,
    scope,
    () => runWithHistoryLock(request, () => append().catch(logError)),
    shareWhileRunning,
  );
}

/** The history of the response `meta`, including the versions that this isolate has begun to append. */
export async function readEdgeHistory(request: CacheRequest, meta: ResponseMetadata): Promise<History<EdgeBlob>> {
  await withTimeout(
    runWithHistoryLock(request, async () => {}),
    DELTA_QUEUE.waitMs,
    () => {
      throw new WireshiftError("busy", `a version was still being stored after ${DELTA_QUEUE.waitMs} ms`);
    },
  );
  return loadHistory(request, await openStorage(request, meta));
}
