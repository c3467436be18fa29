import { afterAll, beforeAll, expect, test } from "vitest";
import { arrow } from "../../src/client/arrow.ts";
import { columns, json, load, ReplyError, WireshiftError } from "../../src/client/index.ts";
import { msgpack } from "../../src/client/msgpack.ts";
import { protobuf } from "../../src/client/protobuf.ts";
import { createStations } from "../support/feeds.ts";
import { startOrigin } from "../support/http.ts";
import { startWorker } from "../support/worker.ts";

const schema = {
  proto: 'syntax = "proto3"; message L { repeated R rows = 1; } message R { int64 id = 1; }',
  message: "L",
};
const responses = {
  good: { body: "[[9007199254740993]]", headers: { link: '</other.proto>; rel="describedby"' } },
  drifted: { body: '[[1],["x"]]' },
  missing: { status: 404, body: { error: "no such thing" } },
  page: { headers: { "content-type": "text/html" }, body: "<p>" },
};
const servers = {};
const VERSION_2 = "application/vnd.shop.v2+json";
const createProblem = (status, code) => ({
  status,
  headers: { "content-type": "application/problem+json", "cache-control": "no-store" },
  body: { title: "The origin's title", status, code, path: "$", expected: "a", found: "b" },
});

function handleOriginRequest({ url, method, headers, body }) {
  const name = url.split("/")[2];
  const { status, type, text, charset } = Object.fromEntries(new URLSearchParams(url.split("?")[1]));
  if (name.startsWith("literal"))
    return { status: Number(status ?? 200), headers: { "content-type": type }, body: Buffer.from(text, charset) };
  if (name === "echo") return { body: { method, team: headers["x-team"], body: `${body}` } };
  if (name === "problem") {
    const problem = createProblem(403, "forbidden");
    return { ...problem, headers: { ...problem.headers, "wireshift-error": "forbidden" } };
  }
  if (!name.startsWith("versioned")) return responses[name];
  const isVersion2 = headers.accept === VERSION_2;
  return {
    headers: { "content-type": isVersion2 ? VERSION_2 : "application/json", vary: "accept" },
    body: { version: isVersion2 ? 2 : 1, rows: name.endsWith("large") ? createStations(1) : [] },
  };
}

beforeAll(async () => {
  servers.origin = await startOrigin(handleOriginRequest);
  const routes = [
    { path: "/published/*", schema: { ...schema, publish: true } },
    { path: "/private/*", schema },
    { path: "/*" },
  ];
  servers.proxy = await startWorker({ options: { routes }, origin: servers.origin.url });
});
afterAll(() => Promise.all(Object.values(servers).map((value) => value.close())));

const getProxyUrl = (path) => servers.proxy.url + path;

test("fetches a published schema once, without the caller's headers", async () => {
  const requests = [];
  const recordingFetch = (url, init) => {
    requests.push([new URL(url).pathname, new Headers(init.headers).get("authorization")]);
    return fetch(url, init);
  };
  for (const _ of [1, 2]) {
    const loaded = await load(getProxyUrl("/published/good"), protobuf(), {
      fetch: recordingFetch,
      headers: { authorization: "a" },
    });
    expect(loaded).toMatchObject({ format: "protobuf", data: { rows: [{ id: 9007199254740993n }] } });
  }
  expect(requests).toEqual([
    ["/published/good", "a"],
    ["/_wireshift/schemas/L.proto", null],
    ["/published/good", "a"],
  ]);
});

test("a mismatch gives typed data, and the reason", async () => {
  const { data, format, fallback } = await load(getProxyUrl("/published/drifted"), arrow());
  expect([format, fallback]).toEqual(["json", "$[1][0]: expected int64, found a string"]);
  expect(data.document()).toEqual({ rows: [{ id: 1n }, { id: "x" }] });
});

test("without the fallback, a mismatch is an error with its path", async () => {
  const error = await load(getProxyUrl("/private/drifted"), protobuf(schema), { fallback: false }).catch(
    (value) => value,
  );
  expect(error).toBeInstanceOf(WireshiftError);
  expect(error).toMatchObject({ code: "mismatch", mismatch: { path: "$[1][0]" }, response: { status: 502 } });
});

test("an unpublished schema must be given, except for Arrow itself", async () => {
  await expect(load(getProxyUrl("/private/good"), protobuf())).rejects.toThrow("`publish: true`");
  await expect(load(getProxyUrl("/private/drifted"), arrow())).rejects.toThrow(/links to no schema.*expected int64/);
  expect((await load(getProxyUrl("/private/good"), arrow())).data.column("id")).toEqual(
    BigInt64Array.of(9007199254740993n),
  );
});

