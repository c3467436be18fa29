// What the random exchanges do not reach: damaged bodies, retries, the history's limits and requests that are passed on.

import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createFetch } from "../../src/client/index.ts";
import { createStations } from "../support/feeds.ts";
import { startOrigin } from "../support/http.ts";
import { stringifyExact } from "../unit/patches.ts";
import { startPatchServer } from "./patch-server.ts";
import { transcodeToResponse } from "./replies.ts";

const COLUMNS = "application/vnd.wireshift.columns";
const fetchJson = async (send, ...rest) => (await send(...rest)).json();
const listBaseUses = ({ requests }) => requests.map(({ headers }) => headers.accept.includes("base="));
const isPatch = ({ headers }) => headers["content-type"]?.endsWith("patch");
const truncateBody = (response) => ({ ...response, body: response.body.subarray(0, -4) });
const encodeColumns = async (text) => (await transcodeToResponse("columns", text)).bytes();

async function startServer(handler) {
  const server = await startOrigin(handler);
  onTestFinished(server.close);
  return server;
}

describe("requests", () => {
  const url = "http://api.test/a";
  const createUpload = () =>
    new Request(url, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: new ReadableStream(),
      duplex: "half",
    });

  test.each([
    ["an event stream", url, { headers: { accept: "text/event-stream" } }],
    ["a preference for another type", url, { headers: { accept: "application/json;q=0.5, application/msgpack" } }],
    ["the request of load", url, { headers: { accept: `application/json, ${COLUMNS}` } }],
    ["a range", url, { headers: { range: "bytes=0-9" } }],
    ["integrity", new Request(url, { integrity: "sha256-x" })],
    ["no-cors", url, { mode: "no-cors" }],
    ["_format", `${url}?_format=cbor`],
    ["a data URL", "data:application/json,1"],
    ["a PUT", url, { method: "put", body: "{}" }],
    ["FormData", url, { method: "POST", body: new FormData() }],
    ["a Request with an endless body", createUpload()],
    ["a Request as init", url, new Request(url)],
    ["a request that match rejects", "http://other.test/"],
  ])("%s is passed on untouched", async (_, input, init?) => {
    const response = new Response();
    const send = vi.fn(async () => response);
    const match = (request) => !request.url.includes("other");
    expect(await createFetch({ fetch: send, match })(input, init)).toBe(response);
    expect(send.mock.calls[0][0]).toBe(input);
    expect(send.mock.calls[0][1]).toBe(init);
  });

  test("Accept keeps the caller's ranges first, and passes 128 characters only if the caller's does", async () => {
    const send = vi.fn(async () => new Response());
    for (let length = 30; length < 135; length++) {
      const accept = `application/${"v".repeat(length - 28)}+json,text/html`;
      await createFetch({ fetch: send })(url, { headers: { accept } });
      const { headers } = send.mock.lastCall[1];
      expect(Object.keys(headers)).toEqual(["accept"]);
      expect(headers.accept.startsWith(accept)).toBe(true);
      expect(headers.accept.length > 128).toBe(accept.length > 128);
      expect(headers.accept.includes(COLUMNS)).toBe(accept.length <= 94 || accept.length > 128);
    }
  });

  test("a POST accepts columns, but not a stream of them", async () => {
    const send = vi.fn(async () => new Response());
    for (const headers of [{}, { accept: "application/json" }])
      await createFetch({ fetch: send })(url, { method: "POST", headers });
    expect(send.mock.calls.map(([, { headers }]) => headers.accept)).toEqual([
      `*/*,${COLUMNS}`,
      `application/json,${COLUMNS}`,
    ]);
  });

  test("it can replace the global fetch", async () => {
    const server = await startServer(() => ({ body: [1] }));
    vi.stubGlobal("fetch", createFetch());
    onTestFinished(vi.unstubAllGlobals);
    expect(await fetchJson(fetch, server.url)).toEqual([1]);
  });

  test("an invalid maxHistoryBytes is named", () => {
    expect(() => createFetch({ maxHistoryBytes: -1 })).toThrow(
      "maxHistoryBytes: expected a number of 0 or more, found -1",
    );
  });
});

