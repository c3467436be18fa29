import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { createFixture } from "../support/fixture.ts";
import { send } from "../support/http.ts";
import { ADMIN_TOKEN } from "../support/worker.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { createDirectory, runCli, startServer } from "./support.ts";

async function runCheck(args, options?) {
  const { code, stdout } = await runCli(["check", "--json", ...args], options);
  const { findings } = JSON.parse(stdout);
  const indexByCheck = (key) => Object.fromEntries(findings.map((finding) => [finding.check, finding[key]]));
  return { code, findings, status: indexByCheck("status"), detail: indexByCheck("detail") };
}

describe("an origin against a schema", () => {
  const proto = `syntax = "proto3"; message Page { repeated Row rows = 1; }
    message Row { string id = 1 [(wireshift.uuid) = true]; }`;
  const id = "6efbec5a-6b8c-455b-bed2-8d66be6d6a4b";
  async function checkDrift(body, ...flags) {
    const origin = await startServer(() => ({ body }));
    return runCheck([origin.url, "--schema", "page.proto", ...flags], {
      cwd: createDirectory({ "page.proto": proto }),
    });
  }

  test("a new key fails with its path, unless the route drops it", async () => {
    const body = { rows: [{ id }, { id, extra: 1 }] };
    const { code, findings } = await checkDrift(body);
    expect(code).toBe(1);
    expect(findings[0]).toMatchObject({ status: "fail", mismatch: { path: "$.rows[1].extra" } });
    expect((await checkDrift(body, "--unknown-fields", "drop")).code).toBe(0);
  });

  test("a value that only some formats cannot encode fails only those", async () => {
    const body = { rows: [{ id: id.toUpperCase() }] };
    expect(await checkDrift(body)).toMatchObject({ code: 1, status: { protobuf: "ok", arrow: "fail" } });
    expect((await checkDrift(body, "--format", "protobuf")).code).toBe(0);
  });
});

test("--against needs no URL, and fails only for a change that breaks a client", async () => {
  const createProto = (fields) => `syntax = "proto3"; message Page { ${fields} }`;
  const cwd = createDirectory({
    "old.proto": createProto("int32 price = 1;"),
    "added.proto": createProto("int32 price = 1; optional string note = 2;"),
    "retyped.proto": createProto("double price = 1;"),
  });
  expect((await runCheck(["--schema", "added.proto", "--against", "old.proto"], { cwd })).code).toBe(0);
  expect(
    await runCli(["check", "-s", "retyped.proto", "--against", "old.proto", "-f", "protobuf,avro"], { cwd }),
  ).toEqual({
    code: 1,
    stdout: "FAIL  Page.price  breaks protobuf, avro: it changed from int32 to double\n",
    stderr: "",
  });
});

