// A body that exercises the reader's common code paths. Compiling those takes several times as long as decoding a
// small response, so `load` decodes this while it waits for the server.

import { computeChecksum, GROUP_HEADER_BYTES, SIGNATURE } from "../../formats/columns/layout.ts";

const DIRECTORY_CAPACITY = 1024;
const INTEGER_BYTES = 5;

/** The first column's data is spaces, and all other data is zeros. */
export function createSampleBody(rowCount: number): Uint8Array<ArrayBuffer> {
  const directory = JSON.stringify([
    [
      ["int", rowCount, INTEGER_BYTES * rowCount, 0, -1, 0],
      ["int", rowCount, rowCount, 0, 1],
      ["int", rowCount, 0, 1, 1],
      ["decimal", rowCount, 0, 0, 1, 1],
      ["pattern", rowCount, 0, [[0, ["01", "01"]]]],
      ["text", rowCount, rowCount - 1, "\0"],
      ["dict", rowCount, 0, 0, 4, 1],
      ["same", rowCount, 0, 0],
      ["mixed", rowCount, 0, 1, [6]],
      ["row", rowCount, 0, [3, 7]],
      ["list", rowCount, 0, 2, 9],
      ["record", rowCount, 0, [..."abcde"], [0, 1, 5, 8, 10], [[0, 1, 2, 3, 4]], 1],
    ],
    [["open", []], ["add", 11], ["close"], ["close"]],
  ]);
  const bytes = new Uint8Array(DIRECTORY_CAPACITY + 8 * rowCount);
  const words = new Int32Array(bytes.buffer);
  bytes.set(new TextEncoder().encode(directory + " ".repeat(INTEGER_BYTES * rowCount)), GROUP_HEADER_BYTES);
  words.set([SIGNATURE, 0, directory.length, bytes.length - GROUP_HEADER_BYTES - directory.length]);
  words[1] = computeChecksum(bytes.subarray(8), 0);
  return bytes;
}
