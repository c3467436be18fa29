// Measures JSON under a CDN's compression. It runs in the Worker because browsers cannot compress with brotli or zstd.

import { estimateCompressorBytes, measureCompressedLength } from "../compression/codings.ts";
import { CDN_SETTINGS } from "../compression/policy.ts";
import { WireshiftError } from "../errors.ts";
import { BLOCK_BYTES, MAX_CDN_SAMPLE_BYTES } from "../limits.ts";
import type { Lease } from "../memory/budget.ts";
import { type Chunks, toBlocks, yieldPeriodically } from "../runtime/chunks.ts";
import type { CdnSize } from "./listing.ts";

export async function measureCdnSize(json: Chunks, lease: Lease): Promise<CdnSize> {
  function reserveBytes(bytes: number): void {
    if (!lease.tryGrow(bytes)) throw new WireshiftError("busy", `the memory budget cannot reserve ${bytes} bytes`);
  }
  try {
    const blocks: Uint8Array[] = [];
    let size = 0;
    for await (const block of toBlocks(json)) {
      size += block.length;
      if (size > MAX_CDN_SAMPLE_BYTES)
        throw new WireshiftError("request-too-large", `the request body exceeds ${MAX_CDN_SAMPLE_BYTES} bytes`);
      reserveBytes(size);
      blocks.push(block.slice());
    }
    let best: CdnSize = { coding: "identity", bytes: size };
    for (const coding of ["gzip", "br", "zstd"] as const) {
      reserveBytes(size + estimateCompressorBytes(coding, CDN_SETTINGS[coding], size));
      const bytes = await measureCompressedLength(
        yieldPeriodically(blocks, BLOCK_BYTES),
        coding,
        CDN_SETTINGS[coding],
        { size },
      );
      if (bytes < best.bytes) best = { coding, bytes };
    }
    return best;
  } finally {
    lease.setBytes(0);
  }
}
