// Seeded random exchanges, each made with native `fetch` and with `createFetch`. It runs in Node and in browsers.

import { createRandom } from "../../src/demo/workloads.ts";
import { createArray, createRandomValue, editRandomly } from "../support/random-edits.ts";

const ACCEPTS = [
  undefined,
  "application/json",
  "application/json, text/plain, */*",
  "application/vnd.shop.v2+json",
  "application/graphql-response+json, application/graphql+json, application/json, text/event-stream, multipart/mixed",
  "text/html",
];
const JSON_TYPES = ["application/json", "application/json; charset=utf-8", "application/vnd.shop.v2+json"];
const OTHER_RESPONSES = [
  { status: 204, body: "" },
  { status: 404, body: '{"error": 12345678901234567890}' },
  { status: 422, type: "application/problem+json", body: '{"title":"invalid"}' },
  { type: "text/html", body: "<p>é</p>" },
  { type: "text/plain", body: "1.0" },
  { type: "text/event-stream", body: "data: 1\n\n" },
  { type: "application/octet-stream", body: "\u0000\u0001ÿ" },
  { type: "application/json", body: "null" },
  { type: "application/json", body: '{"a": 1e400, "b": "\\ud800", "c": 123456789012345678901234567890}' },
];

const stringifyExact = (value) =>
  JSON.stringify(value, (_, item) =>
    typeof item === "bigint" || Object.is(item, -0) ? JSON.rawJSON(`${item || "-0"}`) : item,
  );

/** JSON is compared by value, with its key order and each integer's digits. Other text is compared as it is. */
function normalizeText(text, response) {
  if (!/json/.test(response.headers.get("content-type"))) return text;
  const reviveNumber = (_, value, { source }) => (/^-?\d{16,}$/.test(source) ? `integer ${source}` : value);
  return text && describeValue(JSON.parse(text, reviveNumber));
}

const describeValue = (value) =>
  JSON.stringify(value, (_, item) =>
    typeof item === "number" || typeof item === "bigint" ? `${typeof item} ${Object.is(item, -0) ? "-0" : item}` : item,
  );

function corruptValue(value) {
  if (typeof value !== "object" || !value) return;
  for (const key of Object.keys(value)) {
    corruptValue(value[key]);
    value[key] = "modified by the caller";
  }
}

const decodeBytes = (bytes, response) => normalizeText(new TextDecoder().decode(bytes), response);
const getErrorName = (error) => `throws ${error.name}`;

async function readStream(response, mode?) {
  if (!response.body) return null;
  const reader = response.body.getReader({ mode });
  const chunks = [];
  const readChunk = () => reader.read(new Uint8Array(4096));
  for (let read = await readChunk(); !read.done; read = await readChunk()) chunks.push(read.value);
  return normalizeText(await new Blob(chunks).text(), response);
}

const READERS = {
  async json(response) {
    const data = await response.json();
    const description = describeValue(data);
    corruptValue(data);
    return description;
  },
  text: async (response) => normalizeText(await response.text(), response),
  arrayBuffer: async (response) => decodeBytes(await response.arrayBuffer(), response),
  bytes: async (response) => decodeBytes(await response.bytes(), response),
  async blob(response) {
    const blob = await response.blob();
    return [blob.type, normalizeText(await blob.text(), response)];
  },
  stream: (response) => readStream(response),
  byob: (response) => readStream(response, "byob"),
  async clone(response) {
    const [first, second] = [response.clone(), response.clone()];
    return [await READERS.json(first), await READERS.json(response), await READERS.text(second), describeHead(second)];
  },
  twice: async (response) => [await READERS.text(response), await response.json().catch(getErrorName)],
  cloneAfterRead: async (response) => [await READERS.text(response), response.clone().status],
  locked: async (response) => [typeof response.body?.getReader(), await response.text().catch(getErrorName)],
  cancel: async (response) => [await response.body?.cancel(), await response.text().catch(getErrorName)],
};
/** React Native's fetch has only these. */
export const POLYFILL_READERS = ["json", "text", "clone", "twice"];

function describeHead(response) {
  const { status, statusText, ok, redirected, type, url, headers } = response;
  const names = ["content-type", "x-user"];
  const path = url.replace(/^.*?\/\/[^/]*/, "");
  return [
    response instanceof Response,
    status,
    statusText,
    ok,
    redirected,
    type,
    path,
    names.map((name) => headers.get(name)),
  ];
}

