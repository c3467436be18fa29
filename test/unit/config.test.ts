import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compileConfig } from "../../src/config/compile.ts";
import { parsePath } from "../../src/config/query.ts";
import { loadSchema } from "../../src/schema/load.ts";

const proto = 'syntax = "proto3"; package p; message M { string a = 1; }';
const createSchemaOption = (body, rest = {}) => ({
  schema: { proto: `syntax = "proto3"; ${body}`, message: "M", ...rest },
});
const compileRoute = (options) => compileConfig({ routes: [{ path: "/a", ...options }] }).routes[0];

test.each([
  [{ tll: 5 }, /routes\[0\]\.tll: there is no such option/],
  [{ ttl: "5" }, /routes\[0\]\.ttl: it must be a whole number/],
  [{ staleIfError: -1 }, /staleIfError/],
  [{ path: "a" }, /path: it must be a path/],
  [{ share: "private" }, /share: it must be "auto", "public", "user" or a function/],
  [{ formats: ["xml"] }, /formats\[0\]: it must be one of "json"/],
  [{ formats: ["protobuf"] }, /protobuf cannot be made: it needs a schema/],
  [{ warm: ["/b"] }, /"\/b" does not match the path "\/a"/],
  [{ warm: ["https://x.example/a"] }, /warm\[0\]/],
  [{ warmFormats: ["json"] }, /warmFormats: it needs at least one URL in `warm`/],
  [{ warm: ["/a?page=*"] }, /warm\[0\]: it must be one URL, not a pattern.*a function/],
  [{ path: "/a/:id", warm: ["/a/:id"] }, /is a pattern.*a function/],
  [{ warm: ["/a?_view=b"], views: { a: { drop: ["$.a"] } } }, /names a view that the route does not have/],
  [{ warm: () => [], methods: ["POST"] }, /warm: it needs "GET" in `methods`/],
  [{ methods: [] }, /methods: it must be a list of at least one/],
  [{ methods: ["GET, POST"] }, /methods\[0\]: it must be a method/],
  [{ requestBodies: { message: "M" } }, /requestBodies: its `message` needs the route's `schema`/],
  [{ requestBodies: { message: "N" }, schema: { proto, message: "M" } }, /requestBodies.*"N" is not declared/],
  [{ views: { map: { drop: ["$..a"] } } }, /routes\[0\]\.views\.map.*\$\.\.a/],
  [{ views: { map: { omit: ["$.a"] } } }, /views\.map.*omit/],
  [{ views: { map: null } }, /views\.map/],
  [{ views: { "": { drop: ["$.a"] } } }, /views\./],
  [{ views: { map: { drop: ["$.a"], schema: { proto } } } }, /views\.map\.schema\.message/],
  [{ share: "user", originHeaders: () => ({}) }, /originHeaders: it needs a `share`/],
  [{ originHeaders: () => ({}) }, /originHeaders: it needs a `share`/],
  [{ cors: { origin: "https://app.example/" } }, /cors\.origin: it must be a web origin/],
  [{ cors: { origin: "*", credentials: true } }, /browsers refuse credentials/],
  [{ schema: { proto: "./a.proto", message: "M" } }, /the text of a \.proto file, not its path/],
  [{ schema: { proto, message: "N" } }, /routes\[0\]\.schema.*"N" is not declared; the choices are: p\.M/],
  [createSchemaOption("message M { string a = 1 }"), /bad schema: proto: .*line 1/],
  [createSchemaOption("message M { Missing a = 1; }"), /Missing/],
  [createSchemaOption('import "other.proto"; message M {}'), /imports "other\.proto", which is not in `imports`/],
  [createSchemaOption("message M { string a = 0; }"), /M\.a: 0 is not a usable field number/],
  [createSchemaOption("message M { string a = 1; string b = 1; }"), /duplicate id 1/],
  [createSchemaOption("message M { string a_b = 1; string aB = 2; }"), /same JSON key/],
  [createSchemaOption("enum E { A = 1; } message M { E e = 1; }"), /first value must be 0/],
  [createSchemaOption("message M { int32 a = 1 [(wireshift.uuid) = true]; }"), /needs a string field/],
  [createSchemaOption("message M { string a = 1 [(wireshift.uid) = true]; }"), /no option \(wireshift\.uid\)/],
  [createSchemaOption("message M { string a = 1 [(wireshift.main) = true]; }"), /belongs on one repeated field/],
  [{ ...createSchemaOption("message M { repeated M m = 1; }"), formats: ["arrow"] }, /arrow cannot be made.*recursi/],
])("rejects %j at start-up", (options, message) => {
  expect(() => compileRoute(options)).toThrow(message);
});

test("rejects an invalid origin, and a warm URL that an earlier route matches", () => {
  expect(() => compileConfig({ origin: "api.example", routes: [] })).toThrow("origin must be an http or https URL");
  expect(() => compileConfig({ routes: [{ path: "/*" }, { path: "/a", warm: ["/a"] }] })).toThrow(
    'goes to the route "/*"',
  );
});

test("follows imports, and finds a message without its package", () => {
  const imports = {
    "money.proto":
      'syntax = "proto3"; package money; import "google/protobuf/timestamp.proto"; message Price { google.protobuf.Timestamp at = 1; }',
  };
  const loaded = loadSchema({
    proto: 'syntax = "proto3"; package shop; import "money.proto"; message M { money.Price price = 1; }',
    message: "M",
    imports,
  });
  expect(loaded.messages.map(({ fullName }) => fullName)).toEqual([
    "shop.M",
    "money.Price",
    "google.protobuf.Timestamp",
  ]);
});

test("a schema's fingerprint ignores layout, comments and a byte-order mark, and nothing else", () => {
  const getFingerprint = (text) => loadSchema({ proto: text, message: "M" }).fingerprint;
  expect(getFingerprint(`\uFEFF// note\r\n${proto.replaceAll("; ", ";\r\n\t")}`)).toBe(getFingerprint(proto));
  const changed = [
    proto,
    proto.replace("= 1", "= 2"),
    proto.replace("string", "bytes"),
    proto.replace("string", "optional string"),
  ];
  expect(new Set(changed.map(getFingerprint)).size).toBe(changed.length);
});

test("every option that affects the content or access rules of a cache entry changes its key", () => {
  const options = [
    {},
    { ttl: 5 },
    { share: "public" },
    { share: () => true },
    { share: "user" },
    { views: { a: { drop: ["$.a"] } } },
    { views: { a: { drop: ["$.b"] } } },
    { share: "public", originHeaders: () => ({ a: "b" }) },
    { query: [] },
    { cors: { origin: "*" } },
    { schema: { proto, message: "M" } },
    { schema: { proto, message: "M", nulls: "default" } },
    { schema: { proto, message: "M", unknownFields: "drop" } },
  ];
  expect(new Set(options.map((each) => compileRoute(each).fingerprint)).size).toBe(options.length);
});

test("a request goes to the first route that has its path and its method, and HEAD goes with GET", () => {
  const [path, method] = [fc.constantFrom("/a", "/b"), fc.constantFrom("GET", "POST", "HEAD", "delete")];
  const methods = fc.option(fc.array(method, { minLength: 1, maxLength: 2 }), { nil: undefined });
  const routes = fc.array(fc.record({ path: fc.oneof(path, fc.constant("/*")), methods }), { maxLength: 4 });
  const property = fc.property(routes, path, method, (options, target, normalized) => {
    const config = compileConfig({ routes: options });
    const matchesMethod = (each) => each === normalized || (each === "GET" && normalized === "HEAD");
    const first = options.findIndex(
      (route) => [target, "/*"].includes(route.path) && (route.methods?.some(matchesMethod) ?? true),
    );
    expect(config.findRoute(normalized.toUpperCase(), parsePath(target))).toBe(config.routes[first]);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("any value of any option is accepted, or rejected with that option's name", () => {
  const names = "methods schema views requestBodies ttl warm warmFormats share formats cors query deltas timeout".split(
    " ",
  );
  const key = fc.constantFrom("a", "keep", "round", "schema", "message", "origin", "ignore", "$.a");
  const value = fc.anything({
    key,
    maxDepth: 3,
    maxKeys: 2,
    values: [key, fc.constantFrom(null, true, 1, -1, "/a", "GET")],
  });
  const property = fc.property(fc.constantFrom(...names), value, (name, given) => {
    try {
      compileRoute({ [name]: given });
    } catch (error) {
      expect([error.code, error.message]).toEqual(["config", expect.stringContaining(`routes[0].${name}`)]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test("a warm function's list is limited in paths and in bytes", () => {
  const config = compileConfig({ routes: [{ path: "/*", warm: () => [] }] });
  const createCheck = (count, length) => () =>
    config.checkWarmList(
      config.routes[0],
      Array.from({ length: count }, (_, index) => `/${index}`.padEnd(length, "a")),
    );
  expect(createCheck(500, 131)).not.toThrow();
  expect(createCheck(501, 5)).toThrow("the limit is 500");
  expect(createCheck(500, 132)).toThrow("65536 bytes");
});
