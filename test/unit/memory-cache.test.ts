import { expect, test } from "vitest";
import { MemoryCache } from "../../src/cache/memory-cache.ts";
import { MEMORY_CACHE } from "../../src/limits.ts";

function createRecord(name, { length = 100, fresh = 60, bodyLength = length } = {}) {
  const meta = { generatedAt: Date.now(), lifetime: { fresh, staleWhileRevalidate: 60, staleIfError: 0 } };
  return { metadata: { meta }, length, body: new Response(Buffer.alloc(bodyLength, name)).body };
}

test.each([
  [{}, true],
  [{ fresh: 0 }, false],
  [{ length: MEMORY_CACHE.entryBytes + 1 }, false],
])("a record with %j stays in memory: %s", async (options, expected) => {
  const cache = new MemoryCache();
  const { body, length } = await cache.add("a", createRecord("a", options));
  expect(Buffer.alloc(length, "a").equals(await new Response(body).bytes())).toBe(true);
  expect(cache.get("a") !== undefined).toBe(expected);
});

test("a truncated body is neither returned nor kept", async () => {
  const cache = new MemoryCache();
  expect([await cache.add("a", createRecord("a", { bodyLength: 99 })), cache.get("a")]).toEqual([undefined, undefined]);
});

test("past the size limit, the least recently used record is evicted", async () => {
  const cache = new MemoryCache();
  const addLarge = (name) => cache.add(name, createRecord(name, { length: MEMORY_CACHE.entryBytes }));
  await addLarge("hot");
  for (let index = 0; index < MEMORY_CACHE.totalBytes / MEMORY_CACHE.entryBytes; index++) {
    await addLarge(`other ${index}`);
    expect(cache.get("hot")).toBeDefined();
  }
  expect(cache.get("other 0")).toBeUndefined();
});
