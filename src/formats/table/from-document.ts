// Derives a table from the shape of a document. The converters are closures, since a request cannot generate code.

import { mismatch, prependErrorPath, type Step } from "../../errors.ts";
import { printJson } from "../../json/print.ts";
import { describeKind, type JsonValue } from "../../json/value.ts";
import { WholeFloat } from "../../json/whole-floats.ts";
import { conformList, conformMap, isObject } from "../../schema/collections.ts";
import { computeDensity } from "../../schema/infer/heuristics.ts";
import { findMainPath, MIN_MAIN_WEIGHT, resolveStructure, resolveType } from "../../schema/infer/resolve.ts";
import type { MemberShapes, Shape } from "../../schema/infer/shape.ts";
import {
  type Choice,
  type Collection,
  createNode,
  getChildNodes,
  isCollection,
  isStructure,
  ROOT_LOCATION,
  type Structure,
  type TypeNode,
} from "../../schema/infer/type-node.ts";
import type { Row, Value } from "../../schema/model.ts";
import { isExactAsDouble } from "../../schema/numbers.ts";
import { getPrimitive } from "../fixed-width.ts";
import { type ColumnType, MAX_COLUMNS, type Table, type TableColumn } from "./table.ts";

/** Deeper containers are JSON text. Arrow's readers stop at 64 levels, and a map takes two. */
const MAX_NESTING = 16;
/** Each row has a slot in every column, so sparse rows with more than this many slots for each value are JSON text. */
const MAX_SLOTS_PER_VALUE = 200;
/** Objects in the main list are rows of columns, even if their keys look like data, from this density up. */
const MIN_ROW_DENSITY = 0.25;

type Convert = (json: JsonValue) => Value;

export interface InferredTable extends Table {
  /** The keys and indices from the root to the main list. */
  path: Step[];
  isMap: boolean;
  /** Converts the members of the main list or map to rows. `offset` is the index of the first. */
  convertMembers(members: JsonValue, offset: number): Row[];
  /** Whether a column has JSON text, which must tell `2.0` from `2`. */
  keepsFloats: boolean;
}

/** Only a value after the examined part of a document can differ from its column's type. */
function throwMisfit(expected: string, found: string): never {
  throw mismatch(`${expected}, as inferred from the start of the document`, `${found} (give the route a schema)`);
}

const isInteger = (json: JsonValue): json is number => Number.isSafeInteger(json) && !Object.is(json, -0);

function convertScalar(kind: string, json: JsonValue): Value {
  if (typeof json === "number") {
    if (kind === "double") return json;
    const isInRange = kind === "int32" ? json === (json | 0) : kind === "int64" || (kind === "uint64" && json >= 0);
    if (isInRange && isInteger(json)) return json;
  } else if (typeof json === "bigint") {
    if (kind === "double" && isExactAsDouble(json)) return Number(json);
    if (kind === "int64" ? json < 2n ** 63n : kind === "uint64" && json >= 0) return json;
  } else if (json instanceof WholeFloat) return convertScalar(kind, json.value);
  else if (typeof json === kind || (kind === "bool" && typeof json === "boolean")) return json as Value;
  return throwMisfit(`a value of type ${kind}`, describeKind(json));
}

function createStructConverter({ kind, members }: Structure, converters: Convert[]): Convert {
  const keys = members.map(({ key }) => key);
  const indexByKey = new Map(keys.map((key, index) => [key, index]));
  return (json) => {
    if (kind === "row" ? !Array.isArray(json) : !isObject(json) || json instanceof WholeFloat)
      throwMisfit(kind === "row" ? "an array" : "an object", describeKind(json));
    const row: Row = new Array(keys.length);
    let step: Step = 0;
    try {
      if (Array.isArray(json)) {
        for (; step < json.length; step++)
          row[step] = (converters[step] ?? throwMisfit(`at most ${keys.length} items`, "more"))(json[step]);
      } else {
        let index = 0;
        for (step in json as object) {
          // Most records have their keys in one order.
          if (keys[index] !== step) index = indexByKey.get(step) ?? throwMisfit("a known key", "a new one");
          row[index] = converters[index++]((json as Record<string, JsonValue>)[step]);
        }
      }
    } catch (error) {
      throw prependErrorPath(error, step);
    }
    return row;
  };
}

/** Returns the one type of `node`, or undefined if its values are written as JSON text. */
function getChoice({ choices }: TypeNode, remainingDepth: number): Choice | undefined {
  const [choice] = choices;
  if (choices.length !== 1) return undefined;
  if (isStructure(choice) || isCollection(choice)) return remainingDepth > 0 ? choice : undefined;
  return choice.proto && !choice.isSometimesQuoted ? choice : undefined;
}

/** Returns the type that `getChoice` selects for `node` and for each of its descendants. */
function listChoices(node: TypeNode, remainingDepth: number): (Choice | undefined)[] {
  const choice = getChoice(node, remainingDepth);
  return [choice, ...(choice ? getChildNodes(choice) : []).flatMap((child) => listChoices(child, remainingDepth - 1))];
}

