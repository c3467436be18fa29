// An Arrow IPC stream whose table is the main list. docs/layouts.md specifies the `wireshift:` metadata keys.

import { Buffer } from "node:buffer";
import { Column, type StructType, Table, tableToIPC } from "@uwdata/flechette";
import { mismatch } from "../../errors.ts";
import type { Emit, TypedFormat } from "../format.ts";
import { defineTableFormat } from "../table/from-schema.ts";
import type { Envelope, TableSink, Table as TableType } from "../table/table.ts";
import { MemoryUsage, RECORD_BATCH_BYTES } from "./buffers.ts";
import type { Builder } from "./builders.ts";
import { createRowBuilder } from "./columns.ts";

/** The envelope is copied several times before it becomes metadata. */
export const MAX_ENVELOPE_BYTES: number = 4 * 1024 * 1024;

/** A continuation marker and a length. With a length of zero it ends the stream. */
const PREFIX_BYTES = 8;

type Metadata = Map<string, string>;

/** The table of an envelope that has no schema. */
const JSON_TABLE: TableType = {
  columns: [{ name: "value", nullable: true, type: { kind: "json" } }],
  metadata: new Map([["wireshift:value", "value"]]),
};

/** Serializes the rows in the struct builder `rows` as a complete stream of one record batch. */
function serializeStream(rows: Builder, metadata?: Metadata, batchMetadata?: Metadata): Buffer {
  const { type, children } = rows.flush();
  const columns = children.map((child) => new Column([child]));
  const table = new Table({ fields: (type as StructType).children, metadata }, columns);
  return Buffer.from((tableToIPC(table, { batchMetadata: [batchMetadata] }) as Uint8Array).buffer as ArrayBuffer);
}

/** Returns the metadata that carries `envelope`: an Arrow stream of one row. */
export function encodeEnvelope(envelope: Envelope | undefined): Metadata | undefined {
  if (envelope === undefined) return undefined;
  const { table, row } = typeof envelope === "string" ? { table: JSON_TABLE, row: [envelope] } : envelope;
  const rows = createRowBuilder(new MemoryUsage(), table.columns);
  rows.push(row);
  const stream = serializeStream(rows, table.metadata.size > 0 ? table.metadata : undefined);
  if (stream.length > MAX_ENVELOPE_BYTES) {
    const remedy = "mark the one large list or map with (wireshift.main), or request another format";
    throw mismatch(`at most ${MAX_ENVELOPE_BYTES} bytes outside the main list as Arrow or Parquet`, `more (${remedy})`);
  }
  return new Map([["wireshift:envelope", stream.toString("base64")]]);
}

function createEncoder({ columns, metadata }: TableType, emit: Emit): TableSink {
  const usage = new MemoryUsage();
  const rows = createRowBuilder(usage, columns);
  let isSchemaWritten = false;

  /** A stream has one schema message, so it is removed from every batch after the first. */
  function flushBatch(batchMetadata?: Metadata): Uint8Array {
    const stream = serializeStream(rows, metadata, batchMetadata);
    const start = isSchemaWritten ? PREFIX_BYTES + stream.readInt32LE(4) : 0;
    isSchemaWritten = true;
    usage.bytes = 0;
    return stream.subarray(start);
  }

  return {
    writeRow(row) {
      if (usage.bytes >= RECORD_BATCH_BYTES) emit(flushBatch().subarray(0, -PREFIX_BYTES));
      rows.push(row);
      usage.bytes++; // rows of empty messages have no bytes, but their batches must still end
    },
    end: (envelope) => emit(flushBatch(encodeEnvelope(envelope))),
  };
}

export const arrow: TypedFormat = {
  name: "arrow",
  mediaTypes: ["application/vnd.apache.arrow.stream"],
  ...defineTableFormat({ bufferBytes: 2 * RECORD_BATCH_BYTES, createEncoder }),
};
