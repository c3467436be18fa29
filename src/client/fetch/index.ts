// A drop-in `fetch` that negotiates columns and patches, and gives the caller JSON.

import { WireshiftError } from "../../errors.ts";
import { readBytes, yieldToEventLoop } from "../body.ts";
import { columns } from "../columns/index.ts";
import { decode, decodeResponse } from "../decode.ts";
import { getMediaType } from "../failure.ts";
import { parseJsonBody } from "../json.ts";
import { VERSION_ID } from "../patches/base.ts";
import { decodeUpdate, importPatchCode, isUpdate } from "../patches/update.ts";
import { type ClientRequest, type RequestInput, retryRequest, sendRequest } from "../request.ts";
import { warmUpDecoder } from "../warm-up.ts";
import { canAcceptPatch } from "./accept.ts";
import { createHistoryKey, estimateHeapBytes, getFreshMs, History, type HistoryEntry } from "./history.ts";
import { getAccept, getBodyText, prepareRequest } from "./request.ts";
import { type BodySource, createResponse, restoreHead } from "./response.ts";

export interface FetchOptions {
  /** The function to wrap. By default, the global `fetch` at the time of the call to `createFetch`. */
  fetch?: ClientRequest["fetch"];
  /** Requests for which it returns false are passed on untouched. Its argument has the URL, method and headers, and no body. */
  match?(request: Request): boolean;
  /** Estimated memory for the last version of each resource. 32 MiB by default. 0 turns patches off. */
  maxHistoryBytes?: number;
}

/** Stores a document in the history, if its response has a version. Returns whether it has. */
type StoreDocument = (response: Response, data: unknown, head?: HistoryEntry["head"]) => boolean;

const DEFAULT_HISTORY_BYTES = 33_554_432;

/** React Native has no `redirected`. */
const isRedirected = (response: Response, url: string): boolean => response.redirected ?? response.url !== url;
const isColumns = (response: Response): boolean => response.ok && columns().mediaTypes.includes(getMediaType(response));

/** A request with a base bypasses the HTTP cache, so none is sent if that cache may answer, or must be updated. */
function canUseBase({ init }: ClientRequest, headers: Headers, entry: HistoryEntry): boolean {
  const { cache = "default" } = init as { cache?: string };
  const isStale = (cache === "default" || cache === "no-cache") && entry.freshUntil <= Date.now();
  const isConditional = [...headers.keys()].some((name) => name.startsWith("if-"));
  return (isStale || cache === "no-store") && !isConditional && canAcceptPatch(getAccept(headers), entry.version);
}

/** The body is decoded when the caller first reads it. */
function createColumnsSource(request: ClientRequest, response: Response, storeDocument: StoreDocument): BodySource {
  const { signal } = request.init;
  let isCancelled = false;
  /** The response to a retry, if it is not columns. Its text is the caller's, even if it is not valid JSON. */
  let fallback: Response | undefined;
  async function retry(): Promise<Response> {
    const second = await retryRequest(request, columns());
    if (second.ok && !isColumns(second)) fallback = second.clone() as Response;
    return second;
  }
  function onProgress(): void {
    if (isCancelled) throw new Error("the body was cancelled");
  }
  return {
    signal,
    async read() {
      const options = { signal, onProgress, method: request.method, retryRequest: request.acceptsStream && retry };
      const decoded = await decodeResponse({ response, fetch: request.fetch }, columns(), options).catch((error) => {
        if (!fallback) throw error;
      });
      if (fallback || !decoded) return (fallback as Response).text();
      const { data, response: last } = decoded.result;
      return storeDocument(last, data) ? { data } : { data, ownData: data };
    },
    cancel() {
      isCancelled = true;
      // This rejects if `read` has locked the stream. `onProgress` then cancels it.
      response.body?.cancel().catch(() => {});
    },
  };
}

