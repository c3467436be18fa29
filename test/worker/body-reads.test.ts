// Reads that have a body: `safeMethods`, QUERY and GraphQL.

import { decode, encode } from "@msgpack/msgpack";
import { expect } from "vitest";
import { MAX_READ_BODY_BYTES } from "../../src/limits.ts";
import { PATCH_MEDIA_TYPE } from "../../src/patch/layout.ts";
import { MSGPACK } from "../support/fixture.ts";
import { createSharedWorker } from "../support/shared-worker.ts";

const routeTest = createSharedWorker();
const SEARCH = { safeMethods: ["post"], ttl: 60 };
const GRAPHQL = { graphql: true, ttl: 60 };
const [ALICE, BOB] = [{ authorization: "Bearer a" }, { authorization: "Bearer b" }];
const [QUERY, MUTATION] = [{ query: "{ a }" }, { query: "mutation { b }" }];

/** The origin answers with `n`, its number of requests so far. `post` waits until the response is stored. */
function createClient({ path, origin, proxy }) {
  origin.handler = () => ({ body: { n: origin.requests.length } });
  async function post(body, headers = {}, method = "POST", url = path) {
    const bytes = typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body);
    const response = await proxy.get(url, { "content-type": "application/json", ...headers }, { method, body: bytes });
    await proxy.idle();
    return response;
  }
  return { post, getCount: async (...request) => (await post(...request)).json.n };
}

routeTest(
  "the method, the body and its type select the entry, and a write invalidates all",
  SEARCH,
  async (fixture) => {
    const { post, getCount } = createClient(fixture);
    const requests = [["1"], ["2"], ["1", { "content-type": "text/plain" }], ["1", {}, "QUERY"], [""], ["", {}, "GET"]];
    const getCounts = () => Array.fromAsync(requests, (request) => getCount(...request));
    expect([await getCounts(), await getCounts()]).toEqual(Array(2).fill([1, 2, 3, 4, 5, 6]));
    expect(
      fixture.origin.requests
        .slice(2, 4)
        .map(({ method, body, headers }) => `${method} ${body} ${headers["content-type"]}`),
    ).toEqual(["POST 1 text/plain", "QUERY 1 application/json"]);
    expect(decode((await post("2", MSGPACK)).bytes)).toEqual({ n: 2 });
    await post("1", {}, "PUT");
    expect(await getCounts()).toEqual([8, 9, 10, 11, 12, 13]);
  },
);

routeTest(
  "a route for POST alone is reached by writes, purges and tags",
  { ...SEARCH, methods: ["POST"] },
  async (fixture) => {
    const { post, getCount } = createClient(fixture);
    const { origin, proxy, path } = fixture;
    origin.handler = () => ({ body: { n: origin.requests.length }, headers: { "wireshift-tag": "found" } });
    expect([await getCount("1"), await getCount("1"), await getCount("", {}, "DELETE"), await getCount("1")]).toEqual([
      1, 1, 2, 3,
    ]);
    await proxy.admin("POST", `/purge?url=${path}`);
    expect([await getCount("1"), await getCount("1")]).toEqual([4, 4]);
    await proxy.admin("POST", "/purge?tag=found");
    expect((await post("1")).json.n).toBe(5);
  },
);

routeTest("equal queries share one fetch, and equal mutations do not", GRAPHQL, async (fixture) => {
  const { post } = createClient(fixture);
  fixture.origin.handler = () => fixture.proxy.arrived(fixture.path, 6).then(() => ({ body: { data: 1 } }));
  await Promise.all(
    [QUERY, QUERY, QUERY, MUTATION, MUTATION, MUTATION].map((body) => post(body, {}, "POST", `${fixture.path}`)),
  );
  const bodies = fixture.origin.requests.map(({ body }) => JSON.parse(body).query).sort();
  expect(bodies).toEqual([...Array(3).fill(MUTATION.query), QUERY.query]);
});

