// Cache entries for each user and for each tenant.

import { once } from "node:events";
import { request } from "node:http";
import { decode } from "@msgpack/msgpack";
import { beforeEach, describe, expect, test } from "vitest";
import { MSGPACK } from "../support/fixture.ts";
import { createFleet, selectIsolate } from "../support/fleet.ts";
import { createGatedHandler, waitUntil } from "../support/waiting.ts";

/** A token is `Bearer tenant.user`. */
function getTenant(request) {
  const tenant = /^Bearer (\w+)\./.exec(request.headers.get("authorization") ?? "")?.[1];
  if (tenant) return { partition: tenant };
  return new Response("sign in", { status: 401, headers: { "cache-control": "public, max-age=60" } });
}

const fixture = createFleet([
  { path: "/me/*", share: "user", ttl: 60, views: { who: { keep: ["$.who"] } } },
  { path: "/lenient/*", share: "user", ttl: 60, staleIfError: 600 },
  { path: "/told/*", share: "user" },
  { path: "/team/*", methods: ["GET"], share: getTenant, ttl: 60, originHeaders: () => ({ "x-proxy-key": "k" }) },
  {
    path: "/odd/*",
    ttl: 60,
    share: (request) => {
      const response = request.headers.get("x-answer");
      if (response === "throw") throw new Error(request.headers.get("authorization"));
      return response === "undefined" ? { partition: undefined } : JSON.parse(response);
    },
  },
]);
const { read, write, updateTestState } = fixture;
const createAuthHeaders = (token) => ({ authorization: `Bearer ${token}` });
const countOriginReads = () => fixture.origin.requests.filter(({ method }) => method === "GET").length;

let version;
function handleApiRequest({ method, headers }) {
  if (method !== "GET") version++;
  const who = headers.authorization ?? headers.cookie ?? headers["x-api-key"] ?? null;
  return { headers: { "cache-control": "private, max-age=60" }, body: { who, version } };
}
beforeEach(() => {
  version = 0;
  fixture.origin.handler = handleApiRequest;
});

describe('share: "user"', () => {
  test("each set of credentials has its own cache entry, in every format and view, from one fetch", async () => {
    for (const credentials of [
      createAuthHeaders("ann"),
      createAuthHeaders("bob"),
      { cookie: "sid=1" },
      { cookie: "sid=2" },
      { "x-api-key": "k" },
    ]) {
      const [who] = Object.values(credentials);
      expect((await read("/me/a", credentials)).json).toEqual({ who, version });
      expect(decode((await read("/me/a", { ...credentials, ...MSGPACK })).bytes)).toEqual({ who, version });
      expect((await read("/me/a?_view=who", credentials)).json).toEqual({ who });
      const { headers } = await read("/me/a", { ...credentials, "x-request-id": "harmless" });
      expect([headers["cache-status"], headers["cache-control"]]).toEqual([
        "Wireshift; hit",
        expect.stringMatching(/^private, no-cache/),
      ]);
    }
    expect(countOriginReads()).toBe(5);
    expect((await read("/me/a")).json.who).toBe(null);
    await read("/me/a", { ...createAuthHeaders("ann"), "x-act-as": "bob" });
    expect(countOriginReads()).toBe(7);
  });

  test("waiters collapse onto their own user's fetch alone", async () => {
    fixture.origin.handler = createGatedHandler(handleApiRequest);
    const users = Array.from({ length: 30 }, (_, index) => `waiter${index % 3}`);
    const responses = Promise.all(users.map((user) => fixture.proxy.get("/me/wait", createAuthHeaders(user))));
    await fixture.proxy.arrived("/me/wait", 30);
    fixture.origin.handler.open();
    expect((await responses).map(({ json }) => json.who)).toEqual(users.map((user) => `Bearer ${user}`));
    expect(countOriginReads()).toBe(3);
  });

  test("one user's entity tag gets another no 304, and validators go to the origin for their own user only", async () => {
    fixture.origin.handler = (request) =>
      request.headers["if-none-match"]
        ? { status: 304 }
        : { ...handleApiRequest(request), headers: { etag: '"same for all"' } };
    const conditionalHeaders = { "if-none-match": (await read("/me/tag", createAuthHeaders("ann"))).headers.etag };
    expect((await read("/me/tag", { ...createAuthHeaders("bob"), ...conditionalHeaders })).json.who).toBe("Bearer bob");
    await fixture.proxy.advance(61);
    expect((await read("/me/tag", { ...createAuthHeaders("ann"), ...conditionalHeaders })).status).toBe(304);
    expect(fixture.origin.requests.map(({ headers }) => headers["if-none-match"])).toEqual([
      undefined,
      undefined,
      '"same for all"',
    ]);
  });

  test.each([
    [{ "cache-control": "private, max-age=60" }, 1],
    [{ "cache-control": "private, no-store, max-age=60" }, 2],
    [{ "cache-control": "private, max-age=60", "set-cookie": "sid=new" }, 2],
    [{}, 2],
  ])("two reads of a response with %j cost %i fetches", async (headers, fetches) => {
    fixture.origin.handler = () => ({ headers, body: [] });
    const user = createAuthHeaders(crypto.randomUUID());
    for (const response of [await read("/told/a", user), await read("/told/a", user)])
      expect([response.headers["set-cookie"]?.[0], response.headers["cache-control"]]).toEqual([
        headers["set-cookie"],
        expect.stringMatching(/^private/),
      ]);
    expect(countOriginReads()).toBe(fetches);
  });

  test.each([401, 403])(
    "no stale cache entry is served by default, and a %i drops one that is allowed",
    async (status) => {
      const user = createAuthHeaders(`expiring${status}`);
      for (const path of ["/me/stale", "/lenient/stale"]) await read(path, user);
      await read("/lenient/stale", { ...user, ...MSGPACK });
      await fixture.proxy.advance(61);
      fixture.origin.handler = () => ({ status: 503 });
      expect([(await read("/me/stale", user)).status, (await read("/lenient/stale", user)).status]).toEqual([503, 200]);
      fixture.origin.handler = () => ({ status });
      expect((await read("/lenient/stale", user)).status).toBe(status);
      fixture.origin.handler = () => ({ status: 503 });
      for (const format of [{}, MSGPACK])
        expect((await read("/lenient/stale", { ...user, ...format })).status).toBe(503);
    },
  );
});

