// load(url) and its options, against a server that sends what each test gives it.

import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { decode, json, load, numbers, ReplyError } from "../../src/client/index.ts";
import { createColumnsEncoder, generateEncodedTable, stringifyExact } from "../formats/columns-tables.ts";
import { startOrigin } from "../support/http.ts";
import { splitIntoChunks } from "../support/random-json.ts";
import { createPayload } from "../support/workloads.ts";

const COLUMNS = { "content-type": "application/vnd.wireshift.columns" };
const encodeColumns = (text) => createColumnsEncoder(20_000)(text, 3000);
const createRows = (length) => Array.from({ length }, (_, id) => ({ id, at: { x: id / 4 }, name: `row ${id}` }));

async function startServer(response) {
  const server = await startOrigin(typeof response === "function" ? response : () => response);
  onTestFinished(server.close);
  return server;
}

const FORMATS = [
  ["columns", async (text) => ({ headers: COLUMNS, body: await encodeColumns(text) })],
  ["json", async (text) => ({ body: text })],
];

describe.each(FORMATS)("from %s", (format, createResponse) => {
  const serveDocument = async (value) => (await startServer(await createResponse(stringifyExact(value)))).url;

  test("gives the document, with wide integers exact", async () => {
    const value = { rows: createRows(500), id: 2n ** 63n + 1n, zero: -0 };
    expect(await load(await serveDocument(value))).toMatchObject({ data: value, format });
  });

  test("onRecords gets each item of each large array once, in order, and not the envelope's short arrays", async () => {
    const value = {
      tags: ["a"],
      data: { first: createRows(900), second: createRows(150) },
      big: [...createRows(200), createRows(2000), 1],
    };
    const received = {};
    const onRecords = (records, path) => {
      received[path.join(".")] = [...(received[path.join(".")] ?? []), ...structuredClone(records)];
    };
    await load(await serveDocument(value), { onRecords });
    expect(received).toEqual({ "data.first": value.data.first, "data.second": value.data.second, big: value.big });
  });

  test("onRecords gets the longest array of a small document", async () => {
    const onRecords = vi.fn();
    await load(await serveDocument({ tags: ["a"], items: createRows(3) }), { onRecords });
    expect(onRecords.mock.calls).toEqual([[createRows(3), ["items"]]]);
  });

  test("onProgress counts decoded bytes, with a total only if that is known", async () => {
    const { headers, body } = await createResponse(stringifyExact(createRows(2000)));
    const { length } = body;
    const compressed = { body: gzipSync(body), headers: { ...headers, "content-encoding": "gzip" } };
    for (const [response, total] of [
      [{ ...compressed, headers: { ...compressed.headers, "wireshift-length": length } }, length],
      [{ ...compressed, headers: { ...compressed.headers, "content-length": compressed.body.length } }, undefined],
      [{ body, headers: { ...headers, "content-length": length } }, length],
    ]) {
      const onProgress = vi.fn();
      expect((await load((await startServer(response)).url, { onProgress })).data).toEqual(createRows(2000));
      expect(onProgress).toHaveBeenLastCalledWith({ loaded: length, total });
    }
  });

  test("an error from the caller's callback propagates unchanged", async () => {
    const url = await serveDocument(createRows(900));
    const error = new TypeError("from the callback");
    for (const name of ["onRecords", "onProgress"])
      await expect(load(url, { [name]: vi.fn().mockThrow(error) })).rejects.toBe(error);
  });

  test.each([{}, { "wireshift-integers": "safe" }])(
    "an interrupted transfer is a ReplyError (%o)",
    async (extraHeaders) => {
      const { headers, body } = await createResponse(stringifyExact(createRows(900)));
      const { url } = await startServer((_, response) => {
        response.writeHead(200, { ...headers, ...extraHeaders }).write(body.slice(0, 2000), () => response.destroy());
      });
      await expect(load(url)).rejects.toMatchObject({
        code: "malformed",
        message: expect.stringContaining("truncated"),
      });
    },
  );

  test("numbers gives typed arrays, with NaN for what is null or absent", async () => {
    const items = [...createRows(900), { id: null }, { at: { x: -1.5 }, more: createRows(300) }, ...createRows(2)];
    const { data } = await load(
      await serveDocument({ page: { items } }),
      numbers({ id: "id", x: ["at", "x"] }, ["page", "items"]),
    );
    expect(data).toEqual({
      id: Float64Array.from(items, (item) => item.id ?? Number.NaN),
      x: Float64Array.from(items, (item) => item.at?.x ?? Number.NaN),
    });
  });

  test("numbers reads positional rows, in a small document too", async () => {
    for (const count of [3, 3000]) {
      const points = JSON.parse(createPayload("geo", count));
      const { data } = await load(await serveDocument(points), numbers({ status: 1, latitude: 3 }));
      expect([[...data.status], [...data.latitude]]).toEqual(
        [1, 3].map((index) => points.map((point) => point[index])),
      );
    }
  });

  test("numbers reports a non-numeric value, a missing path and a missing array", async () => {
    const url = await serveDocument([...createRows(900), { id: 2n ** 60n }]);
    await expect(load(url, numbers({ n: "name" }))).rejects.toThrow('"n" of item 0: expected a number');
    await expect(load(url, numbers({ n: "id" }))).rejects.toThrow(
      "item 900: expected a number, found an integer beyond",
    );
    await expect(load(url, numbers({ n: "typo" }))).rejects.toThrow('no item has the path given for "n"');
    await expect(load(url, numbers({ n: "id" }, ["rows"]))).rejects.toThrow('no array at ["rows"]');
  });
});

