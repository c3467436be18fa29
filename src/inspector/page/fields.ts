// The compressed size of each field, and a suggested view that drops or rounds the largest.

import type { JsonValue } from "../../json/value.ts";
import { estimatePathCosts, suggestView } from "../../views/cost.ts";
import type { Benchmark } from "./benchmark.ts";
import { createBarCell, createElement, createRow, getById, setContent } from "./dom.ts";
import { formatBytes, formatCount } from "./labels.ts";

const MAX_LISTED_PATHS = 10;

async function measureGzipSize(bytes: Uint8Array<ArrayBuffer>): Promise<number> {
  const compressed = new Blob([bytes]).stream().pipeThrough(new CompressionStream("gzip"));
  return (await new Response(compressed).arrayBuffer()).byteLength;
}

export async function showFields({ loaded, route, signal }: Benchmark): Promise<void> {
  const costs = await estimatePathCosts(loaded?.data as JsonValue, measureGzipSize);
  signal.throwIfAborted();
  const rows = costs
    .slice(0, MAX_LISTED_PATHS)
    .map(({ path, bytes, share }) =>
      createRow(
        [createElement("code", ...path.split(/(?=\.)/).flatMap((step) => [createElement("wbr"), step]))],
        createElement("td", formatBytes(bytes)),
        createBarCell(share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`, share / costs[0].share),
      ),
    );
  getById("fields").hidden = rows.length === 0;
  setContent("costs", ...rows);
  const note = rows.length < costs.length ? `the costliest ${rows.length}` : formatCount(rows.length, "field");
  setContent("fields-note", note);

  const view = route.views.length === 0 ? suggestView(costs) : undefined;
  getById("suggestion").hidden = !view;
  if (view) setContent("suggested-view", `views: { slim: ${JSON.stringify(view, null, 1).replace(/\n */g, " ")} },`);
}
