// What real apps send, and the one route that covers a whole app.

import { describe, expect } from "vitest";
import { PATCH_MEDIA_TYPE } from "../../src/patch/layout.ts";
import { createSharedWorker } from "../support/shared-worker.ts";
import { createGatedHandler, waitUntil } from "../support/waiting.ts";

const routeTest = createSharedWorker();
const USER = { share: "user", ttl: 60 };

/** Sends a GET with each `Cookie` in turn. The origin answers with `n`, its number of requests so far. */
function sendCookies({ get, origin, proxy }, cookies, createHeaders = () => ({})) {
  origin.handler = () => ({ body: { n: origin.requests.length }, headers: createHeaders(origin.requests.length) });
  return Array.fromAsync(cookies, (cookie) => get(cookie ? { cookie } : {}).finally(proxy.idle));
}
const getCounts = (responses) => responses.map(({ json }) => json.n);

routeTest("analytics cookies are forwarded, and are in the key only if they are alone", USER, async (fixture) => {
  const cookies = [
    "_ga=1; s=a; _hjSession_1=1",
    "s=a; _gid=2; _fbp=2; _ga_X1=2",
    "_ga=1; s=b",
    "_ga=1",
    "_ga=2",
    "s=a; _gauth=1",
  ];
  expect(getCounts(await sendCookies(fixture, cookies))).toEqual([1, 1, 2, 3, 4, 5]);
  expect(fixture.origin.requests[0].headers.cookie).toBe(cookies[0]);
  const many = Array.from({ length: 9 }, (_, index) => `_hjSession_${index}=1`).join("; ");
  await fixture.get({ cookie: `${many}; s=a` }, { method: "PUT" });
  await fixture.get({ cookie: "_ga=1", "x-csrf-token": "t" }, { method: "PUT" });
  expect(getCounts(await sendCookies(fixture, ["s=a", "_ga=1", "s=b"]))).toEqual([8, 9, 2]);
});

routeTest("a load balancer's cookie goes only to the request that caused the fetch", USER, async (fixture) => {
  const createHeaders = (n) => ({ "set-cookie": [`AWSALB=${n}`, `AWSALBCORS=${n}`] });
  const responses = await sendCookies(
    fixture,
    ["s=a", "s=a; AWSALB=1; AWSALBCORS=1", "", "", "AWSALB=2"],
    createHeaders,
  );
  expect(responses.map(({ json, headers }) => [json.n, headers["set-cookie"]])).toEqual([
    [1, ["AWSALB=1", "AWSALBCORS=1"]],
    [1, undefined],
    [2, ["AWSALB=2", "AWSALBCORS=2"]],
    [2, undefined],
    [2, undefined],
  ]);
  const signIn = () => ({ "set-cookie": ["AWSALB=1", "AWSELBAuthSessionCookie-0=1"] });
  expect(getCounts(await sendCookies(fixture, ["s=b", "s=b"], signIn))).toEqual([3, 4]);
});

routeTest("a GET that accepts application/graphql-response+json is cached", {}, async ({ get, origin, proxy }) => {
  const type = "application/graphql-response+json";
  origin.handler = () => ({
    body: { data: 1 },
    headers: { "content-type": type, "cache-control": "public, max-age=60" },
  });
  await get({ accept: `${type}, application/json` }).finally(proxy.idle);
  const { headers, json } = await get({ accept: `${type}, application/json` });
  expect([json, headers["content-type"], origin.requests.length]).toEqual([{ data: 1 }, type, 1]);
});

describe.each([
  ["anonymous", {}],
  ["signed in", { cookie: "session=a" }],
])("the route for a whole app, %s", (_, credentials) => {
  const APP = { share: "user", ttl: 0, deltas: true };

  /** `poll` holds a version as `createFetch` does. It checks that it now has the origin's, and returns how it came. */
  function createApp({ get, origin, proxy }, createHeaders) {
    const app = { revision: 0, status: 200, base: undefined, poll };
    const rows = Array.from({ length: 200 }, (_, id) => ({ id, name: `row ${id * 7919}` }));
    const revisions = new Map();
    origin.handler = ({ headers: request }) => {
      const headers = createHeaders(app.revision);
      const isCurrent = headers.etag ? request["if-none-match"] === headers.etag : request["if-modified-since"];
      return {
        status: app.status === 200 && isCurrent ? 304 : app.status,
        headers,
        body: { revision: app.revision, rows },
      };
    };
    async function poll() {
      const accept = `${app.base ? `${PATCH_MEDIA_TYPE};base=${app.base}, ` : ""}application/json`;
      const response = await get({ ...credentials, accept }).finally(proxy.idle);
      if (response.status >= 400) return response.status;
      app.base = response.headers["wireshift-version"];
      // A version is a digest of the body, so each stands for one revision.
      if (app.base) expect(revisions.getOrInsert(app.base, app.revision)).toBe(app.revision);
      if (response.status === 304) return 304;
      if (response.headers["content-type"] === PATCH_MEDIA_TYPE) return "patch";
      expect(response.json.revision).toBe(app.revision);
      return "full";
    }
    return app;
  }

  const withCacheControl = (value) => () => ({ "cache-control": value });
  for (const [name, createHeaders, hasPatches = true] of [
    ["nothing", () => ({})],
    ["ETags and no-cache", (revision) => ({ etag: `"${revision}"`, "cache-control": "no-cache" })],
    [
      "a Last-Modified of this second",
      () => ({ "last-modified": new Date(1e12).toUTCString(), date: new Date(1e12).toUTCString() }),
    ],
    ["stale windows", withCacheControl("max-age=60, stale-while-revalidate=60, stale-if-error=60")],
    ["private", withCacheControl("private, max-age=60"), "cookie" in credentials],
    ["no-store", withCacheControl("no-store"), false],
  ])
    routeTest(`is never stale when the origin sends ${name}`, APP, async (fixture) => {
      const app = createApp(fixture, createHeaders);
      const results = [await app.poll(), await app.poll()];
      for (const status of [200, 500, 404, 404, 200, "write"]) {
        if (status === "write") await fixture.get(credentials, { method: "PUT" });
        else app.status = status;
        app.revision++;
        results.push(await app.poll());
      }
      const [same, changed] = hasPatches ? [304, "patch"] : ["full", "full"];
      expect(results).toEqual(["full", same, changed, 500, 404, 404, changed, changed]);
    });

  routeTest("does not make one request wait for another", APP, async ({ get, origin }) => {
    const gated = createGatedHandler(() => ({ body: {} }));
    origin.handler = gated;
    const responses = Promise.all([get(credentials), get(credentials)]);
    await waitUntil(() => origin.requests.length === 2);
    gated.open();
    expect((await responses).map(({ status }) => status)).toEqual([200, 200]);
  });
});
