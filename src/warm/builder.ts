// Builds a snapshot's variants from its stored JSON, each once. Bytes stream from storage to storage in blocks.

import { type Coding, codings, type Effort, efforts } from "../compression/codings.ts";
import { getErrorMessage, hasCode, WireshiftError } from "../errors.ts";
import { negotiatesBySize } from "../formats/format.ts";
import { DENSEST_ANY_BYTES, DENSEST_BYTES } from "../limits.ts";
import type { Budget } from "../memory/budget.ts";
import { getHeader } from "../origin/metadata.ts";
import type { Resource } from "../policy/key.ts";
import type { Chunks } from "../runtime/chunks.ts";
import { RequestCoalescer } from "../runtime/coalescer.ts";
import { addMismatch, throwKnownMismatch } from "../variant/mismatches.ts";
import { selectSmallestVariant } from "../variant/or-json.ts";
import {
  buildVariant,
  compressVariant,
  estimateEncoderBytes,
  estimateVariantCompressorBytes,
  getRepresentationName,
  getVariantName,
  isJson,
  SOURCE_VARIANT,
  type Variant,
} from "../variant/variant.ts";
import type { Manifest, Snapshot, StoredVariant } from "./manifest.ts";
import type { ReadCommand, Representation } from "./protocol.ts";

/** JSON that is less than this many times the size of a size-negotiated format may be the smaller under brotli 10. */
const CLOSE_SIZE_RATIO = 1.1;

const hasEffort = (stored: StoredVariant | undefined, effort: Effort): stored is StoredVariant =>
  stored !== undefined && efforts.indexOf(stored.effort) >= efforts.indexOf(effort);

export const withoutCoding = (variant: Variant): Variant => ({ ...variant, coding: "identity" });

export class Builder {
  readonly #manifest: Manifest;
  readonly #resource: Resource;
  readonly #budget: Budget;
  readonly #coalescers = new WeakMap<Snapshot, RequestCoalescer>();

  constructor(manifest: Manifest, resource: Resource, budget: Budget) {
    this.#manifest = manifest;
    this.#resource = resource;
    this.#budget = budget;
  }

  /** Throws if the route does not offer it, which can happen briefly during a deploy. */
  resolveVariant({ view, format }: Representation, coding: Coding): Variant {
    const offer = this.#resource.rules.offers.get(view);
    const transcoder = offer?.available.get(format);
    if (!offer || !transcoder) throw new Error(`the route does not offer the format ${format} for the view "${view}"`);
    return { offer, transcoder, coding };
  }

