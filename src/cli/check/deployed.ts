// Checks a deployed proxy from outside, including what intermediaries do to its responses.

import { createHash } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { codings } from "../../compression/codings.ts";
import { applyDelta } from "../../compression/delta.ts";
import { getErrorMessage } from "../../errors.ts";
import type { Format } from "../../formats/format.ts";
import { formats } from "../../formats/registry.ts";
import { withInputName } from "../errors.ts";
import type { Flags } from "../flags.ts";
import { createDecompressor, type HeaderMap, type RequestSettings, redactUrl, sendRequest } from "../request.ts";
import { formatBytes, showProgress } from "../terminal.ts";
import type { Finding } from "./finding.ts";

const BROWSER_CODINGS = "gzip, deflate, br, zstd";
/** The cache entry is written after the response is sent, so the next request may still miss. */
const MAX_CACHE_ATTEMPTS = 4;
const CACHE_RETRY_DELAY_MS = 250;

type BufferedResponse = { status: number; headers: Headers; raw: Buffer };
type TagReport = { status: number; tags: string[]; ignoredTags: string[] };
type Outcome = [status: Finding["status"], detail: string];
/** Requests the URL in one format, with additional `headers`. */
type FetchFormat = (headers?: HeaderMap) => Promise<BufferedResponse>;
type Target = { format: Format; fetchFormat: FetchFormat; uncompressed: BufferedResponse };

const getCoding = ({ headers }: BufferedResponse): string => headers.get("content-encoding") ?? "identity";
const getCacheStatus = ({ headers }: BufferedResponse): string => headers.get("cache-status") ?? "";
const decompressBody = (response: BufferedResponse): Promise<Buffer> =>
  buffer(createDecompressor(getCoding(response)).end(response.raw));
/** The proxy's entity tags start with the data version, which is the same in every format and coding. */
const getDataVersion = ({ headers }: BufferedResponse): string | undefined =>
  /"([^~"]+)~/.exec(headers.get("etag") ?? "")?.[1];

async function fetchBuffered(url: URL, settings: RequestSettings, headers: HeaderMap): Promise<BufferedResponse> {
  const { body, ...response } = await sendRequest(url, settings, { "accept-encoding": "identity", ...headers });
  return { ...response, raw: await buffer(body) };
}

function describeFailure({ status, headers, raw }: BufferedResponse): string {
  const isProblemJson = headers.get("content-type") === "application/problem+json" && !headers.has("content-encoding");
  const { detail } = isProblemJson ? JSON.parse(raw.toString()) : { detail: undefined };
  return `status ${status}${detail ? `: ${detail}` : ""}`;
}

function checkFormat(response: BufferedResponse, format: Format, isExplicit: boolean): Outcome {
  if (response.status !== 200)
    return response.status === 406 && !isExplicit ? ["skip", "not offered"] : ["fail", describeFailure(response)];
  const type = response.headers.get("content-type") ?? "no Content-Type";
  const isExpectedType = format.kind === "verbatim" ? /json/i.test(type) : type === format.mediaTypes[0];
  return isExpectedType
    ? ["ok", formatBytes(response.raw.length)]
    : ["fail", `requested ${format.mediaTypes[0]}, got ${type}`];
}

/** Compares `bytes` with the uncompressed body. A difference is only a warning if the data version changed. */
function compareBodies(bytes: Uint8Array, response: BufferedResponse, uncompressed: BufferedResponse): Outcome {
  const detail = `${getCoding(response)}, ${formatBytes(response.raw.length)}`;
  if (uncompressed.raw.equals(bytes)) return ["ok", detail];
  if (getDataVersion(response) !== getDataVersion(uncompressed))
    return ["warn", `${detail}; not compared, as the data changed meanwhile`];
  return ["fail", "the decoded body differs from the uncompressed response; is it compressed twice?"];
}

async function checkCoding({ fetchFormat, uncompressed }: Target, accepted: string): Promise<Outcome> {
  const response = await fetchFormat({ "accept-encoding": accepted });
  if (response.status !== 200) return ["fail", describeFailure(response)];
  const coding = getCoding(response);
  if (!accepted.split(", ").includes(coding)) {
    // Cloudflare reportedly hides zstd in Accept-Encoding from some Workers, and clients then get brotli.
    return [accepted === "zstd" && coding === "identity" ? "warn" : "fail", `requested ${accepted}, got ${coding}`];
  }
  return compareBodies(await decompressBody(response), response, uncompressed);
}

async function checkCache({ fetchFormat }: Target): Promise<Outcome> {
  let status = "";
  for (let attempt = 0; attempt < MAX_CACHE_ATTEMPTS; attempt++) {
    status = getCacheStatus(await fetchFormat({ "accept-encoding": "gzip" }));
    if (/\bWireshift; hit/.test(status)) return ["ok", status];
    if (status.includes('detail="private: ')) return ["skip", status];
    await sleep(CACHE_RETRY_DELAY_MS);
  }
  if (/\bWarmStore; hit/.test(status)) return ["warn", `the WarmStore hits, but the edge cache does not: ${status}`];
  return ["fail", `no hit in ${MAX_CACHE_ATTEMPTS} requests: ${status}`];
}

