// The reader decodes columns early, in a buffer that groups and bodies reuse. That must not affect any result.

import { expect, test, vi } from "vitest";
import { createDocumentReader, readColumns } from "../../src/client/columns/document.ts";
import { createSampleBody } from "../../src/client/columns/sample.ts";
import { decode, numbers } from "../../src/client/index.ts";
import { createRandom } from "../../src/demo/workloads.ts";
import { createColumnsEncoder, generateEncodedTable, stringifyExact } from "../formats/columns-tables.ts";
import { splitIntoChunks } from "../support/random-json.ts";

const headers = { "content-type": "application/vnd.wireshift.columns" };

test("interleaved bodies, and earlier results, keep their own values", async () => {
  const rng = createRandom(1);
  const finished = [];
  for (let seed = 1; seed <= 30; seed += 3) {
    const tables = await Promise.all([0, 1, 2].map((offset) => generateEncodedTable(seed + offset)));
    const pending = tables.map(({ text, bytes }) => ({
      text,
      chunks: [...splitIntoChunks(bytes, 1 + rng.int(700))],
      reader: createDocumentReader(),
    }));
    while (pending.length > 0) {
      const index = rng.int(pending.length);
      const { text, chunks, reader } = pending[index];
      Array.from(reader.write(chunks.shift()));
      if (chunks.length > 0) continue;
      finished.push({ text, data: reader.end() });
      pending.splice(index, 1);
    }
  }
  for (const { text, data } of finished) expect(stringifyExact(data)).toBe(text);
});

test("numbers() keeps each group's values, whether they came as bytes or as doubles", async () => {
  const rows = Array.from({ length: 5000 }, (_, row) => [(row * row) % 251, row / 8]);
  const body = await createColumnsEncoder(20_000)(JSON.stringify(rows), 3000);
  const { data } = await decode(new Response(body, { headers }), numbers({ byte: 0, double: 1 }));
  expect(Array.from(data.byte, (byte, row) => [byte, data.double[row]])).toEqual(rows);
});

test("a group larger than the pooled buffer is decoded", async () => {
  const rng = createRandom(2);
  const text = JSON.stringify(Array.from({ length: 300_000 }, () => rng.unit()));
  expect(JSON.stringify(readColumns(await createColumnsEncoder(1e9)(text)))).toBe(text);
});

test.each([8, 64])("the sample of %i rows is a valid body", (rows) => {
  expect(readColumns(createSampleBody(rows))).toHaveLength(rows);
});

test("a sample is read only while a response is pending, twice in total, and without calling onProgress", async () => {
  vi.resetModules();
  const { load } = await import("../../src/client/index.ts");
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const samples = vi.spyOn(TextEncoder.prototype, "encode");
  const getSampleCount = () => samples.mock.calls.filter(([text]) => text.includes('"pattern"')).length;
  try {
    await load("/", { fetch: () => Response.json(1) });
    await expect(load("/", { fetch: () => Promise.reject(new Error("offline")) })).rejects.toThrow("offline");
    expect([getSampleCount(), vi.getTimerCount()]).toEqual([0, 0]);
    for (const _ of [1, 2]) {
      const response = Promise.withResolvers();
      const onProgress = vi.fn();
      const loading = load("/", { fetch: () => response.promise, onProgress });
      await vi.runAllTimersAsync();
      expect([getSampleCount(), onProgress.mock.calls]).toEqual([2, []]);
      response.resolve(Response.json([1]));
      expect((await loading).data).toEqual([1]);
    }
  } finally {
    samples.mockRestore();
    vi.useRealTimers();
  }
});

test.each([
  ["dense indexes", ["0", "1", "2", "name"]],
  ["sparse indexes", ["200", "2024", "4294967294", "name"]],
  ["inherited names", ["1", "__proto__", "constructor", "007"]],
])("records whose keys are %s are separate plain objects, with constant columns too", async (_, keys) => {
  const createRow = (_, row) => Object.fromEntries(keys.map((key, index) => [key, index % 2 ? row / 2 : "constant"]));
  const text = JSON.stringify(Array.from({ length: 300 }, createRow));
  const data = readColumns(await createColumnsEncoder()(text));
  expect(JSON.stringify(data)).toBe(text);
  expect(new Set(data.map(Object.getPrototypeOf))).toEqual(new Set([Object.prototype]));
});