routeTest(
  "a query keeps its user's entries, and a mutation drops them",
  { ...GRAPHQL, share: "user" },
  async (fixture) => {
    const { getCount } = createClient(fixture);
    const requests = [
      [QUERY, ALICE],
      [QUERY, BOB],
      [{ query: "{ c }" }, ALICE],
      [QUERY, ALICE],
      [MUTATION, ALICE],
      [QUERY, ALICE],
      [QUERY, BOB],
    ];
    expect(await Array.fromAsync(requests, (request) => getCount(...request))).toEqual([1, 2, 3, 1, 4, 5, 2]);
    expect(fixture.origin.requests[1].headers).toMatchObject(BOB);
  },
);

routeTest("a mutation by GET is a write that no CORS probe repeats", GRAPHQL, async (fixture) => {
  const { post, getCount } = createClient(fixture);
  const [query, mutation] = [QUERY, MUTATION].map((body) => [
    "",
    {},
    "GET",
    `${fixture.path}?${new URLSearchParams(body)}`,
  ]);
  const requests = [query, [QUERY], query, mutation, mutation, query, [QUERY], [MUTATION], query];
  expect(await Array.fromAsync(requests, (request) => getCount(...request))).toEqual([1, 2, 1, 3, 4, 5, 6, 7, 8]);
  expect((await post(...mutation)).headers["cache-control"]).toContain("no-store");
  const refused = await post("", { origin: "https://app.example", accept: "application/protobuf" }, "GET", mutation[3]);
  expect([refused.status, fixture.origin.requests.slice(9).map(({ url }) => url)]).toEqual([406, [fixture.path]]);
});

routeTest(
  "a response with errors is not stored, and does not stop the next from being",
  { ...GRAPHQL, deltas: true },
  async (fixture) => {
    const { post } = createClient(fixture);
    const { origin } = fixture;
    const data = { errors: "x".repeat(300_000) };
    for (const body of [{ errors: [], data }, { data, errors: [] }, [{ data }, { errors: [] }]]) {
      origin.handler = () => ({ body });
      const [json, binary] = [await post(QUERY), await post(QUERY, MSGPACK)];
      expect([json.json, decode(binary.bytes)]).toEqual([body, body]);
      expect(json.headers["cache-status"]).toContain("has errors");
      expect(json.headers["wireshift-version"]).toBeUndefined();
    }
    origin.handler = () => ({ body: { data } });
    expect([(await post(QUERY)).json, (await post(QUERY)).json]).toEqual([{ data }, { data }]);
    expect(origin.requests).toHaveLength(7);
  },
);

routeTest(
  "a query gets a 304 or a patch for its base",
  { graphql: true, share: "user", ttl: 0, deltas: true },
  async (fixture) => {
    const { post } = createClient(fixture);
    const rows = Array.from({ length: 500 }, (_, id) => ({ id, name: `row ${id * 7919}` }));
    fixture.origin.handler = () => ({ body: { data: { rows } }, headers: { etag: '"constant"' } });
    const base = (await post(QUERY, ALICE)).headers["wireshift-version"];
    const accept = `${PATCH_MEDIA_TYPE};base=${base}, application/graphql-response+json`;
    const current = (await post(QUERY, { ...ALICE, accept })).status;
    rows[3].name = "changed";
    const { headers } = await post(QUERY, { ...ALICE, accept });
    expect([current, headers["content-type"]]).toEqual([304, PATCH_MEDIA_TYPE]);
    expect((await post(QUERY, { ...BOB, accept })).json).toEqual({ data: { rows } });
    expect(fixture.origin.requests.filter((request) => request.headers["if-none-match"])).toEqual([]);
    expect(fixture.origin.requests[1].headers.accept).toBe("application/graphql-response+json, application/json;q=0.9");
  },
);