describe("bodies", () => {
  const text = stringifyExact({ ...createStations(1), id: 2n ** 63n + 1n, zero: -0 });

  test("json() rounds an integer as JSON.parse does, and text() keeps it", async () => {
    const body = await encodeColumns(text);
    const server = await startServer(() => ({ headers: { "content-type": COLUMNS }, body }));
    const response = await createFetch()(server.url);
    expect(await response.clone().text()).toBe(text);
    expect(await response.json()).toEqual(JSON.parse(text));
  });

  test("JSON Lines is given as lines", async () => {
    const headers = { "content-type": COLUMNS, "wireshift-content-type": "application/x-ndjson" };
    const body = await encodeColumns('[{"a":1},[2]]');
    const server = await startServer(() => ({ headers, body }));
    const response = await createFetch()(server.url);
    expect(await response.clone().text()).toBe('{"a":1}\n[2]\n');
    await expect(response.json()).rejects.toThrow(SyntaxError);
  });

  test.each([
    ["GET", 2],
    ["POST", 1],
  ])("truncated columns reject when the body of a %s is read, after %i requests", async (method, requestCount) => {
    const body = (await encodeColumns(text)).subarray(0, -4);
    const server = await startServer(() => ({ headers: { "content-type": COLUMNS }, body }));
    const response = await createFetch()(server.url, { method });
    await expect(response.clone().body.getReader().read()).rejects.toThrow(TypeError);
    await expect(response.json()).rejects.toThrow(TypeError);
    expect(server.requests).toHaveLength(requestCount);
  });

  test.each(['{"a": 1e400}', '{"a": '])("a truncated stream is repeated, and gives the origin's %s", async (json) => {
    const truncated = { headers: { "content-type": COLUMNS }, body: (await encodeColumns(text)).subarray(0, -4) };
    const server = await startServer(({ headers }) =>
      headers.accept.includes("stream=1") ? truncated : { body: json },
    );
    expect(await (await createFetch()(server.url)).text()).toBe(json);
  });

  async function startStalledServer() {
    const closed = Promise.withResolvers();
    const body = (await encodeColumns(text)).subarray(0, 100);
    const server = await startServer((_, response) => {
      response.on("close", closed.resolve).writeHead(200, { "content-type": COLUMNS }).write(body);
    });
    return Object.assign(server, { closed: closed.promise });
  }

  test.each(["json", "arrayBuffer"])(
    "an abort during %s() rejects with its reason, and is not repeated",
    async (name) => {
      const server = await startStalledServer();
      const [controller, reason] = [new AbortController(), new TypeError("the caller's reason")];
      const pending = (await createFetch()(server.url, { signal: controller.signal }))[name]();
      setTimeout(() => controller.abort(reason));
      await expect(pending).rejects.toBe(reason);
      expect(server.requests).toHaveLength(1);
    },
  );

  test("cancelling a response and its clone closes the connection", async () => {
    const server = await startStalledServer();
    const response = await createFetch()(server.url);
    await Promise.all([response.clone().body.cancel(), response.body.cancel()]);
    await expect(server.closed).resolves.toBeUndefined();
  });
});