describe("a share function", () => {
  test("a tenant's users share one cache entry, filled with a caller's own headers, and nobody else gets it", async () => {
    const who = async (token) => (await read("/team/a", createAuthHeaders(token))).json.who;
    expect([await who("t1.ann"), await who("t1.bob"), await who("t2.ann")]).toEqual([
      "Bearer t1.ann",
      "Bearer t1.ann",
      "Bearer t2.ann",
    ]);
    const refused = await read("/team/a");
    expect([refused.status, `${refused.raw}`, refused.headers["cache-control"]]).toEqual([
      401,
      "sign in",
      "private, max-age=60",
    ]);
    expect(fixture.origin.requests.map(({ headers }) => headers["x-proxy-key"])).toEqual([undefined, undefined]);
  });

  test("a header in the origin's Vary splits a tenant's cache entry", async () => {
    fixture.origin.handler = ({ headers }) => ({ headers: { vary: "X-Role" }, body: [headers["x-role"]] });
    for (const role of ["admin", "guest", "admin", "guest"])
      expect((await read("/team/roles", { ...createAuthHeaders("t1.ann"), "x-role": role })).json).toEqual([role]);
    expect(countOriginReads()).toBe(2);
  });

  test("an empty or non-string partition is an error, and whatever else is not true is 403", async () => {
    expect((await read("/odd/a", { "x-answer": "true" })).status).toBe(200);
    const getStatuses = (responses) =>
      Promise.all(responses.map(async (response) => (await read("/odd/a", { "x-answer": response })).status));
    const bad = ['""', '" "', "7", "null", '["t"]'].map((partition) => `{"partition":${partition}}`);
    expect(await getStatuses([...bad, "undefined"])).toEqual(Array(6).fill(500));
    expect(await getStatuses(["false", "1", '"t7"', "{}", "null", "throw"])).toEqual(Array(6).fill(403));
    expect(countOriginReads()).toBe(1);
  });
});

