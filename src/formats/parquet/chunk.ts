// Selects the encoding of one column chunk, and writes it.

import { constants, zstdCompressSync } from "node:zlib";
import { ByteWriter } from "hyparquet-writer/src/bytewriter.js";
import { writeColumn } from "hyparquet-writer/src/column.js";
import { getMaxUtf8Bytes, writeUtf8 } from "../utf8.ts";
import type { Leaf } from "./columns.ts";

type ColumnOptions = Parameters<typeof writeColumn>[0]["column"];
type Encoding = ColumnOptions["encoding"];
type ColumnChunk = ReturnType<typeof writeColumn>["chunk"];

const PAGE_BYTES = 1024 * 1024;
/** Longer strings are truncated in the statistics. This length keeps an ISO 8601 time whole. */
export const STATISTICS_BYTES = 32;
const ZSTD_OPTIONS = { params: { [constants.ZSTD_c_compressionLevel]: 9 } };
const compressors = { ZSTD: (bytes: Uint8Array) => zstdCompressSync(bytes, ZSTD_OPTIONS) };
/** The encodings of a column without a dictionary are compared on this many values. */
const SAMPLE_SIZE = 1024;
/** With fewer values, the header of a delta encoding costs more than it saves. */
const MIN_SAMPLE_SIZE = 16;
/** Older readers accept BYTE_STREAM_SPLIT only for floats. */
const CANDIDATE_ENCODINGS: Partial<Record<string, Encoding[]>> = {
  INT32: ["PLAIN", "DELTA_BINARY_PACKED"],
  INT64: ["PLAIN", "DELTA_BINARY_PACKED"],
  FLOAT: ["PLAIN", "BYTE_STREAM_SPLIT"],
  DOUBLE: ["PLAIN", "BYTE_STREAM_SPLIT"],
  BYTE_ARRAY: ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
};

/** Whether at most half of `values` are distinct. */
function isRepetitive(values: unknown[]): boolean {
  const distinct = new Set();
  for (let index = 0; index < values.length; index++) {
    // The library's dictionary would merge -0 with 0.
    if (2 * distinct.add(values[index]).size > values.length || Object.is(values[index], -0)) return false;
  }
  return values.length > 0;
}

const omitNulls = (values: unknown[]): unknown[] =>
  values.includes(undefined) ? values.filter((value) => value !== undefined) : values;

/** Returns the encoding in which the first of `values` compress best. */
function selectEncoding(column: ColumnOptions, values: unknown[]): Encoding {
  const candidates = values.length > MIN_SAMPLE_SIZE && CANDIDATE_ENCODINGS[column.element.type ?? ""];
  if (!candidates) return column.element.type === "BOOLEAN" ? undefined : "PLAIN";
  const pageData = {
    values: values.slice(0, SAMPLE_SIZE),
    definitionLevels: [],
    repetitionLevels: [],
    maxDefinitionLevel: 0,
  };
  const [first, second] = candidates.map((encoding) => {
    const writer = new ByteWriter();
    writeColumn({ writer, column: { ...column, schemaPath: [], stats: false, encoding }, pageData });
    return writer.offset;
  });
  return candidates[first <= second ? 0 : 1];
}

/** Encodes the strings into one buffer. The library would call `TextEncoder#encode` for each, which is far slower. */
function encodeStrings(texts: (string | undefined)[]): (Uint8Array | undefined)[] {
  const bytes = new Uint8Array(texts.reduce((sum, text) => sum + getMaxUtf8Bytes(text ?? ""), 0));
  const { buffer } = bytes;
  let end = 0;
  return texts.map((text) => {
    if (text === undefined) return undefined;
    const start = end;
    end += writeUtf8(text, bytes, start);
    return new Uint8Array(buffer, start, end - start);
  });
}

/** Writes the values of `leaf` to `writer`, and empties `leaf`. */
export function writeChunk(writer: ByteWriter, leaf: Leaf): ColumnChunk {
  const { path, maxDefinitionLevel, definitionLevels, repetitionLevels } = leaf;
  let element = path[path.length - 1];
  let values: unknown[] = leaf.values;
  Object.assign(leaf, { values: [], definitionLevels: [], repetitionLevels: [] });
  const isJson = element.converted_type === "JSON";
  // The library would serialize JSON text a second time.
  if (isJson) element = { ...element, converted_type: "UTF8" };
  const hasDictionary = element.type !== "BOOLEAN" && isRepetitive(omitNulls(values));
  if (element.type === "INT64") values = values.map((value) => (value === undefined ? value : BigInt(value as number)));
  else if (element.converted_type === "UTF8" && !hasDictionary) values = encodeStrings(values as string[]);
  const column: ColumnOptions = {
    columnName: element.name,
    element,
    schemaPath: path,
    codec: "ZSTD",
    compressors,
    stats: !isJson,
    pageSize: PAGE_BYTES,
    columnIndex: false,
    offsetIndex: false,
  };
  column.encoding = hasDictionary ? "RLE_DICTIONARY" : selectEncoding(column, omitNulls(values));
  const pageData = { values, definitionLevels, repetitionLevels, maxDefinitionLevel };
  const { chunk } = writeColumn({ writer, column, pageData });
  const { statistics, ...metadata } = chunk.meta_data as NonNullable<ColumnChunk["meta_data"]>;
  // Until the footer is written, a view would retain the whole column.
  for (const bound of ["min_value", "max_value"] as const) {
    const value = statistics?.[bound];
    if (statistics && value instanceof Uint8Array) statistics[bound] = value.slice(0, 2 * STATISTICS_BYTES);
  }
  return { ...chunk, meta_data: { ...metadata, statistics, encoding_stats: undefined } };
}
