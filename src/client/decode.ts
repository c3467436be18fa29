// The second phase of every call: turns a response into its data, or into a ReplyError.

import { getErrorMessage, WireshiftError } from "../errors.ts";
import type { JsonValue } from "../json/value.ts";
import { forEachChunk, type OnProgress, readBytes, yieldToEventLoop } from "./body.ts";
import { columns } from "./columns/index.ts";
import type { Decoder, Fetch, ResponseContext } from "./decoder.ts";
import { createReplyError, getMediaType, ReplyError } from "./failure.ts";
import { cloneJson, isJsonLines, parseJsonBody } from "./json.ts";
import { createRecordEmitter, type EmittedArrays, type OnRecords } from "./records.ts";

export interface DecodeOptions {
  /** Gets the items of each large array, in batches as they arrive. `path` has the keys that lead to the array. */
  onRecords?: OnRecords;
  onProgress?: OnProgress;
  /** Limit on the estimated memory that decoding columns may allocate. 1 GiB by default. */
  maxBytes?: number;
  signal?: AbortSignal | null;
}

interface ResponseOptions extends DecodeOptions {
  /** The request's, in upper case. */
  method?: string;
  acceptsFallback?: boolean;
  /** Whether to create a `Base` from a response that has a `Wireshift-Version`. */
  isPatchable?: boolean;
  /** Repeats the request. Called at most once, if columns without a `Wireshift-Length` are truncated. */
  retryRequest?: false | (() => Promise<Response>);
}

export interface Loaded<Data> {
  /** Undefined if the response has no content, or if `notModified` answers a validator of your own. */
  data: Data;
  /** The format received: the decoder's name, "json", "patch" or "none". */
  format: string;
  /** Why the proxy sent JSON. The value that it names is in `data` as the origin wrote it. */
  fallback?: string;
  /** The response is a 304, to `since`, `remember` or your own validator, so the data that you have is current. */
  notModified?: true;
  /** With `url`, what `since` needs: the proxy's id for this version, on a route with `deltas`. */
  version?: string;
  url?: string;
  /** Its body has been read. */
  response: Response;
}

/** A version of a document, to which a patch can be applied. */
export interface Base {
  /** A snapshot that is never modified, and never given to the caller. */
  data: unknown;
  version: string;
  /** The response's URL, after redirects. */
  finalUrl: string;
  /** The directives that decide whether it may be stored. */
  cacheControl?: string | null;
  /** The caller's copy of `data`. If it is still equal, the next result shares its unchanged records. */
  callerData?: unknown;
}

export interface Decoded<Data = unknown> {
  result: Loaded<Data>;
  base?: Base;
}

/** Yielding costs as much as decoding a small group, so without `onRecords` groups share a task for this many ms. */
const TASK_MS = 5;
const UTF8_JSON = /[/+]json(; ?charset=utf-8)?$/i;

/** Decodes a response that you fetched yourself. `fetchSchema` is used if the decoder needs a published schema. */
export async function decode<Data = JsonValue>(
  response: Response,
  decoder: Decoder<Data> = columns(),
  fetchSchema: Fetch = (url, init) => fetch(url, init),
  options: DecodeOptions = {},
): Promise<Loaded<Data>> {
  return (await decodeResponse({ response, fetch: fetchSchema }, decoder, options)).result;
}

