// Renders the benchmark as a table with a bar in each cell, so that screen readers can read it too.

import { LOAD, type Series, summarizeSeries } from "./benchmark.ts";
import { createBarCell, createElement, createErrorCell, createRow, getById, setContent } from "./dom.ts";
import { describeCompression, formatBytes, formatDuration, getEffort, getTitle } from "./labels.ts";

interface Metric {
  key: "wireBytes" | "downloadMs" | "decodeMs" | "columnsMs";
  title: string;
  format(value: number): string;
  /** A difference from JSON below this ratio or this absolute amount counts as a tie. */
  minGain?: [ratio: number, amount: number];
}

const METRICS: Metric[] = [
  { key: "wireBytes", title: "Fewest bytes", format: formatBytes, minGain: [0.03, 100] },
  { key: "downloadMs", title: "Fastest download", format: formatDuration, minGain: [0.1, 5] },
  { key: "decodeMs", title: "Fastest to objects", format: formatDuration, minGain: [0.1, 1] },
];
const COLUMNS_METRIC: Metric = { key: "columnsMs", title: "Opened as columns, no objects", format: formatDuration };

interface Ranking {
  /** The series that have a value, in ascending order. */
  entries: { series: Series; value: number }[];
  json?: number;
  isTied: boolean;
}

function rankSeries(seriesList: Series[], { key, minGain: [ratio, amount] = [0, 0] }: Metric): Ranking {
  const entries = seriesList
    .flatMap((series) => [summarizeSeries(series)?.[key] ?? []].flat().map((value) => ({ series, value })))
    .sort((a, b) => a.value - b.value);
  // JSON that an intermediary recompressed is no baseline for size or download time.
  const isComparable = ({ measurements }: Series): boolean =>
    key === "decodeMs" || measurements.every(({ headers }) => getEffort(headers));
  const json = entries.find(({ series }) => series.format === "json" && isComparable(series))?.value;
  // If JSON is best, it is compared with the second best.
  const bestOther = entries.find(({ series }) => summarizeSeries(series)?.format !== "json")?.value;
  const isTied =
    json !== undefined && bestOther !== undefined && Math.abs(json - bestOther) < Math.max(ratio * json, amount);
  return { entries, json, isTied };
}

function renderCell(series: Series, metric: Metric, { entries, isTied }: Ranking): HTMLElement {
  const value = entries.find((entry) => entry.series === series)?.value;
  if (value === undefined) return createElement("td.note", series.decodeError ?? "…");
  const node = createBarCell(metric.format(value), value / (entries[entries.length - 1].value || 1));
  node.classList.toggle("best", !isTied && value === entries[0].value);
  node.title = String(value);
  return node;
}

function renderRow(series: Series, rankings: Ranking[]): HTMLElement {
  const result = summarizeSeries(series);
  const details = result
    ? [...(series.format === LOAD ? [getTitle(result.format)] : []), describeCompression(result.headers)]
    : [];
  const name = [getTitle(series.format), " ", createElement("span.note", details.join(", "))];
  if (series.failure) return createRow(name, createErrorCell(series.failure, METRICS.length));
  return createRow(name, ...METRICS.map((metric, index) => renderCell(series, metric, rankings[index])));
}

function renderWinner(metric: Metric, { entries: [best], json, isTied }: Ranking): HTMLElement[] {
  if (!best) return [];
  const percent = json ? Math.round(100 * (1 - best.value / json)) : 0;
  const [name, figure] = isTied
    ? ["About the same", `JSON takes ${metric.format(json as number)}`]
    : [getTitle(best.series.format), metric.format(best.value) + (percent > 0 ? `, ${percent}% under JSON` : "")];
  const value = createElement("dd", name, " ", createElement("span.note", figure));
  return [createElement("div", createElement("dt.note", metric.title), value)];
}

export function showResults(seriesList: Series[]): void {
  const metrics = [...METRICS, COLUMNS_METRIC];
  const rankings = metrics.map((metric) => rankSeries(seriesList, metric));
  const results = seriesList.flatMap((series) => summarizeSeries(series) ?? []);
  const efforts = new Set(results.map(({ headers }) => getEffort(headers)));
  getById("benchmark").hidden = false;
  setContent("best-results", ...metrics.flatMap((metric, index) => renderWinner(metric, rankings[index])));
  setContent("benchmark-rows", ...seriesList.map((series) => renderRow(series, rankings)));
  getById("mixed-efforts").hidden = !efforts.has("fast") || !(efforts.has("dense") || efforts.has("densest"));
}
