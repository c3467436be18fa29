// How mismatches, failures and requests are reported to clients and in the log.

import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { MSGPACK, PROTOBUF } from "../support/fixture.ts";
import { createUniquePath, origin, proxy, TOKEN } from "../support/shared-fixture.ts";

// Made once: on a busy machine it takes longer than the route's timeout.
const INFLATING = gzipSync(Buffer.alloc(5e7, " "));

describe("mismatches and failures", () => {
  test("JSON with the reason if the client takes it, else 502 with the path and never the value", async () => {
    origin.handler = () => ({ body: { v: "confidential" } });
    for (const extra of [{}, TOKEN]) {
      const path = createUniquePath();
      const fallback = await proxy.get(path, { accept: "application/protobuf, application/json;q=0.1", ...extra });
      expect([fallback.json, fallback.headers["wireshift-fallback"]]).toEqual([
        { v: "confidential" },
        "$.v: expected int32, found a string",
      ]);
      const refused = await proxy.get(path, { ...PROTOBUF, ...extra });
      expect([refused.status, refused.json]).toMatchObject([
        502,
        { path: "$.v", expected: "int32", found: "a string" },
      ]);
      expect(refused.raw.toString() + proxy.logs).not.toContain("confidential");
    }
    expect(origin.requests).toHaveLength(3);
  });

  test("a key of the origin's cannot break a header", async () => {
    origin.handler = () => ({ body: { "x\r\nset-cookie: 餐": 1 } });
    const { status, headers } = await proxy.get(createUniquePath(), { accept: "application/protobuf, */*" });
    expect([status, headers["set-cookie"]]).toEqual([200, undefined]);
    expect(headers["wireshift-fallback"]).toContain("unknown key");
  });

  test.each([
    ["broken JSON", 502, /not valid JSON/, () => ({ body: '{"v":' })],
    [
      "a body cut short",
      502,
      /cut short/,
      (_, response) =>
        void response
          .writeHead(200, { "content-type": "application/json", "content-length": 9 })
          .write("1", () => response.destroy()),
    ],
    ["a dropped connection", 502, /could not be reached/, (_, response) => void response.destroy()],
    ["silence", 504, /silent for 0.5 s/, () => {}],
    [
      "silence mid-body",
      504,
      /silent/,
      (_, response) => void response.writeHead(200, { "content-type": "application/json" }).write("["),
    ],
    [
      "a small gzip that inflates past the limit",
      502,
      /limit of 100000 bytes/,
      () => ({ headers: { "content-encoding": "gzip" }, body: INFLATING }),
    ],
    [
      "the same as GZIP",
      502,
      /limit of 100000 bytes/,
      () => ({ headers: { "content-encoding": "GZIP" }, body: INFLATING }),
    ],
    [
      "a GZIP body without its end",
      502,
      /cut short/,
      () => ({ headers: { "content-encoding": "GZIP" }, body: gzipSync("[1]").subarray(0, -8) }),
    ],
  ])("%s is an error, and nothing is stored", async (_, status, detail, handler) => {
    origin.handler = handler;
    const path = createUniquePath("plain");
    for (const headers of [{ accept: "application/cbor" }, MSGPACK]) {
      const failed = await proxy.get(path, headers);
      expect([failed.status, failed.json.detail, failed.headers["cache-control"]]).toEqual([
        status,
        expect.stringMatching(detail),
        "no-store",
      ]);
    }
    origin.handler = () => ({ body: { v: 2 } });
    expect((await proxy.get(path)).json).toEqual({ v: 2 });
  });
});

test("the log has one line a request, without queries, credentials or bodies", async () => {
  origin.handler = () => ({ body: { v: 987_654 } });
  await proxy.get("/typed/logged?key=hush", { ...MSGPACK, authorization: "Bearer hush", cookie: "hush" });
  const getLogLines = () => proxy.logs.filter((line) => line.includes("/typed/logged"));
  await expect.poll(getLogLines).toHaveLength(1);
  expect(JSON.parse(getLogLines()[0])).toMatchObject({
    method: "GET",
    status: 200,
    type: "application/msgpack",
    cache: expect.stringContaining("bypass"),
  });
  expect(getLogLines()[0]).not.toMatch(/hush|987654/);
});
