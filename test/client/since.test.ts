import { describe, expect, test } from "vitest";
import { columns, load } from "../../src/client/index.ts";
import { createStations } from "../support/feeds.ts";
import { createPayload } from "../support/workloads.ts";
import { startPatchServer } from "./patch-server.ts";

const isPatchRequest = ({ headers }) => headers.accept.includes("wireshift.patch");

/** Loads version 1, and then publishes version 2. */
async function loadThenChange(options?) {
  const server = await startPatchServer();
  const url = server.publish(createStations(1));
  const since = await load(url, options);
  server.publish(createStations(2));
  return { server, url, since };
}

test.each(["columns", "json"])("a result from %s is patched, confirmed and patched again", async (format) => {
  const server = await startPatchServer(format);
  const url = server.publish(createStations(1));
  const first = await load(url);
  server.publish(createStations(2));
  const second = await load(url, { since: first });
  const third = await load(new URL(url), { since: second, headers: { "if-none-match": '"x"' } });
  server.publish(createStations(3));
  const fourth = await load(url, { since: third });

  expect(first).toMatchObject({ format, data: createStations(1) });
  expect(second).toMatchObject({ format: "patch", data: createStations(2) });
  expect(third.notModified).toBe(true);
  expect(third.data).toBe(second.data);
  expect(fourth).toMatchObject({ format: "patch", data: createStations(3) });
  expect(fourth.data.stations[9]).toBe(first.data.stations[9]);
  const [plain, ...later] = server.requests.map(({ headers }) => headers);
  expect(later[0].accept).toBe(
    `application/vnd.wireshift.patch;v=1;base=${first.version}, ${plain.accept.replace(";stream=1", "")}`,
  );
  expect(later[0].accept.length).toBeLessThanOrEqual(128);
  expect(later.map((headers) => headers["if-none-match"])).toEqual([undefined, undefined, undefined]);
});

test("an unknown version gets the whole document, which the next patch continues", async () => {
  const { server, url, since } = await loadThenChange();
  await server.purge();
  const whole = await load(url, { since });
  expect(whole).toMatchObject({ format: "columns", data: createStations(2) });
  server.publish(createStations(3));
  expect(await load(url, { since: whole })).toMatchObject({ format: "patch", data: createStations(3) });
  expect(server.requests).toHaveLength(3);
});

test.each([
  ["has no version", (since) => ({ ...since, version: undefined })],
  ["has an invalid version", (since) => ({ ...since, version: 'a, "b"' })],
  ["is from another URL", (since) => ({ ...since, url: `${since.url}?page=2` })],
])("no patch is requested if the result %s", async (_, invalidate) => {
  const { server, url, since } = await loadThenChange();
  expect((await load(url, { since: invalidate(since) })).data).toEqual(createStations(2));
  expect(server.requests.some(isPatchRequest)).toBe(false);
});

test("a result of another decoder is not a base, and a write requests no patch", async () => {
  const { server, url, since } = await loadThenChange(columns());
  await load(url, { method: "POST", since: await load(url, { since }) });
  expect(server.requests.some(isPatchRequest)).toBe(false);
});

const withOtherVersion = (response) => ({
  ...response,
  headers: { ...response.headers, "wireshift-version": "other" },
});

test.each([
  ["a truncated patch", (response) => ({ ...response, body: response.body.subarray(0, -4) })],
  ["a patch with another result", withOtherVersion],
  ["a 304 for another version", (response) => withOtherVersion({ ...response, status: 304, body: "" })],
])("after %s, the whole document is loaded", async (_, tamper) => {
  const { server, url, since } = await loadThenChange();
  server.tamper = (response, request) => (isPatchRequest(request) ? tamper(response) : response);
  expect(await load(url, { since })).toMatchObject({ format: "columns", data: createStations(2) });
  expect(since.data).toEqual(createStations(1));
});

test("a patch for another base, as from a cache that ignores Vary, is not applied", async () => {
  const { server, url, since } = await loadThenChange();
  let cached;
  server.tamper = (response, request) => {
    if (!isPatchRequest(request)) return response;
    cached ??= response;
    return cached;
  };
  const second = await load(url, { since });
  expect(await load(url, { since: second })).toMatchObject({ format: "columns", data: createStations(2) });
});