describe("a user who writes then reads gets their own write", () => {
  const session = "sid=0123456789";
  test.each([
    [
      "in another isolate, at another URL",
      "/me/a",
      createAuthHeaders("w1"),
      { ...createAuthHeaders("w1"), ...selectIsolate("ams", 2) },
    ],
    [
      "with headers that reads lack",
      "/me/a",
      createAuthHeaders("w2"),
      { ...createAuthHeaders("w2"), "x-csrf-token": "c", "idempotency-key": "i" },
    ],
    [
      "with cookies that reads lack",
      "/me/a",
      { cookie: session },
      { cookie: `csrftoken=abcdefghijklmnop; ${session}` },
    ],
    ["without headers that reads have", "/me/a", { cookie: session, "x-page-token": "2" }, { cookie: session }],
    [
      "through a route that has no share function",
      "/team/w",
      createAuthHeaders("t3.ann"),
      { ...createAuthHeaders("t3.ann"), ...selectIsolate("ams", 2) },
    ],
    ["when a colleague wrote", "/team/w", createAuthHeaders("t4.ann"), createAuthHeaders("t4.bob")],
  ])("%s", async (_, path, reader, writer) => {
    const readVersion = async () => (await read(path, { ...selectIsolate("ams"), ...reader })).json.version;
    expect([await readVersion(), await readVersion(), countOriginReads()]).toEqual([0, 0, 1]);
    await write("/checkout", { ...selectIsolate("ams"), ...writer });
    expect(await readVersion()).toBe(1);
  });

  test("and the cache entries of others stay, though they have the same API key and cookies of no account", async () => {
    const createUserHeaders = (sid) => ({ "x-api-key": "the app's", cookie: `theme=dark; sid=${sid}` });
    for (const sid of [1, 2]) await read("/me/others", createUserHeaders(sid));
    await read("/team/others", createAuthHeaders("t5.ann"));
    await write("/me/others", createUserHeaders(1));
    await write("/team/others", createAuthHeaders("t6.ann"));
    const responses = [
      await read("/me/others", createUserHeaders(2)),
      await read("/team/others", createAuthHeaders("t5.ann")),
    ];
    expect(responses.map(({ json }) => json.version)).toEqual([0, 0]);
  });

  test("when a fetch from before the write ends after it, in another isolate", async () => {
    const slow = createGatedHandler(() => ({ body: { version: 0 } }));
    fixture.origin.handler = slow;
    const before = fixture.proxy.get("/me/race", { ...createAuthHeaders("racer"), ...selectIsolate("ams", 1) });
    await waitUntil(() => countOriginReads() === 1);
    fixture.origin.handler = handleApiRequest;
    await write("/me/race", { ...createAuthHeaders("racer"), ...selectIsolate("ams", 2) });
    expect(
      (await fixture.proxy.get("/me/race", { ...createAuthHeaders("racer"), ...selectIsolate("ams", 1) })).json.version,
    ).toBe(1);
    slow.open();
    await before;
    await fixture.proxy.idle();
    for (const isolate of [1, 2])
      expect(
        (await read("/me/race", { ...createAuthHeaders("racer"), ...selectIsolate("ams", isolate) })).json.version,
      ).toBe(1);
  });

  test("when the write is refused because their cache entry was old", async () => {
    await read("/me/conflict", createAuthHeaders("late"));
    version = 5;
    fixture.origin.handler = (request) => (request.method === "GET" ? handleApiRequest(request) : { status: 412 });
    await write("/me/conflict", createAuthHeaders("late"));
    expect((await read("/me/conflict", createAuthHeaders("late"))).json.version).toBe(5);
  });

  test("when they disconnected before the write was answered", async () => {
    await read("/me/left", createAuthHeaders("hasty"));
    fixture.origin.handler = createGatedHandler(handleApiRequest);
    const outgoing = request(`${fixture.proxy.url}/me/left`, {
      method: "POST",
      headers: createAuthHeaders("hasty"),
    }).end("{}");
    await waitUntil(() => fixture.origin.requests[1]?.body);
    await once(outgoing.destroy(), "error");
    await updateTestState();
    fixture.origin.handler.open();
    await fixture.proxy.idle();
    expect((await read("/me/left", createAuthHeaders("hasty"))).json.version).toBe(1);
  });
});

test("credentials and partition names are in no key, label, log, status or metric", async () => {
  fixture.origin.handler = () => ({ headers: { vary: "X-Api-Key, Authorization, Cookie" }, body: [1] });
  const credentials = { ...createAuthHeaders("hush.hush"), cookie: "sid=hush", "x-api-key": "hush" };
  for (const path of ["/me/quiet?token=hush", "/team/quiet", "/odd/quiet"]) {
    await read(path, { ...credentials, "x-answer": "throw" });
    await write(path, credentials);
  }
  await fixture.proxy.idle();
  const { stored, points } = await updateTestState();
  await waitUntil(() => fixture.proxy.logs.filter((line) => line.includes("/quiet")).length === 6);
  expect([stored.length >= 4, points.length]).toEqual([true, 6]);
  const status = (await fixture.proxy.admin("GET", "/status")).json;
  expect(JSON.stringify([stored, points, status, fixture.proxy.logs])).not.toContain("hush");
});
