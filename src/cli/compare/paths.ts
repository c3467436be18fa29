// The compressed size of each JSON path, and the size of a view that drops or rounds the largest.

import { type Effort, measureCompressedLength } from "../../compression/codings.ts";
import { columns } from "../../formats/columns/index.ts";
import type { Format } from "../../formats/format.ts";
import { json as jsonFormat } from "../../formats/json.ts";
import { type Transcoder, transcode } from "../../variant/transcode.ts";
import { getWorkload } from "../../variant/variant.ts";
import { estimatePathCosts, type PathCost, suggestView } from "../../views/cost.ts";
import { compileView, type ViewOptions } from "../../views/view.ts";
import { catchMismatch } from "../errors.ts";
import { formatBytes, formatTable } from "../terminal.ts";
import { MAX_DECODED_BYTES, measureSizes } from "./measure.ts";

const MAX_REPORTED_PATHS = 10;
/** The formats that `load` requests. */
const VIEW_FORMATS: Format[] = [jsonFormat, columns];

export interface PathReport {
  /** The largest paths. Empty if the document exceeds `MAX_DECODED_BYTES`. */
  paths: PathCost[];
  /** `bytes` has the view's size as JSON and as columns, in the smallest coding. */
  view?: { options: ViewOptions; bytes: Record<string, number> };
}

export async function reportPaths(json: Uint8Array[], transcoders: Transcoder[], effort: Effort): Promise<PathReport> {
  if (json.reduce((sum, chunk) => sum + chunk.length, 0) > MAX_DECODED_BYTES) return { paths: [] };
  const document = JSON.parse(new TextDecoder().decode(Buffer.concat(json)));
  const costs = await estimatePathCosts(document, (bytes) =>
    measureCompressedLength([bytes], "zstd", { content: "rows", effort }),
  );
  const paths = costs.slice(0, MAX_REPORTED_PATHS);
  const options = suggestView(costs);
  if (!options) return { paths };

  const view = compileView("slim", options);
  const bytes: Record<string, number> = {};
  for (const transcoder of transcoders.filter(({ format }) => VIEW_FORMATS.includes(format))) {
    const { name } = transcoder.format;
    // The report already says why a format cannot encode the document.
    const output = await Array.fromAsync(transcode(json, transcoder, { view })).catch(catchMismatch);
    if (output instanceof Error) continue;
    bytes[name] = Math.min(
      ...Object.values(await measureSizes(output, `the view as ${name}`, getWorkload(transcoder.format, effort))),
    );
  }
  return { paths, view: { options, bytes } };
}

/** `jsonBytes` is the size of the full JSON document in its smallest coding. */
export function formatPathReport({ paths, view }: PathReport, jsonBytes: number): string[] {
  if (paths.length === 0) return [];
  const formatPercent = (ratio: number): string => `${Math.round(100 * ratio)}%`;
  const rows = paths.map((row) => [row.path, `${row.count}`, formatBytes(row.bytes), formatPercent(row.share)]);
  const costs = formatTable([["costliest paths", "values", "compressed", "share"], ...rows], 1);
  if (!view)
    return [costs, "No long ids or digits stand out. A view can still drop the paths that your page never reads."];
  const sizes = Object.entries(view.bytes).map(
    ([format, bytes]) => `${formatBytes(bytes)} as ${format} (${formatPercent(bytes / jsonBytes)} of JSON)`,
  );
  const advice = [
    "A view to start from. Put back what your page reads, add it to the route, and ask for ?_view=slim:",
    `  views: { slim: ${JSON.stringify(view.options, null, 1).replace(/\n */g, " ")} },`,
    ...(sizes.length > 0 ? [`It takes ${sizes.join(", ")}.`] : []),
  ];
  return [costs, advice.join("\n")];
}
