// JSON streams as it arrives, as do columns for a client that can recover. Other output is buffered until it is valid.

import { once } from "node:events";
import { get as httpGet } from "node:http";
import zlib from "node:zlib";
import { unpack } from "msgpackr";
import { describe, expect } from "vitest";
import { readColumns } from "../../src/client/columns/document.ts";
import { load } from "../../src/client/index.ts";
import { STREAM_WITH_FALLBACK_AFTER_MS } from "../../src/limits.ts";
import { MSGPACK } from "../support/fixture.ts";
import { createSharedWorker, READ_MODES } from "../support/shared-worker.ts";
import { createGatedHandler, waitUntil } from "../support/waiting.ts";
import { createPayload } from "../support/workloads.ts";

const routeTest = createSharedWorker();
const DECODERS = { gzip: zlib.createGunzip, br: zlib.createBrotliDecompress, zstd: zlib.createZstdDecompress };

/** Has the origin send `start` and leave its body open. Resolves to the origin's side of that response. */
const startOriginResponse = (origin, start) =>
  new Promise((resolve) => {
    origin.handler = (_, response) =>
      void response.writeHead(200, { "content-type": "application/json" }).write(start, () => resolve(response));
  });

/** A download whose decoded `text` grows, and whose `end` is "whole" or "broken". */
async function startDownload(url, headers) {
  const [incoming] = await once(httpGet(url, { headers, agent: false }), "response");
  const decoder = DECODERS[incoming.headers["content-encoding"]]?.();
  const decoded = decoder ? incoming.pipe(decoder) : incoming;
  const download = {
    headers: incoming.headers,
    text: "",
    has: (text) => waitUntil(() => download.text === text, text),
  };
  download.end = new Promise((resolve) => {
    decoded
      .on("data", (chunk) => Object.assign(download, { text: download.text + chunk }))
      .on("end", () => resolve("whole"));
    for (const stream of [incoming, decoded]) stream.on("error", () => resolve("broken"));
  });
  return download;
}

describe.each([...READ_MODES.slice(0, 2), ["unmatched", undefined, {}]])("%s", (mode, route, clientHeaders) => {
  for (const coding of ["identity", "gzip", "br", "zstd"])
    routeTest(
      `each chunk of JSON reaches the client before the next is sent (${coding})`,
      route,
      async ({ path, get, origin, proxy }) => {
        const originResponse = startOriginResponse(origin, "[1,");
        const download = await startDownload(proxy.url + path, { ...clientHeaders, "accept-encoding": coding });
        await download.has("[1,");
        (await originResponse).write("2,");
        await download.has("[1,2,");
        (await originResponse).end("3]");
        expect([await download.end, download.text]).toEqual(["whole", "[1,2,3]"]);
        if (mode !== "cached") return;
        await proxy.idle();
        expect([unpack((await get(MSGPACK)).raw), origin.requests.length]).toEqual([[1, 2, 3], 1]);
      },
    );

  routeTest(
    "an origin that breaks off breaks the transfer, and nothing is stored",
    route,
    async ({ path, get, origin, proxy }) => {
      // What came before the break is a whole document, and must not pass for the whole body.
      const originResponse = startOriginResponse(origin, "12");
      const download = await startDownload(proxy.url + path, clientHeaders);
      await download.has("12");
      (await originResponse).destroy();
      expect(await download.end).toBe("broken");
      origin.handler = () => ({ body: "1234" });
      expect((await get(clientHeaders)).json).toBe(1234);
    },
  );
});

describe.each(READ_MODES.slice(0, 2))("%s", (_, route, clientHeaders) => {
  routeTest(
    "timeout measures idle time, not the whole body",
    { ...route, timeout: 30 },
    async ({ path, origin, proxy }) => {
      const originResponse = startOriginResponse(origin, "[1");
      const download = await startDownload(proxy.url + path, clientHeaders);
      for (const text of ["[1", "[1,1", "[1,1,1"]) {
        await download.has(text);
        await proxy.elapse(20);
        (await originResponse).write(",1");
      }
      await download.has("[1,1,1,1");
      await proxy.elapse(31);
      expect(await download.end).toBe("broken");
    },
  );
});

