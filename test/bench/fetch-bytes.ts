// The bytes that an app in Chromium downloads with `createFetch`, against native `fetch` and CDN JSON with ETags.

import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createRandom } from "../../src/demo/workloads.ts";
import { createGraphqlHandler } from "../client/graphql-origin.ts";
import { bundleForBrowser, launchBrowser } from "../support/browser.ts";
import { changeRows } from "../support/changes.ts";
import { startOrigin } from "../support/http.ts";
import { startWorker } from "../support/worker.ts";
import { createPayload } from "../support/workloads.ts";
import { createCdnResponse, loadDocuments } from "./columns-files.ts";
import { formatRatio, formatSize, printTable, SEED } from "./rig.ts";

const REFETCH_COUNT = 20;
const PAGE_COUNT = 6;
const MAX_PAGE_BYTES = 50_000;
const ROUTE = { share: "user", ttl: 0, deltas: true };

/** The two apps differ only in `env.fetch`. Each function gives a digest of the data that it got. */
const APP = `
  import { QueryClient } from "@tanstack/query-core";
  import axios from "axios";
  import { createFetch } from "./src/client/index.ts";
  const env = location.search === "?wireshift" ? { fetch: createFetch() } : {};
  const api = axios.create({ adapter: "fetch", env, headers: { authorization: "Bearer token" } });
  const queries = new QueryClient();
  const digest = async ({ data }) =>
    new Uint8Array(await crypto.subtle.digest("SHA-1", new TextEncoder().encode(JSON.stringify(data)))).toHex();
  window.get = (path) => queries.fetchQuery({ queryKey: [path], queryFn: () => api.get(path) }).then(digest);
  window.query = () => api.post("/graphql", { query: "{ feed }" }).then(digest);`;

/** BENCH_FEED's versions, or generated ones. */
function loadFeed() {
  const directory = process.env.BENCH_FEED;
  const first = createPayload("geo", 2000, SEED);
  if (!directory) return [first, ...[1, 2, 3].map((seed) => changeRows("geo", first, 0.01, seed))].map(String);
  const files = readdirSync(directory).filter((file) => file.endsWith(".json"));
  files.sort(new Intl.Collator("en", { numeric: true }).compare);
  return files.map((file) => JSON.stringify(JSON.parse(readFileSync(join(directory, file), "utf8"))));
}

/** Changes one in twenty of a page's numbers and strings. */
function changePage(json, seed) {
  const random = createRandom(seed);
  const changeValue = (value) => (typeof value === "number" ? value + 1 : random.hex(value.length));
  return JSON.stringify(JSON.parse(json), (_, value) =>
    /number|string/.test(typeof value) && !random.int(20) ? changeValue(value) : value,
  );
}

/** Each is `[kind, versions]`. */
function createEndpoints(feed) {
  const createVersions = (first, change) => {
    const versions = [`${first}`];
    while (versions.length < REFETCH_COUNT / 3 + 1) versions.push(`${change(versions.at(-1), SEED + versions.length)}`);
    return versions;
  };
  const files = loadDocuments().filter(({ json }) => json.length < MAX_PAGE_BYTES);
  const pages = Array.from({ length: PAGE_COUNT }, (_, index) =>
    files.length
      ? files[Math.floor((index * files.length) / PAGE_COUNT)].json
      : createPayload("transactions", 50, SEED + index),
  );
  const changeTable = (json, seed) => changeRows("transactions", Buffer.from(json), 0.01, seed);
  // The feed is played forwards and then backwards, so that each change is between successive versions.
  const cycle = [...feed, ...feed.slice(1, -1).reverse()];
  return [
    ...pages.map((json) => ["Small pages", createVersions(json, changePage)]),
    ["Large table", createVersions(createPayload("transactions", 8000, SEED), changeTable)],
    ["Feed", Array.from({ length: REFETCH_COUNT }, (_, index) => cycle[index % cycle.length])],
  ];
}

