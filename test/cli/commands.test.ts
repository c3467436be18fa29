import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { unstable_readConfig } from "wrangler";
import { recommendFormat } from "../../src/cli/compare/recommend.ts";
import { root } from "../support/bundle.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { createDirectory, encodeText, runCli, startServer } from "./support.ts";

const PROTO = 'syntax = "proto3";\n\nmessage Document {\n  optional int32 a = 1;\n}\n';

describe("inputs", () => {
  test("a file, a gzip file, standard input and a gzip response give one schema, and leave no temporary file", async () => {
    const text = '\uFEFF{\r\n\t"a": 1\r\n}\r\n';
    const cwd = createDirectory({ "a.json": text, "a.json.gz": gzipSync(text) });
    const TMPDIR = createDirectory({});
    const origin = await startServer(() => ({ headers: { "content-encoding": "gzip" }, body: gzipSync(text) }));
    const args = ["infer", "a.json", "a.json.gz", "-", origin.url, "-H", "X-Key: a:b"];
    expect(await runCli(args, { cwd, input: text, env: { TMPDIR } })).toEqual({
      code: 0,
      stdout: PROTO,
      stderr: "",
    });
    expect(origin.requests.map(({ headers }) => headers["x-key"])).toEqual(["a:b"]);
    expect(readdirSync(TMPDIR)).toEqual([]);
  });

  test.each([
    ["a 401", () => ({ status: 401 }), "the status is 401; send credentials with --header"],
    ["a redirect", () => ({ status: 302, headers: { location: "/new?key=SECRET" } }), "/new\n"],
    ["a web page", () => ({ headers: { "content-type": "text/html" } }), "text/html, not JSON"],
    ["broken JSON", () => ({ body: '{"a":' }), "not valid JSON"],
    ["no response", () => undefined, "no data for 0.5 s"],
    ["a stalled body", (_, response) => void response.write("["), "no data for 0.5 s"],
    [
      "a connection reset",
      (_, response) => void response.write("[1]", () => response.destroy()),
      "closed before the response was complete",
    ],
  ])("reports %s without the query", async (_, handler, reason) => {
    const origin = await startServer(handler);
    const { code, stdout, stderr } = await runCli(["infer", `${origin.url}/x?key=SECRET`, "--timeout", "0.5"]);
    expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
    expect(stderr).toContain(reason);
    expect(stderr).not.toContain("SECRET");
    expect(origin.requests).toHaveLength(1);
  });

  test.each([
    [["infer", "missing.json"], 2, "missing.json: ENOENT"],
    [["infer", "-", "-H", "Bearer SECRET"], 2, "--header must be"],
    [["infer", "-", "-m", "a b"], 2, "--message must be"],
    [["infer", "-"], 1, "all objects or all arrays"],
    [["compare", "-", "-f", "xml"], 2, "The formats are json,"],
    [["check", "-"], 2, "--schema"],
    [["check", "--against", "protos/trips.proto"], 2, "--schema with --against"],
    [["infer"], 2, "at least one sample"],
    [["infer", "--openapi", "a.yaml"], 2, "must be given together"],
    [["types", "-", "-s", "protos/trips.proto"], 2, "give one of"],
    [["nonsense"], 2, "unknown command"],
  ])("%j exits with %i", async (args, expected, reason) => {
    const { code, stderr } = await runCli(args, { input: "7" });
    expect(code).toBe(expected);
    expect(stderr).toContain(reason);
    expect(stderr).not.toContain("SECRET");
  });
});

describe("infer", () => {
  test("reads a document that its heap could not hold", async () => {
    const cwd = createDirectory({ "trips.json": createPayload("trips", 150_000) });
    const { code, stdout } = await runCli(["infer", "trips.json"], { cwd, node: ["--max-old-space-size=40"] });
    expect(code).toBe(0);
    expect(stdout).toContain("repeated Trip trips = 1;");
  });

  test("extends a schema in place", async () => {
    const cwd = createDirectory({ "a.proto": PROTO });
    await runCli(["infer", "-", "-s", "a.proto", "-o", "a.proto"], { cwd, input: '{"b":true,"a":2}' });
    expect(readFileSync(join(cwd, "a.proto"), "utf8")).toContain("int32 a = 1;\n  optional bool b = 2;");
  });
});

