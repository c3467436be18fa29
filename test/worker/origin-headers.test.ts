// Headers and queries as ordinary origins, and Cloudflare itself, write them.

import { unpack } from "msgpackr";
import { describe, expect, onTestFinished, test } from "vitest";
import { MSGPACK } from "../support/fixture.ts";
import { createSharedWorker, READ_MODES } from "../support/shared-worker.ts";
import { createGatedHandler } from "../support/waiting.ts";
import { startWorker } from "../support/worker.ts";

const routeTest = createSharedWorker();
const createHandler = (headers) => () => ({ headers, body: { v: 1 } });
const takeRequestUrls = ({ requests }) => requests.splice(0).map(({ url }) => url);

describe.each(READ_MODES.slice(0, 2))("%s", (_, route, asker) => {
  routeTest("_format is ours only if it names a binary format of ours", route, async ({ path, origin, proxy }) => {
    for (const query of [
      "_format=json",
      "_format=xml",
      "_format=hal_json",
      "_format=application/fhir%2Bjson",
      "_format=",
      "a=1&_format=JSON",
    ]) {
      const [json, msgpack] = [
        await proxy.get(`${path}?${query}`, asker),
        await proxy.get(`${path}?${query}`, { ...asker, ...MSGPACK }),
      ];
      expect([json.json, unpack(msgpack.raw), [...new Set(takeRequestUrls(origin))]]).toEqual([
        { v: 1 },
        { v: 1 },
        [`${path}?${query}`],
      ]);
    }
    expect(unpack((await proxy.get(`${path}?_format=api_json&_format=MsgPack`, asker)).raw)).toEqual({ v: 1 });
    expect(takeRequestUrls(origin)).toEqual([`${path}?_format=api_json`]);
  });
});

routeTest("on an unmatched path no parameter is ours", undefined, async ({ path, origin, proxy }) => {
  const url = `${path}?_format=msgpack&_encoding=gzip&_view=map`;
  expect([(await proxy.get(url)).json, takeRequestUrls(origin)]).toEqual([{ v: 1 }, [url]]);
});

describe.each([...READ_MODES, ["unmatched", undefined, {}]])("%s", (_, route, asker) => {
  routeTest(
    "Link and Content-Location point at the proxy, unless they name another host",
    route,
    async ({ get, prefix, origin, proxy }) => {
      const createLinks = (base) => [
        `<${base}/items?page=2,3&q=%20>; rel="next"`,
        `<${base}/last>;rel=last; title="<${origin.url}/>, \\"<${origin.url}/b>"`,
        `<https://other.example/?from=${origin.url}>; rel=a`,
        `<${origin.url}@other.example/>; rel=b`,
      ];
      const spelled = [`<${origin.url.toUpperCase()}/x>`, `<${origin.url.slice(5)}/x>`, "<b?page=2>"];
      origin.handler = createHandler({
        link: [...createLinks(origin.url), spelled.join(",")],
        "content-location": `${origin.url}/items/1`,
      });
      for (const headers of [{}, MSGPACK, MSGPACK]) {
        const response = (await get({ ...asker, ...headers })).headers;
        expect(response.link.split(/, ?(?=<)/)).toEqual([
          ...createLinks(proxy.url),
          `<${proxy.url}/x>`,
          `<${proxy.url}/x>`,
          `<${proxy.url}${prefix}/b?page=2>`,
        ]);
        expect(response["content-location"]).toBe(`${proxy.url}/items/1`);
        await proxy.idle();
      }
      // One cache entry serves every host name of the proxy.
      expect((await get({ ...asker, host: "second.example" })).headers["content-location"]).toBe(
        "http://second.example/items/1",
      );
    },
  );

  routeTest("a cookie's Domain that names the origin names the proxy", route, async ({ get, origin }) => {
    const createCookies = (host) => [
      `a=1; Domain=${host}; Secure`,
      `b=domain=127.0.0.1;domain=${host}`,
      "c=1; Domain=other.example",
      "d=1; Expires=Fri, 01 Jan 2100 00:00:00 GMT",
    ];
    origin.handler = createHandler({ "set-cookie": createCookies("127.0.0.1") });
    for (const headers of [{}, MSGPACK])
      expect((await get({ ...asker, ...headers, host: "proxy.example" })).headers["set-cookie"]).toEqual(
        createCookies("proxy.example"),
      );
  });
});

const PER_REQUEST = [
  ...[
    "X-Request-Id",
    "Request-Id",
    "x-amzn-RequestId",
    "X-GitHub-Request-Id",
    "X-Correlation-ID",
    "traceparent",
    "X-Runtime",
  ],
  ...[
    "X-RateLimit-Remaining",
    "X-Rate-Limit-Reset",
    "RateLimit",
    "RateLimit-Policy",
    "x-ms-ratelimit-remaining-tenant-reads",
    "X-Shopify-Shop-Api-Call-Limit",
  ],
].map((name) => name.toLowerCase());
const formatRfc850 = (time) => {
  const [, day, month, year, clock] = new Date(time).toUTCString().split(" ");
  return `${new Date(time).toLocaleDateString("en", { weekday: "long", timeZone: "UTC" })}, ${day}-${month}-${year.slice(2)} ${clock} GMT`;
};

