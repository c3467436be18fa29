// Headers forwarded to the origin, and origin headers returned to the client.

import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { MAX_VENDOR_TYPES } from "../../src/limits.ts";
import { createFixture, MSGPACK, NO_EDGE } from "../support/fixture.ts";
import { createSharedWorker, READ_MODES } from "../support/shared-worker.ts";

const routeTest = createSharedWorker();
const withHeaders = (headers, origin) => () => ({ headers, body: [origin.requests.length] });

describe.each(Object.entries({ cached: {}, warmed: { warm: ["/a"] } }))("%s", (_, kind) => {
  routeTest("max-age alone allows no stale-while-revalidate", kind, async ({ get, origin, proxy }) => {
    origin.handler = withHeaders({ "cache-control": "max-age=20" }, origin);
    await get();
    await proxy.idle();
    await proxy.advance(21);
    expect((await get()).json).toEqual([2]);
  });

  routeTest("a Date in the past counts towards the age, and is passed on", kind, async ({ get, origin, proxy }) => {
    const date = new Date(Date.now() - 7_200_000).toUTCString();
    origin.handler = withHeaders({ "cache-control": "max-age=3600", date }, origin);
    const { headers } = await get();
    expect([headers.date, headers.age >= 7200]).toEqual([date, true]);
    await proxy.idle();
    expect((await get()).json).toEqual([2]);
  });

  routeTest("a 304 without a Date makes an entry fresh again", kind, async ({ get, origin, proxy }) => {
    const headers = { "cache-control": "max-age=3600", etag: '"1"' };
    const date = new Date(Date.now() - 7_200_000).toUTCString();
    origin.handler = (request) =>
      request.headers["if-none-match"] ? { status: 304, headers } : { headers: { ...headers, date }, body: [] };
    for (let count = 0; count < 3; count++) await get().then(proxy.idle);
    expect(origin.requests).toHaveLength(2);
  });

  for (const share of ["auto", "public", () => true])
    routeTest(
      `a vendor media type is forwarded and has its own entry (share: ${share})`,
      { ...kind, share, ttl: 600 },
      async ({ get, origin, proxy }) => {
        origin.handler = ({ headers }) => ({ body: [headers.accept] });
        const types = ["application/json", "application/vnd.shop.v2+json", "application/vnd.shop.v3+json"];
        for (const accept of [...types, ...types]) {
          expect((await get({ accept })).json).toEqual([accept]);
          await proxy.idle();
        }
        expect(origin.requests).toHaveLength(3);
        await get({}, { method: "PUT" });
        await get({ accept: types[1] });
        expect(origin.requests).toHaveLength(5);
      },
    );
});

routeTest(
  "unknown media types get a bounded number of entries",
  { share: "public", ttl: 600 },
  async ({ get, origin, proxy }) => {
    origin.handler = ({ headers }) => ({ body: [headers.accept, headers.cookie ?? null] });
    const types = Array.from({ length: MAX_VENDOR_TYPES + 3 }, (_, index) => `application/vnd.v${index}+json`);
    for (const accept of [...types, ...types]) {
      expect((await get({ accept, cookie: "id=1" })).json).toEqual([accept, null]);
      await proxy.idle();
    }
    expect(origin.requests).toHaveLength(types.length + 3);
  },
);

routeTest("a private response keeps its Age and Date", {}, async ({ get, origin }) => {
  const headers = { age: "590", date: "Fri, 01 Jan 2027 00:00:00 GMT" };
  origin.handler = withHeaders({ ...headers, "cache-control": "private, max-age=600" }, origin);
  for (const request of [{ cookie: "id=1" }, { cookie: "id=1", ...MSGPACK }, {}])
    expect((await get(request)).headers).toMatchObject(headers);
});

for (const query of [
  "access_token=t",
  "API_KEY=t",
  "a=1&apiKey=t",
  "Expires=1&Signature=t",
  "X-Amz-Signature=t",
  "sv=1&sig=t",
])
  routeTest(`?${query} is a credential`, { ttl: 600 }, async ({ path, origin, proxy }) => {
    expect((await proxy.get(`${path}?${query}`)).headers["cache-control"]).toMatch(/^private/);
    await proxy.idle();
    origin.handler = () => ({ status: 401 });
    expect((await proxy.get(`${path}?${query}`)).status).toBe(401);
  });

routeTest(
  'under share: "user" a token in the query names a partition, which its writes drop',
  { share: "user", ttl: 600 },
  async ({ path, prefix, origin, proxy }) => {
    origin.handler = withHeaders({ "cache-control": "private" }, origin);
    const readCount = async () => (await proxy.get(`${path}?access_token=t`).finally(proxy.idle)).json[0];
    expect([await readCount(), await readCount()]).toEqual([1, 1]);
    await proxy.get(`${prefix}/other?access_token=t`, {}, { method: "POST" });
    expect(await readCount()).toBe(3);
  },
);