test("a patch is not applied if the URL now redirects", async () => {
  const { server, url, since } = await loadThenChange();
  server.publish(createStations(2), "/moved");
  server.tamper = (response, request) =>
    request.url === "/data" ? { status: 302, headers: { location: "/moved" } } : response;
  expect(await load(url, { since })).toMatchObject({ format: "columns", data: createStations(2) });
});

describe.each(["columns", "json"])("the caller's edit to a result from %s", (format) => {
  test.each([
    ["a field", ({ stations }) => Object.assign(stations[9], { name: "edited" })],
    ["a new key", ({ stations }) => Object.assign(stations[9], { selected: true })],
    ["the order", ({ stations }) => stations.reverse()],
    ["the key order", ({ stations }) => stations.splice(9, 1, { count: 5, ...stations[9] })],
    ["a cycle", (data) => Object.assign(data.stations[9], { name: data })],
  ])("is in no later result, and costs no request: %s", async (_, edit) => {
    const server = await startPatchServer(format);
    const url = server.publish(createStations(1));
    const first = await load(url);
    edit(first.data);
    const confirmed = await load(url, { since: first });
    expect([confirmed.notModified, JSON.stringify(confirmed.data)]).toEqual([true, JSON.stringify(createStations(1))]);
    server.publish(createStations(2));
    const pending = load(url, { since: confirmed });
    edit(confirmed.data);
    const patched = await pending;
    expect([patched.format, patched.data]).toEqual(["patch", createStations(2)]);
    expect(server.requests).toHaveLength(3);
  });

  test("is in no later result if it is made in onRecords, or to a record that a patch added", async () => {
    const server = await startPatchServer(format);
    const rows = JSON.parse(createPayload("trips", 8000)).trips;
    const url = server.publish(rows);
    const onRecords = (records) => Object.assign(records.at(-1), { selected: true });
    const first = await load(url, { onRecords });
    server.publish([...rows, { added: [1] }]);
    const second = await load(url, { since: first });
    expect(second.data.filter(({ selected }) => selected)).toEqual([]);
    server.publish([...rows, { added: [1] }, { added: [2] }]);
    const third = await load(url, { since: second, onRecords });
    expect((await load(url, { since: third })).data.at(-1)).toEqual({ added: [2] });
  });
});

test("JSON that is too deeply nested to copy loads, and is not a base", async () => {
  const headers = { "content-type": "application/json", "wireshift-version": "one" };
  const fetch = async () => new Response("[".repeat(100_000) + "]".repeat(100_000), { headers });
  const { data, version } = await load("/", { fetch });
  expect([data.length, version]).toEqual([1, undefined]);
});

test("a Request is patched like its URL, with its headers", async () => {
  const { server, url, since } = await loadThenChange();
  const result = await load(new Request(url, { headers: { "x-team": "a" } }), { since });
  expect(result).toMatchObject({ format: "patch", url });
  expect(server.requests[1].headers["x-team"]).toBe("a");
});

test.each([
  ["application/vnd.shop.v2+json", ["patch", "columns"]],
  ["application/vnd.a-very-long-vendor-name.v2+json", ["patch"]],
  [`application/vnd.${"long".repeat(15)}+json`, ["columns"]],
  [`application/vnd.${"long".repeat(25)}+json`, []],
])("with %s, Accept is short enough to need no CORS preflight", async (accept, types) => {
  const { server, url, since } = await loadThenChange();
  const result = await load(url, { since: { ...since, version: "v".repeat(22) }, headers: { accept } });
  const sent = server.requests[1].headers.accept;
  expect([sent.length <= 128, sent.endsWith(accept), result.data]).toEqual([true, true, createStations(2)]);
  expect([...sent.matchAll(/wireshift\.(\w+)/g)].map(([, type]) => type)).toEqual(types);
});

test("onRecords gets the document's records from a patch, and its own error propagates", async () => {
  const { server, url, since } = await loadThenChange();
  const received = [];
  await load(url, { since, onRecords: (records, path) => received.push([records, path]) });
  expect(received).toEqual([[createStations(2).stations, ["stations"]]]);
  const onRecords = () => {
    throw new Error("from the callback");
  };
  await expect(load(url, { since, onRecords })).rejects.toThrow("from the callback");
  expect(server.requests).toHaveLength(3);
});

test("an error status is thrown without a retry", async () => {
  const { server, url, since } = await loadThenChange();
  server.tamper = () => ({ status: 403 });
  await expect(load(url, { since })).rejects.toMatchObject({ response: { status: 403 } });
  expect(server.requests).toHaveLength(2);
});