routeTest("a long poll on an unmatched path has no timeout", undefined, async ({ get, origin, proxy }) => {
  origin.handler = createGatedHandler(() => ({ body: [1] }));
  const poll = get();
  await waitUntil(() => origin.requests.length === 1);
  await proxy.elapse(600);
  origin.handler.open();
  expect((await poll).json).toEqual([1]);
});

describe.each(READ_MODES)("%s", (_, route, clientHeaders) => {
  routeTest(
    "binary output is buffered until the origin's last byte has shown it to be valid",
    { ...route, timeout: 60 },
    async ({ get, origin, proxy }) => {
      const responses = [];
      for (const last of ["}", "2]"]) {
        const start = `[${"1,".repeat(200_000)}`;
        const originResponse = startOriginResponse(origin, start);
        const response = get({ ...clientHeaders, ...MSGPACK });
        await originResponse;
        await proxy.elapse(10);
        // When the WarmStore cannot keep a response, the request fetches from the origin itself.
        origin.handler = () => ({ body: start + last });
        (await originResponse).end(last);
        responses.push(await response);
        await proxy.elapse(31);
      }
      const [bad, good] = responses;
      expect([bad.status, unpack(good.raw).length, Number(good.headers["content-length"])]).toEqual([
        502,
        200_001,
        good.raw.length,
      ]);
    },
  );
});

routeTest(
  "a client that joins a streaming fill gets it from the first byte, in any format",
  { ttl: 60 },
  async ({ path, get, origin, proxy }) => {
    const originResponse = startOriginResponse(origin, "[1,");
    const first = await startDownload(proxy.url + path, {});
    await first.has("[1,");
    const [second, third] = [await startDownload(proxy.url + path, { "accept-encoding": "gzip" }), get(MSGPACK)];
    await Promise.all([second.has("[1,"), proxy.arrived(path, 3)]);
    (await originResponse).end("2]");
    expect([await first.end, await second.end, second.text, unpack((await third).raw)]).toEqual([
      "whole",
      "whole",
      "[1,2]",
      [1, 2],
    ]);
    expect(origin.requests).toHaveLength(1);
  },
);

routeTest(
  `with a stale-if-error fallback, JSON is buffered for ${STREAM_WITH_FALLBACK_AFTER_MS} ms and then streams`,
  { ttl: 60, staleWhileRevalidate: 0 },
  async ({ path, get, origin, proxy }) => {
    await get();
    await proxy.idle();
    await proxy.advance(61);
    const brokenResponse = startOriginResponse(origin, "[1,");
    const fallbackResponse = get();
    await brokenResponse;
    await proxy.elapse(STREAM_WITH_FALLBACK_AFTER_MS / 4000);
    (await brokenResponse).destroy();
    expect((await fallbackResponse).json).toEqual({ v: 1 });

    const originResponse = startOriginResponse(origin, "[2,");
    const download = await startDownload(proxy.url + path, {});
    await download.has("[2,");
    (await originResponse).end("3]");
    expect([await download.end, download.text]).toEqual(["whole", "[2,3]"]);
  },
);