describe("the client's headers", () => {
  const CLIENT_HEADERS = {
    referer: "https://a.example/",
    "x-requested-with": "app",
    "cf-ipcountry": "NZ",
    "cf-connecting-ip": "192.0.2.7",
  };
  const FORWARDED = { ...CLIENT_HEADERS, "x-forwarded-for": "192.0.2.7" };

  routeTest("never reach a shared fill", { ttl: 600 }, async ({ get, origin }) => {
    await get(CLIENT_HEADERS);
    expect(JSON.stringify(origin.requests[0].headers)).not.toMatch(/192\.0\.2\.7|a\.example|NZ/);
  });

  for (const share of ["auto", "public"])
    routeTest(
      `reach the origin once a URL is known to be unstorable, and that response is not stored (${share})`,
      { share },
      async ({ get, origin, proxy }) => {
        await get(CLIENT_HEADERS);
        await proxy.advance(3600);
        origin.handler = ({ headers }) => ({
          headers: { "cache-control": "max-age=600" },
          body: [headers["cf-ipcountry"] ?? null],
        });
        expect((await get(CLIENT_HEADERS)).json).toEqual(["NZ"]);
        expect(origin.requests[1].headers).toMatchObject(FORWARDED);
        for (const _ of [1, 2]) expect((await proxy.idle().then(() => get())).json).toEqual([null]);
        expect(origin.requests).toHaveLength(3);
      },
    );

  routeTest("reach the origin at once on a route that stores nothing", { ttl: 0 }, async ({ get, origin }) => {
    await get(CLIENT_HEADERS);
    expect(origin.requests[0].headers).toMatchObject(FORWARDED);
  });
});

describe.each(READ_MODES)("%s", (_, route, client) => {
  routeTest("digests and signatures are kept where they remain valid", route, async ({ get, origin, proxy }) => {
    const body = '{ "v": 1 }';
    const digest = `sha-256=:${createHash("sha256").update(body).digest("base64")}:`;
    const createSignedHeaders = (fields) => ({
      "content-digest": digest,
      "unencoded-digest": digest,
      signature: "a=:x:",
      "signature-input": `a=(${fields});created=1`,
    });
    const sent = createSignedHeaders('"@status" "content-type" "content-digest"');
    const getPreservedHeaders = async (headers) => {
      const received = (await get({ ...client, ...headers }).finally(proxy.idle)).headers;
      return Object.keys(sent).filter((name) => name in received);
    };
    origin.handler = () => ({ headers: sent, body });
    for (const _ of [1, 2]) expect(await getPreservedHeaders({})).toEqual(Object.keys(sent));
    expect([await getPreservedHeaders({ "accept-encoding": "gzip" }), await getPreservedHeaders(MSGPACK)]).toEqual([
      ["unencoded-digest"],
      [],
    ]);
    origin.handler = () => ({ headers: { ...createSignedHeaders('"etag"'), etag: '"1"' }, body });
    await get({}, { method: "PUT" });
    expect(await getPreservedHeaders({})).toEqual(["content-digest", "unencoded-digest"]);
  });
});

test("a Cache API that stores nothing shows in status and in Cache-Status", async () => {
  const { proxy } = await createFixture([{ path: "/*", ttl: 600 }], () => ({ body: [] }), NO_EDGE);
  expect((await proxy.get("/a")).headers["cache-status"]).not.toContain("stored");
  expect((await proxy.admin("GET", "/status")).json).toMatchObject({
    healthy: false,
    problems: [{ cacheError: expect.stringContaining("stores nothing") }],
  });
});

describe("for the Accept that createFetch sends", () => {
  const DROP_IN = { accept: "*/*,application/vnd.wireshift.columns;stream=1" };

  routeTest("a wildcard gets JSON where that is smaller", {}, async ({ get }) => {
    expect((await get(DROP_IN)).json).toEqual({ v: 1 });
  });

  for (const headers of [
    { "content-type": "application/x-ndjson" },
    { "content-disposition": 'Attachment; filename="a.json"' },
  ])
    routeTest(`a response with ${JSON.stringify(headers)} is passed through`, { ttl: 60 }, async ({ get, origin }) => {
      const body = `${JSON.stringify(Array(2000).fill({ id: 1 }), null, 1).replaceAll("\n", " ")}\n`;
      origin.handler = () => ({ headers, body });
      expect(`${(await get(DROP_IN)).bytes}`).toBe(body);
    });
});