export async function benchmarkFetchBytes() {
  const feed = loadFeed();
  const bodies = {};
  const handleGraphql = createGraphqlHandler("scalar JSON type Query { feed: JSON }", {
    Query: { feed: () => JSON.parse(bodies["/feed"]) },
  });
  const handleApi = async (request) =>
    request.url === "/graphql" ? handleGraphql(request) : { body: bodies[request.url] };
  const { code } = await bundleForBrowser(APP);
  await using cleanups = new AsyncDisposableStack();
  const origin = cleanups.adopt(await startOrigin(handleApi), ({ close }) => close());
  const routes = [
    { path: "/graphql", graphql: true, ...ROUTE },
    { path: "/*", ...ROUTE },
  ];
  const proxy = cleanups.adopt(await startWorker({ options: { routes }, origin: origin.url }), ({ close }) => close());
  const browser = cleanups.adopt(await launchBrowser(), (browser) => browser.close());

  async function respondAsCdn(request) {
    const { body } = await handleApi(request);
    const validators = { etag: `W/"${hash("md5", body, "base64url")}"`, "cache-control": "private, no-cache" };
    if (request.headers["if-none-match"] === validators.etag) return { status: 304, headers: validators, body: "" };
    const response = createCdnResponse(Buffer.from(body));
    return { ...response, headers: { ...response.headers, ...validators } };
  }
  async function respondAsProxy({ method, url, headers: { host: _, ...headers }, body }) {
    const response = await proxy.get(url, headers, { method, body });
    return { status: response.status, headers: response.headers, body: response.raw };
  }
  /** Gives a function that calls the app, checks its data, and returns the bytes of the body and of the whole response. */
  async function openApp(query, respond) {
    let sizes;
    const server = await startOrigin(async (request) => {
      if (request.url === "/app.js") return { headers: { "content-type": "text/javascript" }, body: code };
      const html = '<link rel="icon" href="data:,"><script type="module" src="/app.js"></script>';
      if (request.url === `/${query}`) return { headers: { "content-type": "text/html" }, body: html };
      const response = await respond(request);
      sizes = [response.body.length, response.body.length + Object.entries(response.headers).flat().join(": ").length];
      return response;
    });
    cleanups.defer(server.close);
    const page = await browser.newPage();
    await page.goto(`${server.url}/${query}`);
    return async (call, json) => {
      assert.equal(await page.evaluate(call), hash("sha1", JSON.stringify(JSON.parse(json))), `${call} got other data`);
      return sizes;
    };
  }
  const apps = [await openApp("?native", respondAsCdn), await openApp("?wireshift", respondAsProxy)];

  const totals = new Map();
  async function measureCall(labels, call, json) {
    const sizes = (await Promise.all(apps.map((callApp) => callApp(call, json)))).flat();
    for (const label of labels)
      totals.set(
        label,
        sizes.map((size, index) => size + (totals.get(label)?.[index] ?? 0)),
      );
  }
  const endpoints = createEndpoints(feed);
  for (let round = 0; round <= REFETCH_COUNT; round++)
    for (const [index, [kind, versions]] of endpoints.entries()) {
      const json = versions[Math.floor((round + (index % 3)) / 3)];
      bodies[`/${index}`] = json;
      await measureCall(
        [`The app: a first load and ${REFETCH_COUNT} refetches`, `Of which: ${kind}`],
        `get("/${index}")`,
        json,
      );
    }
  for (const [index, json] of feed.entries()) {
    bodies["/feed"] = json;
    await measureCall(index ? ["The feed's refetches, by GET"] : [], 'get("/feed")', json);
    await measureCall(index ? ["The feed's refetches, by GraphQL POST"] : [], "query()", `{"data":{"feed":${json}}}`);
  }

  const row = printTable("Bytes downloaded by an app on axios and TanStack Query, signed in", [
    "Requests",
    "CDN JSON with ETags",
    "`createFetch`",
    "Fewer",
    "With uncompressed headers",
  ]);
  for (const [label, [cdn, cdnWithHeaders, ours, oursWithHeaders]] of totals)
    row(label, formatSize(cdn), formatSize(ours), formatRatio(cdn, ours), formatRatio(cdnWithHeaders, oursWithHeaders));
}
