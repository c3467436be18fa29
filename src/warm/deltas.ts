// Appends a warmed URL's snapshots to its history, and stores the `dcz` deltas and patches that are built from it.

import { createDelta, MAX_DELTA_BYTES } from "../compression/delta.ts";
import { copyChunks, SOURCE_CHAIN } from "../history/history.ts";
import { getVersion, type PatchRequest } from "../history/patch.ts";
import { MAX_HISTORY_VERSIONS } from "../limits.ts";
import type { Budget } from "../memory/budget.ts";
import { getRepresentationName, getVariantName, isVerbatim, type Variant } from "../variant/variant.ts";
import type { Blob } from "./blobs.ts";
import { type Builder, withoutCoding } from "./builder.ts";
import type { Manifest, Snapshot } from "./manifest.ts";
import type { Representation } from "./protocol.ts";

/** A delta larger than this fraction of the zstd variant saves too little to send. */
const MAX_DELTA_RATIO = 0.7;
/** Deltas and patches stored for one snapshot. Past it, clients get the full response. */
const MAX_SNAPSHOT_DELTA_BYTES = 256 * 1024 * 1024;
/** With more appends than this queued, as under a stream of writes, versions are stored whole until the queue drains. */
const MAX_QUEUED_APPENDS = 16;

export class Deltas {
  readonly #manifest: Manifest;
  readonly #builder: Builder;
  readonly #budget: Budget;
  readonly #isEnabled: boolean;
  /** Appends run in order, since each version is stored as the delta from the last. */
  #lastAppend: Promise<unknown> = Promise.resolve();
  #queuedAppendCount = 0;

  constructor(manifest: Manifest, builder: Builder, budget: Budget, isEnabled: boolean) {
    this.#manifest = manifest;
    this.#builder = builder;
    this.#budget = budget;
    this.#isEnabled = isEnabled;
  }

  /** Appends one representation, by default the origin's JSON. Once it is queued, only a purge keeps it out. */
  async appendToHistory(
    snapshot: Snapshot,
    variant: Variant = this.#builder.resolveVariant({ view: "", format: SOURCE_CHAIN }, "identity"),
  ): Promise<void> {
    const manifest = this.#manifest;
    // A snapshot that is being replaced must not be appended after its successor.
    const isLatest =
      snapshot === manifest.snapshotsNewestFirst[0] || !manifest.next?.variants[getVariantName(withoutCoding(variant))];
    if (!this.#isEnabled || !isLatest || !manifest.isLive(snapshot)) return;
    const { clearCount } = manifest.history;
    return this.#builder.runOnce(snapshot, `${getRepresentationName(variant)} history`, () => {
      this.#queuedAppendCount++;
      const append = this.#lastAppend
        .then(() => this.#append(snapshot, variant, clearCount))
        .finally(() => this.#queuedAppendCount--);
      this.#lastAppend = append.catch(() => {});
      return append;
    });
  }

  /** The digests of a format's dictionaries, or for the format "patch", version ids. */
  async listBases({ view, format }: Representation): Promise<string[]> {
    await this.#lastAppend;
    const variant = this.#builder.resolveVariant(
      { view, format: format === "patch" ? SOURCE_CHAIN : format },
      "identity",
    );
    const { history } = this.#manifest;
    if (format === "patch") return history.listPatchBases(variant.offer);
    return history.listRecords(getRepresentationName(variant)).map(({ digest }) => digest);
  }

  /** The `dcz` body from the version with the digest `dictionary`, if it saves enough. `variant` is in zstd. */
  async getDcz(snapshot: Snapshot, variant: Variant, dictionary: string): Promise<Blob | undefined> {
    const full = (await this.#builder.build(snapshot, variant, "fast")).blob;
    await this.appendToHistory(snapshot, variant);
    const delta = await this.#getDelta(snapshot, variant, dictionary, false);
    return delta && delta.length < full.length * MAX_DELTA_RATIO ? delta : undefined;
  }

  async getPatch(snapshot: Snapshot, request: PatchRequest): Promise<Blob | undefined> {
    await this.#lastAppend;
    const { history, blobs } = this.#manifest;
    return this.#getOrBuild(snapshot, `patch ${request.coding} ${request.baseId} ${request.nextId}`, async () => {
      using _ = blobs.pin(history.listBlobs(SOURCE_CHAIN));
      return await history.buildPatch(request, this.#budget);
    });
  }

  async #append(snapshot: Snapshot, variant: Variant, clearCount: number): Promise<void> {
    const { history } = this.#manifest;
    const name = getRepresentationName(variant);
    const { blob } = await this.#builder.build(snapshot, withoutCoding(variant), "fast");
    const version = isVerbatim(variant) ? getVersion(snapshot.meta) : undefined;
    const last = history.listRecords(name).at(-1);
    if (last?.digest === blob.digest && last.version?.digest === version?.digest) return;
    // Patches are built from streams, so they can use a version that is too large to be a dictionary.
    if (!version && blob.length > MAX_DELTA_BYTES) return;
    const canChain = last && this.#queuedAppendCount <= MAX_QUEUED_APPENDS;
    const delta = canChain ? await this.#getDelta(snapshot, variant, last.digest, true) : undefined;
    if (history.clearCount === clearCount) await history.append(name, blob, { delta, version });
  }

  async #getDelta(
    snapshot: Snapshot,
    variant: Variant,
    dictionary: string,
    isBackground: boolean,
  ): Promise<Blob | undefined> {
    const { blobs, history } = this.#manifest;
    const name = getRepresentationName(variant);
    const target = (await this.#builder.build(snapshot, withoutCoding(variant), "fast")).blob;
    const record = history.listRecords(name).findLast(({ digest }) => digest === dictionary);
    if (!record || Math.max(record.length, target.length) > MAX_DELTA_BYTES) return undefined;
    const location = history.locateVersion(name, record);
    using _pins = blobs.pin(location.blobs);
    return await this.#getOrBuild(snapshot, `${name} ${dictionary}`, async () => {
      using _lease = await this.#budget.acquireDelta(target.length * 3, isBackground);
      const base = await history.rebuildVersion(location);
      const delta = await createDelta(base, await copyChunks(blobs.read(target), new Uint8Array(target.length)));
      const full = snapshot.variants[getVariantName({ ...variant, coding: "zstd" })]?.blob ?? target;
      return delta.length < full.length * MAX_DELTA_RATIO ? delta : undefined;
    });
  }

  /** Stores the result of `build` with the snapshot, even if that is undefined. */
  async #getOrBuild(
    snapshot: Snapshot,
    name: string,
    build: () => Promise<Uint8Array | undefined>,
  ): Promise<Blob | undefined> {
    if (name in snapshot.deltas) return snapshot.deltas[name] ?? undefined;
    const stored = Object.values(snapshot.deltas);
    const storedBytes = stored.reduce((sum, blob) => sum + (blob?.length ?? 0), 0);
    // Their index is part of the manifest, which has to fit in one row.
    if (storedBytes > MAX_SNAPSHOT_DELTA_BYTES || stored.length >= MAX_HISTORY_VERSIONS) return undefined;
    return this.#builder.runOnce(snapshot, name, async () => {
      const bytes = await build();
      using pins = this.#manifest.blobs.pin();
      snapshot.deltas[name] = bytes ? await this.#manifest.blobs.write([bytes], pins) : null;
      this.#manifest.save();
      return snapshot.deltas[name] ?? undefined;
    });
  }
}
