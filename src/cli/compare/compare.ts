import type { Effort } from "../../compression/codings.ts";
import type { Format } from "../../formats/format.ts";
import type { ConformOptions } from "../../schema/conform.ts";
import { loadSchema, type SchemaSource } from "../../schema/load.ts";
import { checkSyntax, compileTranscoders } from "../../variant/transcode.ts";
import { withInputName } from "../errors.ts";
import { tryInferSchema } from "../infer/infer.ts";
import type { Sample } from "../sample.ts";
import { formatBytes, formatTable } from "../terminal.ts";
import { createDecoders } from "./decoders.ts";
import { type Measurement, measureFormat } from "./measure.ts";
import { formatPathReport, type PathReport, reportPaths } from "./paths.ts";
import { estimateDownloadMs, getSmallestCoding, type Recommendation, recommendFormat } from "./recommend.ts";

export interface CompareSettings extends ConformOptions {
  effort: Effort;
  mbps: number;
}

interface Comparison extends PathReport {
  input: string;
  schema: "given" | "inferred" | "none";
  effort: Effort;
  mbps: number;
  /** JSON comes first. */
  formats: Measurement[];
  /** The reason for each format that was not measured. */
  unavailable: Record<string, string>;
  warnings: string[];
  recommendation: Recommendation;
}

export async function compareFormats(
  sample: Sample,
  userSchema: SchemaSource | undefined,
  requestedFormats: readonly Format[],
  settings: CompareSettings,
): Promise<Comparison> {
  const { effort, mbps } = settings;
  const { source, warnings } = userSchema ? { source: userSchema, warnings: [] } : await tryInferSchema(sample);
  const schema = source && loadSchema(source);
  const { available, unavailable } = compileTranscoders(schema, settings, requestedFormats);
  // Without the user's schema, a route infers a table's types from the document, and not from a .proto.
  const tableFormats = userSchema ? [] : requestedFormats.filter((format) => format.kind === "typed" && format.table);
  for (const [name, transcoder] of compileTranscoders(undefined, {}, tableFormats).available) {
    available.set(name, transcoder);
    unavailable.delete(name);
  }
  const decoders = createDecoders(source && { ...source, message: `.${schema?.root.fullName}` });
  const json = await Array.fromAsync(sample.read("loading"));
  await withInputName(sample.name, async () => checkSyntax(json));

  const formats: Measurement[] = [];
  for (const [name, transcoder] of available) {
    const result = await measureFormat(json, transcoder, effort, decoders[name]);
    if (typeof result === "string") unavailable.set(name, result);
    else formats.push(result);
  }
  return {
    input: sample.name,
    schema: userSchema ? "given" : source ? "inferred" : "none",
    effort,
    mbps,
    formats,
    unavailable: Object.fromEntries(unavailable),
    warnings,
    recommendation: recommendFormat(formats[0], formats.slice(1), mbps),
    ...(await reportPaths(json, [...available.values()], effort)),
  };
}

const formatMs = (ms: number | undefined): string => (ms === undefined ? "-" : `${ms.toFixed(1)} ms`);

export function formatComparison(comparison: Comparison): string {
  const { formats, mbps, unavailable, warnings, recommendation, schema } = comparison;
  const rows = formats.map((row) => [
    row.format,
    ...Object.values(row.bytes).map(formatBytes),
    `${Math.round((100 * getSmallestCoding(row)[1]) / getSmallestCoding(formats[0])[1])}%`,
    ...[row.encodeMs, estimateDownloadMs(row, mbps), row.decodeMs].map(formatMs),
  ]);
  const header = ["format", ...Object.keys(formats[0].bytes), "of JSON", "encode", "download", "decode"];
  const undecoded = Map.groupBy(formats, (row) => row.notDecoded ?? "");
  const decoders = (undecoded.get("") ?? []).map((row) => row.decoder);
  undecoded.delete("");
  const notes = [
    `"of JSON" and "download" (${mbps} Mbit/s) use each format's smallest coding. Schema: ${schema}.`,
    ...(decoders.length > 0 ? [`"decode" is to objects, in this Node, with ${decoders.join(", ")}.`] : []),
    ...formats.flatMap(({ format, columnsMs }) =>
      columnsMs === undefined
        ? []
        : `${format} opens in ${formatMs(columnsMs)} for a client that reads columns instead.`,
    ),
    ...[...undecoded].map(
      ([reason, group]) => `Decoding not measured for ${group.map((row) => row.format).join(", ")}: ${reason}.`,
    ),
    ...Object.entries(unavailable).map(([format, reason]) => `No ${format}: ${reason}.`),
    ...warnings,
  ];
  const paths = formatPathReport(comparison, getSmallestCoding(formats[0])[1]);
  return [formatTable([header, ...rows], 1), notes.join("\n"), ...paths, recommendation.reason].join("\n\n");
}
