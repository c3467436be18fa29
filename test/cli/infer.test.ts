import { tableFromIPC } from "@uwdata/flechette";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { extendSchema } from "../../src/cli/infer/extend.ts";
import { collectShape } from "../../src/cli/infer/infer.ts";
import { formats } from "../../src/formats/registry.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { compileTranscoders } from "../../src/variant/transcode.ts";
import { documents, splitIntoChunks } from "../support/random-json.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { apiDocuments } from "./awkward.ts";
import { createSample, encodeText, expectRoundTrip, inferFromTexts, stringifyJson } from "./support.ts";

const UUID = "6efbec5a-6b8c-455b-bed2-8d66be6d6a4b";
const createArray = (length, create) => Array.from({ length }, (_, index) => create(index));
const RUNS = { seed: 7, numRuns: Number(process.env.RUNS ?? 200) };

async function expectEveryFormatFits(source, text) {
  for (const format of compileTranscoders(loadSchema(source)).available.keys()) await encodeText(text, source, format);
}

describe("a schema for samples", () => {
  test.each([
    ["small integers", [{ v: 1 }, { v: -7 }], "optional int32 v = 1;"],
    ["large integers", [{ v: 1 }, { v: 2_000_000 }], "optional int64 v = 1;"],
    ["small ids", [{ userId: 1 }], "optional int64 userId = 1;"],
    ["64-bit ids", [{ v: 9007199254740993n }], "optional int64 v = 1;"],
    ["unsigned 64-bit ids", [{ v: 2n ** 64n - 1n }], "optional uint64 v = 1;"],
    ["ids that are quoted when wide", [{ v: "9007199254740995" }, { v: 9007199254740993n }], "optional int64 v = 1;"],
    ["one fraction among integers", [...createArray(5000, (v) => ({ v })), { v: 0.5 }], "optional double v = 1;"],
    ["a null", [{ v: "a" }, { v: null }], "optional string v = 1;"],
    ["a missing key", [{ v: true }, {}], "optional bool v = 1;"],
    ["only nulls", [{ v: null }], "google.protobuf.Value v = 1;"],
    ["mixed types", [{ v: 1 }, { v: "1" }], "google.protobuf.Value v = 1;"],
    ["nulls in a list", [{ v: [4, null] }], "repeated google.protobuf.Value v = 1;"],
    ["UUIDs", [{ v: UUID }], "(wireshift.uuid) is smaller.\n  optional string v = 1;"],
    ["times", [{ v: "2024-02-29T10:00:00.123456Z" }], "Timestamp is smaller.\n  optional string v = 1;"],
    ["a time with an offset", [{ v: "2024-02-29T10:00:00+02:00" }], "Item {\n  optional string v = 1;"],
    ["a key that is no identifier", [{ "Größe (m²)": 1 }], 'int32 Gro_e_m2 = 1 [json_name = "Größe (m²)"];'],
    ["two spellings", [{ dock_id: "a", dockId: "b" }], 'string dockId_2 = 2 [json_name = "dockId"];'],
    ["a key with a leading underscore", [{ _id: "a", id: "b" }], 'string id_2 = 1 [json_name = "_id"];'],
    ["dates as keys", [{ v: { "2024-01-01": 1.5, "2024-01-02": 2 } }], "map<string, double> v = 1;"],
    ["codes as keys", [{ v: { USD: 1, EUR: 0.9, GBP: 1, JPY: 1, CHF: 1, CAD: 1 } }], "map<string, double> v = 1;"],
    ["keys that seldom repeat", createArray(60, (n) => ({ v: { [`name${n}`]: "x" } })), "map<string, string> v = 1;"],
    [
      "a root map",
      { 17: { a: 1 }, 18: { a: 2 } },
      "map<string, Item> entries = 1 [(wireshift.main) = true, (wireshift.inline) = true];",
    ],
    ["maps of maps", { v: { 1: { 2: true } } }, "map<string, bool> entries = 1 [(wireshift.inline) = true];"],
    ["lists of maps", [{ 1: "a" }, { 2: "b" }], "map<string, string> entries = 1 [(wireshift.inline) = true];"],
    ["short ids as keys", { v: { u1: { a: 1 }, u2: { a: 2 } } }, "map<string, VItem> v = 1;"],
    ["labels of records", { v: { Paris: { a: 1 }, Lyon: { a: 2 } } }, "map<string, VItem> v = 1;"],
    ["labels of numbers", { v: { "New York": 1, Paris: 2, Lyon: 3 } }, "map<string, int32> v = 1;"],
    ["a spreadsheet's headings", createArray(2, () => ({ "Town Name": "a", Zip: "b", State: "c" })), "string Zip = 2;"],
    ["an integer price", [{ unitPrice: 6 }], "optional double unitPrice = 1;"],
    ["an integer vector", createArray(2, () => ({ v: [1, 1, 1] })), "repeated double v = 1;"],
    ["a wide integer that a double holds", [0.5, 2n ** 60n], "repeated double items = 1;"],
    ["rings", { v: [[createArray(3, (n) => [n + 0.5, 1.5])]] }, "repeated double items = 1;"],
    ["positional rows", createArray(3, (n) => ["a", n, ...(n ? [true] : [])]), "optional bool column_3 = 3;"],
    ["a timestamp with measurements", createArray(9, (n) => [1_700_000_000_000 + n, n + 0.5]), "int64 column_1 = 1;"],
    ["a header before the records", [{ page: 1 }, [{ a: 1 }]], "repeated Column2Item column_2 = 2;"],
    [
      "a small list before the large one",
      { tags: [{ a: 1 }], v: createArray(9, (n) => n) },
      "v = 2 [(wireshift.main) = true];",
    ],
  ])("%s", async (_, value, line) => {
    const text = stringifyJson(value);
    const source = await inferFromTexts([text]);
    expect(source.proto).toContain(line);
    await expectRoundTrip(source, text, value);
    await expectEveryFormatFits(source, text);
  });

  test("__proto__ is an ordinary key", async () => {
    const text = '{"__proto__":7,"constructor":8}';
    await expectRoundTrip(await inferFromTexts([text]), text);
  });

  test("several samples give one schema", async () => {
    const { proto } = await inferFromTexts(['{"a":1,"b":1}', '{"a":1.5}'], "shop.v1.Page");
    expect(proto).toContain("package shop.v1;\n\nmessage Page {\n  optional double a = 1;\n  optional int32 b = 2;\n}");
  });

  test.each([
    ['[{"v":"x"},{"v":9007199254740993}]', /\$\[\*\]\.v: Mixes number, string.*beyond 2\^53/],
    ['{"v":[1.5,9007199254740993,2.5]}', /\$\.v\[\*\]: .*a double would round.*MessagePack/],
    ['{"v":123456789012345678901234567891}', /\$\.v: .*a double would round/],
    ['"text"', /all objects or all arrays; found: string/],
    ['{"v":"a\\ud83d"}', /\$\.v: .*lone surrogate/],
  ])("%s is rejected with the reason", async (text, reason) => {
    await expect(inferFromTexts([text])).rejects.toThrow(reason);
  });

  test.each(Object.keys(schemas))("the %s workload round-trips", async (name) => {
    const text = createPayload(name, 400).toString();
    const source = await inferFromTexts([text]);
    const reviveBigInt = (_, value, { source }) =>
      /^\d{16,}$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value;
    await expectRoundTrip(source, text, JSON.parse(text, reviveBigInt));
    await expectEveryFormatFits(source, text);
  });

  test.each([
    ["any JSON", documents.filter(({ value }) => typeof value === "object" && value !== null)],
    ["API documents", apiDocuments.map((value) => ({ value, text: stringifyJson(value) }))],
  ])("%s round-trips, unless a Value would round it", async (_, arbitrary) => {
    let inferredCount = 0;
    const property = fc.asyncProperty(arbitrary, async ({ text, value }) => {
      const source = await inferFromTexts([text]).catch((error) => {
        expect(error.message).toMatch(/cannot hold the integer beyond 2\^53|would round/);
        expect(text).toMatch(/\d{16}/);
      });
      if (!source) return;
      inferredCount++;
      await expectRoundTrip(source, text, value);
      await expectEveryFormatFits(source, text);
      expect((await extendSchema([createSample(text)], source, formats)).proto).toBe(source.proto);
    });
    await fc.assert(property, RUNS);
    expect(inferredCount).toBeGreaterThan(RUNS.numRuns / 3);
  });
});

