// Who may see which cache entry.

import { unpack } from "msgpackr";
import { describe, expect, test } from "vitest";
import { createFixture, MSGPACK, NO_EDGE } from "../support/fixture.ts";
import { createSharedWorker } from "../support/shared-worker.ts";
import { createGatedHandler } from "../support/waiting.ts";

const routeTest = createSharedWorker();

/** Sends one request for each of `requestHeaders`, and runs `handler` only when all have arrived. */
async function sendConcurrently({ path, get, origin, proxy }, requestHeaders, handler, earlier = 0) {
  origin.handler = createGatedHandler(handler);
  const responses = Promise.all(requestHeaders.map((headers) => get(headers)));
  await proxy.arrived(path, earlier + requestHeaders.length);
  origin.handler.open();
  return responses;
}
const KINDS = Object.entries({ cached: { ttl: 60 }, warmed: { ttl: 60, warm: ["/a"] } });

const echoCaller = ({ headers }) => ({
  headers: { "cache-control": "public, max-age=60" },
  body: { user: headers.authorization ?? headers.cookie ?? headers["x-api-key"] ?? null },
});

const ALLOWED = ["https://a.example", "https://b.example"];
/** Answers as Rails with rack-cors does. */
function respondLikeRails({ method, headers }) {
  const cors = ALLOWED.includes(headers.origin)
    ? { "access-control-allow-origin": headers.origin, "access-control-allow-credentials": "true" }
    : {};
  const commonHeaders = {
    "cache-control": "max-age=0, private, must-revalidate",
    etag: 'W/"r1"',
    vary: "Accept, Origin",
    "set-cookie": "_session=s",
    ...cors,
  };
  return {
    status: method === "OPTIONS" ? 204 : headers["if-none-match"] === 'W/"r1"' ? 304 : 200,
    headers: commonHeaders,
    body: [1, 2],
  };
}

describe('share: "auto"', () => {
  for (const [kind, route] of KINDS)
    routeTest(`token A, token B, then none are three origin requests, even at once (${kind})`, route, async (site) => {
      const { get, origin } = site;
      const requestHeaders = [{ authorization: "A" }, { authorization: "B" }, {}].map((headers) => ({
        ...MSGPACK,
        ...headers,
      }));
      expect((await sendConcurrently(site, requestHeaders, echoCaller)).map(({ raw }) => unpack(raw).user)).toEqual([
        "A",
        "B",
        null,
      ]);
      expect(origin.requests.splice(0)).toHaveLength(3);
      for (const name of ["authorization", "cookie", "x-api-key"]) {
        const { json, headers } = await get({ [name]: "C" });
        expect([json.user, headers["cache-control"]]).toEqual(["C", "private, max-age=60, no-transform"]);
        expect(headers["cache-status"]).toBe(`Wireshift; fwd=bypass; detail="private: the request has ${name}"`);
      }
      expect((await get()).json.user).toBe(null);
      expect(origin.requests).toHaveLength(3);
    });

  routeTest(
    "what browsers and tracers add is harmless, and only listed headers fill a cache entry",
    {},
    async ({ get, origin }) => {
      origin.handler = echoCaller;
      const browser = {
        "user-agent": "UA",
        "accept-language": "fr",
        referer: "https://a.example/",
        "sec-fetch-mode": "cors",
        "sec-ch-ua": "x",
        traceparent: "00",
        "x-forwarded-host": "evil.example",
        "cache-control": "no-cache",
      };
      for (const _ of [1, 2]) await get(browser);
      expect(origin.requests).toHaveLength(1);
      expect(Object.keys(origin.requests[0].headers).sort()).toEqual([
        "accept",
        "accept-encoding",
        "accept-language",
        "cache-control",
        "cf-connecting-ip",
        "host",
        "pragma",
        "user-agent",
        "wireshift-loop",
        "x-real-ip",
      ]);
    },
  );

  for (const headers of [
    { "cache-control": "Private" },
    { "cache-control": "no-store" },
    { "cache-control": "max-age=60", "cdn-cache-control": "no-store" },
    { "set-cookie": "id=1" },
    { vary: "*" },
  ])
    for (const [kind, route] of KINDS)
      routeTest(
        `a response with ${JSON.stringify(headers)} is neither stored nor given to waiters (${kind})`,
        route,
        async (site) => {
          let serial = 0;
          const responses = [
            ...(await sendConcurrently(site, [{}, {}, {}], () => ({ headers, body: [serial++] }))),
            await site.get(),
          ];
          expect(new Set(responses.map(({ json }) => json[0])).size).toBe(4);
          expect(responses[0].headers["cache-control"]).toMatch(/^private/);
          if (route.warm)
            expect((await site.proxy.status()).find(({ url }) => url === site.path)).toMatchObject({
              healthy: false,
              lastError: { message: expect.stringContaining('set share: "public"') },
            });
        },
      );

  routeTest(
    "the origin's Vary splits cache entries and waiters, and a purge reaches every split",
    { ttl: 60 },
    async (site) => {
      const { path, origin, proxy } = site;
      const handler = ({ headers }) => ({ headers: { vary: "accept-language" }, body: [headers["accept-language"]] });
      const requestHeaders = ["fr", "de"].map((language) => ({ ...MSGPACK, "accept-language": language }));
      for (const [round, fetches] of [2, 0, 0, 2].entries()) {
        if (round === 3) await proxy.admin("POST", `/purge?url=${path}`);
        expect(
          (await sendConcurrently(site, requestHeaders, handler, 2 * round)).map(({ raw }) => unpack(raw)[0]),
        ).toEqual(["fr", "de"]);
        expect(origin.requests.splice(0)).toHaveLength(fetches);
        await proxy.idle();
      }
    },
  );

  routeTest(
    "a client whose header the origin varies on, but fills do not send, gets its own fetch",
    { ttl: 60 },
    async ({ get, origin }) => {
      origin.handler = ({ headers }) => ({
        headers: { vary: "CF-IPCountry" },
        body: [headers["cf-ipcountry"] ?? null],
      });
      for (const country of ["NZ", null, "FR", null])
        expect((await get(country ? { "cf-ipcountry": country } : {})).json).toEqual([country]);
    },
  );
});