describe("schema", () => {
  test("prints a format's schema, following imports and finding the root", async () => {
    const cwd = createDirectory({
      "page.proto": 'syntax = "proto3"; import "lib/money.proto"; message Page { repeated Money prices = 1; }',
      "vendor/lib/money.proto": 'syntax = "proto3"; message Money { int64 cents = 1; }',
    });
    const { stdout } = await runCli(["schema", "page.proto", "-I", "vendor", "-f", "avsc"], { cwd });
    expect(JSON.parse(stdout)).toMatchObject({ name: "Money", fields: [{ name: "cents", type: "long" }] });
  });

  test("says why a format cannot express a schema", async () => {
    const cwd = createDirectory({ "a.proto": PROTO.replace("= 1", "= 300") });
    expect(await runCli(["schema", "a.proto", "-f", "bebop"], { cwd })).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("255"),
    });
  });
});

describe("compare", () => {
  test("reports the pipeline's sizes, and which decoders it did not time", async () => {
    const input = createPayload("geo", 300);
    const { stdout } = await runCli(["compare", "-", "-s", "protos/geo_points.proto", "--json"], { input });
    const { formats } = JSON.parse(stdout);
    expect(formats).toHaveLength(11);
    for (const { format, bytes } of formats)
      expect(bytes.identity).toBe((await encodeText(input, schemas.geo, format)).length);
    expect(formats[0].bytes.gzip).toBe(gzipSync(input, { level: 9 }).length);
    const untimed = formats.filter(({ decodeMs }) => decodeMs === undefined).map(({ format }) => format);
    expect(untimed).toEqual(["parquet", "bebop", "flatbuffers", "capnp"]);
  });

  test("continues without a schema when none fits", async () => {
    const { code, stdout } = await runCli(["compare", "-"], { input: '[{"v":"x"},{"v":9007199254740993}]' });
    expect(code).toBe(0);
    expect(stdout).toMatch(/^cbor .*^arrow .*^parquet .*No protobuf: it needs a schema.*No schema: .*Stay on JSON/ms);
  });

  const createMeasurement = (format, br, decodeMs) => ({
    format,
    bytes: { identity: 9e9, gzip: 9e9, br, zstd: 9e9 },
    decodeMs,
  });
  test.each([
    ["much smaller", createMeasurement("avro", 500_000, 20), 8, "avro"],
    ["5% smaller", createMeasurement("avro", 950_000, 20), 8, "json"],
    ["smaller but slower, on a slow link", createMeasurement("avro", 500_000, 90), 8, "avro"],
    ["smaller but slower, on a fast link", createMeasurement("avro", 500_000, 90), 1000, "json"],
    ["smaller but never decoded", createMeasurement("bebop", 1, undefined), 8, "json"],
  ])("a format that is %s", (_, other, mbps, format) => {
    expect(recommendFormat(createMeasurement("json", 1_000_000, 20), [other], mbps)).toMatchObject({
      format,
      coding: "br",
    });
  });
});

