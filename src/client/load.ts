import type { JsonValue } from "../json/value.ts";
import { columns } from "./columns/index.ts";
import { type DecodeOptions, decode, decodeResponse, type Loaded } from "./decode.ts";
import type { Decoder } from "./decoder.ts";
import { bases, getBase } from "./patches/base.ts";
import { readStoredEntry, storeBase } from "./patches/remember.ts";
import { decodeUpdate, importPatchCode, isUpdate } from "./patches/update.ts";
import { createRecordEmitter } from "./records.ts";
import { createRequest, type RequestInput, type RequestOptions, retryRequest, sendRequest } from "./request.ts";
import { warmUpDecoder } from "./warm-up.ts";

export interface LoadOptions extends RequestOptions, DecodeOptions {}

export interface PatchOptions<Data> {
  /** An earlier result for the same URL. Only the changes since its version are transferred. */
  since?: Loaded<Data>;
  /** Keeps the document in Cache Storage, and starts from it when there is no `since`. */
  remember?: boolean;
}

/** Gives what `response.json()` would, from columns or JSON, whichever is smaller. An integer beyond 2^53 is a bigint. */
export function load<Data = JsonValue>(
  input: RequestInput,
  options?: LoadOptions & PatchOptions<Data>,
): Promise<Loaded<Data>>;
/** Fetches a URL in the decoder's format. The data has the same shape if the proxy falls back to JSON. */
export function load<Data>(input: RequestInput, decoder: Decoder<Data>, options?: LoadOptions): Promise<Loaded<Data>>;
export async function load<Data>(
  input: RequestInput,
  second?: Decoder<Data> | (LoadOptions & PatchOptions<Data>),
  third?: LoadOptions,
): Promise<Loaded<Data>> {
  const [decoder, options = {}] =
    second && "mediaTypes" in second ? [second, third] : [columns<Data>(), second ?? third];
  const request = createRequest(input, options);
  const { url, init, method, acceptsFallback, fetch: send } = request;
  const { signal } = init;
  // An explicit decoder's data may have a different shape, to which no patch applies.
  const isPatchable = decoder !== second && method === "GET";
  const { since, remember }: PatchOptions<Data> = isPatchable ? (options as PatchOptions<Data>) : {};
  const sinceBase = since && getBase(since, url);
  if (sinceBase || remember) importPatchCode();
  const base = sinceBase ?? (remember ? await readStoredEntry(url) : undefined);
  // Without revalidation, the browser's cache entry may be older than the caller's version.
  if (since || base) init.cache = "no-cache";

  const pending = sendRequest(request, decoder, base?.version);
  let response = await (decoder.createReader ? warmUpDecoder(decode, pending) : pending);
  let decoded = base && isUpdate(response) && (await decodeUpdate(response, base, { ...options, signal }));
  if (decoded && options.onRecords && !(sinceBase && decoded.result.notModified))
    createRecordEmitter(options.onRecords).end(decoded.result.data);
  if (!decoded) {
    if (base && isUpdate(response)) response = await sendRequest(request, decoder);
    // A published schema needs no token, and `Link` may name any host, so the caller's headers are not sent there.
    const context = { response, fetch: (link: string | URL) => send(link, { signal }) };
    const retry = request.acceptsStream && (() => retryRequest(request, decoder));
    decoded = await decodeResponse(context, decoder, {
      ...options,
      signal,
      method,
      acceptsFallback,
      isPatchable,
      retryRequest: retry,
    });
  }

  const result = decoded.result as Loaded<Data>;
  const next = decoded.base;
  if (next) bases.set(response, next);
  if (remember) storeBase(url, next);
  return next ? { ...result, version: next.version, url } : result;
}
