import type { Coding } from "../../compression/codings.ts";
import { formatBytes } from "../terminal.ts";
import type { Measurement } from "./measure.ts";

/** A smaller gain is within measurement noise, or does not justify a decoder in every client. */
const MIN_GAIN_RATIO = 0.1;
const MIN_GAIN_MS = 5;

export interface Recommendation {
  format: string;
  coding: Coding;
  reason: string;
}

export function getSmallestCoding({ bytes }: Measurement): [coding: Coding, bytes: number] {
  return (Object.entries(bytes) as [Coding, number][]).reduce((best, entry) => (entry[1] < best[1] ? entry : best));
}

export const estimateDownloadMs = (row: Measurement, mbps: number): number =>
  (getSmallestCoding(row)[1] * 8) / (mbps * 1000);

/** Ranks by client latency: download time, plus decode time if that was measured for JSON. */
export function recommendFormat(json: Measurement, others: Measurement[], mbps: number): Recommendation {
  const includesDecoding = json.decodeMs !== undefined;
  const estimateLatency = (row: Measurement): number =>
    estimateDownloadMs(row, mbps) + (includesDecoding ? (row.decodeMs as number) : 0);
  const [best] = others
    .filter((row) => !includesDecoding || row.decodeMs !== undefined)
    .sort((a, b) => estimateLatency(a) - estimateLatency(b));
  const select = (row: Measurement) => ({ format: row.format, coding: getSmallestCoding(row)[0] });
  if (!best) return { ...select(json), reason: "Stay on JSON: no other format could be measured." };

  const formatCost = (row: Measurement): string =>
    `${formatBytes(getSmallestCoding(row)[1])} and ${estimateLatency(row).toFixed(1)} ms`;
  const basis = `to download${includesDecoding ? " and decode" : ""} at ${mbps} Mbit/s`;
  const comparison = `takes ${formatCost(best)} ${basis}, against ${formatCost(json)} for JSON`;
  const gain = estimateLatency(json) - estimateLatency(best);
  if (gain < MIN_GAIN_MS || gain < MIN_GAIN_RATIO * estimateLatency(json))
    return { ...select(json), reason: `Stay on JSON. The best other format, ${best.format}, ${comparison}.` };
  return { ...select(best), reason: `Use ${best.format} with ${getSmallestCoding(best)[0]}. It ${comparison}.` };
}