/** Returns a function with the signature and behaviour of `fetch`, which transfers JSON as columns and patches. */
export function createFetch(options: FetchOptions = {}): typeof fetch {
  const { fetch: send = fetch, match, maxHistoryBytes = DEFAULT_HISTORY_BYTES } = options;
  if (!(maxHistoryBytes >= 0))
    throw new WireshiftError("config", `maxHistoryBytes: expected a number of 0 or more, found ${maxHistoryBytes}`);
  const history = new History(maxHistoryBytes);
  /** The clones of JSON responses that are being read into the history, by key. */
  const pendingStores = new Map<string, Promise<unknown>>();

  async function fetchJson(request: ClientRequest, headers: Headers, body: string): Promise<Response> {
    const { method, url } = request;
    const { signal } = request.init;
    const key = createHistoryKey(method, url, headers, body);
    // The caller's read of a response can end just before its clone's. A slow download is not waited for.
    if (pendingStores.has(key)) await Promise.race([pendingStores.get(key), yieldToEventLoop()]);
    const entry = history.get(key);
    const base = entry && canUseBase(request, headers, entry) ? entry : undefined;
    /** After a 303, the version is that of a GET, and does not prove that the request is a read. */
    const isRedirectedPost = (response: Response): boolean => method !== "GET" && isRedirected(response, url);
    function getVersion(response: Response): string | undefined {
      const version = maxHistoryBytes > 0 && !isRedirectedPost(response) && response.headers.get("wireshift-version");
      return VERSION_ID.exec(version || "")?.[0];
    }
    const storeDocument: StoreDocument = (response, data, head = restoreHead(response)) => {
      const version = getVersion(response);
      if (!version) return false;
      // A response from the HTTP cache has the `Age` with which it was stored, so its lifetime must not start again.
      const isCached = entry?.version === version && entry.freshUntil > Date.now();
      const freshMs =
        method === "GET" && (request.init.cache as string) !== "no-store" ? getFreshMs(response.headers) : 0;
      const freshUntil = isCached ? entry.freshUntil : Date.now() + freshMs;
      history.set(key, { data, heapBytes: estimateHeapBytes(data), version, finalUrl: response.url, head, freshUntil });
      return true;
    };

    if (base) importPatchCode();
    let response = await warmUpDecoder(decode, sendRequest(request, columns(), base?.version));
    if (base && isUpdate(response)) {
      const update = await decodeUpdate(response, base, { signal });
      if (update?.base) {
        const { data } = update.base;
        const head = restoreHead(response, base);
        storeDocument(response, data, head);
        return createResponse(response, head, { signal, read: () => ({ data, ownData: update.result.data }) });
      }
      history.delete(key);
      // The proxy sends an update only for a read, so the request is safe to repeat, unless a redirect changed its method.
      if (isRedirectedPost(response)) throw new TypeError(`the ${method} was redirected to an update for another base`);
      response = await sendRequest(request, columns());
    }
    if (isColumns(response))
      return createResponse(response, restoreHead(response), createColumnsSource(request, response, storeDocument));
    if (response.ok && getVersion(response)) {
      const pendingStore = readBytes(response.clone() as Response, (error) => Promise.reject(error) as never)
        .then((bytes) => storeDocument(response, parseJsonBody(bytes, response)))
        // The caller's own read reports a truncated or malformed body.
        .catch(() => {})
        .then(() => pendingStores.delete(key));
      pendingStores.set(key, pendingStore);
    }
    return response;
  }

  return async (input: RequestInput, init?: RequestInit) => {
    const prepared = prepareRequest(input, init, send, match);
    const pendingBody = prepared && getBodyText(prepared.request, prepared.headers);
    // Like `fetch`, it uses its arguments before it returns, unless it has to read the body of a `Request`.
    const body = typeof pendingBody === "object" ? await pendingBody : pendingBody;
    return prepared && body !== undefined ? fetchJson(prepared.request, prepared.headers, body) : send(input, init);
  };
}