describe('share: "public"', () => {
  test("a Rails origin is warmed and shared among clients with tokens, on other hosts, in an empty data centre", async () => {
    const { origin, proxy } = await createFixture(
      [{ path: "/a", share: "public", ttl: 180, warm: ["/a"] }],
      respondLikeRails,
      NO_EDGE,
    );
    await proxy.cron();
    const [{ transcodes }] = await proxy.status();
    for (const webOrigin of [...ALLOWED, "https://evil.example", ...ALLOWED]) {
      const requestHeaders = {
        ...MSGPACK,
        origin: webOrigin,
        authorization: `Bearer ${webOrigin}`,
        "cache-control": "no-cache",
      };
      const { raw, headers } = await proxy.get("/a", requestHeaders);
      expect([unpack(raw), headers["set-cookie"], headers["cache-control"]]).toEqual([
        [1, 2],
        undefined,
        "public, max-age=180, no-transform",
      ]);
      expect(headers["access-control-allow-origin"]).toBe(ALLOWED.find((allowed) => allowed === webOrigin));
      expect((await proxy.get("/a", { ...requestHeaders, "if-none-match": headers.etag })).status).toBe(304);
    }
    // The one fill, then one probe for each web origin, none with a client's token.
    expect(origin.requests.map(({ method, headers }) => [method, headers.origin, headers.authorization])).toEqual([
      ["GET", undefined, undefined],
      ...[...ALLOWED, "https://evil.example"].map((webOrigin) => ["HEAD", webOrigin, undefined]),
    ]);
    expect((await proxy.status())[0].transcodes).toBe(transcodes);
  });

  routeTest(
    "a cache entry filled for one web origin does not carry its CORS answer to another",
    { share: "public", ttl: 60 },
    async ({ get, origin }) => {
      origin.handler = (request) => {
        const { headers, ...response } = respondLikeRails(request);
        return { ...response, headers: { ...headers, vary: "Accept" } };
      };
      for (const webOrigin of [...ALLOWED, "https://evil.example", undefined]) {
        const { headers } = await get(webOrigin ? { origin: webOrigin } : {});
        expect(headers["access-control-allow-origin"]).toBe(ALLOWED.find((allowed) => allowed === webOrigin));
      }
    },
  );

  test("preflights go to the origin, unless the route has its own policy", async () => {
    const cors = { origin: ["https://c.example"], credentials: true };
    const { origin, proxy } = await createFixture(
      [
        { path: "/own", share: () => true, ttl: 60, cors },
        { path: "/*", share: () => false },
      ],
      respondLikeRails,
    );
    const sendPreflight = (path, webOrigin) =>
      proxy.get(path, { origin: webOrigin, "access-control-request-method": "GET" }, { method: "OPTIONS" });
    expect((await sendPreflight("/a", ALLOWED[0])).headers["access-control-allow-origin"]).toBe(ALLOWED[0]);
    expect((await sendPreflight("/own", "https://c.example")).headers["access-control-allow-origin"]).toBe(
      "https://c.example",
    );
    for (const [webOrigin, allowed] of [
      ["https://c.example", "https://c.example"],
      [ALLOWED[0], undefined],
    ]) {
      const response = await proxy.get("/own", { ...MSGPACK, origin: webOrigin, "accept-encoding": "gzip" });
      expect([response.headers["access-control-allow-origin"], unpack(response.bytes)]).toEqual([allowed, [1, 2]]);
      expect(response.headers.vary).toContain("Origin");
    }
    expect(origin.requests.map(({ method }) => method)).toEqual(["OPTIONS", "GET"]);
  });

  test("the proxy's credentials go only on shared fills", async () => {
    const route = {
      path: "/*",
      share: "public",
      ttl: 60,
      warm: ["/warm"],
      originHeaders: (env) => ({ "x-api-key": env.KEY }),
    };
    const { origin, proxy } = await createFixture([route], echoCaller, { bindings: { KEY: "ours" } });
    await proxy.cron();
    expect((await proxy.get("/a", { authorization: "theirs" })).json.user).toBe("ours");
    await proxy.get("/a", { authorization: "theirs" }, { method: "POST" });
    await proxy.get("/a", { accept: "text/csv" });
    expect(origin.requests.map(({ headers }) => [headers["x-api-key"], headers.authorization])).toEqual([
      ["ours", undefined],
      ["ours", undefined],
      [undefined, "theirs"],
      [undefined, undefined],
    ]);
  });
});

