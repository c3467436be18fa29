// Recovery from a streamed columns response that is truncated, against a loopback server.

import { describe, expect, onTestFinished, test, vi } from "vitest";
import { json, load, numbers } from "../../src/client/index.ts";
import { createColumnsEncoder, stringifyExact } from "../formats/columns-tables.ts";
import { startOrigin } from "../support/http.ts";

const COLUMNS = { "content-type": "application/vnd.wireshift.columns" };
const rows = Array.from({ length: 3000 }, (_, id) => ({ id, wide: 2n ** 60n + BigInt(id), name: `row ${id}` }));
const text = stringifyExact({ data: { rows } });
const body = await createColumnsEncoder(20_000)(text, 3000);
const prefix = body.subarray(0, body.length >> 1);

const endEarly = () => ({ headers: COLUMNS, body: prefix });
function abortBody(_, response) {
  response.writeHead(200, COLUMNS).write(prefix, () => response.socket.end());
}

async function startServer(...handlers) {
  const server = await startOrigin((request, response) => handlers[server.requests.length - 1](request, response));
  onTestFinished(server.close);
  return server;
}

describe.each([
  ["ends early", endEarly],
  ["is aborted", abortBody],
])("a body that %s", (_, truncate) => {
  test.each([
    ["json", { body: text }],
    ["columns", { headers: COLUMNS, body }],
  ])("is repeated once, and onRecords continues from %s with the same objects", async (format, second) => {
    const server = await startServer(truncate, () => second);
    const received = [];
    const onRecords = (records) => received.push(...records.map((record) => Object.assign(record, { seen: true })));
    const result = await load(new Request(server.url, { headers: { authorization: "a" } }), { onRecords });
    expect(result.format).toBe(format);
    expect(received).toEqual(rows.map((row) => ({ ...row, seen: true })));
    expect(result.data.data.rows.filter((row, index) => row !== received[index])).toEqual([]);
    expect(
      server.requests.map(({ headers }) => [headers.accept, headers["cache-control"], headers.authorization]),
    ).toEqual([
      ["application/vnd.wireshift.columns;v=1;stream=1, application/json", undefined, "a"],
      ["application/vnd.wireshift.columns;v=1, application/json", "no-cache", "a"],
    ]);
  });

  test("gives the retry's error", async () => {
    const { url } = await startServer(truncate, () => ({ status: 503 }));
    await expect(load(url)).rejects.toMatchObject({ code: "origin", response: { status: 503 } });
  });

  test("is not repeated twice, nor for a write", async () => {
    const server = await startServer(truncate, truncate, truncate);
    await expect(load(server.url)).rejects.toMatchObject({ code: "malformed" });
    await expect(load(server.url, { method: "POST" })).rejects.toMatchObject({ code: "malformed" });
    expect(server.requests.map(({ headers }) => headers.accept.includes("stream"))).toEqual([true, false, false]);
  });
});

test.each([
  ["a changed record", { body: text.replace('"row 7"', '"changed"') }],
  ["fewer records", { body: stringifyExact({ data: { rows: rows.slice(0, 3) } }) }],
  ["another shape", { body: "null" }],
])("a retry with %s fails only if onRecords has seen the first version", async (_, second) => {
  const { url } = await startServer(
    endEarly,
    () => second,
    endEarly,
    () => second,
  );
  await expect(load(url, { onRecords() {} })).rejects.toThrow(
    /the retry differs in the \d+ records given to onRecords/,
  );
  expect(stringifyExact((await load(url)).data)).toBe(second.body);
});

test("numbers starts again", async () => {
  const { url } = await startServer(endEarly, () => ({ headers: COLUMNS, body }));
  const { data } = await load(url, numbers({ id: "id" }, ["data", "rows"]));
  expect([...data.id]).toEqual(rows.map(({ id }) => id));
});

test("there is no retry after an abort, an error of the callback, or a body with a Wireshift-Length", async () => {
  const withLength = () => ({ headers: { ...COLUMNS, "wireshift-length": body.length }, body: prefix });
  const server = await startServer(endEarly, endEarly, withLength);
  const controller = new AbortController();
  const send = vi.fn(fetch);
  const options = { fetch: send, signal: controller.signal, onRecords: () => controller.abort() };
  await expect(load(server.url, options)).rejects.toMatchObject({ name: "AbortError" });
  const error = new TypeError("from onRecords");
  const onRecords = vi.fn().mockThrow(error);
  await expect(load(server.url, { fetch: send, onRecords })).rejects.toBe(error);
  await expect(load(server.url, { fetch: send })).rejects.toMatchObject({ code: "malformed" });
  expect(send).toHaveBeenCalledTimes(3);
});

test("stream=1 is sent only with columns, and only within 128 bytes", async () => {
  const server = await startOrigin(() => ({ body: "1" }));
  onTestFinished(server.close);
  for (const length of [59, 60])
    await load(server.url, { headers: { accept: `application/vnd.${"a".repeat(length)}+json` } });
  await load(server.url, json());
  expect(server.requests.map(({ headers: { accept } }) => [accept.length, accept.includes("stream")])).toEqual([
    [128, true],
    [120, false],
    [16, false],
  ]);
});
