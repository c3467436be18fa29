// Builds a variant from a source body that may still be arriving. The memory budget selects one of three modes:
//
// - With capacity, if only for a smaller compressor, the build starts at once and keeps up with the origin.
// - Without, it waits for the source, since a small one is then built in one step and needs no memory meanwhile.
// - A large source streams through a low-memory encoder and compressor. A format that cannot stream waits for capacity.

import { Buffer } from "node:buffer";
import { buffer } from "node:stream/consumers";
import { measureCompressedLength } from "../compression/codings.ts";
import { type Coding, type Effort, selectCoding } from "../compression/policy.ts";
import { WireshiftError } from "../errors.ts";
import { type Emit, negotiatesBySize } from "../formats/format.ts";
import {
  BLOCK_BYTES,
  COMPARE_BYTES,
  MAX_BUFFERED_OUTPUT_BYTES,
  MAX_COMPARED_PREFIX_BYTES,
  MAX_STREAMS,
  MEMORY,
  RESERVE_STEP_BYTES,
  STREAM_AFTER_MS,
} from "../limits.ts";
import { Body } from "../memory/body.ts";
import type { Budget, Lease } from "../memory/budget.ts";
import { type Chunks, prependChunks, toAsyncGenerator } from "../runtime/chunks.ts";
import type { RequestScope } from "../runtime/scope.ts";
import { type Alternatives, isJsonAlternative, selectSmallestVariant } from "./or-json.ts";
import type { Transcoder } from "./transcode.ts";
import {
  type BuildOptions,
  compressVariant,
  encodeVariant,
  estimateVariantCompressorBytes,
  getWorkload,
  isJson,
  isVerbatim,
  type Variant,
} from "./variant.ts";

/** The heap of a reader and an encoder, beside the input that they buffer: as usual, and in low-memory mode. */
const ENCODER_BYTES = 1024 * 1024;
const LOW_MEMORY_ENCODER_BYTES = 32 * 1024;

export interface BuildRequest extends Alternatives, Pick<BuildOptions, "effort" | "onUnmatched"> {
  /** The origin's bytes. */
  source: Body;
  variant: Variant;
  /** The response to a write cannot be fetched again, so it is never refused as "busy" and never partly sent. */
  isNonRetryable?: boolean;
  /** Wraps the source when the output is the origin's own bytes, which no transcoder parses. */
  validate(json: Chunks): Chunks;
  /** A transcoder has parsed the whole source without error. */
  onValid(): void;
  /** Called before `body` fails with `error`. */
  onError(error: unknown): void;
}

export class VariantBuild {
  readonly body: Body;
  readonly #request: BuildRequest;
  readonly #budget: Budget;
  readonly #lease: Lease;
  #options: BuildOptions;
  #selected: Variant;
  /** Source bytes read since the encoder last yielded, which it is assumed to buffer. */
  #pendingBytes = 0;
  readonly #plainLengths = new Map<Transcoder, number>();

