// The size and latency of `load` for each of the route's views.

import { getErrorMessage } from "../../errors.ts";
import { type Benchmark, type Measurement, measureLoad } from "./benchmark.ts";
import { createBarCell, createButton, createElement, createErrorCell, createRow, getById, setContent } from "./dom.ts";
import { withParameter } from "./download.ts";
import { describeCompression, formatBytes, formatDuration } from "./labels.ts";
import { estimateLatency, type NetworkProfile, onNetworkChange } from "./latency.ts";
import type { Summary } from "./summary.ts";

interface ViewResult {
  /** Undefined for the whole document. */
  view?: string;
  url: URL;
  measurement: Measurement | string;
}

async function measureView(benchmark: Benchmark, { proxy }: Summary, view: string | undefined): Promise<ViewResult> {
  const url = withParameter(benchmark.url, "_view", view);
  if (view === (benchmark.url.searchParams.get("_view") ?? undefined)) return { view, url, measurement: proxy };
  const measurement = await measureLoad({ ...benchmark, url }).then((loaded) => loaded.measurement, getErrorMessage);
  benchmark.signal.throwIfAborted();
  return { view, url, measurement };
}

function drawViews(results: ViewResult[], network: NetworkProfile, navigateTo: (url: URL) => void): void {
  const getLatencyMs = (measurement: Measurement | string): number =>
    typeof measurement === "string" ? 0 : estimateLatency(measurement, network).totalMs;
  const longestMs = Math.max(...results.map(({ measurement }) => getLatencyMs(measurement)));
  const rows = results.map(({ view, url, measurement }) => {
    const name = [createButton(() => navigateTo(url), view === undefined ? "Whole document" : `?_view=${view}`)];
    if (typeof measurement === "string") return createRow(name, createErrorCell(measurement, 2));
    const compression = createElement("span.note", describeCompression(measurement.headers));
    const size = createElement("td", formatBytes(measurement.wireBytes), " ", compression);
    const latencyMs = getLatencyMs(measurement);
    return createRow(name, size, createBarCell(formatDuration(latencyMs), latencyMs / longestMs));
  });
  setContent("view-rows", ...rows);
  setContent("view-latency", `Wait on ${network.name}`);
}

export async function showViews(benchmark: Benchmark, summary: Summary): Promise<void> {
  const { views } = benchmark.route;
  const results: ViewResult[] = [];
  if (views.length > 0)
    for (const view of [undefined, ...views]) results.push(await measureView(benchmark, summary, view));
  getById("views").hidden = false;
  getById("view-table").hidden = views.length === 0;
  getById("no-views").hidden = views.length > 0;
  onNetworkChange(benchmark.displaySignal, (network) => drawViews(results, network, benchmark.navigateTo));
}
