// Runs the code of docs/recipes.md with the real libraries, through the proxy, against graphql-yoga and a REST origin.

import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import * as client from "../../src/client/index.ts";
import { createStations } from "../support/feeds.ts";
import { startOrigin } from "../support/http.ts";
import { startWorker } from "../support/worker.ts";
import { createGraphqlHandler } from "./graphql-origin.ts";

const page = readFileSync(new URL("../../docs/recipes.md", import.meta.url), "utf8");
const sections = page.matchAll(/^## ([^\n]*)\n[^#]*?```js\n(.*?)```/gms);
const {
  "The line": line,
  "The routes": routes,
  ...recipes
} = Object.fromEntries(sections.map((match) => match.slice(1)));

const importModule = (name) => (name === "wireshift/client" ? client : import(name));

/** Runs a code block with the members of `scope` as variables, and returns the value of `expression`. */
function runBlock(code, expression, scope = {}) {
  const body = code
    .replace(/^import (\w+) from/gm, "import { default: $1 } from")
    .replace(/^import (.*) from (.*);/gm, "const $1 = await importModule($2);")
    .replaceAll("https://api.example", proxy?.url);
  const variables = { ...scope, importModule };
  return new runAsync.constructor(...Object.keys(variables), `${body}; return ${expression};`)(
    ...Object.values(variables),
  );
}
async function runAsync() {}

let count = 0;
let mutationCount = 0;
let origin;
let proxy;
beforeAll(async () => {
  const handleGraphql = createGraphqlHandler(
    `type Station { id: Int, name: String, count: Int }
     type Query { updated: Int, stations: [Station] }
     type Mutation { rent: [Station] }`,
    {
      Query: { updated: () => count, stations: () => createStations(count).stations },
      Mutation: { rent: () => createStations(++mutationCount).stations },
    },
  );
  origin = await startOrigin((request) =>
    request.url.startsWith("/graphql") ? handleGraphql(request) : { body: createStations(count) },
  );
  proxy = await startWorker({
    options: { routes: await runBlock(routes, "routes") },
    origin: origin.url,
    controls: true,
  });
});
afterAll(() => Promise.all([proxy.close(), origin.close()]));

/** Runs the line, and records the status or media type of each response on the network. */
async function createRecordedFetch() {
  const transfers = [];
  const nativeFetch = fetch;
  vi.stubGlobal("fetch", async (input, init) => {
    const response = await nativeFetch(input, init);
    transfers.push(response.headers.get("content-type")?.match(/columns|patch|json/)[0] ?? response.status);
    return response;
  });
  onTestFinished(vi.unstubAllGlobals);
  return { fetch: await runBlock(line, "fetch"), transfers };
}

test("every code block of the page is run", () => {
  expect(page.match(/```js/g)).toHaveLength(Object.keys(recipes).length + 2);
  expect(Object.keys(recipes)).toHaveLength(6);
});

test.each(Object.entries(recipes))("%s gets the document, then a patch, then a 304", async (name, code) => {
  const { fetch, transfers } = await createRecordedFetch();
  for (count of [1, 2, 2]) {
    const data = await runBlock(code, "data", { fetch, headers: { authorization: `Bearer ${name}` } });
    expect(data).toMatchObject(createStations(count));
    await proxy.idle();
  }
  expect(transfers).toEqual([name === "urql" ? "json" : "columns", "patch", 304]);
});

test.each([
  ["Apollo Client", "client.mutate({ mutation: gql`mutation { rent { id name count } }` })"],
  ["urql", 'client.mutation("mutation { rent { id name count } }", {}).toPromise()'],
])("each mutation of %s runs once, and gets its own result", async (name, call) => {
  const { fetch } = await createRecordedFetch();
  mutationCount = 0;
  const results = await runBlock(recipes[name], `[await ${call}, await ${call}]`, {
    fetch,
    headers: { authorization: "a" },
  });
  expect(results.map(({ data }) => data.rent)).toMatchObject([1, 2].map((count) => createStations(count).stations));
  expect(mutationCount).toBe(2);
});
