import { isMessage } from "../../client/values.ts";

export type Point = [longitude: number, latitude: number];
type PointReader = (record: unknown) => unknown[];

const SAMPLED_RECORDS = 20;
const MAX_DEPTH = 3;

/** Separates the words of a key, so that `startLat` matches as a latitude and `flat` does not. */
const toSnakeCase = (key: string): string => key.replace(/([a-z])([A-Z])/g, "$1_$2").toLowerCase();

/** Returns a reader for records shaped like `sample`, with longitude and latitude keys or a GeoJSON position. */
function createPointReader(sample: unknown, depth: number): PointReader | undefined {
  if (!isMessage(sample) || depth > MAX_DEPTH) return undefined;
  const keys = Object.keys(sample);
  const getMember = (record: unknown, key: string): unknown => (isMessage(record) ? record[key] : undefined);
  const longitude = keys.find((key) => /(^|_)(lon|lng|long|longitude)$/.test(toSnakeCase(key)));
  const latitude = keys.find((key) => /(^|_)(lat|latitude)$/.test(toSnakeCase(key)));
  if (longitude && latitude) return (record) => [getMember(record, longitude), getMember(record, latitude)];
  if (Array.isArray(sample.coordinates)) return (record) => [getMember(record, "coordinates")].flat(4);
  for (const key of keys) {
    const readNested = createPointReader(sample[key], depth + 1);
    if (readNested) return (record) => readNested(getMember(record, key));
  }
  return undefined;
}

const isWithin = (value: unknown, limit: number): boolean => typeof value === "number" && Math.abs(value) <= limit;

/** Returns one point for each record that has coordinates. For a line or polygon, it is the first vertex. */
export function extractPoints(records: unknown[]): Point[] {
  const readPoint = records
    .slice(0, SAMPLED_RECORDS)
    .map((record) => createPointReader(record, 0))
    .find(Boolean);
  return readPoint ? (records.map(readPoint).filter(([x, y]) => isWithin(x, 180) && isWithin(y, 90)) as Point[]) : [];
}
