// A JSON document from a file, standard input or a URL, which commands can read more than once.

import { createReadStream, createWriteStream, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { WireshiftError } from "../errors.ts";
import { JsonReader } from "../json/reader.ts";
import type { JsonSink } from "../json/value.ts";
import { BLOCK_BYTES, MAX_BODY_BYTES } from "../limits.ts";
import { JSON_ACCEPT_HEADERS } from "../origin/fetch.ts";
import type { Chunks } from "../runtime/chunks.ts";
import { withInputName } from "./errors.ts";
import { createDecompressor, isUrl, parseUrl, type RequestSettings, redactUrl, sendRequest } from "./request.ts";
import { formatBytes, showProgress } from "./terminal.ts";

export interface Sample {
  name: string;
  bytes: number;
  /** The response headers, if the input is a URL. */
  headers?: Headers;
  read(progressLabel: string): Chunks;
}

export function parseSample(sample: Sample, sink: JsonSink, batchBytes?: number): Promise<void> {
  return withInputName(sample.name, async () => {
    const reader = new JsonReader(sink, batchBytes);
    for await (const chunk of sample.read("reading")) reader.write(chunk);
    reader.end();
  });
}

function openFile(name: string, path: string): Sample {
  const { size } = statSync(path);
  return {
    name,
    bytes: size,
    async *read(progressLabel) {
      const stream = createReadStream(path, { highWaterMark: BLOCK_BYTES });
      for await (const chunk of stream) {
        showProgress(`${progressLabel} ${name}: ${Math.floor((100 * stream.bytesRead) / size)}%`);
        yield chunk;
      }
    },
  };
}

/** Copies a one-shot stream to a private temporary file, so that it can be reread with bounded memory. */
async function spoolToFile(name: string, source: Readable, coding: string | null): Promise<Sample> {
  const directory = mkdtempSync(join(tmpdir(), "wireshift-"));
  process.once("exit", () => rmSync(directory, { recursive: true, force: true }));
  const path = join(directory, "sample.json");
  async function* limitSize(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    let bytes = 0;
    for await (const chunk of chunks) {
      bytes += chunk.length;
      if (bytes > MAX_BODY_BYTES)
        throw new WireshiftError("too-large", `input exceeds ${MAX_BODY_BYTES} bytes; pass it as a plain file`);
      showProgress(`receiving ${name}: ${formatBytes(bytes)}`);
      yield chunk;
    }
  }
  await pipeline(source, createDecompressor(coding), limitSize, createWriteStream(path));
  return openFile(name, path);
}

async function downloadSample(url: URL, settings: RequestSettings): Promise<Sample> {
  const { status, headers, body } = await sendRequest(url, settings, JSON_ACCEPT_HEADERS);
  try {
    const target = URL.parse(headers.get("location") ?? "//", url.href);
    if (status !== 200) {
      const authHint = status === 401 || status === 403 ? "; send credentials with --header" : "";
      const hint = target ? `; try ${redactUrl(target)}` : authHint;
      throw new WireshiftError("origin", `the status is ${status}${hint}`);
    }
    const type = headers.get("content-type") ?? "";
    if (/html|event-stream/i.test(type)) throw new WireshiftError("origin", `the response is ${type}, not JSON`);
    return { ...(await spoolToFile(redactUrl(url), body, headers.get("content-encoding"))), headers };
  } catch (error) {
    const isTruncated = (error as NodeJS.ErrnoException).code === "ECONNRESET";
    throw isTruncated ? new WireshiftError("origin", "the connection closed before the response was complete") : error;
  } finally {
    body.destroy();
  }
}

export function openSample(input: string, settings: RequestSettings): Promise<Sample> {
  if (input === "-") return withInputName("standard input", () => spoolToFile("standard input", process.stdin, null));
  if (isUrl(input)) return withInputName(redactUrl(parseUrl(input)), () => downloadSample(parseUrl(input), settings));
  return withInputName(input, async () => {
    const coding = input.endsWith(".gz") ? "gzip" : null;
    return statSync(input).isFile() && !coding
      ? openFile(input, input)
      : spoolToFile(input, createReadStream(input), coding);
  });
}

export const openSamples = (inputs: string[], settings: RequestSettings): Promise<Sample[]> =>
  Array.fromAsync(inputs, (input) => openSample(input, settings));
