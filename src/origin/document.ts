// Turns an origin response into a document: JSON that is decoded, size-limited, hashed and validated as it
// arrives. Private, cached and warmed requests all come through here.

import { createHash } from "node:crypto";
import { pipeline, Readable } from "node:stream";
import { findDecompressor } from "../compression/codings.ts";
import { hasCode, WireshiftError } from "../errors.ts";
import { JsonReader } from "../json/reader.ts";
import { TopLevelKeyScanner } from "../json/top-level-keys.ts";
import type { Chunks } from "../runtime/chunks.ts";
import { parseMediaType } from "../runtime/media-type.ts";
import { discardBody, readChunks } from "../runtime/streams.ts";
import { createJsonDecoder, isPlainJson } from "../variant/decode.ts";
import { isJsonLines } from "../variant/json-lines.ts";
import { awaitOrigin, fetchOrigin, type Origin, type RequestContent } from "./fetch.ts";
import {
  addValidators,
  createVersionTag,
  getHeader,
  mergeNotModifiedHeaders,
  type ResponseMetadata,
} from "./metadata.ts";

/** A response that cannot be transcoded. Only the request that fetched it can read `response`. */
export interface Passthrough {
  response: Response;
  status: number;
  reason: string;
}

export interface DocumentOptions {
  /** Seconds to wait for each chunk of the body. */
  timeout: number;
  maxBodyBytes: number;
  /** Treat a generic Content-Type, such as `text/plain`, as JSON. */
  expectsJson: boolean;
  /** Whether JSON Lines counts as a document. Otherwise it is passed through. */
  acceptsJsonLines: boolean;
  /** Whether a download is passed through. */
  skipsAttachments?: boolean;
  /** The version whose validators were sent. */
  stored?: ResponseMetadata;
  /** See `ReadOptions`. */
  useLargeBuffers?(): boolean;
  /** Called with the size of each decoded chunk. */
  onBytes?(bytes: number): void;
}

export class Document {
  /** Replaced when the last chunk has passed, by one with the body's real tag. */
  meta: ResponseMetadata;
  /** The origin's bytes, to be read once. Absent if the origin only confirmed the known version. */
  chunks: Chunks | undefined;
  /** Whether it is known to be well-formed. Nothing is stored before that. */
  isValid: boolean;
  /** Why it is not well-formed, once that is known. */
  syntaxError: WireshiftError | undefined;

  readonly #stream: ReadableStream | null | undefined;

  constructor(meta: ResponseMetadata, isValid: boolean, stream?: ReadableStream | null) {
    this.meta = meta;
    this.isValid = isValid;
    this.#stream = stream;
  }