describe("init", () => {
  async function runInit(headers, path, ...flags) {
    const origin = await startServer(() => ({ headers, body: { a: 1 } }));
    const cwd = createDirectory({});
    const rerunInit = (...extraFlags) =>
      runCli(["init", origin.url + path, "My Proxy", "--json", ...flags, ...extraFlags], { cwd });
    const result = JSON.parse((await rerunInit()).stdout);
    const readFile = (file) => readFileSync(join(result.folder, file), "utf8");
    return { ...result, origin, readFile, rerunInit, index: readFile("src/index.ts") };
  }

  test("writes a project with this checkout and our own Worker settings", async () => {
    const { readFile, index, warmed, origin } = await runInit({}, "/v1/items", "--ttl=180");
    expect(warmed).toBe(true);
    expect(index).toMatch(/share: "auto",.*\n\s+ttl: 180,\s+warm: \["\/v1\/items"\]/);
    expect(readFile("protos/api.proto")).toBe(PROTO);
    expect(JSON.parse(readFile("package.json")).dependencies).toEqual({ wireshift: `file:${root.replace(/\/$/, "")}` });
    const parseSettings = (toml) => toml.split("\n").filter((line) => /^[^#]/.test(line));
    const [, ...repositorySettings] = parseSettings(readFileSync(join(root, "wrangler.toml"), "utf8"));
    const projectSettings = ['name = "my-proxy"', "[vars]", `ORIGIN_URL = "${origin.url}"`];
    expect(parseSettings(readFile("wrangler.toml")).sort()).toEqual([...repositorySettings, ...projectSettings].sort());
  });

  test("uses load(url), publishes the schema, and reports unknownFields and the admin token", async () => {
    const { readFile, index, advice, rerunInit } = await runInit({}, "/a");
    expect(readFile("page/main.ts")).toContain('load<Data>("/a")');
    expect(readFile("page/api.ts")).toContain("export interface Data {\n  a: number;\n}");
    expect(index).toMatch(/publish: true,.*502.*unknownFields: "mismatch"/s);
    expect(advice.join()).toMatch(/load\(url\) needs no schema.*502.*--unknown-fields drop/);
    const secrets = readFile(".dev.vars");
    expect(secrets).toMatch(/^ADMIN_TOKEN=[\w-]{32}\n$/);
    await rerunInit("--force", "--unknown-fields=drop", "--ttl=60");
    expect(readFile("src/index.ts")).toContain('unknownFields: "drop"');
    expect(readFile("wrangler.toml")).toContain('crons = ["* * * * *"]');
    expect(readFile(".dev.vars")).toBe(secrets);
  });

  test("requires Node 26, and updates the Durable Object as soon as a deployment starts", async () => {
    const { readFile, folder } = await runInit({}, "/a");
    expect(JSON.parse(readFile("package.json")).engines).toEqual({ node: ">=26" });
    const config = unstable_readConfig({ config: join(folder, "wrangler.toml") });
    expect(config.durable_objects.code_update_strategy).toEqual({ mode: "immediate" });
  });

  test.each(["auto", "public"])("keeps the origin's lifetime with --share %s", async (share) => {
    const { index, warmed } = await runInit({ "cache-control": "max-age=5" }, "/a", "--share", share);
    expect(warmed).toBe(true);
    expect(index).not.toContain("ttl");
  });

  test.each(["auto", "public"])("adds no ttl for an origin without a lifetime, with --share %s", async (share) => {
    const { index, warmed, advice } = await runInit({}, "/a", "--share", share);
    expect(warmed).toBe(false);
    expect(index).not.toMatch(/^\s*(ttl|warm):/m);
    expect(index).toMatch(/IP address.*\n\s*\/\/ ttl: 180,/);
    expect(advice[0]).toMatch(/no lifetime.*IP address.*--ttl/);
  });

  test.each([
    [{ "cache-control": "max-age=0, private, must-revalidate" }, ["--share=public", "--ttl=60"]],
    [{ "set-cookie": "a=b" }, ["--share=public", "--ttl=60"]],
    [{ vary: "Accept-Language", "cache-control": "max-age=300" }, ["--share=public"]],
    [{ "cache-control": "no-cache" }, ["--ttl=60"]],
  ])("does not warm a response with %j until given %j", async (headers, flags) => {
    const { index, advice, rerunInit } = await runInit(headers, "/a");
    expect(index).not.toContain("warm:");
    for (const [index, flag] of flags.entries()) expect(advice[index]).toContain(flag.split("=")[0]);
    expect(JSON.parse((await rerunInit(...flags, "--force")).stdout).warmed).toBe(true);
  });

  test.each(["auto", "public"])("writes no credentials with --share %s", async (share) => {
    const from = "--from=git+https://me:SECRET@git.example/wireshift.git";
    const project = await runInit({}, "/a?key=SECRET", "-H", "Authorization: Bearer SECRET", "--share", share, from);
    expect(project.files.map(project.readFile).join() + project.advice).not.toContain("SECRET");
    expect(project.index).toContain(`publish: ${share === "public"},`);
    expect(project.index.includes('"authorization": env.ORIGIN_HEADER_AUTHORIZATION')).toBe(share === "public");
  });

  test("escapes the URL's path and query", async () => {
    const { index } = await runInit({}, '/a"+b%0A?q=\\', "--keep-query", "--ttl=60");
    expect(JSON.parse(/path: (.*),/.exec(index)[1])).toBe('/a"+b\n');
    expect(JSON.parse(/warm: (.*),/.exec(index)[1])).toEqual(["/a%22+b%0A?q=\\"]);
  });

  test("overwrites nothing, and writes nothing, unless forced", async () => {
    const origin = await startServer(() => ({ body: [1] }));
    const cwd = createDirectory({});
    writeFileSync(join(cwd, "wrangler.toml"), "mine");
    expect(await runCli(["init", origin.url, "."], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--force"),
    });
    expect(readFileSync(join(cwd, "wrangler.toml"), "utf8")).toBe("mine");
    expect(existsSync(join(cwd, "package.json"))).toBe(false);
  });
});
