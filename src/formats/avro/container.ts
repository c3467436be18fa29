// Avro's object container file, with the null codec, because the response is compressed as a whole.

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import type { RowSink } from "../../schema/rows.ts";
import type { Emit } from "../format.ts";
import { Tap } from "./tap.ts";
import type { Writers } from "./writers.ts";

/** A block ends once it reaches this many bytes or records. Avro's Java writer uses about the same. */
export const BLOCK_SIZE: number = 64 * 1024;

const MAGIC = Buffer.from("Obj\x01");
const SYNC_BYTES = 16;
const MAX_LONG_BYTES = 10;

/** Runs `write`, and repeats it in a larger buffer if it overflowed. */
function appendValue<T>(tap: Tap, write: (tap: Tap, value: T) => void, value: T): void {
  const start = tap.pos;
  write(tap, value);
  if (tap.pos <= tap.buf.length) return;
  const larger = Buffer.alloc(tap.pos + Math.min(tap.pos, BLOCK_SIZE));
  larger.set(tap.buf.subarray(0, start));
  tap.buf = larger;
  tap.pos = start;
  write(tap, value);
}

function writeMetadata(tap: Tap, metadata: [key: string, value: string][]): void {
  tap.writeLong(metadata.length);
  for (const text of metadata.flat()) tap.writeString(text);
  tap.writeLong(0);
}

/** The header ends with the sync marker, which is a hash of `schemaText` so that the output is deterministic. */
export function encodeFileHeader(schemaText: string): Uint8Array {
  const tap = new Tap(Buffer.alloc(0));
  appendValue(tap, writeMetadata, Object.entries({ "avro.schema": schemaText, "avro.codec": "null" }));
  const sync = createHash("sha256").update(schemaText).digest().subarray(0, SYNC_BYTES);
  return Buffer.concat([MAGIC, tap.buf.subarray(0, tap.pos), sync]);
}

export function createContainerEncoder(header: Uint8Array, writers: Writers, emit: Emit): RowSink {
  const syncMarker = header.subarray(-SYNC_BYTES);
  const tap = new Tap(Buffer.alloc(0));
  let recordCount = 0;

  function flushBlock(): void {
    const prefix = new Tap(Buffer.alloc(2 * MAX_LONG_BYTES));
    prefix.writeLong(recordCount);
    prefix.writeLong(tap.pos);
    emit(Buffer.concat([prefix.buf.subarray(0, prefix.pos), tap.buf.subarray(0, tap.pos), syncMarker]));
    // Releases a buffer that grew for one very large record.
    if (tap.buf.length > 4 * BLOCK_SIZE) tap.buf = Buffer.alloc(2 * BLOCK_SIZE);
    tap.pos = 0;
    recordCount = 0;
  }

  emit(new Uint8Array(header));
  return {
    writeItems(items) {
      for (const item of items) {
        appendValue(tap, writers.writeItem, item);
        if (++recordCount === BLOCK_SIZE || tap.pos >= BLOCK_SIZE) flushBlock();
      }
    },
    end(root) {
      if (writers.writeRoot) {
        appendValue(tap, writers.writeRoot, root);
        recordCount++;
      }
      if (recordCount > 0) flushBlock();
    },
  };
}
