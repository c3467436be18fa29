// V8 discards optimized code once a full collection finds no object with a hidden class that the code was compiled for.
// Between two builds there is none, so about every third build would start unoptimized and take a quarter longer.
// The retained instances are never read, and must never have contained any part of a response.

const instances = new WeakMap<object, unknown>();

/** Retains one unused instance for as long as `owner` lives. */
export function retainHiddenClasses(owner: object, createInstance: () => unknown): void {
  if (!instances.has(owner)) instances.set(owner, createInstance());
}