describe("a deployed URL", () => {
  const body = createPayload("geo", 2000);
  const warm = [{ path: "/geo", schema: schemas.geo, share: "public", ttl: 180, warm: ["/geo"], deltas: true }];

  test("passes every check on the real Worker", async () => {
    const { proxy } = await createFixture(warm, () => ({ body }));
    await proxy.cron();
    const { code, findings, detail } = await runCheck([`${proxy.url}/geo`]);
    expect(findings.filter(({ status }) => status !== "ok")).toEqual([
      { check: "tags", status: "skip", detail: expect.stringContaining("ADMIN_TOKEN") },
    ]);
    expect(findings).toHaveLength(20);
    expect(detail.delta).toMatch(/^dcz/);
    expect(code).toBe(0);
  });

  test("verifies a delta to data that changed meanwhile", async () => {
    const { proxy, origin } = await createFixture(warm, () => ({ body }));
    await proxy.cron();
    const intermediary = await startServer(async ({ url, headers }) => {
      if (headers["available-dictionary"]) {
        origin.handler = () => ({ body: createPayload("geo", 2010) });
        await proxy.admin("POST", "/warm?url=/geo");
      }
      const response = await send(proxy.url, url, { headers: { ...headers, host: new URL(proxy.url).host } });
      return { status: response.status, headers: response.headers, body: response.raw };
    });
    const { status, detail } = await runCheck([`${intermediary.url}/geo`, "-f", "protobuf"]);
    expect([status.delta, detail.delta]).toEqual(["ok", expect.stringMatching(/^dcz, [3-9]\d\d B/)]);
  });

  test("a route that stores nothing fails with the proxy's reason", async () => {
    const { proxy } = await createFixture([{ path: "/*" }], () => ({ body }));
    const { code, status, detail } = await runCheck([`${proxy.url}/geo`]);
    expect(status).toMatchObject({ msgpack: "ok", protobuf: "skip", cache: "fail", delta: "skip" });
    expect(detail.cache).toContain("set ttl");
    expect(code).toBe(1);
  });

  test("detects an intermediary that compresses twice and drops validators and dictionaries", async () => {
    const { proxy } = await createFixture(warm, () => ({ body }));
    const intermediary = await startServer(async ({ url, headers }) => {
      const { "if-none-match": _tag, "available-dictionary": _hash, ...kept } = headers;
      const response = await send(proxy.url, url, { headers: kept });
      const raw = response.headers["content-encoding"] === "gzip" ? gzipSync(response.raw) : response.raw;
      return { headers: { ...response.headers, "content-length": raw.length }, body: raw };
    });
    const { code, status } = await runCheck([`${intermediary.url}/geo`, "-f", "protobuf"]);
    expect(status).toMatchObject({ br: "ok", gzip: "fail", 304: "fail", delta: "warn" });
    expect(code).toBe(1);
  });

  test.each([
    [{ "wireshift-tag": "a, b" }, {}, "ok", /^a, b$/],
    [{ "cache-tag": "a" }, {}, "warn", /would reach nothing.*Wireshift-Tag/],
    [{ "cache-tag": "a" }, { KEEP_CACHE_TAG: "true" }, "warn", /Cache-Tag.*Wireshift-Tag: a$/],
  ])(
    "reports the origin's %j through the real Worker, with bindings %j",
    async (headers, bindings, expected, message) => {
      const { proxy, origin } = await createFixture([{ path: "/*", ttl: 60 }], () => ({ headers, body }), { bindings });
      const { status, detail } = await runCheck([`${proxy.url}/geo?a=1&b=%20`, "-f", "json"], { env: { ADMIN_TOKEN } });
      expect([status.tags, detail.tags]).toEqual([expected, expect.stringMatching(message)]);
      expect(JSON.stringify(origin.requests.map(({ headers }) => headers))).not.toContain(ADMIN_TOKEN);
    },
  );

  test.each([
    [{ body: { status: 200, tags: ["a", "b"], ignoredTags: ["a"] } }, "ok", /^a, b$/],
    [{ body: { status: 200, tags: [], ignoredTags: [] } }, "warn", /would reach nothing.*Wireshift-Tag/],
    [{ body: { status: 200, tags: ["a"], ignoredTags: ["b"] } }, "warn", /Cache-Tag.*Wireshift-Tag: b$/],
    [{ body: { status: 403, tags: [], ignoredTags: [] } }, "skip", /origin returned 403/],
    [{ status: 401 }, "fail", /rejected ADMIN_TOKEN/],
    [{ status: 404 }, "skip", /no ADMIN_TOKEN/],
  ])("reports the tags response %j as %s, and sends the token nowhere else", async (response, expected, message) => {
    const headers = { "cache-status": "Wireshift; hit" };
    const proxy = await startServer(({ url }) => (url.startsWith("/_wireshift/") ? response : { headers, body: {} }));
    const args = [`${proxy.url}/geo?a=1&b=2`, "-f", "json", "-H", "Authorization: Bearer user"];
    const { status, detail } = await runCheck(args, { env: { ADMIN_TOKEN: "admin" } });
    expect([status.tags, detail.tags]).toEqual([expected, expect.stringMatching(message)]);
    const adminRequests = proxy.requests.filter(({ headers }) => headers.authorization !== "Bearer user");
    expect(adminRequests.map(({ url, headers }) => [url, headers.authorization])).toEqual([
      ["/_wireshift/tags?url=%2Fgeo%3Fa%3D1%26b%3D2", "Bearer admin"],
    ]);
  });

  test("fails the proxy check for an origin's own URL", async () => {
    const origin = await startServer(() => ({ body }));
    expect(await runCheck([origin.url])).toMatchObject({ code: 1, status: { proxy: "fail" } });
  });
});
