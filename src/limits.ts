// Every stated limit. docs/configuration.md lists them for users; change both together.

const KiB = 1024;
const MiB = 1024 * KiB;

/** Bodies are read, stored and sent in blocks of this size. */
export const BLOCK_BYTES: number = 256 * KiB;
/** JSON text given to one `JSON.parse`. Small enough that a batch's objects die in V8's young generation. */
export const BATCH_BYTES: number = 64 * KiB;
/** Nesting depth of arrays and objects. Protobuf's reference decoders stop at 100 too. */
export const MAX_DEPTH = 100;
/** Keys of the large objects that MessagePack or CBOR has open at one time, or of a main map. Each takes eight bytes. */
export const MAX_OPEN_KEYS = 4_000_000;
/** JSON text of one string, or, for a typed format, of one record or of all that is outside the main list. */
export const MAX_RECORD_BYTES: number = 20 * MiB;
/** The same parts once parsed, as estimated heap. Millions of tiny arrays take ten times the size of their text. */
export const MAX_RECORD_HEAP_BYTES: number = 48 * MiB;
/** Encoded bytes kept by a format that must know a count or an offset before its first byte. */
export const MAX_BUFFERED_OUTPUT_BYTES: number = 40 * MiB;
/**
 * Without a schema, Arrow's and Parquet's types follow the first `jsonBytes` of a document. That part is kept for a second
 * pass, compressed after `plainBytes`, and it ends early if it takes more than `storedBytes`.
 */
export const INFERENCE = { jsonBytes: 64 * MiB, plainBytes: 4 * MiB, storedBytes: 24 * MiB };
/** A request's body in MessagePack, CBOR or protobuf, and the JSON that it becomes. Both are held whole. */
export const MAX_REQUEST_BYTES: number = 8 * MiB;
export const MAX_REQUEST_JSON_BYTES: number = 32 * MiB;
/** Keys of one map in such a body, or separate byte ranges that the fields of a protobuf message are spread over. */
export const MAX_REQUEST_KEYS = 500_000;
/** Fields visited to convert a protobuf body, including absent ones. About half a second of CPU time. */
export const MAX_REQUEST_FIELDS = 50_000_000;
/** The body of a read, such as a search by POST, and the tokens of its GraphQL documents. Past either it is a write. */
export const MAX_READ_BODY_BYTES: number = 128 * KiB;
export const MAX_GRAPHQL_TOKENS = 20_000;
/** A decoded origin body, unless the route sets `maxBodyBytes`. The Cache API stores no larger entry. */
export const MAX_BODY_BYTES: number = 512 * MiB;
/** The decoded body of a warmed URL. */
export const MAX_WARM_BYTES: number = 64 * MiB;
/** The paths that one route's `warm` function may return, and their text in all, which travels with the journal. */
export const MAX_WARM_PATHS = 500;
export const MAX_WARM_LIST_BYTES: number = 64 * KiB;
/** A body or an output up to this size is buffered until it is known to be valid. A larger one streams. */
export const MAX_BUFFERED_BODY_BYTES: number = 20 * MiB;

/** The estimated heap of the differences between two versions, and their column count. Over either, no patch is built. */
export const MAX_PATCH_HEAP_BYTES: number = 24 * MiB;
export const MAX_PATCH_COLUMNS = 4096;

/** How long a JSON response is buffered before it starts to stream. A complete one gets a length and a stable ETag. */
export const STREAM_AFTER_MS = 20;
/** The same delay when a stale-if-error fallback exists, which replaces a body that fails within this time. */
export const STREAM_WITH_FALLBACK_AFTER_MS = 2000;

/** Up to this JSON size, a client that accepts columns and JSON gets whichever measures smaller. */
export const COMPARE_BYTES: number = 64 * KiB;
/** Above that, only the first group is compared. If it spans more JSON than this, columns are sent without a comparison. */
export const MAX_COMPARED_PREFIX_BYTES: number = 2 * MiB;
/** The total input that one refresh compresses with brotli 10, and the size up to which any format qualifies, not only columns. */
export const DENSEST_BYTES: number = 2.5 * MiB;
export const DENSEST_ANY_BYTES: number = 64 * KiB;
/** The estimated CPU time that an isolate spends on recompressing stored entries: as a share of elapsed time, and at once. */
export const RECOMPRESSION = { cpuShare: 0.1, burstMs: 5000 };

/** The JSON that the inspector may send to be compressed as a CDN would. It scales up the result for a larger response. */
export const MAX_CDN_SAMPLE_BYTES: number = 8 * MiB;

/** The entries that an isolate keeps in memory. See cache/memory-cache.ts. */
export const MEMORY_CACHE = { entryBytes: 256 * KiB, totalBytes: 4 * MiB };

/** The vendor media types for which one isolate stores entries of one URL. */
export const MAX_VENDOR_TYPES = 16;

/** The purge journal. See purge/journal.ts. */
export const JOURNAL = {
  entries: 1000,
  /** Journal age, in ms, at which an isolate refreshes its copy. */
  refreshAfterMs: 4000,
  /** Maximum journal age, in ms, at which cache entries are still served. */
  maxAgeMs: 9000,
};

/** How the requests of one isolate share memory. See memory/budget.ts. */
export const MEMORY = {
  /** The memory that is optional: bodies that could stream, and builds that could use less. */
  pool: 48 * MiB,
  /** A body up to this size is small. With the pool full, `permits` requests at a time may buffer small bodies. */
  smallBodyBytes: 1024 * KiB,
  permits: 10,
  /** The total of small bodies beyond the pool, while slow peers have every permit. */
  stalledPermits: 16 * MiB,
  /** The total of all leases past which work that cannot stream waits. */
  ceiling: 40 * MiB,
  /** The total of the leases without a permit past which no more responses start to stream. */
  total: 56 * MiB,
  /** The total for WarmStore builds, for cron's fetches, and for fetches that clients wait for. A larger build runs alone. */
  warm: 24 * MiB,
  /** The buffers of one WarmStore fetch. */
  warmFetch: 3 * BLOCK_BYTES,
  /** With more leases than this open, bodies are read in smaller chunks. */
  lowLoadLeaseCount: 24,
};
/** Responses that may stream at once with the pool full. */
export const MAX_STREAMS = 128;
/** A small body stops waiting for a permit when none was granted for `stallMs`, or after `timeoutMs` in all. */
export const SMALL_QUEUE = { stallMs: 800, timeoutMs: 10_000 };
/** What work that cannot stream reserves at a time, while the size of its input is unknown. */
export const RESERVE_STEP_BYTES: number = 8 * MiB;
/** Work that cannot stream is refused when no reservation was granted for this long. */
export const RESERVE_STALL_MS = 2000;

/** Deltas and patches that may wait for the one being built in an isolate, and for how long. */
export const DELTA_QUEUE = { length: 16, waitMs: 2000 };
/** Earlier versions that are kept: by a WarmStore for each format, and at the edge for each URL and partition. */
export const MAX_HISTORY_SECONDS: number = 48 * 3600;
export const MAX_HISTORY_BYTES: number = 512 * MiB;
export const MAX_HISTORY_VERSIONS = 2000;
