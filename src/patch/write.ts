// A patch is a document in the columns format: an array of its head, as JSON text, followed by its columns.

import { Buffer } from "node:buffer";
import { ColumnsEncoder } from "../formats/columns/index.ts";
import type { JsonObject, JsonSink, JsonValue } from "../json/value.ts";
import { isContainer } from "../json/value.ts";
import type { Head } from "./layout.ts";
import { BYTES_PER_VALUE, estimateRetainedBytes, getKeys, type Work } from "./values.ts";

/** The estimated heap size of the values that are encoded as one group. */
const GROUP_HEAP_BYTES = 768 * 1024;
/** Columns up to this heap size share a group and are encoded as one column, which suits only short ones. */
const MAX_SHARED_COLUMN_BYTES = 1024;
/** Each level measures its descendants again, so deeper containers are written whole. */
const MAX_OPENED_DEPTH = 8;

/** Writes `container` to `sink` in batches, and opens each member whose heap size exceeds `maxInlineBytes`. */
function* writeContainer(
  sink: JsonSink,
  container: object,
  maxInlineBytes: number,
  step?: string | number,
  depth = 0,
): Work {
  const keys = Array.isArray(container) ? undefined : getKeys(container);
  const values = (keys?.map((key) => (container as JsonObject)[key]) ?? container) as JsonValue[];
  let [offset, heapBytes] = [0, 0];
  function* writeBatch(end: number): Work {
    const items = values.slice(offset, end);
    const members = keys ? Object.fromEntries(items.map((item, index) => [keys[offset + index], item])) : items;
    if (end > offset)
      sink.batch({ members, offset, count: end - offset, heapBytes, textBytes: 0, needsValidation: false });
    yield heapBytes / BYTES_PER_VALUE;
    [offset, heapBytes] = [end, 0];
  }
  sink.open(keys ? "object" : "list", step);
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    const bytes = estimateRetainedBytes(value);
    if (bytes > maxInlineBytes && isContainer(value) && depth < MAX_OPENED_DEPTH) {
      yield* writeBatch(index);
      yield* writeContainer(sink, value, GROUP_HEAP_BYTES, keys?.[index] ?? index, depth + 1);
      offset++;
    } else {
      heapBytes += bytes;
      if (heapBytes > GROUP_HEAP_BYTES) yield* writeBatch(index + 1);
    }
  }
  yield* writeBatch(values.length);
  sink.close();
}

export function* writePatch(head: Head, columns: unknown[][]): Work<Uint8Array> {
  const chunks: Uint8Array[] = [];
  // With a group size of one byte, each batch starts a group.
  const encoder = new ColumnsEncoder((bytes) => chunks.push(bytes), 1);
  yield* writeContainer(encoder, [JSON.stringify(head), ...columns], MAX_SHARED_COLUMN_BYTES);
  encoder.end();
  return Buffer.concat(chunks);
}