describe("a schema from one response", () => {
  test.each([
    ["the last page", { next: "abc", rows: [{ a: 1, b: true }] }, { next: null, rows: [{ a: null }, {}] }],
    ["an id that is no UUID", [{ v: UUID }], [{ v: "17" }]],
    [
      "a time that is unknown, or in another zone",
      [{ v: "2024-02-29T10:00:00Z" }],
      [{ v: "" }, { v: "2024-02-29T10:00:00+02:00" }],
    ],
    ["values where there were none", [{ a: null, b: [], c: {} }], [{ a: "x", b: [{ d: 1 }], c: { e: [2] } }]],
    ["other ids", { 17: { a: 1 } }, { 18: { a: 2 }, 19: {} }],
    [
      "values seen only in a unified record",
      { from: { x: 1, y: null }, to: { x: 1.5, y: 2 } },
      { from: { x: 0.5, y: 3 } },
    ],
  ])("fits %s, in every format", async (_, first, later) => {
    const source = await inferFromTexts([stringifyJson(first)]);
    expect([...compileTranscoders(loadSchema(source)).unavailable]).toEqual([]);
    await expectRoundTrip(source, stringifyJson(later));
    await expectEveryFormatFits(source, stringifyJson(later));
  });

  test("infers double from 2.0", async () => {
    expect((await inferFromTexts(['[{"v":2.0}]'])).proto).toContain("optional double v = 1;");
  });

  const getMessageNames = (source) =>
    loadSchema(source)
      .messages.map(({ fullName }) => fullName)
      .filter((name) => !name.includes("."));

  test("has one type for one shape at five paths, and another for the same keys with other values", async () => {
    const createAddress = (zip) => ({ street: "a", zip });
    const text = stringifyJson({
      home: createAddress(1),
      work: createAddress(null),
      past: [createAddress(2 ** 40)],
      boss: { home: createAddress(2), age: 3 },
      by: { 7: createAddress(3) },
      abroad: createAddress("N1"),
    });
    const source = await inferFromTexts([text]);
    expect(getMessageNames(source)).toEqual(["Document", "Home", "Boss", "Abroad"]);
    await expectRoundTrip(source, text);
  });

  test("infers a recursive type for a tree, but not for one level of nesting", async () => {
    const createTree = (depth) => ({ name: "a", children: depth > 0 ? [createTree(depth - 1)] : [] });
    const source = await inferFromTexts([stringifyJson(createTree(3))]);
    expect(getMessageNames(source)).toEqual(["Document"]);
    await expectRoundTrip(source, stringifyJson(createTree(9)));
    expect((await inferFromTexts([stringifyJson(createTree(1))])).warnings.join()).not.toContain("arrow");
  });

  test("streams the larger of two lists that have one shape", async () => {
    const source = await inferFromTexts([
      stringifyJson({ few: { rows: [{ a: 1 }] }, many: { rows: createArray(9, (a) => ({ a })) } }),
    ]);
    expect(loadSchema(source).mainList.map(({ name }) => name)).toEqual(["many", "rows"]);
  });

  test("gives Arrow a column for each of 2,000 keys", async () => {
    const row = Object.fromEntries(createArray(2000, (n) => [`${n % 2 ? "is" : "of"}_${n}x`, n % 2 ? true : "a"]));
    const text = stringifyJson([row, row]);
    expect(
      tableFromIPC(new Uint8Array(await encodeText(text, await inferFromTexts([text]), "arrow"))).toArray(),
    ).toEqual([row, row]);
  });
});

describe("collectShape", () => {
  const collectFromChunks = (chunks, batchBytes?) => collectShape([{ name: "sample", read: () => chunks }], batchBytes);

  test("returns the same shape for any batch size", async () => {
    const property = fc.asyncProperty(documents, fc.integer({ min: 4, max: 60 }), async ({ text }, size) => {
      expect(await collectFromChunks(splitIntoChunks(text, 7), size)).toEqual(
        await collectFromChunks([Buffer.from(text)]),
      );
    });
    await fc.assert(property, RUNS);
  });

  test("bounds the shape count for nested maps, and counts every value", async () => {
    const createMap = (create) => Object.fromEntries(createArray(800, (n) => [`k${n}`, create()]));
    const shapes = (
      await collectFromChunks([Buffer.from(JSON.stringify(createMap(() => createMap(() => 1))))])
    ).flatten();
    expect(shapes.length).toBeLessThan(200_000);
    expect(shapes.reduce((sum, { count }) => sum + count, 0)).toBe(1 + 800 + 800 * 800);
  });
});
