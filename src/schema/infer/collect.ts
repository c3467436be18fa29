import type { Step } from "../../errors.ts";
import type { JsonSink, JsonValue } from "../../json/value.ts";
import { createVisitorSink, type Visitor } from "../../json/visitor.ts";
import type { MemberShapes, Shape } from "./shape.ts";

/** Nested maps can have a distinct path for every value. Above this many shapes, the widest containers are collapsed. */
const MAX_SHAPES = 100_000;
const PRUNE_INTERVAL_BYTES = 256 * 1024;

type PruneSelector = (shape: Shape) => (MemberShapes<Step> | undefined)[];

/** What to collapse, least lossy first: arrays of containers are seldom tuples, and wide objects are often maps. */
const PRUNE_SELECTORS: PruneSelector[] = [
  ({ arrays }) => (arrays?.shapes.every((item) => item.arrays ?? item.objects) ? [arrays] : []),
  ...[512, 256, 128, 64, 32, 16, 8, 4, 2].map(
    (width): PruneSelector =>
      ({ arrays, objects }) =>
        [arrays, objects].filter((members) => members && members.byKey.size >= width),
  ),
];

function pruneShapes(root: Shape): void {
  for (const selectMembers of PRUNE_SELECTORS) {
    const shapes = root.flatten();
    if (shapes.length <= MAX_SHAPES) return;
    for (const members of shapes.reverse().flatMap(selectMembers)) members?.collapse();
  }
}

function isEmpty(json: JsonValue): boolean {
  if (typeof json !== "object" || json === null) return false;
  if (Array.isArray(json)) return json.length === 0;
  for (const _ in json) return false;
  return true;
}

/** Adds `json` to a shape. `getShape` is called on each use, because collapsing may replace the shape. */
export function addToShape(getShape: () => Shape, json: JsonValue): Visitor | undefined {
  getShape().add(json);
  if (!isEmpty(json)) return undefined;
  const members = (): MemberShapes<Step> =>
    getShape()[Array.isArray(json) ? "arrays" : "objects"] as MemberShapes<Step>;
  return { visitMember: (step, member) => addToShape(() => members().getShape(step), member) };
}

/** Wraps `sink` to prune the shapes from `getRoots` after every `PRUNE_INTERVAL_BYTES` of input. */
export function withPruning(sink: JsonSink, getRoots: () => Shape[]): JsonSink {
  let unprunedBytes = 0;
  return {
    ...sink,
    keepsFloats: true,
    batch(batch) {
      sink.batch(batch);
      unprunedBytes += batch.textBytes;
      if (unprunedBytes < PRUNE_INTERVAL_BYTES) return;
      unprunedBytes = 0;
      for (const root of getRoots()) pruneShapes(root);
    },
  };
}

/** Adds each document that it receives to `root`. */
export const createShapeSink = (root: Shape): JsonSink =>
  withPruning(
    createVisitorSink((json) => addToShape(() => root, json)),
    () => [root],
  );
