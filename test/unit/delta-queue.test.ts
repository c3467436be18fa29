import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { DELTA_QUEUE, MEMORY, RESERVE_STALL_MS } from "../../src/limits.ts";
import { Budget } from "../../src/memory/budget.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** `startDelta` starts work that lasts `ms`, and gives "done" or the code of its error. */
function createFixture() {
  const budget = new Budget();
  const seen = { running: 0, maxRunning: 0 };
  async function runDelta(ms, bytes, isBackground) {
    using _ = await budget.acquireDelta(bytes, isBackground);
    seen.maxRunning = Math.max(seen.maxRunning, ++seen.running);
    await new Promise((resolve) => setTimeout(resolve, ms));
    seen.running--;
    return "done";
  }
  const startDelta = (ms, { bytes = 0, isBackground = false } = {}) =>
    runDelta(ms, bytes, isBackground).catch(({ code }) => code);
  return { budget, seen, startDelta };
}

test("of 98 at once, those that fit the queue run one at a time, and the others are refused at once", async () => {
  const { seen, startDelta } = createFixture();
  const results = Array.from({ length: 98 }, () => startDelta(10));
  expect(new Set(await Promise.all(results.slice(DELTA_QUEUE.length + 1)))).toEqual(new Set(["busy"]));
  await vi.advanceTimersByTimeAsync(1000);
  expect(new Set(await Promise.all(results.slice(0, DELTA_QUEUE.length + 1)))).toEqual(new Set(["done"]));
  expect([seen.maxRunning, vi.getTimerCount()]).toEqual([1, 0]);
});

test("only background work waits for a slow delta", async () => {
  const { seen, startDelta } = createFixture();
  const results = [startDelta(DELTA_QUEUE.waitMs * 2), startDelta(1), startDelta(1, { isBackground: true })];
  await vi.advanceTimersByTimeAsync(DELTA_QUEUE.waitMs * 3);
  expect([await Promise.all(results), seen.maxRunning]).toEqual([["done", "busy", "done"], 1]);
});

test("a delta whose request was cancelled does not block the next", async () => {
  const { startDelta } = createFixture();
  startDelta(60_000);
  await vi.advanceTimersByTimeAsync(10);
  vi.clearAllTimers();
  const next = startDelta(1);
  await vi.advanceTimersByTimeAsync(DELTA_QUEUE.waitMs + 10);
  expect(await next).toBe("done");
});

test("large work is refused while others hold the memory", async () => {
  const { budget, startDelta } = createFixture();
  budget.openLease({ owner: { msSinceHeartbeat: 0 } }).setBytes(MEMORY.ceiling);
  const results = [startDelta(1), startDelta(1, { bytes: MEMORY.ceiling / 2 })];
  await vi.advanceTimersByTimeAsync(RESERVE_STALL_MS * 2);
  expect(await Promise.all(results)).toEqual(["done", "busy"]);
});