describe("columns", () => {
  const BUFFERED = { accept: "application/vnd.wireshift.columns;v=1" };
  const STREAMED = { accept: `${BUFFERED.accept};stream=1` };
  const rows = JSON.parse(createPayload("transactions", 4000));
  const text = JSON.stringify(rows);
  const [start, rest] = [text.slice(0, 400_000), text.slice(400_000)];

  /** Starts `load`, and resolves once it has its first records, while the origin has sent only `start`. */
  async function startLoad({ path, origin, proxy }, headers) {
    const originResponse = startOriginResponse(origin, start);
    const firstRecords = Promise.withResolvers();
    const result = load(proxy.url + path, { headers, onRecords: firstRecords.resolve });
    await Promise.race([firstRecords.promise, result]);
    return { result, originResponse: await originResponse };
  }

  describe.each(READ_MODES.slice(0, 2))("%s", (_, route, clientHeaders) => {
    for (const coding of ["identity", "gzip", "br", "zstd"])
      routeTest(`the first records arrive before the origin's last byte (${coding})`, route, async (fixture) => {
        const { result, originResponse } = await startLoad(fixture, { ...clientHeaders, "accept-encoding": coding });
        originResponse.end(rest);
        const { data, response } = await result;
        expect([JSON.stringify(data) === text, response.headers.get("wireshift-length")]).toEqual([true, null]);
      });

    routeTest("after the origin breaks, the repeated request gives the data", route, async (fixture) => {
      const { result, originResponse } = await startLoad(fixture, clientHeaders);
      fixture.origin.handler = () => ({ body: text });
      originResponse.destroy();
      expect([JSON.stringify((await result).data) === text, fixture.origin.requests.length]).toEqual([true, 2]);
    });

    routeTest("after a late mismatch, the repeated request gives JSON and the cause", route, async (fixture) => {
      const { result, originResponse } = await startLoad(fixture, clientHeaders);
      const end = `${rest.slice(0, -1)},"\\ud800"]`;
      fixture.origin.handler = () => ({ body: start + end });
      originResponse.end(end);
      const { data, response } = await result;
      expect([data.length, response.headers.get("wireshift-fallback")]).toEqual([
        4001,
        expect.stringContaining("[4000]"),
      ]);
    });
  });

  routeTest(
    "a client without stream=1 shares the build and the entry, and gets a length",
    { ttl: 60 },
    async (fixture) => {
      const { path, get, origin, proxy } = fixture;
      const originResponse = startOriginResponse(origin, start);
      const download = await startDownload(proxy.url + path, STREAMED);
      const buffered = get(BUFFERED);
      await proxy.arrived(path, 2);
      (await originResponse).end(rest);
      const { headers, bytes } = await buffered;
      expect([await download.end, download.headers["wireshift-length"]]).toEqual(["whole", undefined]);
      expect([Number(headers["wireshift-length"]), readColumns(bytes).length]).toEqual([bytes.length, 4000]);
      await proxy.idle();
      for (const accept of [BUFFERED, STREAMED]) expect((await get(accept)).headers["cache-status"]).toContain("hit");
      expect(origin.requests).toHaveLength(1);
    },
  );

  const STALE = { ttl: 60, staleWhileRevalidate: 0 };
  for (const [name, route, method, status] of [
    ["the response to a write", {}, "POST", 502],
    ["a response that needs Wireshift-Version", { ttl: 60, deltas: true }, "GET", 502],
    ["a response that a stale entry could replace", STALE, "GET", 200],
  ])
    routeTest(`${name} is buffered despite stream=1`, route, async ({ get, origin, proxy }) => {
      if (route === STALE) {
        await get(BUFFERED);
        await proxy.idle();
        await proxy.advance(61);
      }
      const originResponse = startOriginResponse(origin, start);
      const response = get(STREAMED, { method });
      await originResponse;
      await proxy.elapse(5);
      (await originResponse).destroy();
      expect((await response).status).toBe(status);
    });

  routeTest("a response that may be a 304 is buffered despite stream=1", {}, async ({ get, origin, proxy }) => {
    origin.handler = () => ({ body: text });
    const { etag } = (await get(BUFFERED)).headers;
    const originResponse = startOriginResponse(origin, start);
    const response = get({ ...STREAMED, "if-none-match": etag });
    await originResponse;
    await proxy.elapse(5);
    (await originResponse).end(rest);
    expect((await response).status).toBe(304);
  });
});