test("a share function authorizes each request before any cache read, and its responses are private", async () => {
  const share = async (request) => request.headers.get("authorization").endsWith("good");
  const { origin, proxy } = await createFixture([{ path: "/*", share, ttl: 60, warm: ["/warm"] }], echoCaller);
  for (const path of ["/warm", "/cold"]) {
    const { status, headers } = await proxy.get(path, { authorization: "good" });
    expect([status, headers["cache-control"]]).toEqual([200, "private, max-age=60, no-transform"]);
    for (const refused of [{ authorization: "bad" }, {}, { authorization: "bad", "if-none-match": headers.etag }])
      expect((await proxy.get(path, refused)).status).toBe(403);
    expect((await proxy.get(path, { authorization: "also good" })).headers["cache-status"]).toMatch(/^Wireshift; hit/);
  }
  expect(origin.requests).toHaveLength(2);
});

test("only the listed query parameters name a cache entry or reach the origin", async () => {
  const routes = [
    { path: "/only", ttl: 60, query: ["page"] },
    { path: "/but", ttl: 60, query: { ignore: ["utm_*"] }, warm: ["/but?page=1"] },
  ];
  const { origin, proxy } = await createFixture(routes, ({ url }) => ({ body: [url] }));
  for (const path of ["/only", "/but"])
    for (const query of ["page=1&utm_a=1", "utm_b=2&page=1", "page=2"]) await proxy.get(`${path}?${query}`);
  expect(origin.requests.map(({ url }) => url)).toEqual(["/only?page=1", "/only?page=2", "/but?page=1", "/but?page=2"]);
});
