// Resolves the shapes collected from samples into type nodes.

import type { Step } from "../../errors.ts";
import { inferNumberKind, isMap, isRow, isSometimesQuoted, isVector } from "./heuristics.ts";
import { type MemberShapes, type Shape, StringFlag } from "./shape.ts";
import {
  type Choice,
  type Collection,
  getChildNodes,
  getColumnName,
  getItemLocation,
  getMemberLocation,
  isCollection,
  isStructure,
  type NodeLocation,
  type Scalar,
  type Structure,
  type TypeNode,
} from "./type-node.ts";

/** Samples cannot prove a string's format, so a narrower type is only suggested in a comment. */
function getStringHint({ stringFlags }: Shape): string | undefined {
  if (!(stringFlags & StringFlag.notUuid)) return "If it is always a UUID, (wireshift.uuid) is smaller.";
  return stringFlags & StringFlag.notTime ? undefined : "If it is always a time, google.protobuf.Timestamp is smaller.";
}

function resolveNumber(shape: Shape, { name }: NodeLocation, inVector: boolean): Scalar {
  const { wide } = shape;
  const typescript = wide ? "number | bigint" : "number";
  return { kind: "number", proto: inferNumberKind(shape, name, inVector), typescript, wide };
}

function resolveCollection(kind: "list" | "map", items: Shape, location: NodeLocation, inVector = false): Collection {
  const weight = items.flatten().reduce((sum, each) => sum + each.count, 0);
  return { kind, item: resolveType(items, getItemLocation(location), inVector), weight };
}

export function resolveStructure(
  kind: "record" | "row",
  { byKey, count }: MemberShapes<Step>,
  location: NodeLocation,
  inVector = false,
): Structure {
  const members = [...byKey].map(([step, shape]) => ({
    key: typeof step === "number" ? getColumnName(step) : step,
    node: resolveType(shape, getMemberLocation(location, step), inVector),
    optional: shape.count < count,
  }));
  return { kind, name: location.name, members };
}

function resolveArrays(arrays: MemberShapes<number>, location: NodeLocation): Choice {
  const items = arrays.mergeAll();
  if (!isRow(arrays, items)) return resolveCollection("list", items, location, isVector(arrays));
  return resolveStructure("row", arrays, location, items.kinds.length === 1 && items.hasFractions);
}

function resolveObjects(objects: MemberShapes<string>, location: NodeLocation): Choice {
  let merged: Shape | undefined;
  const getValues = (): Shape => {
    merged ??= objects.mergeAll();
    return merged;
  };
  if (!isMap(objects, getValues)) return resolveStructure("record", objects, location);
  return resolveCollection("map", getValues(), location);
}

export function resolveType(shape: Shape, location: NodeLocation, inVector = false): TypeNode {
  const { arrays, objects } = shape;
  const choices: Choice[] = [];
  if (shape.hasBooleans) choices.push({ kind: "bool", proto: "bool", typescript: "boolean" });
  if (shape.range || shape.hasFractions) choices.push(resolveNumber(shape, location, inVector));
  if (isSometimesQuoted(shape))
    Object.assign(choices[0], { typescript: "number | bigint | string", isSometimesQuoted: true });
  else if (shape.hasStrings)
    choices.push({ kind: "string", proto: "string", typescript: "string", hint: getStringHint(shape) });
  if (arrays) choices.push(resolveArrays(arrays, location));
  if (objects) choices.push(resolveObjects(objects, location));
  return { ...location, nullable: shape.nullCount > 0, choices };
}

/** Minimum value count of the main collection. A smaller map is more likely labels than the document's records. */
export const MIN_MAIN_WEIGHT = { list: 1, map: 1000 };

/** Returns the structures from `root` to the collection that should stream, followed by that collection. */
export function findMainPath(
  root: TypeNode,
  minWeight: Record<Collection["kind"], number> = MIN_MAIN_WEIGHT,
): Choice[] {
  const seen = new Set<Choice>();
  const paths: Choice[][] = [];
  const queue: [TypeNode, Choice[]][] = [[root, []]];
  for (const [{ choices }, path] of queue) {
    const [choice] = choices;
    if (choices.length !== 1 || seen.has(choice)) continue;
    seen.add(choice);
    if (isStructure(choice)) for (const node of getChildNodes(choice)) queue.push([node, [...path, choice]]);
    else if (isCollection(choice) && (path.length === 0 || (choice.weight ?? 0) >= minWeight[choice.kind]))
      paths.push([...path, choice]);
  }
  const getWeight = (path: Choice[]): number => path.findLast(isCollection)?.weight ?? 0;
  return paths.sort((a, b) => getWeight(b) - getWeight(a))[0] ?? [];
}