routeTest("a body past the limit is forwarded whole, as a write", SEARCH, async (fixture) => {
  const { getCount } = createClient(fixture);
  const [largest, larger] = [0, 300_000].map((extra) =>
    "0123456789".repeat(50_000).slice(0, MAX_READ_BODY_BYTES + extra),
  );
  const chunked = { "transfer-encoding": "chunked" };
  const requests = [
    [largest],
    [largest, chunked],
    [larger],
    [largest],
    [larger, chunked],
    [largest],
    [largest, { "x-http-method-override": "DELETE" }],
    [largest],
  ];
  expect(await Array.fromAsync(requests, (request) => getCount(...request))).toEqual([1, 1, 2, 3, 4, 5, 6, 7]);
  expect([1, 3].map((index) => String(fixture.origin.requests[index].body) === larger)).toEqual([true, true]);
});

routeTest("a binary body is classified and keyed as its JSON", { ...GRAPHQL, requestBodies: true }, async (fixture) => {
  const { getCount } = createClient(fixture);
  const toBinary = (body) => [encode(body), { "content-type": "application/msgpack" }];
  const requests = [toBinary(QUERY), [QUERY], toBinary(MUTATION), toBinary(QUERY)];
  expect(await Array.fromAsync(requests, (request) => getCount(...request))).toEqual([1, 1, 2, 3]);
  expect(fixture.origin.requests.map(({ body, headers }) => [JSON.parse(body), headers["content-type"]])).toEqual(
    [QUERY, MUTATION, QUERY].map((body) => [body, "application/json"]),
  );
});

routeTest("subscriptions, incremental delivery and uploads pass through", GRAPHQL, async (fixture) => {
  const { post } = createClient(fixture);
  const accept = "application/json, multipart/mixed, text/event-stream";
  const requests = [
    [{ query: "subscription { a }" }],
    [{ query: "{ ... @defer { a } }" }],
    ["--x--", "multipart/form-data; boundary=x"],
  ];
  for (const [body, type = "application/json"] of [...requests, ...requests]) {
    await post(body, { accept, "content-type": type });
    const { headers, body: received } = fixture.origin.requests.pop();
    expect([headers.accept, headers["content-type"], String(received)]).toEqual([
      accept,
      type,
      body.query ? JSON.stringify(body) : body,
    ]);
  }
});

routeTest(
  "the response is not for other caches, and has its own web origin's CORS headers",
  { ...SEARCH, warm: ["/a"] },
  async (fixture) => {
    const { post } = createClient(fixture);
    fixture.origin.handler = ({ method, headers }) => ({
      body: { method },
      headers: { "cache-control": "public, max-age=60", "access-control-allow-origin": headers.origin ?? "null" },
    });
    await fixture.get();
    for (const origin of ["https://a.example", "https://b.example", "https://a.example"]) {
      const { headers, json } = await post("1", { origin });
      expect([json.method, headers["access-control-allow-origin"]]).toEqual(["POST", origin]);
      expect(headers["cache-control"]).toBe("no-transform, no-store");
    }
    expect(fixture.origin.requests.map(({ method }) => method)).toEqual(["GET", "POST", "POST"]);
  },
);

routeTest(
  "a matching If-None-Match gets 304, and the origin evaluates other preconditions",
  SEARCH,
  async (fixture) => {
    const { post, getCount } = createClient(fixture);
    const { etag } = (await post("1")).headers;
    expect((await post("1", { "if-none-match": etag })).status).toBe(304);
    expect([
      await getCount("1", { "if-none-match": "*" }),
      await getCount("1", { "if-match": '"a"' }),
      await getCount("1"),
    ]).toEqual([2, 3, 1]);
    expect(fixture.origin.requests[1].headers["if-none-match"]).toBe("*");
  },
);

routeTest("a stale entry is refreshed in the background with its body", SEARCH, async (fixture) => {
  const { getCount } = createClient(fixture);
  await getCount("1");
  await fixture.proxy.advance(61);
  expect([await getCount("1"), await getCount("1"), String(fixture.origin.requests[1].body)]).toEqual([1, 2, "1"]);
});