describe("history", () => {
  test("a 304 has the status and headers of the response that it confirms", async () => {
    const server = await startPatchServer();
    const url = server.publish(createStations(1));
    const send = createFetch();
    const describeResponse = async (response) => [
      response.status,
      ["content-type", "etag", "cache-control"].map((name) => response.headers.get(name)),
      await response.json(),
    ];
    const first = await describeResponse(await send(url));
    expect(await describeResponse(await send(url))).toEqual(first);
    expect(listBaseUses(server)).toEqual([false, true]);
    expect((await send(url, { headers: { "if-none-match": first[1][1] } })).status).toBe(200);
    expect(server.requests[2].headers).toMatchObject({
      "if-none-match": first[1][1],
      accept: expect.not.stringMatching("base"),
    });
  });

  test("a JSON response is the base of a request that follows it at once", async () => {
    const server = await startPatchServer("json");
    const send = createFetch();
    for (const count of [1, 2])
      expect(await fetchJson(send, server.publish(createStations(count)))).toEqual(createStations(count));
    expect(listBaseUses(server)).toEqual([false, true]);
  });

  test("a version is kept for each user and body, whatever the tracing headers are", async () => {
    const server = await startPatchServer();
    const url = server.publish(createStations(1));
    const send = createFetch();
    const inits = [
      { headers: { authorization: "a" } },
      { headers: { authorization: "b" } },
      { headers: { "x-api-key": "a" } },
      { method: "POST", body: "1" },
      { method: "POST", body: "2" },
      { method: "POST", body: "2", headers: { "content-type": "application/json" } },
    ];
    for (const traceparent of ["1", "2"])
      for (const init of inits) await fetchJson(send, url, { ...init, headers: { ...init.headers, traceparent } });
    expect(listBaseUses(server)).toEqual([...inits.map(() => false), ...inits.map(() => true)]);
  });

  test.each([
    [0, [false, false, false, false, false, false]],
    [40_000, [false, false, true, false, true, false]],
  ])("maxHistoryBytes %i evicts the least recently used", async (maxHistoryBytes, expected) => {
    const server = await startPatchServer();
    const send = createFetch({ maxHistoryBytes });
    for (const name of "abacab") await fetchJson(send, server.publish(createStations(1), `/${name}`));
    expect(listBaseUses(server)).toEqual(expected);
  });

  test("concurrent requests get their own versions, in any order of responses", async () => {
    const server = await startPatchServer();
    const send = createFetch();
    const url = server.publish(createStations(1));
    await fetchJson(send, url);
    const [arrived, released] = [Promise.withResolvers(), Promise.withResolvers()];
    server.tamper = () => {
      server.tamper = undefined;
      arrived.resolve();
      return released.promise;
    };
    const slow = fetchJson(send, server.publish(createStations(2)));
    await arrived.promise;
    expect(await fetchJson(send, server.publish(createStations(3)))).toEqual(createStations(3));
    released.resolve();
    expect(await slow).toEqual(createStations(2));
    const results = await Promise.all([fetchJson(send, url), fetchJson(send, url)]);
    expect(results).toEqual([createStations(3), createStations(3)]);
    expect(results[0].stations[5]).not.toBe(results[1].stations[5]);
    expect(server.requests).toHaveLength(5);
  });

  test.each(["GET", "POST"])(
    "after a corrupt patch, a %s is repeated once, with its body and no base",
    async (method) => {
      const server = await startPatchServer();
      const send = createFetch();
      const body = method === "POST" ? '{"q":1}' : undefined;
      const init = { method, headers: { "content-type": "application/json" }, body };
      await fetchJson(send, new Request(server.publish(createStations(1)), init));
      server.tamper = (response) => (isPatch(response) ? truncateBody(response) : undefined);
      expect(await fetchJson(send, new Request(server.publish(createStations(2)), init))).toEqual(createStations(2));
      expect(listBaseUses(server)).toEqual([false, true, false]);
      expect(`${server.requests[2].body}`).toBe(body ?? "");
    },
  );

  test("a POST that is redirected to a GET is never repeated, and gives no base", async () => {
    const server = await startPatchServer();
    const send = createFetch();
    const url = server.publish(createStations(1));
    await fetchJson(send, url, { method: "POST" });
    server.publish(createStations(2));
    server.tamper = (response, { method }) => {
      if (method === "POST") return { status: 303, headers: { location: "/data" } };
      return isPatch(response) ? truncateBody(response) : undefined;
    };
    await expect(send(url, { method: "POST" })).rejects.toThrow(TypeError);
    for (const _ of [1, 2]) expect(await fetchJson(send, url, { method: "POST" })).toEqual(createStations(2));
    const requests = server.requests.filter(({ method }) => method === "POST");
    expect(listBaseUses({ requests })).toEqual([false, true, false, false]);
  });
});
