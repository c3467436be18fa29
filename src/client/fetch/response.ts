// A `Response` that presents a decoded document as the JSON that the origin sent.

import { getErrorMessage } from "../../errors.ts";
import { getMediaType } from "../failure.ts";
import { isJsonLines } from "../json.ts";
import { roundIntegers, stringifyDocument } from "./document.ts";
import type { HistoryEntry } from "./history.ts";

/** JSON text, or a document. `ownData` is an equal value that the history does not hold, so one caller may modify it. */
export type Content = string | { data: unknown; ownData?: unknown };

export interface BodySource {
  /** Called at most once, when the first of a response and its clones is read. */
  read(): Content | Promise<Content>;
  /** Called when the response and all its clones have been cancelled. */
  cancel?(): void;
  signal?: AbortSignal | null;
}

/** Headers that the proxy removes from a patch or a 304, or replaces, and that do not depend on the version. */
const RESOURCE_HEADERS = ["cache-control", "content-disposition"];
/** The same for those that do. */
const VERSION_HEADERS = ["content-type", "content-language", "etag", "last-modified"];

/** The status and headers that `response` would have had as JSON. `base` is the entry that a patch or a 304 updates. */
export function restoreHead(response: Response, base?: HistoryEntry): HistoryEntry["head"] {
  const isNotModified = base && response.status === 304;
  const headers = new Headers(response.headers);
  const originType = headers.get("wireshift-content-type");
  if (originType || !getMediaType(response).endsWith("json"))
    headers.set("content-type", originType ?? "application/json");
  for (const name of ["content-length", "content-encoding", "wireshift-length"]) headers.delete(name);
  for (const name of [...RESOURCE_HEADERS, ...(isNotModified ? VERSION_HEADERS : [])]) {
    const value = base?.head.headers.get(name);
    if (value) headers.set(name, value);
  }
  const { status, statusText } = isNotModified ? base.head : response;
  return { status, statusText, headers };
}

/** `received` is the response from the network. */
export function createResponse(received: Response, head: HistoryEntry["head"], source: BodySource): Response {
  const { signal } = source;
  let pendingContent: Promise<Content> | undefined;
  /** The response and its clones, less those that were cancelled. */
  let branchCount = 0;

  async function readContent(): Promise<Content> {
    pendingContent ??= Promise.resolve(source.read());
    const content = await pendingContent.catch((cause) => {
      if (!signal?.aborted) throw new TypeError(getErrorMessage(cause), { cause });
    });
    // React Native has neither `throwIfAborted` nor `reason`.
    if (signal?.aborted) throw signal.reason ?? Object.assign(new Error("Aborted"), { name: "AbortError" });
    return content as Content;
  }

  function createBranch(init: HistoryEntry["head"]): Response {
    branchCount++;
    /** Set by a read method, which takes the content directly, so that the stream only records that it was used. */
    let isBypassed = false;
    // React Native has no streams, and does not mark an empty body as used.
    const body = "body" in Response.prototype ? createStream() : " ";
    const response = new Response(body, init);
    const isLines = isJsonLines(getMediaType(response));
    const toText = (content: Content): string =>
      typeof content === "string" ? content : stringifyDocument(content.data, isLines);
    const isUsable = (): boolean => !response.bodyUsed && !response.body?.locked;

    function createStream(): ReadableStream {
      const underlyingSource: UnderlyingSource<Uint8Array> = {
        // Only a byte stream has BYOB readers. Safari before version 26 has none.
        type: ("ReadableByteStreamController" in globalThis ? "bytes" : undefined) as undefined,
        async pull(controller) {
          const text = isBypassed ? "" : toText(await readContent());
          if (text) controller.enqueue(new TextEncoder().encode(text));
          controller.close();
        },
        cancel: () => (--branchCount ? undefined : source.cancel?.()),
      };
      return new ReadableStream(underlyingSource, { highWaterMark: 0 });
    }

    /** Rejects with the platform's own error if the body is used or locked. */
    async function consumeBody(): Promise<Content> {
      isBypassed ||= isUsable();
      await Response.prototype.text.call(response);
      return readContent();
    }

    const readText = async (): Promise<string> => toText(await consumeBody());
    const members: Record<string, unknown> = {
      url: received.url,
      redirected: received.redirected,
      type: received.type,
      text: readText,
      async json() {
        const content = await consumeBody();
        if (typeof content === "string" || isLines) return JSON.parse(toText(content));
        const ownData = branchCount === 1 && content.ownData;
        return roundIntegers(ownData || content.data, !ownData);
      },
      clone() {
        if (!isUsable()) throw new TypeError("cannot clone a Response whose body is used or locked");
        return createBranch({ ...init, headers: response.headers });
      },
    };
    // Chromium's own methods would replace a stream's error, such as an abort, with a TypeError.
    for (const name of ["arrayBuffer", "blob", "bytes"] as const)
      if (name in response) members[name] = async () => new Response(await readText(), init)[name]();
    for (const [name, value] of Object.entries(members))
      Object.defineProperty(response, name, { value, writable: true, configurable: true });
    return response;
  }

  return createBranch(head);
}