test("accepts version 1 and JSON with equal weight, with no other header", async () => {
  const fetch = vi.fn(async () => Response.json(1));
  await load("/a", { fetch });
  await load("/a", { fetch, fallback: false });
  expect(fetch.mock.calls.map(([, { headers }]) => [...headers])).toEqual([
    [["accept", "application/vnd.wireshift.columns;v=1;stream=1, application/json"]],
    [["accept", "application/vnd.wireshift.columns;v=1;stream=1"]],
  ]);
});

test("records come before the body has ended, and an abort then stops the download", async () => {
  const body = await encodeColumns(stringifyExact(createRows(3000)));
  const closed = Promise.withResolvers();
  const { url } = await startServer((_, response) => {
    response.on("close", closed.resolve).writeHead(200, COLUMNS).write(body.subarray(0, -10));
  });
  const controller = new AbortController();
  const onRecords = vi.fn(() => controller.abort());
  await expect(load(url, { onRecords, signal: controller.signal })).rejects.toMatchObject({ name: "AbortError" });
  expect(onRecords).toHaveBeenCalledOnce();
  await closed.promise;
});

test("other tasks run between groups that arrived together", async () => {
  const events = [];
  const onRecords = () => events.push("group") && setImmediate(() => events.push("task"));
  await decode(
    new Response(await encodeColumns(stringifyExact(createRows(3000))), { headers: COLUMNS }),
    undefined,
    undefined,
    {
      onRecords,
    },
  );
  expect(events.indexOf("task")).toBeGreaterThan(0);
  expect(events.indexOf("task")).toBeLessThan(events.lastIndexOf("group"));
});

test("without onRecords, other tasks run once groups have taken some milliseconds", async () => {
  const response = new Response(await encodeColumns(stringifyExact(createRows(3000))), { headers: COLUMNS });
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 3));
  onTestFinished(() => clock.mockRestore());
  const task = vi.fn();
  setImmediate(task);
  await decode(response);
  expect(task).toHaveBeenCalled();
});

test.each([1, 7, 1000])("reads a body that arrives in chunks of %i", async (size) => {
  const { text, bytes } = await generateEncodedTable(5, 40);
  const { data } = await decode(new Response(ReadableStream.from(splitIntoChunks(bytes, size)), { headers: COLUMNS }));
  expect(stringifyExact(data)).toBe(text);
});

test.each(["text/plain", "application/javascript", "Application/JSON; charset=UTF-8", "application/geo+json", ""])(
  "reads a plain server's JSON under the media type '%s'",
  async (type) => {
    const { url } = await startServer({
      headers: { "content-type": type },
      body: '\uFEFF{\r\n "a": 9007199254740993\r\n}',
    });
    expect(await load(url)).toMatchObject({ format: "json", data: { a: 9007199254740993n } });
  },
);

test.each([
  [{ headers: { "content-type": "text/html" }, body: "<p>" }, "unsupported", "found 200 with text/html"],
  [{ body: "" }, "malformed", "cannot be read as json"],
  [{ body: "[1," }, "malformed", "cannot be read as json"],
  [{ body: "[1,", headers: { "wireshift-integers": "safe" } }, "malformed", "cannot be read as json"],
  [{ body: "9007199254740993,1" }, "malformed", "cannot be read as json"],
  [{ body: Buffer.from('"\xff"', "latin1") }, "malformed", "cannot be read as json"],
])("a response that is not JSON is a ReplyError (%#)", async (response, code, cause) => {
  const error = await load((await startServer(response)).url).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ReplyError);
  expect(error).toMatchObject({ code, message: expect.stringContaining(cause) });
});

test("json() finds a wide integer at any offset", async () => {
  for (let indent = 0; indent < 40; indent++) {
    for (const [text, value] of [
      ["-9007199254740993", -9007199254740993n],
      [
        '["12345678901234567",0.12345678901234567,9007199254740993]',
        ["12345678901234567", 0.12345678901234566, 9007199254740993n],
      ],
    ]) {
      const response = new Response(" ".repeat(indent) + text, { headers: { "content-type": "application/json" } });
      expect((await decode(response, json())).data).toEqual(value);
    }
  }
});

test("a 304 to the caller's own validator is a result", async () => {
  const { url } = await startServer(({ headers }) =>
    headers["if-none-match"] === '"a"' ? { status: 304 } : { body: "1" },
  );
  const options = { headers: { "if-none-match": '"a"' } };
  for (const result of [await load(url, options), await load(url, json(), options)])
    expect(result).toMatchObject({ notModified: true, data: undefined, response: { status: 304 } });
});
