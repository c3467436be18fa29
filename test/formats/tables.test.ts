// Arrow and Parquet without a schema, and what is particular to Parquet. test/interop reads both with Python's libraries.

import * as fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { decodeArrow } from "../../src/client/from-arrow.ts";
import { parquet, ROW_GROUP_ROWS } from "../../src/formats/parquet/index.ts";
import { INFERENCE } from "../../src/limits.ts";
import { documents, splitIntoChunks } from "../support/random-json.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { assertSameDocument, encodeTable, readArrow, readParquet } from "./decoders/tables.ts";
import { createProto3Source, createTypedEncoder } from "./typed-suite.ts";

const repeatRecord = (record, count) => `${record},`.repeat(count);
const LONG_PREFIX = repeatRecord(`{"a":1,"s":"${"x".repeat(100)}"}`, 6000);

describe.each([
  ["arrow", readArrow],
  ["parquet", readParquet],
])("%s without a schema", (format, read) => {
  const roundTrip = async (json, options?) => {
    const table = await read(await encodeTable(format, json, options));
    assertSameDocument(table, json);
    return table;
  };

  test.each([
    [
      "records",
      '[{"a":1,"b":"x"},{"b":null,"c":true}]',
      [
        { a: 1, b: "x", c: null },
        { a: null, b: null, c: true },
      ],
    ],
    [
      "positional rows",
      "[[1,2],[3,4]]",
      [
        { column_1: 1, column_2: 2 },
        { column_1: 3, column_2: 4 },
      ],
    ],
    ["keys that look like data", '[{"2024":1,"2025":2}]', [{ 2024: 1, 2025: 2 }]],
    ["mixed types", '[{"v":"1"},{"v":2.0},{"v":[{}]}]', [{ v: '"1"' }, { v: "2.0" }, { v: "[{}]" }]],
    [
      "integers that are sometimes quoted",
      '[{"v":"1"},{"v":9007199254740993}]',
      [{ v: '"1"' }, { v: "9007199254740993" }],
    ],
    ["a fraction beside a wide integer", "[0.5,9007199254740993]", [{ value: "0.5" }, { value: "9007199254740993" }]],
    ["a time, which stays a string", '["2026-01-01T00:00:00Z"]', [{ value: "2026-01-01T00:00:00Z" }]],
    ["both zeros", "[0,0,0,0,-0.0]", [0, 0, 0, 0, -0].map((value) => ({ value }))],
    ["a null record", '[{"a":1},null]', [{ value: { a: 1 } }, { value: null }]],
    ["an empty page", '{"next":null,"data":[]}', []],
    ["the largest list", '{"tags":["a"],"d":{"x.y":[{"a":1},{"a":2}],"n":18446744073709551615}}', [{ a: 1 }, { a: 2 }]],
    ["a list in a tuple", '[{"page":1},[{"a":1}]]', [{ a: 1 }]],
    [
      "a map",
      '{"1001":true,"1002":false}',
      [
        { key: "1001", value: true },
        { key: "1002", value: false },
      ],
    ],
  ])("has the rows of %s", async (_, json, rows) => {
    for (const batchBytes of [undefined, 4]) expect((await roundTrip(json, { batchBytes })).rows).toEqual(rows);
  });

  test.each(['{"a":0.5}', '{"a":null}', '{"a":9007199254740993}', '{"a":"1"}', '{"z":[1]}'])(
    "has a last record %s exactly",
    (last) => roundTrip(`[${LONG_PREFIX}${last}]`),
  );

  test("has generated documents exactly", async () => {
    for (const { text } of await fc.sample(documents, { seed: 5, numRuns: 150 }))
      await roundTrip(`{"rows":[${text.replace(/^\uFEFF/, "")}]}`, { batchBytes: 16 });
  });

  test("writes values as JSON text past the limit on nesting", async () => {
    const { rows } = await roundTrip(`[${'{"a":'.repeat(80)}1${"}".repeat(80)}]`);
    expect(JSON.stringify(rows)).toContain('"a":"{');
  });

  test.each(['{"a":1}', "{}", '"text"'])("%s, which has no list, is a mismatch", async (json) => {
    await expect(encodeTable(format, json)).rejects.toMatchObject({
      code: "mismatch",
      message: expect.stringContaining("expected an array"),
    });
  });

  test.each([
    ['{"a":0.5}', "$.rows[6000].a"],
    ['{"a":2147483648}', "$.rows[6000].a"],
    ['{"s":1}', "$.rows[6000].s"],
    ['{"z":1}', "$.rows[6000].z"],
    ["null", "$.rows[6000]"],
  ])("past the examined part, %s is a mismatch and a fitting record is exact", async (last, path) => {
    const limits = { ...INFERENCE };
    onTestFinished(() => void Object.assign(INFERENCE, limits));
    Object.assign(INFERENCE, { jsonBytes: 300_000, plainBytes: 300_000 });
    await expect(encodeTable(format, `{"rows":[${LONG_PREFIX}${last}]}`)).rejects.toMatchObject({ mismatch: { path } });
    if (last === "null") await roundTrip(`{"rows":[${LONG_PREFIX}{"a":null}],"next":"b"}`);
  });

  test("has the same bytes for any chunks, and in low-memory mode", async () => {
    const json = `{${Array.from({ length: 9000 }, (_, index) => `"${9000 - index}":{"n":${index}}`)}}`;
    const bytes = await encodeTable(format, json);
    expect((await encodeTable(format, splitIntoChunks(json, 999), { lowMemory: true })).equals(bytes)).toBe(true);
  });
});

