import { afterEach, expect, test, vi } from "vitest";
import { load } from "../../src/client/index.ts";
import { readStoredEntry } from "../../src/client/patches/remember.ts";
import { MAX_ENTRY_COUNT, MAX_STORED_BYTES } from "../../src/client/patches/store.ts";
import { createStations } from "../support/feeds.ts";
import { stringifyExact } from "../unit/patches.ts";
import { startPatchServer } from "./patch-server.ts";

afterEach(() => void vi.useRealTimers().unstubAllGlobals());

/** Cache Storage in memory, limited to `quota` entries. test/browser has the real one. */
function stubStore(quota = Number.POSITIVE_INFINITY) {
  const entries = new Map();
  const store = {
    match: async (url) => (entries.has(url) ? new Response(entries.get(url).body, entries.get(url)) : undefined),
    async put(url, response) {
      if (entries.size >= quota) throw new DOMException("full", "QuotaExceededError");
      entries.set(url, { headers: response.headers, body: await response.bytes() });
    },
    delete: async (url) => entries.delete(url),
    keys: async () => [...entries.keys()].map((url) => ({ url })),
  };
  vi.stubGlobal("caches", { open: async () => store });
  return entries;
}

/** Also waits for the write. */
async function loadAndStore(url, options = {}) {
  const result = await load(url, { remember: true, ...options });
  await readStoredEntry(url);
  return result;
}

test("a later page starts from the exact stored document, and stores the patched one", async () => {
  stubStore();
  const server = await startPatchServer();
  const createDocument = (count) => ({ ...createStations(count), odd: [-0, 2n ** 63n, 1e300, { ["__proto__"]: 1 }] });
  const url = server.publish(createDocument(1));
  (await load(url, { remember: true })).data.stations.length = 0;
  server.publish(createDocument(2));
  const second = await loadAndStore(url);
  const received = [];
  const third = await loadAndStore(url, { onRecords: (records) => received.push(...records) });
  expect([second.format, third.notModified]).toEqual(["patch", true]);
  expect(stringifyExact([second.data, third.data])).toBe(stringifyExact([createDocument(2), createDocument(2)]));
  expect(received).toEqual(createStations(2).stations);
});

test("the caller's edit to a result is not stored", async () => {
  stubStore();
  const server = await startPatchServer();
  const url = server.publish(createStations(1));
  const since = await loadAndStore(url);
  since.data.stations[9].name = "edited";
  server.publish(createStations(2));
  await loadAndStore(url, { since });
  expect(await loadAndStore(url)).toMatchObject({ notModified: true, data: createStations(2) });
});

test("an entry in the format of version 0.2.1 is a base, and a 304 does not rewrite it", async () => {
  const entries = stubStore();
  const server = await startPatchServer();
  const url = server.publish({ version: "inner", id: 2n ** 63n });
  const { version } = await load(url);
  const body = Buffer.from(
    `P\n{"data":{"version":"inner","id":"Pn${2n ** 63n}"},"version":"${version}","finalUrl":"${url}"}`,
  );
  const digest = new Uint32Array(await crypto.subtle.digest("SHA-256", body)).join("-");
  const entry = { body, headers: { digest, size: `${body.length}` } };
  entries.set(url, entry);
  expect(await loadAndStore(url)).toMatchObject({ notModified: true, data: { version: "inner", id: 2n ** 63n } });
  expect(entries.get(url)).toBe(entry);
});

test.each(["Private, max-age=5", "no-store"])(
  "a response that is %s is not stored, nor is a patched version of it",
  async (policy) => {
    const entries = stubStore();
    const server = await startPatchServer();
    const url = server.publish(createStations(1));
    await loadAndStore(url);
    await server.purge();
    expect(entries.size).toBe(1);
    server.tamper = (response) => ({ ...response, headers: { ...response.headers, "cache-control": policy } });
    server.publish(createStations(2));
    const since = await loadAndStore(url);
    expect(entries.size).toBe(0);
    server.tamper = undefined;
    server.publish(createStations(3));
    const patched = await loadAndStore(url, { since });
    await loadAndStore(url, { since: patched });
    expect([patched.format, entries.size]).toEqual(["patch", 0]);
  },
);

test("a private patch deletes the stored document", async () => {
  const entries = stubStore();
  const server = await startPatchServer();
  await loadAndStore(server.publish(createStations(1)));
  server.tamper = (response) => ({
    ...response,
    headers: { ...response.headers, "cache-control": "private, no-store" },
  });
  expect((await loadAndStore(server.publish(createStations(2)))).format).toBe("patch");
  expect(entries.size).toBe(0);
});

test("a corrupt entry is not used, and is replaced", async () => {
  const entries = stubStore();
  const server = await startPatchServer();
  const url = server.publish(createStations(1));
  await loadAndStore(url);
  entries.get(url).body = Buffer.from(Buffer.from(entries.get(url).body).toString().replace('"count":5', '"count":6'));
  expect(await loadAndStore(url)).toMatchObject({ format: "columns", data: createStations(1) });
  expect(await loadAndStore(url)).toMatchObject({ notModified: true, data: createStations(1) });
});

test("the oldest entries are evicted at the count limit, the size limit and the site's quota", async () => {
  const server = await startPatchServer();
  const url = server.publish([1]);
  const pages = Array.from({ length: MAX_ENTRY_COUNT + 2 }, (_, page) => `${url}?page=${page}`);
  const entries = stubStore();
  for (const page of pages) await loadAndStore(page);
  expect([...entries.keys()]).toEqual(pages.slice(2));
  entries.get(pages.at(-2)).headers.set("size", `${MAX_STORED_BYTES}`);
  await loadAndStore(url);
  expect([...entries.keys()]).toEqual([pages.at(-1), url]);

  const limitedEntries = stubStore(2);
  for (const page of pages.slice(0, 3)) await loadAndStore(page);
  expect([...limitedEntries.keys()]).toEqual([pages[2]]);
});

test.each([
  ["is absent", () => {}],
  ["fails to open", () => vi.stubGlobal("caches", { open: () => Promise.reject(new Error("SecurityError")) })],
  ["has a quota of 0", () => stubStore(0)],
])("loading works if the store %s", async (_, setUp) => {
  setUp();
  const url = (await startPatchServer()).publish(createStations(1));
  for (let round = 0; round < 2; round++) expect((await loadAndStore(url)).data).toEqual(createStations(1));
});

test("a read from an unresponsive store times out", async () => {
  vi.useFakeTimers();
  vi.stubGlobal("caches", { open: () => new Promise(() => {}) });
  const base = readStoredEntry("/");
  await vi.advanceTimersByTimeAsync(5000);
  expect(await base).toBeUndefined();
});
