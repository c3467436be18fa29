import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { MEMORY, RESERVE_STALL_MS, SMALL_QUEUE } from "../../src/limits.ts";
import { Body } from "../../src/memory/body.ts";
import { Budget } from "../../src/memory/budget.ts";
import { RequestCoalescer } from "../../src/runtime/coalescer.ts";
import { RequestScope } from "../../src/runtime/scope.ts";
import { buildVariantBody } from "../../src/variant/build.ts";
import { compileTranscoders } from "../../src/variant/transcode.ts";

const MB = 2 ** 20;
beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const createScope = () => new RequestScope({ waitUntil() {} });

function trackState(promise) {
  const tracked = { state: "waiting" };
  promise.then(
    () => Object.assign(tracked, { state: "done" }),
    (error) => Object.assign(tracked, { state: error.code }),
  );
  return tracked;
}

function createFullBudget() {
  const budget = new Budget();
  const owner = { msSinceHeartbeat: 0 };
  const holder = budget.openLease({ owner });
  holder.setBytes(MEMORY.pool);
  return { budget, holder, owner, open: () => budget.openLease({ owner: { msSinceHeartbeat: 0 } }) };
}

test("with the pool full, large work is refused at once and a small body gets a permit", () => {
  const { open } = createFullBudget();
  expect([open().tryGrow(MEMORY.smallBodyBytes + 1), open().tryGrow(MEMORY.smallBodyBytes)]).toEqual([false, true]);
});

test("work that cannot stream waits in order, and is refused when the queue stalls", async () => {
  const { holder, open } = createFullBudget();
  const waiting = [MEMORY.ceiling, 5 * MB].map((bytes) => trackState(open().reserve(bytes)));
  await vi.advanceTimersByTimeAsync(50);
  expect(waiting.map(({ state }) => state)).toEqual(["waiting", "waiting"]);
  holder.setBytes(0);
  await vi.advanceTimersByTimeAsync(50);
  expect(waiting.map(({ state }) => state)).toEqual(["done", "waiting"]);
  await vi.advanceTimersByTimeAsync(RESERVE_STALL_MS + 500);
  expect(waiting[1].state).toBe("busy");
});

test("the memory of a request that was cancelled is no longer counted", () => {
  const { owner, open } = createFullBudget();
  owner.msSinceHeartbeat = 30_000;
  expect(open().tryGrow(5 * MB)).toBe(true);
});

test("a body that may not be buffered waits for its reader, and loses nothing", async () => {
  const { budget } = createFullBudget();
  const scope = createScope();
  const blocks = Array.from({ length: 40 }, (_, index) => new Uint8Array(100_000).fill(index));
  const body = new Body(blocks, budget, scope, { isCompressible: false });
  const cursor = body.openCursor(scope);
  await vi.advanceTimersByTimeAsync(50);
  expect([body.hasOverflowed, body.length <= MEMORY.smallBodyBytes + 100_000]).toEqual([true, true]);
  const read = [];
  for await (const block of body.readAll(cursor)) read.push(block[0]);
  expect(read).toEqual([...blocks.keys()]);
});

test("when a leader is cancelled, one waiter takes over for the rest", async () => {
  const coalescer = new RequestCoalescer();
  const work = vi.fn(async () => "done");
  coalescer.join("key", createScope(), () => new Promise(() => {}));
  // Cancelling a request stops its timers and runs none of its code.
  vi.clearAllTimers();
  const waiters = Promise.all([1, 2, 3].map(() => coalescer.join("key", createScope(), work)));
  await vi.advanceTimersByTimeAsync(3000);
  expect((await waiters).map(({ value }) => value)).toEqual(["done", "done", "done"]);
  expect(work).toHaveBeenCalledTimes(1);
});

test("small bodies take permits in turn, and once slow peers have them all, are limited by their bytes", async () => {
  const { open } = createFullBudget();
  const permitted = Array.from({ length: MEMORY.permits }, open);
  expect(permitted.map((lease) => lease.tryGrow(100_000))).not.toContain(false);
  const results = [];
  for (const lease of [open(), open()]) lease.waitToGrow(100_000).then((isGranted) => results.push(isGranted));
  permitted[0].setBytes(0);
  await vi.advanceTimersByTimeAsync(50);
  expect(results).toEqual([true]);
  await vi.advanceTimersByTimeAsync(SMALL_QUEUE.stallMs + 200);
  expect(results).toEqual([true, true]);
  const granted = Array.from({ length: 30 }, () => open().tryGrow(MB)).filter(Boolean);
  expect([granted.length, await open().waitToGrow(MB)]).toEqual([MEMORY.stalledPermits / MB - 2, false]);
});