  /** A variant made with at least this effort. Throws the format's mismatch. */
  async build(snapshot: Snapshot, variant: Variant, effort: Effort): Promise<StoredVariant> {
    const name = getVariantName(variant);
    const stored = snapshot.variants[name];
    if (hasEffort(stored, variant.coding === "identity" ? "fast" : effort)) return stored;
    throwKnownMismatch(snapshot.mismatches, variant);
    if (variant.coding === "identity") return this.runOnce(snapshot, name, () => this.#transcode(snapshot, variant));
    return this.runOnce(snapshot, `${name} ${effort}`, async () => {
      const { blob } = await this.build(snapshot, withoutCoding(variant), effort);
      const bytes = compressVariant(this.#manifest.blobs.read(blob), variant, { effort }, blob.length);
      using _ = await this.#budget.acquireWarmBuild(estimateVariantCompressorBytes(variant, { effort }, blob.length));
      return await this.#storeVariant(snapshot, name, bytes, effort);
    });
  }

  /** Builds `requested`, and returns it or an alternative that the client allows, whichever is smallest. */
  buildSmallestVariant(snapshot: Snapshot, requested: Variant, { orJson, orBrotli }: ReadCommand): Promise<Variant> {
    const alternatives = { orJson, orBrotli, contentType: getHeader(snapshot.meta, "content-type") };
    const jsonBytes = snapshot.variants[SOURCE_VARIANT]?.blob.length ?? Number.POSITIVE_INFINITY;
    return selectSmallestVariant(requested, alternatives, jsonBytes, async (variant, isRequired) => {
      if (isRequired || variant === requested) await this.build(snapshot, variant, "fast");
      return snapshot.variants[getVariantName(variant)]?.blob.length;
    });
  }

  /** The warm formats in every coding, and every other variant that clients have requested. */
  #listRequiredVariants(snapshot: Snapshot): Variant[] {
    const { rules, warmViews } = this.#resource;
    const allVariants = [...rules.offers.values()].flatMap((offer) =>
      [...offer.available.values()].flatMap((transcoder) =>
        (transcoder.format.isPrecompressed ? (["identity"] as const) : codings).map((coding) => ({
          offer,
          transcoder,
          coding,
        })),
      ),
    );
    const isWarm = ({ offer, transcoder }: Variant): boolean =>
      warmViews?.includes(offer.name) === true && rules.warmFormats.includes(transcoder.format.name);
    return allVariants.filter((variant) => isWarm(variant) || getVariantName(variant) in snapshot.variants);
  }

  /** Builds the required variants, and rebuilds "fast" ones as "dense". Continues after a failure, and returns all failures. */
  async buildAllVariants(snapshot: Snapshot, onBuilt: (variant: Variant) => Promise<void>): Promise<string[]> {
    const failures = new Set<string>();
    for (const variant of this.#listRequiredVariants(snapshot)) {
      if (!this.#manifest.isLive(snapshot)) break;
      try {
        await this.build(snapshot, variant, "dense");
        await onBuilt(variant);
      } catch (error) {
        if (!hasCode(error, "mismatch")) failures.add(`${getRepresentationName(variant)}: ${getErrorMessage(error)}`);
      }
    }
    return [...failures];
  }

  /** Brotli 10 takes about a second for each megabyte, so only the variants likely to benefit get it. */
  async recompressVariants(snapshot: Snapshot): Promise<void> {
    const getPlainLength = (variant: Variant): number =>
      snapshot.variants[getVariantName(withoutCoding(variant))].blob.length;
    const built = this.#listRequiredVariants(snapshot).filter(
      (variant) => variant.coding === "br" && getVariantName(variant) in snapshot.variants,
    );
    const getCompressedLength = (variant: Variant): number => snapshot.variants[getVariantName(variant)].blob.length;
    const isNegotiatedBySize = ({ transcoder }: Variant): boolean => negotiatesBySize(transcoder.format);
    // `load` may get JSON if the size-negotiated format is only slightly smaller.
    const isCloseJson = (json: Variant): boolean =>
      isJson(json) &&
      built.some(
        (each) =>
          isNegotiatedBySize(each) &&
          each.offer === json.offer &&
          getCompressedLength(json) < CLOSE_SIZE_RATIO * getCompressedLength(each),
      );
    const isCandidate = (variant: Variant): boolean =>
      isNegotiatedBySize(variant) || getPlainLength(variant) <= DENSEST_ANY_BYTES || isCloseJson(variant);
    let remainingBytes = DENSEST_BYTES;
    for (const variant of built.filter(isCandidate).sort((a, b) => getPlainLength(a) - getPlainLength(b))) {
      const length = getPlainLength(variant);
      if (length > remainingBytes || !this.#manifest.isLive(snapshot)) break;
      remainingBytes -= length;
      await this.build(snapshot, variant, "densest");
    }
  }

  /** Coalesces concurrent work on one snapshot by `name`, and pins the snapshot meanwhile. */
  async runOnce<T>(snapshot: Snapshot, name: string, work: () => Promise<T>): Promise<T> {
    using _ = this.#manifest.pinSnapshot(snapshot);
    return await this.#coalescers.getOrInsertComputed(snapshot, () => new RequestCoalescer()).run(name, work);
  }

  async #transcode(snapshot: Snapshot, variant: Variant): Promise<StoredVariant> {
    const json = snapshot.variants[SOURCE_VARIANT]?.blob;
    if (!json)
      throw new WireshiftError(
        "not-acceptable",
        `${getVariantName(variant)} cannot be built: the snapshot has no source JSON`,
      );
    this.#manifest.state.transcodes++;
    const output = buildVariant(this.#manifest.blobs.read(json), variant, {
      contentType: getHeader(snapshot.meta, "content-type"),
      effort: "dense",
      onUnmatched(paths) {
        if (paths.length > 0) snapshot.unmatchedPaths[variant.offer.name] = paths;
      },
    });
    try {
      using _ = await this.#budget.acquireWarmBuild(estimateEncoderBytes(variant, json.length));
      return await this.#storeVariant(snapshot, getVariantName(variant), output, "dense");
    } catch (error) {
      snapshot.mismatches = addMismatch(snapshot.mismatches, variant, error);
      this.#manifest.save();
      throw error;
    }
  }

  async #storeVariant(snapshot: Snapshot, name: string, bytes: Chunks, effort: Effort): Promise<StoredVariant> {
    using pins = this.#manifest.blobs.pin();
    const blob = await this.#manifest.blobs.write(bytes, pins);
    if (!hasEffort(snapshot.variants[name], effort)) snapshot.variants[name] = { blob, effort };
    this.#manifest.save();
    return snapshot.variants[name];
  }
}