test("errors name their cause, and leave the origin's body to be read", async () => {
  await expect(load(getProxyUrl("/any/good"), protobuf(schema), { fallback: false })).rejects.toThrow(
    /^406.*it needs a schema/,
  );
  await expect(load(getProxyUrl("/any/page"), msgpack())).rejects.toThrow("found 200 with text/html");
  const error = await load(getProxyUrl("/any/missing"), json()).catch((value) => value);
  expect(error).toBeInstanceOf(ReplyError);
  expect([error.code, error.message]).toEqual(["origin", "404 Not Found"]);
  expect(await error.response.json()).toEqual({ error: "no such thing" });
});

const getLiteralUrl = (parameters) => getProxyUrl(`/any/literal?${new URLSearchParams(parameters)}`);

test.each([
  ["large", columns(), "columns"],
  ["small", columns(), "json"],
  ["small", msgpack(), "msgpack"],
  ["large", json(), "json"],
])("a vendor type in Accept selects the origin's version (%s, %#)", async (size, decoder, format) => {
  const url = getProxyUrl(`/any/versioned-${size}`);
  expect(await load(url, decoder, { headers: { accept: `${VERSION_2}, text/plain` } })).toMatchObject({
    format,
    data: { version: 2 },
  });
  expect(await load(url, decoder, { headers: { accept: "application/json, */*" } })).toMatchObject({
    format,
    data: { version: 1 },
  });
});

test("with a vendor type and fallback: false, a mismatch is still an error", async () => {
  const options = { headers: { accept: VERSION_2 }, fallback: false };
  await expect(load(getProxyUrl("/private/drifted"), protobuf(schema), options)).rejects.toMatchObject({
    code: "mismatch",
  });
});

test.each(
  [
    ["application/x-ndjson", '{"a":"\\ud83d"}\n', [{ a: "\ud83d" }]],
    ["application/jsonl", '\uFEFF["\\ud83d"]\r\n \r\n9007199254740993', [["\ud83d"], 9007199254740993n]],
    ["application/x-jsonlines; charset=iso-8859-1", '"é\\ud83d"\n', ["é\ud83d"], "latin1"],
    ["application/json; charset=utf-16le", '["é\\ud83d",9007199254740993]', ["é\ud83d", 9007199254740993n], "utf16le"],
    ["application/json; charset=utf8mb4", '"é\\ud83d"', "é\ud83d"],
  ].map(([type, text, data, charset = "utf8"]) => ({ type, text, data, charset })),
)("a fallback in $type is read as the proxy reads it", async ({ data, ...parameters }) => {
  for (const decoder of [columns(), msgpack()])
    expect(await load(getLiteralUrl(parameters), decoder)).toMatchObject({ format: "json", data });
});

test.each([
  ["DELETE", 204, "application/json", ""],
  ["GET", 204, "application/json", ""],
  ["PUT", 205, "application/json", ""],
  ["POST", 201, "text/plain", ""],
  ["DELETE", 200, "application/json", ""],
  ["head", 200, "application/json", "[1]"],
])("%s answered by %i with no content resolves without data", async (method, status, type, text) => {
  const path = getLiteralUrl({ status, type, text }).slice(servers.proxy.url.length);
  for (const { url } of [servers.origin, servers.proxy])
    for (const decoder of [columns(), msgpack()])
      expect(await load(url + path, decoder, { method })).toMatchObject({
        data: undefined,
        format: "none",
        response: { status },
      });
});

test("a Request keeps its method, headers, body and signal, and options override them", async () => {
  const createRequest = (init = {}) =>
    new Request(getProxyUrl("/any/echo"), { method: "POST", headers: { "x-team": "a" }, body: "b", ...init });
  expect((await load(createRequest())).data).toEqual({ method: "POST", team: "a", body: "b" });
  expect((await load(createRequest(), msgpack(), { headers: { "x-team": "c" } })).data.team).toBe("c");
  await expect(load(createRequest({ signal: AbortSignal.abort() }))).rejects.toMatchObject({ name: "AbortError" });
});

test("the origin's problem details are not reported as the proxy's", async () => {
  const error = await load(getProxyUrl("/any/problem")).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "origin", message: "403 Forbidden", mismatch: undefined });
  expect(await error.response.json()).toEqual(createProblem(403, "forbidden").body);
  const fetch = async () => Response.json({ code: "forbidden" }, createProblem(403, "forbidden"));
  await expect(load("/", { fetch })).rejects.toMatchObject({ code: "origin" });
});