test("uploads that together exceed the ceiling all finish", async () => {
  const budget = new Budget();
  const leases = Array.from({ length: 20 }, () => budget.openLease({ owner: { msSinceHeartbeat: 0 } }, "upload"));
  let maxBytes = 0;
  const uploads = leases
    .map(async (lease) => {
      using _ = lease;
      for (let bytes = MB / 2; bytes <= 8 * MB; bytes += MB / 2) {
        await lease.reserve(bytes);
        maxBytes = Math.max(
          maxBytes,
          leases.reduce((total, each) => total + each.bytes, 0),
        );
        await new Promise((resolve) => setTimeout(resolve, 1));
      }
    })
    .map(trackState);
  await vi.advanceTimersByTimeAsync(RESERVE_STALL_MS);
  expect(uploads.map(({ state }) => state)).toEqual(Array(20).fill("done"));
  expect(maxBytes).toBeLessThanOrEqual(MEMORY.ceiling + 8 * MB);
});

test("cron's fetches wait for each other, and delay neither a build nor a client's fetch", async () => {
  const budget = new Budget();
  const limit = MEMORY.warm / MEMORY.warmFetch;
  const fetches = Array.from({ length: limit + 2 }, () => budget.acquireWarmFetch(true));
  const tracked = [
    ...fetches.slice(limit - 1),
    budget.acquireWarmFetch(false),
    budget.acquireWarmBuild(MEMORY.warm),
  ].map(trackState);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(tracked.map(({ state }) => state)).toEqual(["done", "waiting", "waiting", "done", "done"]);
  (await fetches[0])[Symbol.dispose]();
  await vi.advanceTimersByTimeAsync(1);
  expect(tracked.map(({ state }) => state)).toEqual(["done", "done", "waiting", "done", "done"]);
});

test("a warm build waits until the others leave capacity, unless it is small", async () => {
  const budget = new Budget();
  const first = await budget.acquireWarmBuild(2 * MEMORY.warm);
  const tracked = [2 * MB, MEMORY.smallBodyBytes].map((bytes) => trackState(budget.acquireWarmBuild(bytes)));
  await vi.advanceTimersByTimeAsync(60_000);
  expect(tracked.map(({ state }) => state)).toEqual(["waiting", "done"]);
  first[Symbol.dispose]();
  await vi.advanceTimersByTimeAsync(1);
  expect(tracked[0].state).toBe("done");
});

function startBuild(budget: Budget, chunks, format = "cbor") {
  const scope = createScope();
  const offer = { ...compileTranscoders(undefined), name: "", shape: "" };
  const variant = { offer, transcoder: offer.available.get(format), coding: "identity" };
  const source = new Body(chunks, budget, scope, { isCompressible: false });
  return buildVariantBody({ source, variant, effort: "fast", onValid() {}, onError() {} }, budget, scope).body;
}

test("builds that each buffer a long string are refused as busy once they fill the budget", async () => {
  const budget = new Budget();
  async function* stallInString() {
    yield Buffer.from('["');
    for (let count = 0; count < 32; count++) yield Buffer.alloc(64 * 1024, "a");
    await new Promise(() => {});
  }
  const bodies = Array.from({ length: 40 }, () => startBuild(budget, stallInString(), "columns"));
  const states = bodies.map((body) => trackState(body.waitUntilSettled()));
  await vi.advanceTimersByTimeAsync(SMALL_QUEUE.timeoutMs);
  expect(new Set(states.map(({ state }) => state))).toEqual(new Set(["waiting", "busy"]));
  expect(states.filter(({ state }) => state === "waiting").length * 4 * MB).toBeLessThanOrEqual(MEMORY.total + 4 * MB);
});

test("a small response is buffered whole if the pool fills after its build has leased working memory", async () => {
  const budget = new Budget();
  const json = Buffer.from(JSON.stringify(Array.from({ length: 40_000 }, (_, index) => index + 0.25)));
  async function* generateChunks() {
    for (let offset = 0; offset < json.length; offset += 40_000) {
      if (offset === 120_000) budget.openLease({ owner: { msSinceHeartbeat: 0 } }).setBytes(MEMORY.pool);
      yield json.subarray(offset, offset + 40_000);
      await new Promise((resolve) => setTimeout(resolve, 1));
    }
  }
  const body = startBuild(budget, generateChunks());
  await vi.advanceTimersByTimeAsync(100);
  expect([body.isComplete, body.hasOverflowed]).toEqual([true, false]);
});
