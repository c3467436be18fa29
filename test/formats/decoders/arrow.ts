import * as flechette from "@uwdata/flechette";
import * as apache from "apache-arrow";
import { rebuildFromTable } from "./rebuild.ts";

/** `read(bytes)` returns a table's rows, its schema's metadata and its last batch's metadata. */
const createDecoder = (read) => (bytes, source) => {
  const { rows, metadata, last } = read(bytes);
  const envelope = last?.get("wireshift:envelope");
  return rebuildFromTable(source, {
    rows,
    metadata,
    envelope: envelope && read(Buffer.from(envelope, "base64")).rows[0],
  });
};

export const decodeWithFlechette = createDecoder((bytes) => {
  const table = flechette.tableFromIPC(new Uint8Array(bytes), { useBigInt: true, useBigIntTimestamp: true });
  return { rows: table.toArray(), metadata: table.schema.metadata ?? new Map(), last: table.batchMetadata?.at(-1) };
});

const createRange = (start, end) => Array.from({ length: end - start }, (_, index) => start + index);
const { DataType } = apache;
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/** Walks the decoded arrays, because apache-arrow's getters round timestamps, drop a leading BOM and return proxies. */
function readCell(data, index) {
  const { type, children, valueOffsets, values } = data;
  if (!data.getValid(index)) return null;
  if (DataType.isDictionary(type)) return readCell(data.dictionary.data[0], values[index]);
  if (DataType.isTimestamp(type)) return values[index];
  if (DataType.isUtf8(type)) return utf8.decode(values.subarray(valueOffsets[index], valueOffsets[index + 1]));
  if (DataType.isStruct(type)) {
    return Object.fromEntries(type.children.map(({ name }, position) => [name, readCell(children[position], index)]));
  }
  if (!DataType.isList(type) && !DataType.isMap(type)) return apache.makeVector(data).get(index);
  const items = createRange(valueOffsets[index], valueOffsets[index + 1]).map((position) =>
    readCell(children[0], position),
  );
  return DataType.isMap(type) ? items.map(({ key, value }) => [key, value]) : items;
}

export const decodeWithApache = createDecoder((bytes) => {
  const batches = apache.RecordBatchReader.from(new Uint8Array(bytes)).readAll();
  const rows = batches.flatMap((batch) => createRange(0, batch.numRows).map((index) => readCell(batch.data, index)));
  return { rows, metadata: batches[0].schema.metadata, last: batches.at(-1).metadata };
});
