import { mismatch } from "../errors.ts";
import { describeKind, type JsonValue } from "../json/value.ts";

export type SecondsAndNanos = [seconds: number, nanos: number];

const LOCAL_TIME = /^\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(\.\d+)?$/;
const TIMESTAMP = /^\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(?:\.\d{1,9}0*)?(?:[Zz]|[+-]\d\d(?::?\d\d)?)$/;
const DURATION = /^(-?)(\d{1,12})(?:\.(\d{1,9}))?s$/;
const EXPECTED = "an RFC 3339 timestamp";

// The ranges that timestamp.proto and duration.proto state.
const MIN_SECONDS = -62_135_596_800;
const MAX_SECONDS = 253_402_300_799;
const MAX_DURATION_SECONDS = 315_576_000_000;

const readTwoDigits = (text: string, index: number): number =>
  (text.charCodeAt(index) - 48) * 10 + text.charCodeAt(index + 1) - 48;

/** A digit or a colon. */
const isOffsetCharacter = (code: number): boolean => code >= 48 && code <= 58;

/** Counts years from March, which puts the leap day last. `Date.UTC` is slower, and reads years below 100 as 19xx. */
function toEpochDays(year: number, month: number, day: number): number {
  // Offset by 400 years, so that no dividend is negative.
  const years = month > 2 ? year + 400 : year + 399;
  const leapDays = (years >> 2) - ((years / 100) | 0) + ((years / 400) | 0);
  return years * 365 + leapDays + (((153 * ((month + 9) % 12) + 2) / 5) | 0) + day - 719_469 - 146_097;
}

export function parseTimestamp(text: JsonValue): SecondsAndNanos {
  if (typeof text !== "string") throw mismatch(EXPECTED, describeKind(text));
  if (!TIMESTAMP.test(text))
    throw mismatch(EXPECTED, LOCAL_TIME.test(text) ? "a time whose zone is missing" : "other text");
  const year = readTwoDigits(text, 0) * 100 + readTwoDigits(text, 2);
  const month = readTwoDigits(text, 5);
  const day = readTwoDigits(text, 8);
  const hour = readTwoDigits(text, 11);
  const minute = readTwoDigits(text, 14);
  const second = readTwoDigits(text, 17);
  let zoneIndex = text.length - 1;
  while (isOffsetCharacter(text.charCodeAt(zoneIndex))) zoneIndex--;
  const zoneHour = text.length - zoneIndex > 1 ? readTwoDigits(text, zoneIndex + 1) : 0;
  const zoneMinute = text.length - zoneIndex > 3 ? readTwoDigits(text, text.length - 2) : 0;
  const offset = (zoneHour * 3600 + zoneMinute * 60) * (text[zoneIndex] === "-" ? -1 : 1);
  const seconds = toEpochDays(year, month, day) * 86_400 + hour * 3600 + minute * 60 + second - offset;
  const isValidDay = day >= 1 && (day <= 28 || toEpochDays(year, month, day) < toEpochDays(year, month + 1, 1));
  const isValid = isValidDay && month >= 1 && month <= 12 && hour < 24 && minute < 60 && second < 60;
  if (!isValid || zoneHour > 23 || zoneMinute > 59 || seconds < MIN_SECONDS || seconds > MAX_SECONDS) {
    throw mismatch(EXPECTED, "a date or time out of range");
  }
  let nanos = 0;
  for (let index = 20; index < 29; index++) nanos = nanos * 10 + (index < zoneIndex ? text.charCodeAt(index) - 48 : 0);
  return [seconds, nanos];
}

export function parseDuration(text: JsonValue): SecondsAndNanos {
  const parts = typeof text === "string" ? DURATION.exec(text) : null;
  if (!parts || Number(parts[2]) > MAX_DURATION_SECONDS) {
    throw mismatch('a duration such as "1.5s"', typeof text === "string" ? "other text" : describeKind(text));
  }
  const sign = parts[1] ? -1 : 1;
  return [sign * Number(parts[2]) + 0, sign * Number((parts[3] ?? "").padEnd(9, "0")) + 0];
}

export const isTimestamp = (seconds: number, nanos: number): boolean =>
  seconds >= MIN_SECONDS && seconds <= MAX_SECONDS && nanos >= 0 && nanos < 1e9;

export const isDuration = (seconds: number, nanos: number): boolean =>
  Math.abs(seconds) <= MAX_DURATION_SECONDS && Math.abs(nanos) < 1e9 && seconds * nanos >= 0;

/** Uses 0, 3, 6 or 9 digits, as ProtoJSON does. */
function formatFraction(nanos: number): string {
  if (nanos === 0) return "";
  const unit = nanos % 1e6 === 0 ? 1e6 : nanos % 1e3 === 0 ? 1e3 : 1;
  return `.${String((1e9 + nanos) / unit).slice(1)}`;
}

// The character codes of a number's last two digits.
const getTens = (value: number): number => 48 + (((value / 10) | 0) % 10);
const getOnes = (value: number): number => 48 + (value % 10);

/** A Date would truncate `nanos` to milliseconds, and `toISOString` takes several times as long. */
export function formatTimestamp(seconds: number, nanos: number): string {
  const days = Math.floor(seconds / 86_400);
  const time = (seconds - days * 86_400) | 0;
  // The estimates of `year` and `month` are either exact or one too high.
  let year = Math.floor(1970 + (days + 2) / 365.2425);
  if (toEpochDays(year, 1, 1) > days) year--;
  let month = Math.min(12, 1 + (((days - toEpochDays(year, 1, 1)) / 29) | 0));
  if (toEpochDays(year, month, 1) > days) month--;
  const day = days - toEpochDays(year, month, 1) + 1;
  const [century, hour, minute, second] = [(year / 100) | 0, (time / 3600) | 0, ((time / 60) | 0) % 60, time % 60];
  // biome-ignore format: one line for the date, and one for the time
  const text = String.fromCharCode(
    getTens(century), getOnes(century), getTens(year), getOnes(year), 45, getTens(month), getOnes(month), 45, getTens(day), getOnes(day), 84,
    getTens(hour), getOnes(hour), 58, getTens(minute), getOnes(minute), 58, getTens(second), getOnes(second),
  );
  return `${text}${formatFraction(nanos)}Z`;
}

export function formatDuration(seconds: number, nanos: number): string {
  return `${seconds < 0 || nanos < 0 ? "-" : ""}${Math.abs(seconds)}${formatFraction(Math.abs(nanos))}s`;
}