async function observeExchange(send, baseUrl, { path, init, form, reader, isAborted }) {
  const url = baseUrl + path;
  const fullInit = { ...init, signal: isAborted ? AbortSignal.abort() : undefined };
  const input = { string: () => url, url: () => new URL(url), request: () => new Request(url, fullInit) }[form]();
  try {
    const response = await send(input, form === "request" ? undefined : fullInit);
    const head = describeHead(response);
    return [head, await READERS[reader](response).catch(getErrorName), response.bodyUsed, input.bodyUsed];
  } catch (error) {
    return getErrorName(error);
  }
}

/**
 * `originUrl` is a server of fetch-origin.ts, and `proxyUrl` has Wireshift in front of it. Returns the differences, and
 * how often each kind of response crossed the network.
 */
export async function runExchanges(createFetch, { originUrl, proxyUrl, seed, count, readers = Object.keys(READERS) }) {
  const random = createRandom(seed);
  const transfers = {};
  async function countTransfer(input, init) {
    const response = await fetch(input, init);
    const kind =
      response.status === 304 ? 304 : (/wireshift\.(\w+)/.exec(response.headers.get("content-type"))?.[1] ?? "other");
    transfers[kind] = (transfers[kind] ?? 0) + 1;
    return response;
  }
  const wrapped = createFetch({ fetch: countTransfer });
  const createRow = (id) => ({ id, name: random.hex(8), value: random.int(9) ? id * 7 : createRandomValue(random, 2) });
  const resources = createArray(5, (index) => ({
    path: `/${index < 3 ? "deltas" : index < 4 ? "search" : "plain"}/${seed}/${index}`,
    accept: random.pick(ACCEPTS.slice(0, -1)),
    type: random.pick(JSON_TYPES),
    documents: { alice: createArray(index ? 150 : 3, createRow), bob: { rows: createArray(150, createRow) } },
  }));
  const differences = [];
  for (let index = 0; index < count; index++) {
    const resource = random.pick(resources);
    const { documents, path, type } = resource;
    const user = random.pick(["alice", "alice", "bob"]);
    if (random.int(2)) documents[user] = { rows: editRandomly(documents[user].rows ?? documents[user], random, 0.02) };
    const response = random.int(6) ? { type, body: stringifyExact(documents[user]) } : random.pick(OTHER_RESPONSES);
    await fetch(`${originUrl}/set${path}`, { method: "POST", body: JSON.stringify(response) });

    const usualMethod = path.startsWith("/search") ? "POST" : "GET";
    const method = random.int(5) ? usualMethod : random.pick(["GET", "HEAD", "POST", "PUT", "DELETE", "QUERY"]);
    const hasBody = !["GET", "HEAD"].includes(method);
    const accept = random.int(8) ? resource.accept : random.pick(ACCEPTS);
    const headers = {
      authorization: user,
      ...(accept && { accept }),
      ...(hasBody && { "content-type": "application/json" }),
    };
    const isRedirected = !random.int(10);
    const exchange = {
      path: isRedirected ? `/redirect/${random.pick([302, 303, 307])}${path}` : path,
      init: {
        method,
        headers,
        body: hasBody ? random.pick(['{"q":1}', '{"q":"é"}']) : undefined,
        redirect: isRedirected ? random.pick(["follow", "follow", "error"]) : "follow",
      },
      form: random.pick(["string", "url", "request"]),
      reader: random.pick(random.int(2) ? readers : ["json", "text"]),
      isAborted: !random.int(30),
    };
    const expected = JSON.stringify(await observeExchange(fetch, originUrl, exchange));
    const baseUrl = random.int(8) ? proxyUrl : originUrl;
    const actual = JSON.stringify(await observeExchange(wrapped, baseUrl, exchange));
    if (actual === expected) continue;
    const offset = expected.split("").findIndex((character, offset) => character !== actual[offset]);
    const excerpts = [expected, actual].map((text) => text.slice(Math.max(0, offset - 100), offset + 100));
    differences.push({ index, baseUrl, exchange, expected: excerpts[0], actual: excerpts[1] });
  }
  return { differences, transfers };
}
