import { LRUCache } from "lru-cache";

const MAX_MEMOIZED_COUNT = 200;
/** In characters. Longer strings are parsed each time, so that they cannot fill the heap. */
const MAX_MEMOIZED_LENGTH = 4096;

/** For strings that recur, such as headers and URLs. Callers share each result, and must not mutate it. */
export function memoize<T extends object>(parse: (text: string) => T): (text: string) => T {
  const results = new LRUCache<string, T>({ max: MAX_MEMOIZED_COUNT });
  return (text) => {
    const cached = results.get(text);
    if (cached) return cached;
    const parsed = parse(text);
    if (text.length <= MAX_MEMOIZED_LENGTH) results.set(text, parsed);
    return parsed;
  };
}