async function checkRevalidation({ fetchFormat }: Target): Promise<Outcome> {
  const first = await fetchFormat({ "accept-encoding": BROWSER_CODINGS });
  const etag = first.headers.get("etag");
  if (!etag) return ["fail", "the response has no ETag"];
  const second = await fetchFormat({ "accept-encoding": BROWSER_CODINGS, "if-none-match": etag });
  if (second.status === 304) return ["ok", "If-None-Match gets 304"];
  if (second.status === 200 && getDataVersion(second) !== getDataVersion(first))
    return ["warn", "the data changed meanwhile"];
  return ["fail", `If-None-Match with the current ETag gets ${describeFailure(second)}`];
}

async function checkDelta({ fetchFormat, uncompressed }: Target, waitSeconds: number): Promise<Outcome> {
  if (!uncompressed.headers.has("use-as-dictionary"))
    return ["skip", "no Use-As-Dictionary: the route has no `deltas`"];
  const hash = createHash("sha256").update(uncompressed.raw).digest("base64");
  await sleep(waitSeconds * 1000);
  const headers = { "accept-encoding": `${BROWSER_CODINGS}, dcz`, "available-dictionary": `:${hash}:` };
  const response = await fetchFormat(headers);
  if (response.status !== 200) return ["fail", describeFailure(response)];
  if (getCoding(response) !== "dcz") {
    const causes = "the zone's shared dictionaries are off, or a delta would not be smaller";
    return ["warn", `requested dcz, got ${getCoding(response)}: ${causes}`];
  }
  return compareBodies(await applyDelta(uncompressed.raw, response.raw), response, await fetchFormat());
}

/** Reports the purge tags that the origin sends for `url`. No other request carries the admin token. */
async function checkTags(url: URL, settings: RequestSettings): Promise<Outcome> {
  const token = process.env.ADMIN_TOKEN?.trim();
  if (!token) return ["skip", "set the environment variable ADMIN_TOKEN to check purge tags"];
  const endpoint = new URL(`/_wireshift/tags?${new URLSearchParams({ url: url.pathname + url.search })}`, url);
  const header = { ...settings.header, authorization: `Bearer ${token}` };
  const response = await fetchBuffered(endpoint, { ...settings, header }, { accept: "application/json" });
  if (response.status === 404) return ["skip", "the proxy has no ADMIN_TOKEN, or no /_wireshift/tags"];
  if (response.status === 401) return ["fail", "the proxy rejected ADMIN_TOKEN"];
  if (response.status !== 200) return ["fail", describeFailure(response)];
  const { status, tags, ignoredTags }: TagReport = JSON.parse(response.raw.toString());
  if (status !== 200) return ["skip", `the origin returned ${status} to a request without client credentials`];
  const lostTags = ignoredTags.filter((tag) => !tags.includes(tag)).join(", ");
  if (lostTags) return ["warn", `Cloudflare removes Cache-Tag, so send these tags in Wireshift-Tag: ${lostTags}`];
  if (tags.length > 0) return ["ok", tags.join(", ")];
  return ["warn", "no tags arrive, so a purge by tag would reach nothing; the origin can send them in Wireshift-Tag"];
}

export interface DeployedSettings extends Flags {
  /** Delay, in seconds, between downloading the dictionary and requesting the delta. */
  wait: number;
}

/** Codings, caching, revalidation and deltas are checked with the first binary format that passes. */
export async function checkDeployed(url: URL, settings: DeployedSettings): Promise<Finding[]> {
  const findings: Finding[] = [];
  async function runCheck(check: string, action: () => Promise<Outcome>): Promise<void> {
    showProgress(`checking ${check}`);
    const [status, detail] = await action().catch((error): Outcome => ["fail", getErrorMessage(error)]);
    findings.push({ check, status, detail });
  }

  const first = await withInputName(redactUrl(url), () => fetchBuffered(url, settings, { accept: "application/json" }));
  await runCheck("proxy", async () => {
    if (first.status !== 200) return ["fail", describeFailure(first)];
    if (/\bWireshift;/.test(getCacheStatus(first))) return ["ok", "a Wireshift route responds"];
    return ["fail", "Cache-Status has no Wireshift entry (to test an origin against a schema, add --schema)"];
  });
  if (findings[0].status === "fail") return findings;
  await runCheck("tags", () => checkTags(url, settings));

  let selected: Target | undefined;
  for (const format of settings.format ?? formats) {
    await runCheck(format.name, async () => {
      const fetchFormat: FetchFormat = (headers) =>
        fetchBuffered(url, settings, { accept: format.mediaTypes[0], ...headers });
      const uncompressed = await fetchFormat();
      const outcome = checkFormat(uncompressed, format, settings.format !== undefined);
      if (outcome[0] === "ok" && (!selected || selected.format.kind === "verbatim"))
        selected = { format, fetchFormat, uncompressed };
      return outcome;
    });
  }
  if (!selected) return findings;
  const target = selected;
  for (const coding of codings) if (coding !== "identity") await runCheck(coding, () => checkCoding(target, coding));
  await runCheck("browser", () => checkCoding(target, BROWSER_CODINGS));
  await runCheck("cache", () => checkCache(target));
  await runCheck("304", () => checkRevalidation(target));
  await runCheck("delta", () => checkDelta(target, settings.wait));
  return findings;
}
