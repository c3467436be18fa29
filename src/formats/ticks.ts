// Timestamps and durations as one 64-bit count of ticks, which is how Avro and Arrow represent time.

import { createEncodingError } from "../schema/encoding-error.ts";
import type { Field, Row } from "../schema/model.ts";

export type ToTicks = (field: Field, time: Row) => number | bigint;

/** Returns a number if that is exact and otherwise a bigint, like any conformed 64-bit integer. */
function toTicks(seconds: number, ticksPerSecond: number, fractionTicks: number): number | bigint {
  const wholeTicks = seconds * ticksPerSecond;
  const isExact = Math.abs(wholeTicks) < Number.MAX_SAFE_INTEGER - ticksPerSecond;
  return isExact ? wholeTicks + fractionTicks : BigInt(seconds) * BigInt(ticksPerSecond) + BigInt(fractionTicks);
}

/** Microseconds cover the whole range of a Timestamp. Nanoseconds would not reach year 1, Go's zero time. */
export function toEpochMicros(field: Field, timestamp: Row): number | bigint {
  const nanos = timestamp[1] as number;
  if (nanos % 1000 !== 0)
    throw createEncodingError(field, timestamp, "a time in whole microseconds", "a higher precision");
  return toTicks(timestamp[0] as number, 1e6, nanos / 1000);
}

export function toDurationNanos(field: Field, duration: Row): number | bigint {
  const nanos = toTicks(duration[0] as number, 1e9, duration[1] as number);
  if (typeof nanos === "bigint" && BigInt.asIntN(64, nanos) !== nanos) {
    throw createEncodingError(field, duration, "a duration of at most 292 years", "a longer duration");
  }
  return nanos;
}
