// Reads a response body as it arrives.

export interface Progress {
  /** Bytes of the body so far, after decompression. */
  loaded: number;
  /** The same for the whole body, if the server states it. */
  total?: number;
}

export type OnProgress = (progress: Progress) => void;

function getTotalBytes({ headers }: Response): number | undefined {
  // Content-Length counts the compressed bytes, which `fetch` never exposes.
  const length = headers.get("wireshift-length") ?? (!headers.has("content-encoding") && headers.get("content-length"));
  return Number(length) || undefined;
}

/** Undefined for React Native's fetch, which has no streams. */
function getBodyReader(response: Response): ReadableStreamDefaultReader | undefined {
  if (!/no-store/i.test(response.headers.get("cache-control") ?? "")) return response.body?.getReader();
  // Chromium often reports a `no-store` response as net::ERR_ABORTED if it is streamed directly, but not through a clone.
  const { body } = response.clone();
  response.body?.cancel().catch(() => {});
  return body?.getReader();
}

/** Calls `onChunk` with each chunk in order, and cancels the download if that throws. */
export async function forEachChunk(
  response: Response,
  onChunk: (chunk: Uint8Array<ArrayBuffer>) => unknown,
  onReadError: (error: unknown) => never,
  onProgress?: OnProgress,
): Promise<void> {
  // Safari cannot iterate a stream.
  const reader = getBodyReader(response);
  let total = getTotalBytes(response);
  let loaded = 0;
  try {
    do {
      const chunk = reader ? (await reader.read().catch(onReadError)).value : await readBytes(response, onReadError);
      if (!chunk) return;
      loaded += chunk.length;
      // Across origins, a plain server's Content-Encoding is hidden, and its Content-Length is then too small.
      if (loaded > (total ?? loaded)) total = undefined;
      onProgress?.({ loaded, total });
      await onChunk(chunk);
    } while (reader);
  } finally {
    reader?.cancel().catch(() => {});
  }
}

export async function readBytes(
  response: Response,
  onReadError: (error: unknown) => never,
  onProgress?: OnProgress,
): Promise<Uint8Array> {
  if (!onProgress) return new Uint8Array(await response.arrayBuffer().catch(onReadError));
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  await forEachChunk(response, (chunk) => chunks.push(chunk), onReadError, onProgress);
  // React Native has only one chunk, and cannot create a Blob from bytes.
  return chunks.length === 1 ? chunks[0] : new Uint8Array(await new Blob(chunks).arrayBuffer());
}

/** Lets the page paint and handle input. A timer is the second choice, since a hidden tab runs only one per second. */
export function yieldToEventLoop(): Promise<void> {
  return new Promise((resolve) => {
    if (typeof MessageChannel === "undefined") return void setTimeout(resolve);
    const { port1, port2 } = new MessageChannel();
    (port1 as { onmessage?: unknown }).onmessage = () => resolve(port1.close());
    port2.postMessage(0);
  });
}
