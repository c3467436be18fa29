import { isContainer } from "../json/value.ts";

export type Members = Record<string, unknown>;

export function hasSameKeys(old: string[], next: string[]): boolean {
  if (old.length !== next.length) return false;
  for (let index = 0; index < old.length; index++) if (old[index] !== next[index]) return false;
  return true;
}

/** Deep equality that distinguishes -0 from 0, and depends on key order. */
export function isEqual(old: unknown, next: unknown, getKeys: (object: object) => string[] = Object.keys): boolean {
  if (!isContainer(old) || !isContainer(next)) return Object.is(old, next);
  if (Array.isArray(old)) {
    if (!Array.isArray(next) || old.length !== next.length) return false;
    for (let index = 0; index < old.length; index++) if (!isEqual(old[index], next[index], getKeys)) return false;
    return true;
  }
  if (Array.isArray(next)) return false;
  const keys = getKeys(next);
  if (!hasSameKeys(getKeys(old), keys)) return false;
  for (const key of keys) if (!isEqual((old as Members)[key], (next as Members)[key], getKeys)) return false;
  return true;
}