  /** For a document whose `chunks` will not be read. */
  discard(): void {
    discardBody(this.#stream);
  }

  get contentType(): string | undefined {
    return getHeader(this.meta, "content-type");
  }

  /** Yields `json` unchanged, and sets `isValid` or `syntaxError`. A syntax error does not end the iteration. */
  async *validateChunks(json: Chunks): AsyncGenerator<Uint8Array> {
    const reader = new JsonReader();
    const decode = createJsonDecoder(this.contentType);
    const runCheck = (step: () => void): void => {
      try {
        if (!this.isValid && !this.syntaxError) step();
      } catch (error) {
        if (!hasCode(error, "malformed") && !hasCode(error, "mismatch")) throw error;
        this.syntaxError = new WireshiftError("malformed", error.message);
      }
    };
    for await (const chunk of json) {
      runCheck(() => reader.write(decode(chunk)));
      yield chunk;
    }
    runCheck(() => {
      reader.write(decode());
      reader.end();
      this.meta = { ...this.meta, safeIntegers: !reader.hasWideIntegers };
      this.isValid = true;
    });
  }
}

const JSON_TYPE = /^((application|text)\/(x-)?json|[\w.-]+\/[\w.+-]+\+json)$/;
const MISLABELLED_TYPE = /^(text\/plain|(application|text)\/(x-)?javascript|)$/;
/** `fetch` decodes gzip and br itself, under exactly those names. */
const isDecoded = (coding: string): boolean => coding === "gzip" || coding === "br" || /^(identity)?$/i.test(coding);

export const isAttachment = (headers: Headers): boolean =>
  /^\s*attachment/i.test(headers.get("content-disposition") ?? "");

function getPassthroughReason(
  { status, headers, body }: Response,
  { expectsJson, acceptsJsonLines, skipsAttachments }: DocumentOptions,
): string | undefined {
  if (status < 200 || status > 203 || !body) return `the origin answered ${status}`;
  if (skipsAttachments && isAttachment(headers)) return "it is an attachment";
  const type = parseMediaType(headers.get("content-type"))?.essence ?? "";
  if (MISLABELLED_TYPE.test(type) && !expectsJson)
    return `the origin's type is ${type || "missing"}; if it is JSON, give the route a schema or warm the URL`;
  const isJson = MISLABELLED_TYPE.test(type) || JSON_TYPE.test(type) || (acceptsJsonLines && isJsonLines(type));
  if (!isJson) return `the origin's type is ${type}, not JSON`;
  const coding = headers.get("content-encoding") ?? "";
  return isDecoded(coding) || findDecompressor(coding) ? undefined : `the origin's coding is ${coding}`;
}

async function* decodeBody(
  { body, headers }: Response,
  { timeout, useLargeBuffers }: DocumentOptions,
): AsyncGenerator<Uint8Array> {
  const truncatedMessage = "the origin's body was cut short";
  const chunks = readChunks(body as ReadableStream, {
    wrapRead: (readBody) => awaitOrigin(readBody, timeout, truncatedMessage),
    useLargeBuffers,
  });
  const coding = headers.get("content-encoding") ?? "";
  const decompressor = isDecoded(coding) ? undefined : findDecompressor(coding)?.();
  if (!decompressor) return yield* chunks;
  try {
    yield* pipeline(Readable.from(chunks, { objectMode: false }), decompressor, () => {});
  } catch (error) {
    throw error instanceof WireshiftError
      ? error
      : new WireshiftError("origin", `${truncatedMessage}, or is not ${coding}`);
  }
}

const createTooLargeError = (limit: number): Error =>
  new WireshiftError("too-large", `the origin's body is over the limit of ${limit} bytes`);

async function* readDocumentChunks(
  document: Document,
  response: Response,
  options: DocumentOptions,
): AsyncGenerator<Uint8Array> {
  const hash = createHash("sha256");
  let length = 0;
  for await (const chunk of decodeBody(response, options)) {
    // Counting decoded bytes is what stops a small compressed body that inflates without end.
    length += chunk.length;
    options.onBytes?.(chunk.length);
    if (length > options.maxBodyBytes) throw createTooLargeError(options.maxBodyBytes);
    hash.update(chunk);
    yield chunk;
  }
  // The same bytes under another charset are another document.
  const digest = hash.update(document.contentType ?? "").digest("base64url");
  const { stored } = options;
  const tag = createVersionTag(digest, getHeader(document.meta, "etag"), stored);
  document.meta = { ...document.meta, tag, length, ...(tag === stored?.tag && { safeIntegers: stored.safeIntegers }) };
  document.isValid ||= tag === stored?.tag;
}

/** `webOrigin` is the `Origin` that was sent. */
export function openDocument(
  response: Response,
  webOrigin: string | null,
  options: DocumentOptions,
): Document | Passthrough {
  const { status, headers } = response;
  const { stored } = options;
  const fetched = { generatedAt: Date.now(), vary: [], webOrigin };
  if (stored && status === 304) {
    const { tag, length, safeIntegers } = stored;
    const merged = mergeNotModifiedHeaders(stored, headers, webOrigin);
    return new Document({ ...fetched, tag, length, safeIntegers, status: 200, headers: merged }, true);
  }
  const reason = getPassthroughReason(response, options);
  if (reason) return { response, status, reason };
  if (Number(headers.get("content-length")) > options.maxBodyBytes) {
    discardBody(response.body);
    throw createTooLargeError(options.maxBodyBytes);
  }
  const tag = createVersionTag(undefined, headers.get("etag") ?? undefined);
  const document = new Document({ ...fetched, tag, status, headers: [...headers] }, false, response.body);
  document.chunks = readDocumentChunks(document, response, options);
  return document;
}

/** Yields a GraphQL response unchanged, and makes `document` unstorable if it has `errors`. */
export async function* detectGraphqlErrors(document: Document, chunks: Chunks): AsyncGenerator<Uint8Array> {
  function forbidStorage(uncacheableReason: string): void {
    // The edge stores nothing whose `fetch` has no generations, even if it has begun to.
    const fetch = { requestedAt: Date.now(), journalAt: 0 };
    document.meta = { ...document.meta, lifetime: undefined, uncacheableReason, fetch };
  }
  if (!isPlainJson(document.contentType)) forbidStorage("the GraphQL response is not one JSON value in UTF-8");
  const scanner = new TopLevelKeyScanner((key) => key === "errors" && forbidStorage("the GraphQL response has errors"));
  for await (const chunk of chunks) {
    scanner.write(chunk);
    yield chunk;
  }
}

/** A GET is conditional if `options.stored` has a validator. Another method would get 412 for a matching one. */
export async function fetchDocument(
  { origin, target, content }: { origin: Origin; target: string; content?: RequestContent },
  headers: Headers,
  options: DocumentOptions,
): Promise<Document | Passthrough> {
  if (options.stored && !content) addValidators(headers, options.stored);
  return openDocument(
    await fetchOrigin(origin, { target, content, headers, timeout: options.timeout }),
    headers.get("origin"),
    options,
  );
}
