// Estimates the compressed size of each path of a document. Browsers run this too, so it imports nothing from Node.

import { isContainer, type JsonObject, type JsonValue } from "../json/value.ts";
import { MAX_DEPTH } from "../limits.ts";
import { formatKeySegment } from "./path.ts";
import type { ViewOptions } from "./view.ts";

export interface PathCost {
  /** In a view's path syntax, such as `$.stations[*].id`. */
  path: string;
  count: number;
  /** An estimate: the path's values compressed on their own, with their keys if those are data. */
  bytes: number;
  /** The fraction of all paths' bytes, from 0 to 1. */
  share: number;
  /** "digits": most values are numbers with many decimal places. "distinct": strings that seldom repeat. */
  trait?: "digits" | "distinct";
}

type GetCompressedSize = (bytes: Uint8Array<ArrayBuffer>) => number | Promise<number>;

interface Column {
  path: string;
  values: JsonValue[];
  /** The keys of an object keyed by id, which are dropped with its values. */
  keys?: string[];
}

/** Arrays that all have the same length, up to this one, are positional rows. */
const MAX_ROW_LENGTH = 32;
/** Objects are keyed by id if they have over `MAX_FIELDS` distinct keys, or over this many that seldom repeat. */
const MAX_SPARSE_FIELDS = 50;
const MAX_FIELDS = 1000;
/** Only the longest `MAX_PATHS` columns are listed, and only `SAMPLE_LENGTH` characters of each are compressed. */
const MAX_PATHS = 200;
const SAMPLE_LENGTH = 256 * 1024;
const TRAIT_SAMPLE_SIZE = 1000;
/** About a metre, for degrees of latitude. */
const SUGGESTED_PLACES = 5;

function splitArrays(path: string, arrays: JsonValue[][]): Column[] {
  const [first] = arrays;
  const areRows =
    arrays.length > first?.length &&
    first.length <= MAX_ROW_LENGTH &&
    arrays.every((array) => array.length === first.length && !array.every(isContainer));
  if (!areRows) return [{ path: `${path}[*]`, values: arrays.flat() }];
  return first.map((_, index) => ({ path: `${path}[${index}]`, values: arrays.map((array) => array[index]) }));
}

function splitObjects(path: string, objects: JsonObject[]): Column[] {
  const fields = new Map<string, JsonValue[]>();
  let count = 0;
  for (const object of objects) {
    for (const key in object) {
      if (!fields.get(key)?.push(object[key])) fields.set(key, [object[key]]);
      count++;
    }
    if (fields.size > MAX_FIELDS) break;
  }
  if (fields.size > MAX_FIELDS || (fields.size > MAX_SPARSE_FIELDS && count < 2 * fields.size))
    return [{ path: `${path}.*`, values: objects.flatMap(Object.values), keys: objects.flatMap(Object.keys) }];
  return [...fields].map(([key, values]) => ({ path: path + formatKeySegment(key), values }));
}

/** Splits a column recursively into columns of scalars. */
function* getLeafColumns({ path, values, keys }: Column, depth: number): Generator<Column> {
  if (values.length === 0 || depth > MAX_DEPTH) return;
  const scalars = values.filter((value) => !isContainer(value));
  if (keys || scalars.length > 0) yield { path, values: scalars, keys };
  const arrays = values.filter(Array.isArray);
  const objects = values.filter((value) => isContainer(value) && !Array.isArray(value)) as JsonObject[];
  for (const child of [...splitArrays(path, arrays), ...splitObjects(path, objects)])
    yield* getLeafColumns(child, depth + 1);
}

/** Returns the first values as `text`, and the extrapolated `length` of all values. */
function sampleValues(values: JsonValue[]): { text: string; length: number } {
  let text = "";
  let sampledCount = 0;
  while (sampledCount < values.length && text.length < SAMPLE_LENGTH) text += `${values[sampledCount++]},`;
  return { text: text.slice(0, SAMPLE_LENGTH), length: sampledCount && (text.length * values.length) / sampledCount };
}

function detectTrait(values: JsonValue[]): PathCost["trait"] {
  const sample = values.slice(0, TRAIT_SAMPLE_SIZE);
  // Rounding would turn a very small number into 0.
  const longFractions = sample.filter(
    (value) => typeof value === "number" && Math.abs(value) > 0.01 && /\.\d{7}/.test(`${value}`),
  );
  if (longFractions.length > sample.length / 2) return "digits";
  const strings = new Set(sample.filter((value) => typeof value === "string" && !/^-?\d+\.\d+$/.test(value)));
  return sample.length > 1 && strings.size > 0.9 * sample.length ? "distinct" : undefined;
}

/** Returns the paths in descending order of cost. `document` is parsed JSON, and may contain bigints. */
export async function estimatePathCosts(
  document: JsonValue,
  getCompressedSize: GetCompressedSize,
): Promise<PathCost[]> {
  const utf8 = new TextEncoder();
  const columns = [...getLeafColumns({ path: "$", values: [document] }, 0)]
    .map((column) => ({ ...column, samples: [sampleValues(column.values), sampleValues(column.keys ?? [])] }))
    .map((column) => ({ ...column, length: column.samples[0].length + column.samples[1].length }))
    .sort((a, b) => b.length - a.length);
  // A coding's header and footer count once per response, not once per path.
  const framingBytes = await getCompressedSize(new Uint8Array());
  const costs: PathCost[] = [];
  let totalBytes = 0;
  let totalLength = 0;
  for (const { path, values, keys, samples, length } of columns.slice(0, MAX_PATHS)) {
    let bytes = 0;
    for (const { text, length } of samples) {
      if (text)
        bytes += Math.ceil(
          (Math.max((await getCompressedSize(utf8.encode(text))) - framingBytes, 1) * length) / text.length,
        );
    }
    costs.push({ path, count: (keys ?? values).length, bytes, share: 0, trait: detectTrait(values) });
    totalBytes += bytes;
    totalLength += length;
  }
  const unlistedLength = columns.slice(MAX_PATHS).reduce((sum, { length }) => sum + length, 0);
  for (const cost of costs) cost.share = cost.bytes / totalBytes / (1 + unlistedLength / totalLength);
  return costs.sort((a, b) => b.bytes - a.bytes);
}

/** Suggests dropping costly unique strings, such as ids, and rounding long fractions. The user must review it. */
export function suggestView(costs: PathCost[]): ViewOptions | undefined {
  const selectPaths = (trait: PathCost["trait"], minShare: number): string[] =>
    costs.filter((cost) => cost.trait === trait && cost.share >= minShare).map(({ path }) => path);
  const drop = costs.length > 1 ? selectPaths("distinct", 0.1) : [];
  const round = selectPaths("digits", 0.02).map((path) => [path, SUGGESTED_PLACES]);
  if (drop.length + round.length === 0) return undefined;
  return { ...(drop.length > 0 && { drop }), ...(round.length > 0 && { round: Object.fromEntries(round) }) };
}
