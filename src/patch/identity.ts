// Finds the cells (scalar values) that identify a record, by testing each on a sample of the records.

import type { Step } from "../errors.ts";
import { isContainer } from "../json/value.ts";
import type { Members } from "./equal.ts";
import { hashValue } from "./hash.ts";
import { getKeys, ROWS_PER_YIELD, SEED, sampleEvenly, toSmallInteger, type Work } from "./values.ts";

/** The paths of one cell, or of several that identify a record only together. */
type Identity = Step[][];

/** Only a record's first cells are examined, which bounds the work per record. */
const MAX_CELLS = 48;
const MAX_CELL_DEPTH = 4;
/** A long array in a record is a series or a geometry, and would exhaust `MAX_CELLS`. */
const MAX_ITEMS = 16;
const MAX_INNER_ITEMS = 3;
const MAX_TEXT_WEIGHT = 6;
const SAMPLE_SIZE = 48;
export const AMBIGUOUS = -2;

function listCellPaths(record: unknown): Step[][] {
  const paths: Step[][] = [];
  const queue: [unknown, Step[]][] = [[record, []]];
  for (const [value, path] of queue) {
    if (!isContainer(value)) paths.push(path);
    else if (path.length < MAX_CELL_DEPTH && queue.length < MAX_CELLS) {
      const maxItems = path.length === 0 ? MAX_ITEMS : MAX_INNER_ITEMS;
      const steps = Array.isArray(value) ? [...value.slice(0, maxItems).keys()] : getKeys(value);
      for (const step of steps.slice(0, MAX_CELLS - queue.length)) queue.push([value[step as never], [...path, step]]);
    }
  }
  return paths;
}

function getCell(record: unknown, path: Step[]): unknown {
  let value = record;
  for (let depth = 0; depth < path.length; depth++)
    value = isContainer(value) ? (value as Members)[path[depth]] : undefined;
  // An inherited method is not a cell.
  return isContainer(value) || typeof value === "function" ? undefined : value;
}

export function hashIdentity(record: unknown, identity: Identity): number {
  let hash = SEED;
  for (let index = 0; index < identity.length; index++) hash = hashValue(getCell(record, identity[index]), hash);
  return toSmallInteger(hash);
}

/**
 * Returns the weighted fraction of `paths` at which the records agree. Strings weigh more: they seldom agree by chance.
 */
export function measureSimilarity(old: unknown, next: unknown, paths: Step[][] = listCellPaths(next)): number {
  let [sharedWeight, totalWeight] = [0, 0];
  for (const path of paths) {
    const cell = getCell(next, path);
    const weight = typeof cell === "string" ? Math.min(MAX_TEXT_WEIGHT, 1.5 + cell.length / 4) : 1;
    totalWeight += weight;
    if (cell === getCell(old, path)) sharedWeight += weight;
  }
  return totalWeight && sharedWeight / totalWeight;
}

/**
 * Returns the identity that best matches a sample of `nexts` to similar `olds`, and the `share` of records expected to
 * match. Returns undefined if records agree only by chance.
 */
export function* findIdentity(
  olds: unknown[],
  nexts: unknown[],
): Work<{ identity: Identity; share: number } | undefined> {
  const sample = sampleEvenly(nexts, SAMPLE_SIZE);
  const exampleRecord = sample[sample.length >> 1];
  const paths = listCellPaths(exampleRecord);
  const stringPaths = paths.filter((path) => typeof getCell(exampleRecord, path) === "string");
  const compositeIdentities = [paths.slice(0, 2), paths.slice(0, 3), paths.slice(0, 4), stringPaths].filter(
    ({ length }) => length > 1,
  );
  const maxHits = sample.length * Math.min(1, olds.length / nexts.length);
  let best: { identity: Identity; share: number } | undefined;
  let bestScore = 0;
  for (const identity of [...paths.map((path) => [path]), ...compositeIdentities]) {
    const keys = sample.map((record) => hashIdentity(record, identity));
    const oldIndexByKey = new Map(keys.map((key) => [key, -1]));
    if (oldIndexByKey.size <= sample.length / 2) continue;
    for (let index = 0; index < olds.length; index++) {
      const key = hashIdentity(olds[index], identity);
      const previousIndex = oldIndexByKey.get(key);
      if (previousIndex !== undefined) oldIndexByKey.set(key, previousIndex === -1 ? index : AMBIGUOUS);
      if (index % ROWS_PER_YIELD === ROWS_PER_YIELD - 1) yield ROWS_PER_YIELD / 4;
    }
    let [hits, score] = [0, 0];
    keys.forEach((key, row) => {
      const index = oldIndexByKey.get(key) as number;
      if (index < 0) return;
      hits++;
      score += measureSimilarity(olds[index], sample[row], paths);
      oldIndexByKey.set(key, AMBIGUOUS);
    });
    const share = hits / maxHits;
    // Accept an identity if at least half of the records match, or if the matching records are similar.
    if (score > bestScore && (share >= 0.5 || score >= 0.4 * hits)) [best, bestScore] = [{ identity, share }, score];
    yield sample.length;
  }
  return best;
}
