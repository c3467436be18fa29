import * as fc from "fast-check";
import { expect, test } from "vitest";
import { findBreakingChanges } from "../../src/cli/check/breaking.ts";
import { extendSchema } from "../../src/cli/infer/extend.ts";
import { protobuf } from "../../src/formats/protobuf/index.ts";
import { formats } from "../../src/formats/registry.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { apiDocuments } from "./awkward.ts";
import { createSample, expectRoundTrip, inferFromTexts, stringifyJson } from "./support.ts";

const extendText = (proto, value, options = {}, requestedFormats = formats) =>
  extendSchema(
    [createSample(typeof value === "string" ? value : stringifyJson(value))],
    { proto, message: "Document", ...options },
    requestedFormats,
  );
const extendBody = (body, ...rest) => extendText(`syntax = "proto3"; ${body}`, ...rest);

test.each(["\n", "\r\n"])(
  "only adds lines, and keeps comments, options and services (lines end with %j)",
  async (newline) => {
    const lines = `\uFEFF// A shop. message Document { }
syntax = "proto3";
package shop; // }
+import "google/protobuf/struct.proto";
option go_package = "x/{shop";

message Document {
  /* } */ message Part {
    optional int32 n = 1 [deprecated = true];
+    optional double m = 2;
  }
  enum State {
    shut = 0;
    reserved 1;
+    open = 2;
  }
  Part first = 1;
  Part second = 2;
  State state = 3;
+  Part2 part = 4;
}

service Shop { rpc Get(Document) returns (Document) { option deprecated = true; } }
+
+message Part2 {
+  // No type is known, so any JSON value is allowed.
+  google.protobuf.Value v = 1;
+}
`.split("\n");
    const before = lines.filter((line) => !line.startsWith("+")).join(newline);
    const { proto } = await extendText(before, '{"first":{"m":1},"second":{"m":2.0},"state":"open","part":{"v":null}}');
    expect(proto).toBe(lines.map((line) => line.replace(/^\+/, "")).join(newline));
  },
);

test("gives new keys numbers and names that were never used", async () => {
  const old = 'message Document { reserved 7 to 9; reserved "c"; optional string gone = 5; int32 dock_id = 3; }';
  const { proto } = await extendBody(old, { c: true, dockId: 1 });
  expect(proto).toBe(`syntax = "proto3"; ${old.slice(0, -1)}\n  optional bool c_2 = 10 [json_name = "c"];\n}`);
});

test.each([
  ['syntax = "proto2"; message Document { required int32 a = 1; }', "optional bool b = 2;"],
  ['edition = "2023"; message Document { int32 a = 1; }', "\n  bool b = 2;"],
])("extends %s", async (old, line) => {
  expect((await extendText(old, { a: 1, b: true })).proto).toContain(line);
});

test("adds a column to a positional row", async () => {
  const source = await extendBody("message Document { repeated R rows = 1; } message R { string a = 1; bool b = 2; }", [
    ["x", true, 5],
  ]);
  expect(source.proto).toContain("optional int32 column_3 = 3;");
});

test.each([
  ["a fraction in an integer", "int32 a = 1;", { a: 6.5 }, "$.a: once, at $.a: expected int32, found a floating-point"],
  [
    "a null where older clients would read 0",
    "int32 a = 1;",
    { a: null },
    "$.a: once, at $.a: expected int32, found null",
  ],
  ["a new key in an imported type", "Money a = 1;", { a: { cents: 1 } }, "$.a.cents: once"],
  ["an envelope that Avro clients do not expect", "repeated bool a = 1;", { a: [], b: 1 }, "Document: breaks avro"],
])("rejects %s", async (_, fields, value, reason) => {
  const imports = { "money.proto": 'syntax = "proto3"; message Money {}' };
  await expect(
    extendBody(`import "money.proto"; message Document { ${fields} }`, value, { imports }),
  ).rejects.toMatchObject({
    code: "unsupported",
    message: expect.stringContaining(reason),
  });
});

test("applies the route's rules and the requested formats", async () => {
  const old = "message Document { int32 a = 1; }";
  expect((await extendBody(old, {}, { nulls: "default" })).proto).toContain(old);
  const { proto } = await extendBody("message Document { repeated bool a = 1; }", { a: [], b: 1 }, {}, [protobuf]);
  expect(proto).toContain("optional int32 b = 2;");
});

test.each([
  ["repeated int32 a = 1; optional bool z = 2;", ["a"]],
  ["optional bool z = 1;", []],
])("keeps the main list of `%s` when an array of records is added", async (fields, mainPath) => {
  const source = await extendBody(`message Document { ${fields} }`, { b: [{ c: 1 }], d: { e: [{ f: 1 }] } });
  expect(loadSchema(source).mainList.map(({ name }) => name)).toEqual(mainPath);
});

test.each(Object.entries(schemas))("does not change the schema of %s", async (name, source) => {
  expect((await extendSchema([createSample(createPayload(name, 500))], source, formats)).proto).toBe(source.proto);
});

test("whatever it writes passes `check --against`, and a document that gained a key fits as before", async () => {
  let extendedCount = 0;
  const narrow = apiDocuments.filter((value) => !/\d{16}/.test(stringifyJson(value)));
  const property = fc.asyncProperty(narrow, narrow, fc.boolean(), async (first, second, keepsFirst) => {
    const texts = [{ ...first, page: 1 }, keepsFirst ? { ...first, more: second } : second].map(stringifyJson);
    const old = await inferFromTexts([texts[0]]);
    const source = await extendSchema([createSample(texts[1])], old, formats).catch((error) => {
      expect(error.message).toMatch(/^nothing was written/);
    });
    if (!source) return;
    extendedCount++;
    if (keepsFirst) for (const text of texts) await expectRoundTrip(source, text);
    expect(
      findBreakingChanges(loadSchema(old), loadSchema(source), formats).filter(({ status }) => status !== "ok"),
    ).toEqual([]);
  });
  await fc.assert(property, { seed: 7, numRuns: Number(process.env.RUNS ?? 60) });
  expect(extendedCount).toBeGreaterThan(25);
});
