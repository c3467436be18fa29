// Encodes a document as a table without a schema, in two passes: the first infers the types, the second writes the rows.

import { constants, zstdCompressSync, zstdDecompressSync } from "node:zlib";
import { checkBufferedSize, type Emit, type TableEncoding } from "../formats/format.ts";
import { DocumentSink } from "../formats/table/document-sink.ts";
import { inferTable } from "../formats/table/from-document.ts";
import { createValidatingSink } from "../json/exact.ts";
import { JsonReader } from "../json/reader.ts";
import type { JsonSink } from "../json/value.ts";
import { INFERENCE } from "../limits.ts";
import { type Chunks, toBlocks } from "../runtime/chunks.ts";
import { createShapeSink } from "../schema/infer/collect.ts";
import { Shape } from "../schema/infer/shape.ts";

const FASTEST_ZSTD = { params: { [constants.ZSTD_c_compressionLevel]: 1 } };

export interface SecondPass {
  /** The whole document again. */
  json: Chunks;
  createSink(emit: Emit): JsonSink;
}

/** Reads `json` up to the `INFERENCE` limits, in blocks of one size, so that the types do not depend on its chunks. */
export async function inferTableTypes(json: Chunks, formatName: string, encoding: TableEncoding): Promise<SecondPass> {
  const root = new Shape();
  const reader = new JsonReader(createShapeSink(root));
  const blocks = toBlocks(json);
  const plainBlocks: Uint8Array[] = [];
  const compressedBlocks: Uint8Array[] = [];
  try {
    let next = await blocks.next();
    for (let jsonBytes = 0, storedBytes = 0; !next.done; next = await blocks.next()) {
      const block = next.value;
      reader.write(block);
      jsonBytes += block.length;
      const isPlain = jsonBytes <= INFERENCE.plainBytes;
      // The copy drops the unused part of zlib's buffer.
      const stored = new Uint8Array(isPlain ? block : zstdCompressSync(block, FASTEST_ZSTD));
      (isPlain ? plainBlocks : compressedBlocks).push(stored);
      storedBytes += stored.length;
      if (jsonBytes > INFERENCE.jsonBytes || storedBytes > INFERENCE.storedBytes) break;
    }
    if (next.done) reader.end();
    const table = inferTable(root);
    async function* replayBlocks(): AsyncGenerator<Uint8Array> {
      await using remainingBlocks = blocks;
      for (let block = plainBlocks.shift(); block; block = plainBlocks.shift()) yield block;
      for (let block = compressedBlocks.shift(); block; block = compressedBlocks.shift())
        yield zstdDecompressSync(block);
      yield* remainingBlocks;
    }
    function createSink(emit: Emit): JsonSink {
      let outputBytes = 0;
      const sink = encoding.createEncoder(table, (bytes) => {
        outputBytes += bytes.length;
        checkBufferedSize(`${formatName} without a schema`, outputBytes);
        emit(bytes);
      });
      return createValidatingSink(new DocumentSink(table, sink));
    }
    return { json: replayBlocks(), createSink };
  } catch (error) {
    await blocks.return(undefined);
    throw error;
  }
}
