// What the caller of `load` sees when the Worker truncates streamed columns.

import { expect } from "vitest";
import { load } from "../../src/client/index.ts";
import { createSharedWorker } from "../support/shared-worker.ts";
import { createPayload } from "../support/workloads.ts";

const routeTest = createSharedWorker();
const rows = JSON.parse(createPayload("transactions", 3000));
/** Columns cannot hold the last item, a lone surrogate. */
const mismatchText = JSON.stringify([...rows, "\ud800"]);

/** The origin sends the end of `mismatchText` only after the first records have arrived, and then `secondResponse`. */
function startLoad({ path, origin, proxy }, secondResponse, options = {}) {
  const received = [];
  const firstRecords = Promise.withResolvers();
  origin.handler = async (_, response) => {
    origin.handler = () => secondResponse;
    response.writeHead(200, { "content-type": "application/json" }).write(mismatchText.slice(0, 400_000));
    await firstRecords.promise;
    response.end(mismatchText.slice(400_000));
  };
  const onRecords = (records) => firstRecords.resolve(received.push(...records));
  return { received, result: load(proxy.url + path, { ...options, onRecords }) };
}

routeTest("onRecords gets each record once across the retry", {}, async (fixture) => {
  const { received, result } = startLoad(fixture, { body: mismatchText });
  const { data, format } = await result;
  expect([format, JSON.stringify(received) === mismatchText, fixture.origin.requests.length]).toEqual([
    "json",
    true,
    2,
  ]);
  expect(data[0]).toBe(received[0]);
});

routeTest("a document that changed before the retry is not mixed with the first", {}, async (fixture) => {
  const { result } = startLoad(fixture, { body: rows.slice(1) });
  await expect(result).rejects.toThrow("the retry differs");
});

routeTest("without a fallback, the error names the mismatch", {}, async (fixture) => {
  const { result } = startLoad(fixture, { body: mismatchText }, { fallback: false });
  await expect(result).rejects.toMatchObject({
    code: "mismatch",
    mismatch: { path: expect.stringContaining("[3000]") },
  });
});

for (const coding of ["identity", "gzip", "br", "zstd"])
  routeTest(`a mismatch that follows the first group at once gives the data (${coding})`, {}, async (fixture) => {
    fixture.origin.handler = () => ({ body: mismatchText });
    const { data } = await load(fixture.proxy.url + fixture.path, { headers: { "accept-encoding": coding } });
    expect(JSON.stringify(data) === mismatchText).toBe(true);
  });
