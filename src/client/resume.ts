// Continues `onRecords` after a retry. It is downloaded in parallel with that request, and imports no value, since a
// module that it shared with the rest of the client would become an extra startup chunk.

import type { ChunkReader } from "./decoder.ts";
import type { EmittedArrays } from "./records.ts";

const replaceBigint = (_: string, value: unknown): unknown => (typeof value === "bigint" ? `${value}n` : value);

function findArray(document: unknown, path: string[]): unknown[] | undefined {
  const value = path.reduce((parent, key) => (parent as Record<string, unknown> | undefined)?.[key], document);
  return Array.isArray(value) ? value : undefined;
}

/**
 * Moves the records that were emitted from the truncated body, `chunks`, into the retry's `data`, and marks them as
 * emitted there. Throws if the two documents differ in one of them.
 */
export function resumeRecords(
  emitted: EmittedArrays,
  data: unknown,
  chunks: Uint8Array[],
  reader: ChunkReader<unknown>,
): void {
  // `onRecords` may have modified its records, so the originals are decoded again.
  const root = chunks.flatMap((chunk) => [...reader.write(chunk)])[0]?.open[0];
  for (const [records, [count, path]] of [...emitted]) {
    const array = findArray(data, path);
    const [expected, found] = [findArray(root, ["0", ...path]), array].map((items) =>
      JSON.stringify(items?.slice(0, count), replaceBigint),
    );
    if (!array || found !== expected)
      throw new Error(`the body is truncated, and the retry differs in the ${count} records given to onRecords`);
    for (let index = 0; index < count; index++) array[index] = records[index];
    emitted.set(array, [count, path]);
  }
}
