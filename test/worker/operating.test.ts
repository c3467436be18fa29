// `warm` as a function, WIRESHIFT_BYPASS and METRICS.

import { readFileSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { decode } from "@msgpack/msgpack";
import { describe, expect, test } from "vitest";
import { MSGPACK, PROTOBUF } from "../support/fixture.ts";
import { createFleet, selectIsolate } from "../support/fleet.ts";
import { waitUntil } from "../support/waiting.ts";

const fixture = createFleet([
  {
    path: "/cities/:name",
    methods: ["GET"],
    ttl: 60,
    warm: async (env) => env.CITIES ?? Promise.reject(new Error("the database is down")),
  },
  { path: "/guarded", ttl: 60, share: (request) => request.headers.has("x-pass") },
  { path: "/me", ttl: 60, share: "user" },
  { path: "/plain/*", ttl: 60, cors: { origin: "*" }, views: { same: { round: { $: 1 } } } },
]);
const { read, write, updateTestState } = fixture;
const getStatus = async () => (await fixture.proxy.admin("GET", "/status")).json;
const getRequestedUrls = () => fixture.origin.requests.map(({ url }) => url).sort();

async function runCron(CITIES) {
  await updateTestState({ variables: { CITIES } });
  await fixture.proxy.cron();
}

describe("warm as a function", () => {
  test("is unhealthy until cron has called it, and then every data centre reads the WarmStore", async () => {
    expect(await getStatus()).toMatchObject({ healthy: false, urls: [], problems: [{ route: "/cities/:name" }] });
    await runCron(["/cities/oslo", "/cities/rome"]);
    expect(await getStatus()).toMatchObject({
      healthy: true,
      urls: [{ url: "/cities/oslo" }, { url: "/cities/rome" }],
    });
    expect((await read("/cities/oslo", selectIsolate("syd"))).headers["cache-status"]).toMatch(/^WarmStore; hit/);
    expect(getRequestedUrls()).toEqual(["/cities/oslo", "/cities/rome"]);
  });

  test.each([
    [undefined, /the database is down/],
    ["/cities/oslo", /must be a list/],
    [["/cities/*"], /not a pattern/],
    [["/me"], /goes to the route "\/me"/],
  ])("keeps the last list when it gives %j, and says so", async (list, message) => {
    await runCron(list);
    expect(getRequestedUrls()).toEqual(["/cities/oslo", "/cities/rome"]);
    const { status: code, json } = await fixture.proxy.admin("POST", "/warm");
    expect([code, json.healthy, json.problems]).toMatchObject([
      502,
      false,
      [{ warmListError: { message: expect.stringMatching(message) } }],
    ]);
  });

  test("a write or a purge reaches the WarmStore from an isolate that has not seen the list", async () => {
    fixture.origin.handler = () => ({ body: { v: 2 } });
    await write("/cities/oslo", selectIsolate("writer"));
    expect((await read("/cities/oslo", selectIsolate("reader"))).json).toEqual({ v: 2 });
    const admin = { ...selectIsolate("purger"), authorization: "Bearer admin-secret" };
    expect((await write("/_wireshift/purge?url=/cities/rome", admin)).json.warmStore).toBe("purged");
  });

  test("a new list replaces the old one, and clears the failure", async () => {
    await runCron(["/cities/lima"]);
    expect(await getStatus()).toMatchObject({ healthy: true, urls: [{ url: "/cities/lima" }], problems: [] });
    expect((await read("/cities/oslo", selectIsolate("later"))).headers["cache-status"]).toMatch(/^Wireshift/);
  });
});

describe("WIRESHIFT_BYPASS", () => {
  const reads = [["/cities/lima"], ["/guarded", { "x-pass": "1" }], ["/me", { cookie: "sid=1" }], ["/plain/a"]];
  async function readValues() {
    const responses = await Promise.all(reads.map(([path, headers]) => read(path, { ...headers, ...MSGPACK })));
    return responses.map(({ bytes }) => decode(bytes).v);
  }

  test("no cache is read or written, while transcoding and share functions go on", async () => {
    await readValues();
    await updateTestState({ variables: { WIRESHIFT_BYPASS: "1" }, stored: [], journalCalls: 0 });
    await fixture.proxy.advance(10);
    for (const v of [2, 3]) {
      fixture.origin.handler = () => ({ body: { v } });
      expect(await readValues()).toEqual([v, v, v, v]);
    }
    expect((await read("/guarded")).status).toBe(403);
    fixture.origin.requests.length = 0;
    await fixture.proxy.cron();
    expect([(await fixture.proxy.admin("POST", "/warm")).status, getRequestedUrls()]).toEqual([400, []]);
    expect(await updateTestState()).toMatchObject({ stored: [], journalCalls: 0 });
    expect((await getStatus()).bypass).toBe(true);
  });

  test("what was written or purged meanwhile is gone when it is unset", async () => {
    await updateTestState({ variables: { WIRESHIFT_BYPASS: true } });
    await write("/cities/lima");
    await write("/me", { cookie: "sid=1" });
    await fixture.purge("prefix", "/plain/");
    await fixture.proxy.idle();
    await updateTestState({ variables: { WIRESHIFT_BYPASS: "false" } });
    fixture.origin.handler = () => ({ body: { v: 4 } });
    expect(await readValues()).toEqual([4, 1, 4, 4]);
  });
});

describe("METRICS", () => {
  const body = JSON.stringify(Array(100).fill({ name: "repeated" }));

  test("each request writes one point, and the manual's queries add them up", async () => {
    fixture.origin.handler = () => ({ body });
    const headers = { ...MSGPACK, "accept-encoding": "gzip" };
    const { raw, headers: responseHeaders } = await read("/plain/counted", headers);
    await read("/plain/counted", headers);
    await read("/plain/counted", { ...headers, "if-none-match": responseHeaders.etag });
    await fixture.proxy.get("/plain/counted", headers, { method: "HEAD" });
    await fixture.proxy.get("/plain/counted", { "access-control-request-method": "GET" }, { method: "OPTIONS" });
    await read("/guarded");
    const [json, sent] = [body.length, raw.length];
    const { points } = await updateTestState();
    expect(points.map(({ blobs, doubles }) => [...blobs, ...doubles])).toEqual([
      ["/plain/*", "msgpack", "filled", "", "gzip", "GET", json, sent, json, 200],
      ["/plain/*", "msgpack", "hit", "", "gzip", "GET", 0, sent, json, 200],
      ["/plain/*", "msgpack", "hit", "", "identity", "GET", 0, 0, json, 304],
      ["/plain/*", "msgpack", "hit", "", "gzip", "HEAD", 0, 0, 0, 200],
      ["", "", "preflight", "", "identity", "OPTIONS", 0, 0, 0, 204],
      ["/guarded", "", "error", "", "identity", "GET", 0, 0, 0, 403],
    ]);

    // SQLite substitutes for Analytics Engine, and lacks only its INTERVAL and sumIf.
    const database = new DatabaseSync(":memory:");
    database.aggregate("sumIf", { start: 0, step: (sum, value, counts) => sum + (counts ? value : 0) });
    database.exec(
      "CREATE TABLE wireshift (blob1, blob2, blob3, blob4, blob5, blob6, double1 REAL, double2 REAL, double3 REAL, double4 REAL, _sample_interval REAL)",
    );
    for (const { blobs, doubles } of points)
      database.prepare("INSERT INTO wireshift VALUES (?,?,?,?,?,?,?,?,?,?,10)").run(...blobs, ...doubles);
    const manual = readFileSync(new URL("../../docs/operating.md", import.meta.url), "utf8");
    const results = [...manual.matchAll(/```sql\n([^`]+)```/g)].map(([, query]) =>
      database.prepare(query.replace(/timestamp > NOW\(\) - INTERVAL '1' \w+/, "1")).all(),
    );
    expect(results).toEqual([
      [{ route: "/plain/*", hit_ratio: 0.75 }],
      [{ route: "/plain/*", saved_to_clients: 10 * (3 * json - 2 * sent), saved_at_origin: 20 * json }],
      [],
    ]);
  });

  test("a mismatch on a URL that is not warmed shows there, in the log and in status", async () => {
    fixture.origin.handler = () => ({ body: "[1e999]" });
    expect((await read("/plain/drift", { accept: `${MSGPACK.accept}, */*;q=0.1` })).status).toBe(200);
    expect((await read("/plain/drift", MSGPACK)).status).toBe(502);
    const mismatch = expect.stringMatching(/^\$\[0\]: /);
    expect((await updateTestState()).points.map(({ blobs }) => blobs.slice(1, 4))).toEqual([
      ["json", "mismatch", mismatch],
      ["", "error", mismatch],
    ]);
    const getLogLines = () => fixture.proxy.logs.filter((line) => line.includes("/plain/drift"));
    await waitUntil(() => getLogLines().length === 2);
    expect(getLogLines().map((line) => JSON.parse(line).mismatch)).toEqual([mismatch, mismatch]);
    expect(await getStatus()).toMatchObject({ healthy: false, problems: [{ route: "/plain/*", mismatch }] });
  });

  test("a variable of that name that is no data set fails no request", async () => {
    await updateTestState({ variables: { METRICS: "on" } });
    expect((await read("/guarded", PROTOBUF)).status).toBe(403);
  });
});