const KEY_COLUMN: TableColumn = { name: "key", nullable: false, type: { kind: "string" } };

/** Every column is nullable, and both null and an absent key are null. */
function createColumn(name: string, node: TypeNode, remainingDepth: number): [TableColumn, Convert] {
  const choice = getChoice(node, remainingDepth);
  const create = (type: ColumnType, convert: Convert): [TableColumn, Convert] => [
    { name, nullable: true, type },
    (json) => (json === null ? (undefined as never) : convert(json)),
  ];
  if (!choice) return create({ kind: "json" }, printJson);
  if (isStructure(choice)) {
    const members = choice.members.map((member) => createColumn(member.key, member.node, remainingDepth - 1));
    const converters = members.map(([, convert]) => convert);
    return create(
      { kind: "struct", columns: members.map(([column]) => column) },
      createStructConverter(choice, converters),
    );
  }
  if (isCollection(choice)) {
    const [item, convert] = createColumn(choice.kind === "list" ? "item" : "value", choice.item, remainingDepth - 1);
    if (choice.kind === "list") return create({ kind: "list", item }, (json) => conformList(json, convert));
    return create({ kind: "map", key: KEY_COLUMN, value: item }, (json) =>
      conformMap(json instanceof WholeFloat ? json.value : json, String, convert),
    );
  }
  const kind = choice.proto ?? "string";
  const type: ColumnType = { kind: getPrimitive({ kind }) ?? "string" };
  return [{ name, nullable: true, type }, (json) => (json === null ? (undefined as never) : convertScalar(kind, json))];
}

/** Returns the path to the main list, and the merged shape of its items. */
function findMainList(root: Shape): { path: Step[]; isMap: boolean; items: Shape } | undefined {
  const node = resolveType(root, ROOT_LOCATION);
  // An empty array is the main list only if no other has a value.
  const choices = findMainPath(node, { ...MIN_MAIN_WEIGHT, list: 0 });
  const main = choices.at(-1) as Collection | undefined;
  if (!main || (main.kind === "map" && main.weight === 0)) return undefined;
  const path: Step[] = [];
  let shape = root;
  for (const [depth, { kind, members }] of (choices.slice(0, -1) as Structure[]).entries()) {
    const index = members.findIndex((member) => member.node.choices[0] === choices[depth + 1]);
    path.push(kind === "row" ? index : members[index].key);
    shape = (shape.arrays ?? shape.objects)?.shapes[index] as Shape;
  }
  return { path, isMap: main.kind === "map", items: (shape.arrays ?? shape.objects)?.mergeAll() as Shape };
}

/** Prefers columns to one list or map column for the items of the main list. */
function resolveItemType(items: Shape): TypeNode {
  const members: MemberShapes<Step> | undefined = items.arrays ?? items.objects;
  const hasColumns =
    items.kinds.length === 1 && members && computeDensity(members) >= (items.arrays ? 1 : MIN_ROW_DENSITY);
  if (!hasColumns) return resolveType(items, ROOT_LOCATION);
  return createNode(resolveStructure(items.arrays ? "row" : "record", members, ROOT_LOCATION));
}

/** Throws a mismatch if the document has no main list. */
export function inferTable(root: Shape): InferredTable {
  let mainList = findMainList(root);
  if (!mainList) {
    // A single array of mixed items, such as `[1, "a"]`, was resolved as a tuple.
    for (const { arrays } of root.flatten()) if (arrays?.count === 1) arrays.collapse();
    mainList = findMainList(root);
  }
  if (!mainList)
    throw mismatch(
      "an array whose items become the table's rows",
      "a document without one (request JSON, or give the route a schema)",
    );
  const { path, isMap, items } = mainList;
  const node = isMap ? resolveType(items, ROOT_LOCATION) : resolveItemType(items);
  const valueCount = items.flatten().reduce((sum, { count }) => sum + count, 0);
  const maxColumns = Math.min(MAX_COLUMNS, (MAX_SLOTS_PER_VALUE * valueCount) / items.count);
  let depth = MAX_NESTING;
  while (depth > 0 && listChoices(node, depth).length > maxColumns) depth--;

  const [column, convert] = createColumn("value", node, depth);
  const metadata = new Map([
    ["wireshift:list", path.join(".") || ROOT_LOCATION.name],
    ["wireshift:path", JSON.stringify(path)],
  ]);
  const table = { path, isMap, metadata, keepsFloats: listChoices(node, depth).includes(undefined) };
  if (isMap) {
    metadata.set("wireshift:map", "true");
    return {
      ...table,
      columns: [KEY_COLUMN, column],
      convertMembers: (members) => conformMap(members, String, convert),
    };
  }
  const columns = column.type.kind === "struct" && items.nullCount === 0 ? column.type.columns : undefined;
  if (!columns) metadata.set("wireshift:value", column.name);
  const convertRow: Convert = columns
    ? (json) => convert(json) ?? throwMisfit("a record", "null")
    : (json) => [convert(json)];
  return {
    ...table,
    columns: columns ?? [column],
    convertMembers: (members, offset) => conformList(members, convertRow, true, offset) as Row[],
  };
}
