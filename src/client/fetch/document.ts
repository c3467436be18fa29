// Converts a decoded document, in which an integer beyond 2^53 is a bigint, to what a native `Response` gives.

type Members = Record<string | number, unknown>;

/** Replaces each bigint with the nearest double, as `JSON.parse` would give. Without `shouldCopy` it modifies `value`. */
export function roundIntegers(value: unknown, shouldCopy: boolean): unknown {
  if (typeof value !== "object" || !value) return typeof value === "bigint" ? Number(value) : value;
  if (Array.isArray(value)) {
    const array = shouldCopy ? value.slice() : value;
    for (let index = 0; index < array.length; index++)
      if (mayHaveBigInt(array[index])) array[index] = roundIntegers(array[index], shouldCopy);
    return array;
  }
  const object = (shouldCopy ? { ...value } : value) as Members;
  for (const key in object) if (mayHaveBigInt(object[key])) object[key] = roundIntegers(object[key], shouldCopy);
  return object;
}

const mayHaveBigInt = (value: unknown): boolean => typeof value === "object" || typeof value === "bigint";

/** `JSON.stringify` rejects a bigint, and changes -0 and an infinite number. */
const isSpecialNumber = (value: unknown): boolean =>
  typeof value === "number" ? Object.is(value, -0) || !Number.isFinite(value) : typeof value === "bigint";

function hasSpecialNumber(value: unknown): boolean {
  if (typeof value !== "object") return isSpecialNumber(value);
  if (Array.isArray(value)) return value.some(hasSpecialNumber);
  for (const key in value) if (hasSpecialNumber((value as Members)[key])) return true;
  return false;
}

/** With `isLines`, writes each item of the document on a line of its own. */
export function stringifyDocument(data: unknown, isLines: boolean): string {
  const needsMarkers = hasSpecialNumber(data);
  // Marks the strings that stand for numbers. React Native has no `JSON.rawJSON`.
  const marker = Math.random().toString(36).slice(2) + Math.random().toString(36).slice(2);
  const markNumber = (_: string, value: unknown): unknown =>
    isSpecialNumber(value) ? marker + `${value || "-0"}`.replace("Infinity", "1e999") : value;
  const stringifyValue = (value: unknown): string => JSON.stringify(value, needsMarkers ? markNumber : undefined);
  const text = isLines ? (data as unknown[]).map((item) => `${stringifyValue(item)}\n`).join("") : stringifyValue(data);
  return needsMarkers ? text.replace(new RegExp(`"${marker}([^"]+)"`, "g"), "$1") : text;
}
