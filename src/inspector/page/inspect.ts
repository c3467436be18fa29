// Runs each measurement of one URL in order: benchmark, summary, preview, fields, views and patches.

import { json, load } from "../../client/index.ts";
import type { RouteListing } from "../listing.ts";
import { type Benchmark, type Inspection, LOAD, ROUND_COUNT, runBenchmark, type Series } from "./benchmark.ts";
import { showResults } from "./chart.ts";
import { extractPoints } from "./coordinates.ts";
import { getById, setContent } from "./dom.ts";
import { RedirectError } from "./download.ts";
import { showFields } from "./fields.ts";
import { formatCount, getTitle } from "./labels.ts";
import { showMap } from "./map.ts";
import { showPatches } from "./patch.ts";
import { findMainList, showPreview } from "./preview.ts";
import { showSnippet } from "./snippet.ts";
import { showSummary } from "./summary.ts";
import { showViews } from "./views.ts";

async function createBenchmark(target: Inspection): Promise<Benchmark> {
  const { pathname, searchParams } = target.url;
  const query = new URLSearchParams({ path: pathname, view: searchParams.get("_view") ?? "" });
  const { data: route } = await load(`route?${query}`, json<RouteListing>(), { signal: target.signal });
  if (route.formats.some(({ name }) => name !== "json" && name === searchParams.get("_format")?.toLowerCase()))
    throw new Error("Leave out _format: each format is requested in turn.");
  const [first, ...others] = route.formats.map(
    ({ name, mediaType }): Series => ({ format: name, mediaType, measurements: [] }),
  );
  return { ...target, route, seriesList: [first, { format: LOAD, measurements: [] }, ...others] };
}

function showData({ loaded, typed }: Benchmark): void {
  const data = typed?.data ?? loaded?.data;
  const list = findMainList(data);
  const points = extractPoints(list?.items ?? []);
  getById("data").hidden = false;
  showPreview(data, list, typed?.format);
  showMap(points.length > 0 ? points : extractPoints([data]));
}

async function runInspection(inspection: Inspection): Promise<string> {
  const benchmark = await createBenchmark(inspection);
  const { seriesList } = benchmark;
  await runBenchmark(benchmark, (round, format) => {
    setContent("progress", `Round ${round} of ${ROUND_COUNT}: ${getTitle(format)}`);
    if (seriesList[0].measurements.length > 0) showResults(seriesList);
  });
  showResults(seriesList);
  setContent("progress", "Compressing the JSON as a CDN would…");
  const summary = await showSummary(benchmark);
  setContent("progress", "Measuring the fields and views…");
  if (benchmark.loaded) {
    showData(benchmark);
    await showFields(benchmark);
  }
  if (summary) await showViews(benchmark, summary);
  if (summary) showPatches(benchmark, summary);
  showSnippet(benchmark);
  const formats = seriesList.filter(({ format }) => format !== LOAD);
  return `Finished: ${formats.filter(({ failure }) => !failure).length} of ${formatCount(formats.length, "format")} answered.`;
}

/** Renders the results and returns the status line. A same-host redirect is followed once. */
export async function inspectUrl(inspection: Inspection): Promise<string> {
  try {
    return await runInspection(inspection);
  } catch (error) {
    if (!(error instanceof RedirectError)) throw error;
    setContent("redirect", `${error.message} What follows is for that URL.`);
    return runInspection({ ...inspection, url: error.location });
  }
}