  constructor(request: BuildRequest, budget: Budget, scope: RequestScope) {
    const { source, variant, isNonRetryable, contentType, effort, onUnmatched } = request;
    this.#request = request;
    this.#budget = budget;
    this.#lease = budget.openLease({ owner: scope }, "working");
    this.#options = { contentType, effort, onUnmatched };
    this.#selected = variant;
    // A format that cannot stream has all of its output in memory anyway, and it is smaller once compressed.
    const keepsOutput = variant.transcoder.buffersOutput || (isNonRetryable && !isVerbatim(variant));
    this.body = new Body(this.#produce(source, scope), budget, scope, {
      isCompressible: variant.coding === "identity",
      isLarge: () => source.length > MEMORY.smallBodyBytes,
      whenFull: keepsOutput ? "keep" : undefined,
    });
  }

  /** `plainLength`, before compression, is set once `body` is complete. The others are final once it has a byte. */
  describe(): { format: string; coding: Coding; effort: Effort; plainLength: number | undefined } {
    const { memory, effort } = this.#options;
    const { transcoder, coding } = this.#selected;
    const plainLength = this.body.isComplete ? (this.#plainLengths.get(transcoder) ?? 0) : undefined;
    return { format: transcoder.format.name, coding, effort: memory === "exhausted" ? "fast" : effort, plainLength };
  }

  async *#produce(source: Body, scope: RequestScope): AsyncGenerator<Uint8Array> {
    const { orBrotli, effort, onError } = this.#request;
    const cursor = source.openCursor(scope);
    using _ = this.#lease;
    try {
      // No encoder yields before this, so an origin that stalls earlier costs no working memory.
      if (!isVerbatim(this.#selected)) await source.waitUntilLongerThan(COMPARE_BYTES);
      else if (orBrotli && (await source.waitUntilLongerThan(0)))
        await source.waitUntilLongerThan(COMPARE_BYTES, STREAM_AFTER_MS / 2);
      const coding = selectCoding(
        this.#selected.coding,
        orBrotli,
        effort,
        source.isComplete ? source.length : undefined,
      );
      const variant = { ...this.#selected, coding };
      this.#selected = variant;
      await this.#acquireWorkingMemory();
      const json = this.#meterInput(source.readAll(cursor));
      const hasAlternative = isJsonAlternative(this.#request);
      if (hasAlternative && source.isComplete && source.length <= COMPARE_BYTES) yield await this.#buildSmaller(json);
      // A view's JSON is not the source's text, so a prefix of the source says nothing about its size.
      else if (hasAlternative && !variant.offer.view) yield* this.#streamSmaller(json);
      else yield* this.#compress(this.#encode(json, variant), variant);
    } catch (error) {
      onError(error);
      throw error;
    } finally {
      cursor.close();
    }
  }

  /** `selectCoding` has already chosen the coding, so only formats are compared. */
  get #formatAlternatives(): Alternatives {
    return { ...this.#request, orBrotli: false };
  }

  #estimateWorkingBytes(): number {
    const variant = this.#selected;
    const encoderBytes = isVerbatim(variant)
      ? 0
      : this.#options.memory === "exhausted"
        ? LOW_MEMORY_ENCODER_BYTES
        : ENCODER_BYTES;
    return (
      encoderBytes + (variant.transcoder.bufferBytes ?? 0) + estimateVariantCompressorBytes(variant, this.#options)
    );
  }

  async #acquireWorkingMemory(): Promise<void> {
    const { source, variant } = this.#request;
    const tryAcquire = (reclaimMemory: boolean): boolean => {
      this.#options.memory = undefined;
      if (source.isComplete && source.length <= MEMORY.smallBodyBytes) return true;
      if (this.#lease.tryGrow(this.#estimateWorkingBytes())) return true;
      this.#options.memory = "limited";
      return this.#lease.tryGrow(this.#estimateWorkingBytes(), reclaimMemory);
    };
    if (tryAcquire(false)) return;
    await source.waitUntilSettled(isVerbatim(variant) ? STREAM_AFTER_MS : undefined);
    if (variant.transcoder.buffersOutput || tryAcquire(true)) return;
    this.#options.memory = "exhausted";
    this.#leaseAsStream(this.#estimateWorkingBytes());
  }

  /** Takes `bytes` beyond the pool. Throws "busy" if the budget is exhausted and the response can still be refused. */
  #leaseAsStream(bytes: number): void {
    if (!this.#request.isNonRetryable && !this.body.hasOverflowed && this.#budget.isExhausted)
      throw new WireshiftError("busy", `streams are at their limit: ${MAX_STREAMS} responses or ${MEMORY.total} bytes`);
    this.#lease.kind = "stream";
    this.#lease.setBytes(bytes);
  }

  /** Grows the lease with the input that the encoder buffers: all of it for a format that cannot stream, else a record. */
  async *#meterInput(json: Chunks): AsyncGenerator<Uint8Array> {
    const { source, variant, isNonRetryable } = this.#request;
    const { buffersOutput } = variant.transcoder;
    // A view may drop any amount of input, so the input says nothing about what a streaming encoder buffers.
    if (isVerbatim(variant) || (variant.offer.view && !buffersOutput)) return yield* json;
    const lease = this.#lease;
    const workingBytes = lease.bytes;
    for await (const chunk of json) {
      // A streaming encoder has a record both parsed and encoded. It may yet yield within `chunk`.
      const inputBytes = buffersOutput ? this.#pendingBytes + chunk.length : 2 * this.#pendingBytes;
      const bytes = workingBytes + Math.min(inputBytes, MAX_BUFFERED_OUTPUT_BYTES);
      this.#pendingBytes += chunk.length;
      const isCovered = bytes <= lease.bytes || source.length <= MEMORY.smallBodyBytes;
      const isGranted = isCovered || (lease.kind === "working" && workingBytes > 0 && lease.tryGrow(bytes, true));
      if (!isGranted && !buffersOutput) this.#leaseAsStream(bytes);
      else if (!isGranted) {
        // Memory that is reserved while the origin is still sending would be unavailable for as long as that takes.
        await source.waitUntilSettled();
        const expectedBytes = source.isComplete ? source.length : this.#pendingBytes + RESERVE_STEP_BYTES;
        // A write has already waited for its source's memory, and frees that only by finishing.
        if (isNonRetryable) lease.setBytes(bytes);
        else await lease.reserve(workingBytes + Math.min(expectedBytes, MAX_BUFFERED_OUTPUT_BYTES));
      }
      yield chunk;
    }
  }

  async *#encode(json: Chunks, variant: Variant, onEmit?: Emit): AsyncGenerator<Uint8Array> {
    const { validate, onValid } = this.#request;
    let length = 0;
    const input = isVerbatim(variant) ? validate(json) : json;
    for await (const chunk of encodeVariant(input, variant, { ...this.#options, onEmit })) {
      length += chunk.length;
      this.#pendingBytes = 0;
      yield chunk;
    }
    this.#plainLengths.set(variant.transcoder, length);
    if (!isVerbatim(variant)) onValid();
  }

  #compress(bytes: Chunks, variant: Variant): AsyncGenerator<Uint8Array> {
    const { source } = this.#request;
    // Any other output waits until it is known to be valid. Columns are flushed for all clients, since they share a build.
    const isStreaming = negotiatesBySize(variant.transcoder.format)
      ? source.length > BLOCK_BYTES || !source.isComplete
      : isVerbatim(variant) && !source.isComplete;
    return compressVariant(bytes, variant, { ...this.#options, isStreaming });
  }

  /** Builds a small document in both formats. */
  async #buildSmaller(json: Chunks): Promise<Uint8Array> {
    const text = await buffer(toAsyncGenerator(json));
    const outputs = new Map<Variant, Uint8Array>();
    const buildOutput = async (variant: Variant, isRequired: boolean): Promise<number | undefined> => {
      if (isRequired) outputs.set(variant, await buffer(this.#compress(this.#encode([text], variant), variant)));
      return outputs.get(variant)?.length;
    };
    this.#selected = await selectSmallestVariant(this.#selected, this.#formatAlternatives, text.length, buildOutput);
    return outputs.get(this.#selected) as Uint8Array;
  }

  /** Selects the format of a large document by comparing its first group of columns with the JSON that it encodes. */
  async *#streamSmaller(json: Chunks): AsyncGenerator<Uint8Array> {
    const variant = this.#selected;
    await using input = toAsyncGenerator(json);
    let prefix: Uint8Array[] | undefined = [];
    // Calls `next` itself, since leaving a `for await` early would close `input`.
    async function* recordPrefix(): AsyncGenerator<Uint8Array> {
      for (let length = 0, next = await input.next(); !next.done; next = await input.next()) {
        if (length > MAX_COMPARED_PREFIX_BYTES) prefix = undefined;
        length += next.value.length;
        prefix?.push(next.value);
        yield next.value;
      }
    }
    const group: Uint8Array[] = [];
    let groupTextBytes: number | undefined;
    await using columns = this.#encode(recordPrefix(), variant, (bytes, textBytes) => {
      if (prefix) group.push(bytes);
      groupTextBytes = textBytes;
    });
    const first = [(await columns.next()).value];
    const getSize = (candidate: Variant): Promise<number> => {
      const chunks = isJson(candidate) ? [Buffer.concat(prefix ?? []).subarray(0, groupTextBytes)] : group;
      const workload = getWorkload(candidate.transcoder.format, "fast", this.#options.memory ?? "limited");
      return measureCompressedLength(chunks, variant.coding, workload);
    };
    if (prefix && groupTextBytes)
      this.#selected = await selectSmallestVariant(variant, this.#formatAlternatives, Infinity, getSize);
    const isReplaced = this.#selected !== variant;
    const bytes = isReplaced
      ? this.#encode(prependChunks(prefix, input), this.#selected)
      : prependChunks(first.splice(0), columns);
    // A generator keeps its locals alive for as long as its reader takes.
    [prefix, first.length, group.length] = [undefined, 0, 0];
    if (isReplaced) await columns.return(undefined);
    yield* this.#compress(bytes, this.#selected);
  }
}

/** Starts the build at once, as background work of `scope`. */
export const buildVariantBody = (request: BuildRequest, budget: Budget, scope: RequestScope): VariantBuild =>
  new VariantBuild(request, budget, scope);
