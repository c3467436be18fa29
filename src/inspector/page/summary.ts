// Compares the latency of `load(url)` with that of JSON from a CDN.

import { getErrorMessage } from "../../errors.ts";
import { MAX_CDN_SAMPLE_BYTES } from "../../limits.ts";
import { type Benchmark, type Measurement, type Series, summarizeSeries } from "./benchmark.ts";
import { type CdnBaseline, measureCdnBaseline } from "./cdn.ts";
import { createBar, createElement, getById, setContent, showError } from "./dom.ts";
import { describeCompression, formatBytes, formatDuration, formatRatio, getEffort, getTitle } from "./labels.ts";
import { type Cost, estimateLatency, type Latency, type NetworkProfile, onNetworkChange } from "./latency.ts";

/** A smaller gain does not justify a proxy and a client library. */
const MIN_GAIN_RATIO = 0.1;
const MIN_GAIN_MS = 10;

const CDN_CODINGS: Record<string, string> = { gzip: "gzip 6", br: "brotli 4", zstd: "zstd 3" };

export interface Summary {
  cdn: CdnBaseline;
  proxy: Measurement & Cost;
}

const isSignificantGain = (fasterMs: number, slowerMs: number): boolean =>
  slowerMs - fasterMs >= Math.max(MIN_GAIN_MS, MIN_GAIN_RATIO * slowerMs);

function renderConclusion(cdn: number, proxy: number, { name }: NetworkProfile): Node {
  if (isSignificantGain(proxy, cdn)) {
    const gain = `load(url) is ${formatRatio(cdn / proxy)} as quick on ${name}.`;
    return createElement("span.best", `${gain} A visitor waits ${formatDuration(cdn - proxy)} less.`);
  }
  if (isSignificantGain(cdn, proxy))
    return createElement("span", `JSON is quicker on ${name}, by ${formatDuration(proxy - cdn)}.`);
  return createElement("span", `JSON is as good on ${name}: the wait is about the same.`);
}

function renderLatency(title: string, detail: string, latency: Latency, longestMs: number): HTMLElement {
  const parts = (["startMs", "downloadMs", "decodeMs"] as const).map((part) => {
    const segment = createBar(latency[part] / longestMs, part);
    segment.title = formatDuration(latency[part]);
    return segment;
  });
  const name = createElement("div", createElement("b", title), " ", createElement("span.note", detail));
  const total = createElement("b.latency", formatDuration(latency.totalMs));
  return createElement("li", name, total, createElement("div.segments", ...parts));
}

/** Returns undefined for a cacheable response, which has an `Age` header even on a miss. */
function getUncachedReason({ headers }: Measurement): string | undefined {
  if (headers.has("age")) return undefined;
  return /Wireshift;[^,]*; detail="(.*)"/.exec(headers.get("cache-status") ?? "")?.[1] ?? "";
}

function listCaveats({ cdn, proxy }: Summary): string[] {
  const [reason, fallback] = [getUncachedReason(proxy), proxy.headers.get("wireshift-fallback")];
  return [
    reason !== undefined &&
      `This response is not cached${reason && ` (${reason})`}, so each visitor also waits for your API, with either choice.`,
    proxy.convertMs &&
      `Converting it took ${formatDuration(proxy.convertMs)} longer than passing the JSON on, which is counted.`,
    fallback && `The document could not be sent as columns: ${fallback}`,
    !fallback && proxy.format === "json" && "Columns would be no smaller, so the proxy sends load(url) the JSON.",
    getEffort(proxy.headers) === "fast" &&
      reason === undefined &&
      "This response was compressed fast. A warmed URL gets dense compression, which is usually smaller.",
    cdn.isScaled && `The CDN's size is scaled up from that of the JSON's first ${formatBytes(MAX_CDN_SAMPLE_BYTES)}.`,
  ].filter((text) => typeof text === "string");
}

function drawSummary({ cdn, proxy }: Summary, network: NetworkProfile): void {
  const [cdnLatency, proxyLatency] = [estimateLatency(cdn, network), estimateLatency(proxy, network)];
  const longestMs = Math.max(cdnLatency.totalMs, proxyLatency.totalMs);
  setContent("conclusion", renderConclusion(cdnLatency.totalMs, proxyLatency.totalMs, network));
  const cdnDetail = `${formatBytes(cdn.wireBytes)}, ${CDN_CODINGS[cdn.coding] ?? "uncompressed"}`;
  const proxyDetail = `${formatBytes(proxy.wireBytes)}, ${getTitle(proxy.format)}, ${describeCompression(proxy.headers)}`;
  const cdnRow = renderLatency("JSON from a CDN", cdnDetail, cdnLatency, longestMs);
  setContent("latencies", cdnRow, renderLatency("load(url)", proxyDetail, proxyLatency, longestMs));
  setContent("decode-times", `${formatDuration(cdnLatency.decodeMs)} and ${formatDuration(proxyLatency.decodeMs)}`);
  setContent("network-details", `${network.roundTripMs} ms, the download at ${network.mbps} Mbit/s`);
}

/** The minimum is the least affected by variance in the origin's response time. */
const getMinDownloadMs = ({ measurements }: Series): number =>
  Math.min(...measurements.map(({ downloadMs }) => downloadMs));

async function computeSummary(benchmark: Benchmark): Promise<Summary> {
  const [json, loaded] = benchmark.seriesList;
  const proxy = summarizeSeries(loaded);
  if (!proxy) throw new Error(loaded.failure);
  const convertMs =
    getUncachedReason(proxy) === undefined ? 0 : Math.max(0, getMinDownloadMs(loaded) - getMinDownloadMs(json));
  return { cdn: await measureCdnBaseline(benchmark), proxy: { ...proxy, convertMs } };
}

/** If the summary cannot be computed, shows the error and returns undefined. */
export async function showSummary(benchmark: Benchmark): Promise<Summary | undefined> {
  const summary = await computeSummary(benchmark).catch((error) => {
    benchmark.signal.throwIfAborted();
    showError("conclusion", `No verdict. ${getErrorMessage(error)}`);
    return undefined;
  });
  getById("summary").hidden = false;
  for (const id of ["networks", "breakdown"]) getById(id).hidden = !summary;
  if (!summary) return undefined;
  setContent("caveats", ...listCaveats(summary).map((text) => createElement("li", text)));
  onNetworkChange(benchmark.displaySignal, (network) => drawSummary(summary, network));
  return summary;
}