test("Arrow marks JSON text, and the client rebuilds the document from it", async () => {
  const json = '{"d":{"rows":[{"v":1},{"v":"a"}]},"next":"b"}';
  const bytes = await encodeTable("arrow", json);
  expect(readArrow(bytes).fields[0].metadata.get("ARROW:extension:name")).toBe("arrow.json");
  expect(decodeArrow(new Uint8Array(bytes)).document()).toEqual(JSON.parse(json));
});

test("Parquet has zstd pages, and row groups with statistics", async () => {
  const json = JSON.stringify(Array.from({ length: ROW_GROUP_ROWS + 2 }, (_, id) => ({ id, v: id ? "a" : 1 })));
  const { footer } = await readParquet(await encodeTable("parquet", json));
  expect(footer.schema[2].logical_type).toEqual({ type: "JSON" });
  expect(footer.row_groups.map(({ columns }) => columns[0].meta_data)).toMatchObject([
    { codec: "ZSTD", statistics: { min_value: 0n, max_value: BigInt(ROW_GROUP_ROWS - 1) } },
    { codec: "ZSTD", statistics: { min_value: BigInt(ROW_GROUP_ROWS), max_value: BigInt(ROW_GROUP_ROWS + 1) } },
  ]);
});

test("a schema decides Parquet's types, and its bytes do not depend on batches", async () => {
  const encode = createTypedEncoder(parquet, schemas.transactions);
  const json = createPayload("transactions", 300);
  const bytes = await encode(json);
  expect((await readParquet(bytes)).rows.map(({ timestamp }) => timestamp)).toEqual(
    JSON.parse(json).map(({ timestamp }) => new Date(timestamp)),
  );
  expect((await encode(json, 50)).equals(bytes)).toBe(true);
});

test("a record that expands past the row group's limit is a mismatch", async () => {
  const fields = Array.from({ length: 100 }, (_, index) => `optional int32 f${index} = ${index + 1};`).join(" ");
  const source = createProto3Source(
    `message M { repeated R rows = 1; } message R { repeated W w = 1; } message W { ${fields} }`,
  );
  await expect(createTypedEncoder(parquet, source)(`[{"w":[${repeatRecord("{}", 22_000)}{}]}]`)).rejects.toThrow(
    /one Parquet row group/,
  );
});
