// Writers for the values that BebopView's own methods write slowly or inexactly.

import type { BebopView } from "bebop";
import { createEncodingError } from "../../schema/encoding-error.ts";
import type { Field, Type } from "../../schema/model.ts";
import type { SecondsAndNanos } from "../../schema/time.ts";
import { getHigh32, getLow32 } from "../fixed-width.ts";
import type { ValueCheck } from "../format.ts";
import { encodeUtf8, SHORT_STRING_LENGTH } from "../utf8.ts";
import { createUuidCheck, UUID_BYTES, writeUuid } from "../uuid.ts";

const EPOCH_OFFSET_SECONDS = 62_135_596_800;
const NANOS_PER_TICK = 100;
const TICKS_PER_SECOND = 10_000_000;

export const isDate = (type: Type): boolean => type.kind === "message" && type.wellKnown === "Timestamp";

export function writeInt64(view: BebopView, value: number | bigint): void {
  view.writeInt32(getLow32(value));
  view.writeInt32(getHigh32(value));
}

export function writeText(view: BebopView, text: string): void {
  if (text.length < SHORT_STRING_LENGTH) view.writeString(text);
  else view.writeBytes(encodeUtf8(text));
}

function getFractionTicks(field: Field, time: SecondsAndNanos): number {
  if (time[1] % NANOS_PER_TICK !== 0)
    throw createEncodingError(field, time, "a time in Bebop's ticks of 100 ns", "a higher precision");
  return time[1] / NANOS_PER_TICK;
}

export const createValueCheck = (field: Field): ValueCheck | undefined =>
  isDate(field.type) ? (time: SecondsAndNanos) => getFractionTicks(field, time) : createUuidCheck(field);

/** Writes ticks since year 1. BebopView's `writeDate` takes a Date, which has only millisecond precision. */
export function writeDate(view: BebopView, field: Field, time: SecondsAndNanos): void {
  const seconds = time[0] + EPOCH_OFFSET_SECONDS;
  const ticks = getFractionTicks(field, time);
  // The product as a double is off by at most 2^9, so subtracting the exact low half and rounding gives the high half.
  const low = (Math.imul(seconds, TICKS_PER_SECOND) + ticks) >>> 0;
  view.writeUint32(low);
  view.writeUint32(Math.round((seconds * TICKS_PER_SECOND + ticks - low) / 2 ** 32));
}

const uuidBytes = new Uint8Array(UUID_BYTES);
const uuidView = new DataView(uuidBytes.buffer);

/** The first three groups are little-endian. BebopView's `writeGuid` does not validate `text`. */
export function writeGuid(view: BebopView, field: Field, text: string): void {
  writeUuid(field, text, uuidBytes, 0);
  view.writeInt32(uuidView.getInt32(0));
  view.writeUint16(uuidView.getUint16(4));
  view.writeUint16(uuidView.getUint16(6));
  view.writeInt32(uuidView.getInt32(8, true));
  view.writeInt32(uuidView.getInt32(12, true));
}
