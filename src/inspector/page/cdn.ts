// The baseline without Wireshift: minified JSON, compressed by a CDN and parsed by `response.json()`.

import { json as jsonDecoder, load } from "../../client/index.ts";
import { hasCode } from "../../errors.ts";
import { BACKSLASH, QUOTE } from "../../json/scan.ts";
import { MAX_CDN_SAMPLE_BYTES } from "../../limits.ts";
import type { CdnSize } from "../listing.ts";
import { type Benchmark, computeMedian, ROUND_COUNT } from "./benchmark.ts";
import { waitForPaint } from "./dom.ts";

const MAX_ATTEMPTS = 15;
const RETRY_DELAY_MS = 2000;

export interface CdnBaseline {
  coding: string;
  wireBytes: number;
  decodeMs: number;
  /** Whether `wireBytes` was extrapolated from the first `MAX_CDN_SAMPLE_BYTES`. */
  isScaled: boolean;
}

/** Drops white space and a byte-order mark. Numbers and escapes stay as the origin wrote them. */
function minifyJson(json: Uint8Array): Uint8Array<ArrayBuffer> {
  const output = new Uint8Array(json.length);
  let length = 0;
  let inString = false;
  for (let offset = 0; offset < json.length; offset++) {
    const byte = json[offset];
    if (byte === QUOTE) inString = !inString;
    if (inString || (byte > 0x20 && byte < 0x80)) output[length++] = byte;
    if (byte === BACKSLASH) output[length++] = json[++offset];
  }
  return output.subarray(0, length);
}

/** For a response that `response.json()` cannot parse, such as NDJSON. */
function serializeJson(document: unknown): Uint8Array<ArrayBuffer> {
  const text = JSON.stringify(document, (_, value) => (typeof value === "bigint" ? Number(value) : value));
  return new TextEncoder().encode(text);
}

/** Retries a "busy" error, which the proxy returns when other requests need the memory. */
async function fetchCdnSize(body: BodyInit, signal: AbortSignal): Promise<CdnSize> {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body, signal };
  for (let attempt = 1; ; attempt++) {
    try {
      return (await load("cdn-size", jsonDecoder<CdnSize>(), request)).data;
    } catch (error) {
      if (!hasCode(error, "busy") || attempt === MAX_ATTEMPTS) throw error;
      await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
    }
  }
}

export async function measureCdnBaseline({ json, loaded, signal }: Benchmark): Promise<CdnBaseline> {
  const bytes = json ? minifyJson(json) : serializeJson(loaded?.data);
  const times: number[] = [];
  await waitForPaint();
  for (let round = 0; round < ROUND_COUNT; round++) {
    const response = new Response(bytes);
    const start = performance.now();
    await response.json();
    times.push(performance.now() - start);
  }
  const body = bytes.subarray(0, MAX_CDN_SAMPLE_BYTES);
  const size = await fetchCdnSize(body, signal);
  return {
    coding: size.coding,
    wireBytes: Math.round((size.bytes * bytes.length) / body.length),
    decodeMs: computeMedian(times) as number,
    isScaled: body.length < bytes.length,
  };
}
