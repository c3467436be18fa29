import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { load, watch } from "../../src/client/index.ts";
import { createStations } from "../support/feeds.ts";
import { startPatchServer } from "./patch-server.ts";
import { createJsonResponse } from "./replies.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"], now: 0 }));
afterEach(() => void vi.useRealTimers().unstubAllGlobals());

/** Watches the responses of `createResponse(index, init)`. `advanceSeconds` moves the clock one second at a time. */
function startWatch(createResponse, options = {}) {
  const seen = { seconds: [], data: [], errors: [] };
  const stop = watch("https://example.test/", {
    every: 10,
    fetch: async (_, init) => createResponse(seen.seconds.push(Date.now() / 1000) - 1, init),
    onData: (data) => seen.data.push(data),
    onError: (error) => seen.errors.push(error),
    ...options,
  });
  onTestFinished(stop);
  const flushTasks = () => new Promise(setImmediate);
  async function advanceSeconds(seconds) {
    // The first request with `since` waits for a module.
    await vi.dynamicImportSettled();
    for (let second = 0; second < seconds; second++) {
      await flushTasks();
      vi.advanceTimersByTime(1000);
    }
    await vi.dynamicImportSettled();
  }
  return { seen, stop, advanceSeconds };
}

const getIntervals = (seconds) => seconds.slice(1).map((second, index) => second - seconds[index]);
const waitForAbort = (_, { signal }) =>
  new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));

// Loads the code for patches, so that no request below waits for it.
beforeEach(() => load("/", { remember: true, fetch: async () => createJsonResponse("1") }).then(() => {}));

test("follows a document by patches, and reports only changes", async () => {
  vi.useRealTimers();
  const server = await startPatchServer();
  const url = server.publish(createStations(1));
  const received = [];
  onTestFinished(watch(url, { every: 0.002, onData: (data, { format }) => received.push([format, data]) }));
  for (const count of [2, 3, 3]) {
    const requestCount = server.requests.length;
    await vi.waitUntil(() => server.requests.length > requestCount + 3, { interval: 5, timeout: 20_000 });
    server.publish(createStations(count));
  }
  expect(received).toEqual([
    ["columns", createStations(1)],
    ["patch", createStations(2)],
    ["patch", createStations(3)],
  ]);
});

test("compares the documents of a server that sends no version", async () => {
  const { seen, advanceSeconds } = startWatch((index) => createJsonResponse(["[1]", "[ 1 ]", "[2]", "[2]"][index]));
  await advanceSeconds(35);
  expect(seen).toEqual({ seconds: [0, 10, 20, 30], data: [[1], [2]], errors: [] });
});

test("backs off on errors, up to a limit, and recovers", async () => {
  const { seen, advanceSeconds } = startWatch((index) =>
    index < 6 ? new Response("", { status: 500 }) : createJsonResponse("1"),
  );
  await advanceSeconds(1200);
  [20, 40, 80, 160, 300, 300, 10].forEach((minimum, index) => {
    expect(getIntervals(seen.seconds)[index]).toBeGreaterThanOrEqual(minimum);
    expect(getIntervals(seen.seconds)[index]).toBeLessThanOrEqual(minimum * 1.25 + 1);
  });
  expect(seen.errors).toHaveLength(6);
});

test.each([
  [{ "retry-after": "400" }],
  [{ "retry-after": "Mon, 01 Jan 2024 00:06:40 GMT", date: "Mon, 01 Jan 2024 00:00:00 GMT" }],
])("honours %o", async (headers) => {
  const { seen, advanceSeconds } = startWatch(() => new Response("", { status: 429, headers }));
  await advanceSeconds(510);
  expect(seen.seconds).toHaveLength(2);
  expect(seen.seconds[1]).toBeGreaterThanOrEqual(400);
});

test("never overlaps requests, and times out an idle one", async () => {
  const { seen, advanceSeconds } = startWatch(waitForAbort);
  await advanceSeconds(119);
  expect(seen).toEqual({ seconds: [0], data: [], errors: [] });
  await advanceSeconds(30);
  expect(seen.errors).toMatchObject([{ code: "timeout" }]);
  expect(seen.seconds).toHaveLength(2);
});

test("pauses while the page is hidden, and polls immediately when it is shown", async () => {
  const page = Object.assign(new EventTarget(), { hidden: false });
  const setHidden = (hidden) => Object.assign(page, { hidden }).dispatchEvent(new Event("visibilitychange"));
  vi.stubGlobal("document", page);
  const { seen, advanceSeconds } = startWatch(() => createJsonResponse("1"));
  await advanceSeconds(2);
  setHidden(true);
  setHidden(false);
  setHidden(true);
  await advanceSeconds(98);
  setHidden(false);
  await advanceSeconds(15);
  expect(seen.seconds).toEqual([0, 100, 110]);
});

test.each(["visibilitychange", "online"])("%s ends a backoff, but not a Retry-After delay", async (type) => {
  const page = Object.assign(new EventTarget(), { hidden: false });
  vi.stubGlobal("document", page);
  for (const name of ["addEventListener", "removeEventListener"]) vi.stubGlobal(name, page[name].bind(page));
  const { seen, advanceSeconds } = startWatch(
    (index) => new Response("", { status: 503, headers: index ? { "retry-after": "60" } : {} }),
  );
  for (const _ of [1, 2]) {
    await advanceSeconds(5);
    page.dispatchEvent(new Event(type));
  }
  await advanceSeconds(5);
  expect(seen.seconds).toEqual([0, 5]);
});

test("an edit in onData does not count as a change", async () => {
  const headers = { "wireshift-version": "one" };
  const onData = vi.fn((data) => data.reverse());
  const { seen, advanceSeconds } = startWatch(
    (index) => (index ? new Response(null, { status: 304, headers }) : createJsonResponse("[1,2]", headers)),
    { onData },
  );
  await advanceSeconds(25);
  expect([seen.seconds, seen.errors, onData.mock.calls.length]).toEqual([[0, 10, 20], [], 1]);
});

test.each(["stop", "signal"])("%s aborts the request in flight, and leaves no timer", async (method) => {
  const controller = new AbortController();
  let request;
  const createResponse = (index, init) => {
    request = init.signal;
    return waitForAbort(index, init);
  };
  const { seen, stop, advanceSeconds } = startWatch(createResponse, { signal: controller.signal });
  await advanceSeconds(1);
  if (method === "stop") stop();
  else controller.abort();
  await advanceSeconds(200);
  expect(request.aborted).toBe(true);
  expect(seen).toEqual({ seconds: [0], data: [], errors: [] });
  expect(vi.getTimerCount()).toBe(0);
});

test("reports an error of onData, and keeps its interval", async () => {
  const { seen, advanceSeconds } = startWatch((index) => createJsonResponse(`${index}`), {
    onData: () => Promise.reject(new Error("from the callback")),
  });
  await advanceSeconds(25);
  expect(seen.seconds).toEqual([0, 10, 20]);
  expect(seen.errors).toHaveLength(3);
});

test("names an invalid option", () => {
  expect(() => watch("/", { every: 0, onData() {} })).toThrow("every: expected");
  expect(() => watch("/", {})).toThrow("onData: expected");
});