describe.each(READ_MODES.slice(1))("%s", (mode, route) => {
  routeTest(
    "request ids and rate limits go only to the request that caused the fetch",
    { ...route, staleWhileRevalidate: 0 },
    async ({ get, path, origin, proxy }) => {
      const respondWithSerial = ({ headers }) => ({
        status: headers["if-none-match"] ? 304 : 200,
        headers: {
          ...Object.fromEntries(PER_REQUEST.map((name) => [name, origin.requests.length])),
          etag: '"1"',
          "x-total-count": 9,
        },
        body: [1],
      });
      const getObservedHeaders = ({ headers }) =>
        [headers["x-total-count"], ...PER_REQUEST.flatMap((name) => headers[name] ?? [])].join("");
      // A WarmStore fetch belongs to no client request.
      const getExpectedHeaders = (serial) => `9${mode === "warmed" ? "" : String(serial).repeat(PER_REQUEST.length)}`;
      origin.handler = createGatedHandler(respondWithSerial);
      const collapsed = Promise.all([get(MSGPACK), get(MSGPACK), get()]);
      await proxy.arrived(path, 3);
      origin.handler.open();
      expect((await collapsed).map(getObservedHeaders).sort()).toEqual(["9", "9", getExpectedHeaders(1)]);
      for (const serial of [2, 3]) {
        await proxy.idle();
        expect([
          getObservedHeaders(await get(MSGPACK)),
          getObservedHeaders(await get({ accept: "application/cbor" })),
        ]).toEqual(["9", "9"]);
        await proxy.idle();
        await proxy.advance(61);
        expect(getObservedHeaders(await get(MSGPACK))).toBe(getExpectedHeaders(serial));
      }
    },
  );

  // Ahead of the Worker's clock however far earlier tests have moved it, so it adds no age.
  const date = Date.now() + 86_400_000;
  for (const [headers, age, lifetimeSeconds] of [
    [{ "cache-control": "max-age=7300", age: "7200, 0" }, 7200, 100],
    [{ "cache-control": "max-age=7300", age: ["7200", "0"] }, 7200, 100],
    [{ date: new Date(date).toUTCString(), expires: formatRfc850(date + 100_000) }, 0, 100],
    [{ date: "Sun Nov  6 08:49:37 2050", expires: "Sunday, 06-Nov-50 08:51:17 GMT" }, 0, 100],
    ...["0", "-1", "2099", "2099-01-01T00:00:00Z", "Thu, 01 Jan 2099 00:00:00 PST"].map((expires) => [
      { expires },
      0,
      0,
    ]),
  ])
    routeTest(
      `${JSON.stringify(headers)} is fresh for ${lifetimeSeconds} s`,
      { ...route, ttl: undefined, staleWhileRevalidate: 0 },
      async ({ get, origin, proxy }) => {
        origin.handler = () => ({ headers, body: [origin.requests.length] });
        const first = await get();
        expect(Math.floor((first.headers.age ?? 0) / 10)).toBe(age / 10);
        await proxy.idle();
        if (lifetimeSeconds > 0) {
          await proxy.advance(lifetimeSeconds - 20);
          expect((await get()).json).toEqual(first.json);
          await proxy.advance(20);
        }
        expect((await get()).json).not.toEqual(first.json);
      },
    );

  const listed = { ...route, query: ["a", "b"], warm: route.warm && ["/a?b=2&a=1"] };
  routeTest(
    "listed parameters name one cache entry in any order, but a repeated one keeps its own",
    listed,
    async ({ path, origin, proxy }) => {
      for (const query of ["a=1&b=2", "b=2&a=1", "b=2&c=3&_format=cbor&a=1", "a=2&b=2&a=1", "a=1&a=2&b=2"]) {
        await proxy.get(`${path}?${query}`);
        await proxy.idle();
      }
      expect(takeRequestUrls(origin)).toEqual(
        ["a=1&b=2", "a=2&a=1&b=2", "a=1&a=2&b=2"].map((query) => `${path}?${query}`),
      );
    },
  );

  routeTest(
    "Cloudflare's own cookies and headers make nothing private, and are never replayed",
    route,
    async ({ get, origin, proxy }) => {
      origin.handler = createHandler({ "set-cookie": ["__cf_bm=x; HttpOnly", "_cfuvid=y"] });
      for (const headers of [
        { cookie: "__cf_bm=1" },
        { cookie: "cf_clearance=2; __cf_bm=3;_cfuvid=4" },
        { cookie: "__cf_bm=1; " },
        { cookie: "" },
        { "CF-Bot-Score": "99", "cf-verified-bot": "false", "cf-ja4": "t", "cf-ipcountry": "NZ" },
      ]) {
        expect((await get(headers)).headers, JSON.stringify(headers)).not.toHaveProperty("set-cookie");
        await proxy.idle();
      }
      expect(origin.requests.map(({ headers }) => headers.cookie)).toEqual([undefined]);
      for (const headers of [
        { cookie: "__cf_bm=1; id=7" },
        { cookie: "CF_Authorization=jwt" },
        { cookie: "my__cf_bm=1" },
        { "cf-access-jwt-assertion": "jwt" },
      ])
        expect((await get(headers)).headers["cache-status"]).toContain("private");
    },
  );
});

test("an https origin with a base path may call itself http, and scope its cookies to that path", async () => {
  const headers = {
    link: "<http://api.example/v1/a?page=2>; rel=next, <https://api.example/v10/a>; rel=b",
    location: "https://API.example:443/v1/a",
    "set-cookie": "a=1; domain=.API.example; Path=/v1/a",
  };
  const proxy = await startWorker({
    options: `{ origin: () => Response.json([1], { status: 201, headers: ${JSON.stringify(headers)} }), routes: [{ path: "/*" }] }`,
    origin: "https://api.example/v1",
  });
  onTestFinished(proxy.close);
  expect((await proxy.get("/a", { ...MSGPACK, host: "proxy.example" })).headers).toMatchObject({
    link: "<http://proxy.example/a?page=2>; rel=next, <https://api.example/v10/a>; rel=b",
    location: "http://proxy.example/a",
    "set-cookie": ["a=1; domain=proxy.example; Path=/a"],
  });
});
