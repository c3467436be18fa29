// The memory limit for decoding one body, and the scratch buffer that its groups reuse.

import { WireshiftError } from "../../errors.ts";
import { DEFAULT_MAX_BYTES, MAX_SPARE_BYTES } from "./estimates.ts";

/** The previous body's pool, reused unless it has been garbage-collected. */
let cachedPool: WeakRef<ArrayBuffer> | undefined;

export interface Arena {
  /** Call it before allocating. Throws if the total exceeds `maxBytes`. */
  reserveBytes(bytes: number): void;
  /** Zeroed, and valid until `reset`. A separate buffer for each column would take longer to allocate than to fill. */
  allocateDoubles(count: number): Float64Array;
  /** Not zeroed, so a length that a body declares but never sends commits no memory. */
  allocateBytes(count: number): Uint8Array;
  /** Frees every allocation for the next group, or with `isLastGroup` for the next body. */
  reset(isLastGroup: boolean): void;
}

export function createArena(maxBytes: number = DEFAULT_MAX_BYTES): Arena {
  let pool = cachedPool?.deref() ?? new ArrayBuffer(0);
  cachedPool = undefined;
  let reservedBytes = 0;
  let offset = 0;

  function allocateBytes(count: number): Uint8Array {
    // Doubles must start at a multiple of 8.
    const size = count + (-count & 7);
    if (offset + size > pool.byteLength) {
      pool = new ArrayBuffer(size + Math.min(2 * pool.byteLength, MAX_SPARE_BYTES));
      offset = 0;
    }
    offset += size;
    return new Uint8Array(pool, offset - size, count);
  }

  return {
    reserveBytes(bytes) {
      reservedBytes += bytes;
      if (!(reservedBytes <= maxBytes))
        throw new WireshiftError("too-large", `the estimated memory exceeds maxBytes, ${maxBytes}`);
    },
    allocateDoubles(count) {
      const { byteOffset } = allocateBytes(8 * count);
      return new Float64Array(pool, byteOffset, count).fill(0);
    },
    allocateBytes,
    reset(isLastGroup) {
      offset = 0;
      if (isLastGroup) cachedPool = new WeakRef(pool);
    },
  };
}
