import type { JsonObject, JsonValue } from "../../json/value.ts";

/** Objects are encoded as maps if they have more distinct keys than this in total, and each key is rare. */
const MAX_SPARSE_KEYS = 24;
const MIN_VALUES_PER_KEY = 4;
/** Objects are also encoded as maps if they have more key orders than this, and most orders are unique. */
const MAX_UNIQUE_SHAPES = 64;
/** For a key with fewer values than this, separate columns cost more than they save. */
const RARE_KEY_THRESHOLD = 16;
/** The fraction of keys that must be rare, and have objects of one shape as values, for all to count as map keys. */
const MIN_MAP_KEY_FRACTION = 0.4;

/** Objects transposed into one column per key. */
export interface Records {
  keys: string[];
  /** For each key, its values in the objects that have it. */
  columns: JsonValue[][];
  /** Each distinct key sequence, as indexes into `keys`. */
  shapes: number[][];
  shapeIndexes: Float64Array;
}

/** A node in the trie of key sequences. `lastChild` caches the last transition, which most objects repeat. */
interface TrieNode {
  key: string;
  field: number;
  column: JsonValue[];
  parent: TrieNode | undefined;
  lastChild: TrieNode | undefined;
  children: Map<string, TrieNode> | undefined;
  shape: number;
}

function createNode(key: string, field: number, column: JsonValue[], parent?: TrieNode): TrieNode {
  return { key, field, column, parent, lastChild: undefined, children: undefined, shape: -1 };
}

/** Whether `value` contains a long array, which is predicted better in columns of its own. */
function hasLongArray(value: JsonValue): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (!Array.isArray(value)) return Object.values(value).some(hasLongArray);
  return value.length >= RARE_KEY_THRESHOLD || value.some(hasLongArray);
}

/**
 * Whether the keys are data that identifies objects of one shape, as in a tree. As record fields, each would repeat that
 * shape's columns for a few values, and the directory would be larger than the data.
 */
function hasMapKeys(columns: JsonValue[][]): boolean {
  const firstKeys = new Set<string>();
  let mapKeyCount = 0;
  for (const column of columns) {
    const [value] = column;
    const isRare = column.length < RARE_KEY_THRESHOLD;
    if (typeof value === "object" && value !== null && !Array.isArray(value)) {
      const [key] = Object.keys(value);
      if (isRare && firstKeys.has(key) && !hasLongArray(value)) mapKeyCount++;
      firstKeys.add(key);
    } else if (!isRare) return false; // a regular field, which a map would mix with the other values
  }
  return mapKeyCount >= Math.max(2, MIN_MAP_KEY_FRACTION * columns.length);
}

/** Returns undefined if the objects are better encoded as maps. */
export function toRecords(objects: JsonObject[]): Records | undefined {
  const fields = new Map<string, number>();
  const columns: JsonValue[][] = [];
  const shapes: number[][] = [];
  const shapeIndexes = new Float64Array(objects.length);
  const root = createNode("", -1, []);

  function findOrAddChild(parent: TrieNode, key: string): TrieNode {
    if (parent.lastChild) parent.children ??= new Map([[parent.lastChild.key, parent.lastChild]]);
    let child = parent.children?.get(key);
    if (!child) {
      const field = fields.getOrInsertComputed(key, () => columns.push([]) - 1);
      child = createNode(key, field, columns[field], parent);
      parent.children?.set(key, child);
    }
    parent.lastChild = child;
    return child;
  }

  function addShape(leaf: TrieNode): number {
    const shape: number[] = [];
    for (let node = leaf; node.parent; node = node.parent) shape.push(node.field);
    return shapes.push(shape.reverse()) - 1;
  }

  let valueCount = 0;
  for (let row = 0; row < objects.length; row++) {
    const object = objects[row];
    let node = root;
    for (const key in object) {
      const { lastChild } = node;
      node = lastChild !== undefined && lastChild.key === key ? lastChild : findOrAddChild(node, key);
      node.column.push(object[key]);
      valueCount++;
    }
    if (node.shape < 0) {
      node.shape = addShape(node);
      if (shapes.length > MAX_UNIQUE_SHAPES + row / 2) return undefined;
    }
    shapeIndexes[row] = node.shape;
  }
  if (fields.size > MAX_SPARSE_KEYS && valueCount < MIN_VALUES_PER_KEY * fields.size) return undefined;
  if (hasMapKeys(columns)) return undefined;
  return { keys: [...fields.keys()], columns, shapes, shapeIndexes };
}
