// Splits a body into groups as it arrives. A column is decoded as soon as its own bytes are received, so little work
// remains after the last byte. No group is yielded before its checksum is verified.

import { WireshiftError } from "../../errors.ts";
import {
  computeChecksum,
  type DirectoryEntry,
  GROUP_HEADER_BYTES,
  type Instruction,
  SIGNATURE,
  VERSION,
} from "../../formats/columns/layout.ts";
import { type Column, check, checkCount, decodeColumn } from "./column.ts";
import { DATA_GROWTH, DIRECTORY_GROWTH } from "./estimates.ts";
import { parseDirectory } from "./group.ts";
import { createArena } from "./memory.ts";
import { utf8 } from "./strings.ts";

/**
 * Returns a function that takes the body's chunks in order, and yields each group that a chunk completes.
 * With `isLazy`, a column is decoded on first use.
 */
export function createGroupReader(
  isComplete: () => boolean,
  maxBytes?: number,
  isLazy?: boolean,
): (chunk: Uint8Array) => Generator<[Column, Instruction[]]> {
  const memory = createArena(maxBytes);
  const dictionaries = new Map();
  const header = new Uint8Array(GROUP_HEADER_BYTES);
  const headerWords = new Uint32Array(header.buffer);
  let target: Uint8Array = header;
  let receivedBytes = 0;
  let sum = 0;
  let columns: Column[] | undefined;
  let instructions: Instruction[];
  let nextIndex = 0;
  /** Thrown only after the checksum has ruled out corruption as its cause. */
  let deferredError: unknown;

  function decodeReceivedColumns(): void {
    const directoryBytes = headerWords[2];
    if (receivedBytes < directoryBytes) return;
    if (!columns) {
      const parsed = JSON.parse(utf8.decode(target.subarray(0, directoryBytes))) as [DirectoryEntry[], Instruction[]];
      columns = parseDirectory(parsed[0], target.subarray(directoryBytes), dictionaries, memory);
      instructions = parsed[1];
      nextIndex = 0;
    }
    for (; nextIndex < columns.length; nextIndex++) {
      const column = columns[nextIndex];
      // A group starts at offset 0 of its buffer.
      if (column.data.byteOffset + column.data.length > receivedBytes) return;
      // Later groups need every dictionary's entries, whichever columns of this group are used.
      if (!isLazy || column.kind === "dict") decodeColumn(column);
    }
  }

  return function* (chunk) {
    for (let offset = 0; offset < chunk.length;) {
      check(!isComplete(), "the end", "extra bytes");
      const slice = chunk.subarray(offset, offset + target.length - receivedBytes);
      const checksummedBytes = receivedBytes & -4;
      target.set(slice, receivedBytes);
      offset += slice.length;
      receivedBytes += slice.length;
      if (target === header) {
        if (receivedBytes < GROUP_HEADER_BYTES) break;
        check(headerWords[0] << 8 === SIGNATURE << 8, "WSC", "other bytes");
        if (header[3] !== VERSION)
          throw new WireshiftError("unsupported", `expected version ${VERSION}, found ${header[3]}`);
        memory.reserveBytes(DIRECTORY_GROWTH * headerWords[2] + DATA_GROWTH * headerWords[3]);
        sum = computeChecksum(header.subarray(8), sum);
        target = memory.allocateBytes(headerWords[2] + headerWords[3]);
        columns = undefined;
        receivedBytes = 0;
        continue;
      }
      sum = computeChecksum(target.subarray(checksummedBytes, receivedBytes), sum);
      const isGroupComplete = receivedBytes === target.length;
      if (isGroupComplete) {
        check(sum >>> 0 === headerWords[1], `checksum ${headerWords[1]}`, sum >>> 0);
        checkCount(receivedBytes % 4, 0, "unaligned bytes");
      }
      try {
        if (!deferredError) decodeReceivedColumns();
      } catch (error) {
        deferredError = error;
      }
      if (!isGroupComplete) break;
      if (deferredError) throw deferredError;
      target = header;
      receivedBytes = 0;
      yield [(columns as Column[]).at(-1) as Column, instructions];
      memory.reset(isComplete());
    }
  };
}
