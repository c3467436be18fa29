// Runs inside the Worker, and gives tests what Cloudflare would not: a clock that they can move, a count of the
// background work, and the cancelling of that work. worker.ts has the calls that lead here.

import { env } from "cloudflare:workers";

const real = { now: Date.now, setTimeout, clearTimeout, setInterval, clearInterval };
let clockOffsetMs = env.CLOCK_AHEAD_MS;
let backgroundCount = 0;
let cancelCount = 0;
const requestCounts = new Map();
const timeouts = new Map();
const intervals = new Map();
const objects = new Set();

/** The runtime numbers timers for each request, so its numbers alone would collide here. */
function trackTimer(timers, start, ms, timer, fire) {
  timers.set(timer, start.call(globalThis, fire, ms));
  return timer;
}

function replaceClock() {
  Date.now = () => real.now() + clockOffsetMs;
  globalThis.setTimeout = (callback, ms = 0, ...rest) => {
    const timer = { dueAt: Date.now() + ms, fire: () => timeouts.delete(timer) && callback(...rest) };
    return trackTimer(timeouts, real.setTimeout, ms, timer, timer.fire);
  };
  globalThis.setInterval = (callback, ms) => {
    const timer = { live: true, ms, callback };
    return trackTimer(intervals, real.setInterval, ms, timer, () => Object.assign(timer, { live: true }).callback());
  };
  for (const [name, timers] of Object.entries({ clearTimeout: timeouts, clearInterval: intervals }))
    globalThis[name] = (timer) => {
      if (timers.has(timer)) real[name].call(globalThis, timers.get(timer));
      timers.delete(timer);
    };
}

const sleep = (ms) => new Promise((resolve) => real.setTimeout.call(globalThis, resolve, ms));

/** An interval that does not fire within its period belongs to a request that was cancelled. */
async function getLiveIntervals() {
  const waiting = [...intervals.keys()].filter(({ live }) => live);
  for (const timer of waiting) timer.live = false;
  if (waiting.length > 0) await sleep(Math.max(...waiting.map(({ ms }) => ms)) * 1.2);
  return [...intervals.keys()].filter(({ live }) => live);
}

async function advance({ ms, timers, known }) {
  const heartbeats = await getLiveIntervals();
  clockOffsetMs += ms;
  // Without a heartbeat at the new time, every in-flight request would be treated as cancelled.
  for (const { callback } of heartbeats) callback();
  if (!timers) return;
  for (const timer of [...timeouts.keys()]) if (timer.dueAt <= Date.now()) timer.fire();
  for (const id of new Set([...known, ...objects]))
    await env.WARM_STORE.get(env.WARM_STORE.idFromString(id)).fetch(`https://controls.invalid/?ms=${ms}`);
}

const calls = {
  advance,
  background: () => backgroundCount,
  cancel: () => cancelCount++,
  arrivals: ({ path }) => requestCounts.get(path) ?? 0,
  objects: () => [...objects],
};

const createCountingContext = (context) => ({
  waitUntil(work) {
    backgroundCount++;
    context.waitUntil(work.finally(() => backgroundCount--));
  },
});

async function waitForCancellation() {
  for (const before = cancelCount; cancelCount === before;) await sleep(5);
}

/** With no response or `waitUntil` pending, workerd drops a request: its timers stop, and no `finally` runs. */
function fetchCancellable(worker, original, variables, context) {
  const request = new Request(original);
  const after = request.headers.get("test-cancel-after");
  request.headers.delete("test-cancel-after");
  const cancelled = after === "call" ? waitForCancellation() : sleep(Number(after));
  const waitUntil = (work) => context.waitUntil(Promise.race([work, cancelled]));
  const response = worker.fetch(request, variables, { waitUntil });
  // Local workerd is slow to notice that a client has disconnected.
  return after === "call"
    ? Promise.race([response, cancelled.then(() => new Response(null, { status: 499 }))])
    : response;
}

function wrapWorker(worker) {
  return {
    scheduled: worker.scheduled,
    async fetch(request, variables, context) {
      const call = /\/_controls\/(\w+)$/.exec(request.url)?.[1];
      if (call) return Response.json((await calls[call](await request.json())) ?? null);
      const { pathname } = new URL(request.url);
      requestCounts.set(pathname, (requestCounts.get(pathname) ?? 0) + 1);
      if (request.headers.has("test-cancel-after")) return fetchCancellable(worker, request, variables, context);
      return worker.fetch(request, variables, createCountingContext(context));
    },
  };
}

/** Alarms fire by the real clock, so their times are translated. */
function wrapStore(WarmStore) {
  return class extends WarmStore {
    constructor(state, variables) {
      super(state, variables);
      const { storage } = state;
      const [get, set] = [storage.getAlarm.bind(storage), storage.setAlarm.bind(storage)];
      storage.getAlarm = () => get().then((due) => due && due + clockOffsetMs);
      storage.setAlarm = (due) => set(due - clockOffsetMs);
      this.advanceAlarm = (ms) => get().then((due) => due && set(Math.max(real.now(), due - ms)));
      objects.add(state.id.toString());
    }

    async fetch(request) {
      const ms = /^https:\/\/controls\.invalid\/\?ms=(.*)/.exec(request.url)?.[1];
      return ms ? Response.json((await this.advanceAlarm(Number(ms))) ?? null) : super.fetch(request);
    }
  };
}

/** Benchmarks leave CLOCK_AHEAD_MS unset, and so time the product alone. */
export function addControls({ worker, WarmStore }) {
  if (clockOffsetMs === undefined) return { worker, WarmStore };
  replaceClock();
  return { worker: wrapWorker(worker), WarmStore: wrapStore(WarmStore) };
}