export async function decodeResponse<Data>(
  context: ResponseContext,
  decoder: Decoder<Data>,
  options: ResponseOptions,
): Promise<Decoded<Data>> {
  const { onRecords, onProgress, maxBytes, signal, method = "GET", acceptsFallback = true, isPatchable } = options;
  const { response } = context;
  const { status, headers } = response;
  const { name, mediaTypes, createReader } = decoder;
  const noContent = { data: undefined as Data, format: "none", response };
  if (status !== 304 && !response.ok) throw await createReplyError(response);
  if (status === 304 || status === 204 || status === 205 || method === "HEAD" || response.body === null) {
    // Chromium reports a `no-store` request as aborted unless its body is read, even an empty one.
    await response.arrayBuffer().catch(() => {});
    return { result: status === 304 ? { ...noContent, format: name, notModified: true } : noContent };
  }
  const fallback = headers.get("wireshift-fallback") ?? undefined;
  // A vendor JSON type in `Accept` lets the proxy fall back, whatever `acceptsFallback` is.
  if (fallback && !acceptsFallback) throw new ReplyError(response, "mismatch", fallback);
  const type = getMediaType(response);
  const format = mediaTypes.includes(type) ? name : "json";
  const isJson = format === "json";
  const isKnownType = !isJson || type.endsWith("json") || isJsonLines(type);
  const emitter = onRecords && createRecordEmitter(onRecords);
  const version = isPatchable && headers.get("wireshift-version");

  function throwDecodeError(error?: unknown, isMalformed = isKnownType): never {
    const unsupported = `expected ${mediaTypes[0]} or JSON, found ${status} with ${type || "no Content-Type"}`;
    if (!isMalformed) throw new ReplyError(response, "unsupported", unsupported);
    const code = error instanceof WireshiftError ? error.code : "malformed";
    throw new ReplyError(response, code, `the response cannot be read as ${format}: ${getErrorMessage(error)}`);
  }

  /** Wraps decoding only, so that an error from the caller's own callback propagates unchanged. */
  function runDecoder<Result>(step: () => Result): Result {
    try {
      return step();
    } catch (error) {
      return throwDecodeError(error);
    }
  }

  /** `fetch` reports a failed transfer as a TypeError, and invalid JSON as a SyntaxError. Any other is an abort. */
  function onReadError(error: unknown): never {
    if (error instanceof SyntaxError) throwDecodeError(error);
    if (error instanceof TypeError && createReader) throwDecodeError("the body is truncated", true);
    throw error;
  }

  let data: Data;
  let snapshot: unknown;
  let base: Base | undefined;
  if (createReader && !isJson) {
    const reader = createReader(maxBytes);
    // `onRecords` can modify records before the body ends, so the snapshot is then decoded separately.
    const snapshotReader = version && emitter ? createReader(maxBytes) : undefined;
    const retry = !headers.has("wireshift-length") && options.retryRequest;
    const chunks: Uint8Array[] = [];
    let deadline = performance.now() + TASK_MS;
    async function onChunk(chunk: Uint8Array): Promise<void> {
      if (retry && emitter) chunks.push(chunk);
      for (const groups = reader.write(chunk); ;) {
        const { done, value } = runDecoder(() => groups.next());
        if (done) break;
        emitter?.advance(value);
        if (emitter || performance.now() > deadline) {
          await yieldToEventLoop();
          deadline = performance.now() + TASK_MS;
        }
        // React Native has neither `throwIfAborted` nor `reason`.
        if (signal?.aborted) throw signal.reason ?? Object.assign(new Error("Aborted"), { name: "AbortError" });
      }
      for (const _ of snapshotReader?.write(chunk) ?? []);
    }
    try {
      await forEachChunk(response, onChunk, onReadError, onProgress);
      data = runDecoder(() => reader.end());
    } catch (error) {
      // An error from the caller's own callback has no `response`, or another one.
      const failure = error as ReplyError | undefined;
      if (!retry || failure?.response !== response || failure.code !== "malformed" || signal?.aborted) throw error;
      const emitted = emitter?.emitted as EmittedArrays;
      const [decoded, code] = await Promise.all([
        retry().then((response) =>
          decodeResponse({ ...context, response }, decoder, { ...options, onRecords: undefined, retryRequest: false }),
        ),
        emitted?.size && import("./resume.ts"),
      ]);
      if (code) runDecoder(() => code.resumeRecords(emitted, decoded.result.data, chunks, createReader(maxBytes)));
      emitter?.end(decoded.result.data);
      return decoded;
    }
    snapshot = snapshotReader?.end();
  } else {
    // Like `response.json()`, the columns decoders read JSON under any media type. A write may have an empty body.
    if (!isKnownType && !createReader && method === "GET") throwDecodeError();
    // If the proxy states that no integer is beyond 2^53, the platform's own parser is exact.
    const isSafe =
      response.body &&
      !onProgress &&
      headers.get("wireshift-integers") === "safe" &&
      UTF8_JSON.test(headers.get("content-type") ?? "");
    const [convert, body] = await Promise.all([
      isJson ? decoder.createJsonConverter(context) : (decoder as Required<Decoder<Data>>).createBytesDecoder(context),
      isSafe ? response.json().catch(onReadError) : readBytes(response, onReadError, onProgress),
    ]);
    if (isJson && !isSafe && method !== "GET" && !(body as Uint8Array).length) return { result: noContent };
    data = runDecoder(() => convert((isJson && !isSafe ? parseJsonBody(body as Uint8Array, response) : body) as never));
  }
  try {
    const cacheControl = headers.get("cache-control");
    if (version) base = { data: snapshot ?? cloneJson(data), version, finalUrl: response.url, cacheControl };
  } catch {
    // JSON that is nested deeper than the call stack allows is not patched.
  }
  emitter?.end(data);
  return { result: { data, format, fallback, response }, base };
}
