import type { Field, MessageType } from "./model.ts";
import { createSchemaError } from "./parse.ts";

/** Returns every path of singular message fields from `root` to a list or map, by length and then by field number. */
export function findCollectionPaths(root: MessageType): Field[][] {
  const paths: Field[][] = [];
  const visited = new Set([root]);
  const queue = [{ message: root, path: [] as Field[] }];
  for (const { message, path } of queue) {
    if (message.wellKnown && message.wellKnown !== "ListValue") continue;
    for (const field of message.fields) {
      if (field.shape !== "single") paths.push([...path, field]);
      if (field.shape !== "single" || field.type.kind !== "message" || visited.has(field.type)) continue;
      visited.add(field.type);
      queue.push({ message: field.type, path: [...path, field] });
    }
  }
  return paths;
}

const getLastField = (path: Field[]): Field => path[path.length - 1];

/** Returns the path to the list or map in `markedFields`, else to the first list of messages, else to the first list. */
export function findMainList(root: MessageType, markedFields: Field[] = []): Field[] {
  const paths = findCollectionPaths(root);
  if (markedFields.length === 0) {
    const lists = paths.filter((path) => getLastField(path).shape === "list" && getLastField(path).main !== false);
    return lists.find((path) => getLastField(path).type.kind === "message") ?? lists[0] ?? [];
  }
  const markedPath = paths.find((path) => getLastField(path) === markedFields[0]);
  if (markedPath && markedFields.length === 1) return markedPath;
  const names = markedFields.map((field) => field.name).join(", ");
  throw createSchemaError(
    `(wireshift.main) belongs on one repeated field or map that is not inside a list or map; it is on: ${names}`,
  );
}
