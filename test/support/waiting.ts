import { setTimeout as sleep } from "node:timers/promises";

const TIMEOUT_MS = 30_000;

/** Polls until `predicate` is true, and throws with `description` after TIMEOUT_MS. */
export async function waitUntil(predicate, description = String(predicate)) {
  for (const deadline = Date.now() + TIMEOUT_MS; !(await predicate()); await sleep(5))
    if (Date.now() > deadline) throw new Error(`waited ${TIMEOUT_MS} ms for ${description}`);
}

/** An origin handler that delays every call of `handler` until `open()`. */
export function createGatedHandler(handler) {
  const { promise, resolve } = Promise.withResolvers();
  return Object.assign((...args) => promise.then(() => handler(...args)), { open: resolve });
}
