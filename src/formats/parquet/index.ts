// A Parquet file whose table is the main list. docs/layouts.md specifies the types and the `wireshift:` metadata keys.

import { ByteWriter } from "hyparquet-writer/src/bytewriter.js";
import { ParquetWriter } from "hyparquet-writer/src/parquet-writer.js";
import { mismatch } from "../../errors.ts";
import { encodeEnvelope } from "../arrow/index.ts";
import type { Emit, TypedFormat } from "../format.ts";
import { defineTableFormat } from "../table/from-schema.ts";
import type { Table, TableSink } from "../table/table.ts";
import { STATISTICS_BYTES, writeChunk } from "./chunk.ts";
import { RowGroupBuffer } from "./columns.ts";

/** A row group ends at this estimated heap size or at this row count. A reader skips whole row groups. */
const ROW_GROUP_BYTES = 8 * 1024 * 1024;
export const ROW_GROUP_ROWS = 32_768;
/** A null takes as much heap as a value, so a small JSON record can become a very large row. */
const MAX_ROW_GROUP_BYTES = 4 * ROW_GROUP_BYTES;
/** The footer describes every column chunk, and each description stays in memory until the end. */
const MAX_CHUNKS = 32_768;

function createEncoder({ columns, metadata }: Table, emit: Emit): TableSink {
  const buffer = new RowGroupBuffer(columns, MAX_ROW_GROUP_BYTES);
  const writer = new ByteWriter();
  const file = new ParquetWriter({ writer, schema: buffer.schema, statisticsTruncateLength: STATISTICS_BYTES });
  let rowCount = 0;

  function flushBytes(): void {
    emit(writer.getBytes().slice());
    writer.index = 0;
  }

  function writeRowGroup(): void {
    if ((file.row_groups.length + 1) * buffer.leaves.length > MAX_CHUNKS)
      throw mismatch(`at most ${MAX_CHUNKS} column chunks as Parquet`, "more (request a view with fewer columns)");
    const chunks = buffer.leaves.map((leaf) => writeChunk(writer, leaf));
    const plainBytes = chunks.reduce((sum, chunk) => sum + (chunk.meta_data?.total_uncompressed_size ?? 0n), 0n);
    file.row_groups.push({ columns: chunks, total_byte_size: plainBytes, num_rows: BigInt(rowCount) });
    file.num_rows += BigInt(rowCount);
    rowCount = 0;
    buffer.heapBytes = 0;
    flushBytes();
  }

  return {
    writeRow(row) {
      buffer.writeRow(row);
      if (++rowCount === ROW_GROUP_ROWS || buffer.heapBytes >= ROW_GROUP_BYTES) writeRowGroup();
    },
    end(envelope) {
      if (rowCount > 0) writeRowGroup();
      const rest = typeof envelope === "string" ? [["wireshift:json", envelope]] : (encodeEnvelope(envelope) ?? []);
      file.kvMetadata = [...metadata, ...rest].map(([key, value]) => ({ key, value }));
      file.finish();
      flushBytes();
    },
  };
}

export const parquet: TypedFormat = {
  name: "parquet",
  mediaTypes: ["application/vnd.apache.parquet"],
  isPrecompressed: true,
  // A row group, and the copies of one column that the library makes to write it.
  ...defineTableFormat({ bufferBytes: 1.5 * ROW_GROUP_BYTES, createEncoder }),
};
