// MessagePack, CBOR, Avro, Arrow and Parquet, decoded by Python's msgpack, cbor2, fastavro and pyarrow, and columns by a
// reader that follows its specification.

import { isDeepStrictEqual } from "node:util";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { arrow } from "../../src/formats/arrow/index.ts";
import { avro } from "../../src/formats/avro/index.ts";
import { cbor } from "../../src/formats/cbor.ts";
import { columns } from "../../src/formats/columns/index.ts";
import { msgpack } from "../../src/formats/msgpack.ts";
import { parquet } from "../../src/formats/parquet/index.ts";
import { generateEncodedTable, stringifyExact } from "../formats/columns-tables.ts";
import { rebuildFromRecords } from "../formats/decoders/rebuild.ts";
import { createPlainEncoder } from "../formats/plain-suite.ts";
import { createProto3Source, createTypedEncoder } from "../formats/typed-suite.ts";
import { documents } from "../support/random-json.ts";
import { createRandomSchema } from "../support/random-schema.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { decodeWithPython, rebuildFromPyarrow } from "./readers/python.ts";

describe.each([msgpack, cbor, columns])("$name", (format) => {
  const encode = createPlainEncoder(format);

  test.each(Object.keys(schemas))("%s is read back as the JSON, key order too", async (name) => {
    const json = createPayload(name);
    const [value] = decodeWithPython(format, [{ bytes: await encode(json) }]);
    expect(JSON.stringify(value) === json.toString()).toBe(true);
  });

  test("generated documents are read back", async () => {
    const cases = [...(await fc.sample(documents, { seed: 2, numRuns: 300 })), { text: "[-0.0]", value: [-0] }];
    const files = await Promise.all(cases.map(async ({ text }) => ({ bytes: await encode(text, 16) })));
    expect(decodeWithPython(format, files)).toEqual(cases.map(({ value }) => value));
  });
});

test("columns: generated tables, which use every kind of column, are read back", async () => {
  const tables = await Promise.all(Array.from({ length: 300 }, (_, index) => generateEncodedTable(index + 1)));
  for (const [index, value] of decodeWithPython(columns, tables).entries())
    expect(stringifyExact(value) === tables[index].text, `seed ${index + 1}`).toBe(true);
});

const omitNulls = (object) => Object.fromEntries(Object.entries(object).filter(([, value]) => value !== null));
const toSnakeCase = (value) => {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(toSnakeCase);
  const rename = (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return omitNulls(Object.fromEntries(Object.entries(value).map(([key, item]) => [rename(key), toSnakeCase(item)])));
};

/** The expected decoded value of each workload, computed from its JSON alone. */
const EXPECTED = {
  geo: (rows) => ({
    points: rows.map(([uuid, status, longitude, latitude]) => ({ uuid, status, longitude, latitude })),
  }),
  transactions: (rows) => ({
    transactions: rows.map((row) => ({
      ...row,
      id: BigInt(row.id),
      timestamp: { seconds: BigInt(Date.parse(row.timestamp) / 1000), nanos: 0 },
    })),
  }),
  products: (page) => ({
    ...page,
    items: page.items.map((item) => ({ ...item, attributes: new Map(Object.entries(item.attributes)) })),
  }),
  trips: ({ trips }) => ({
    trips: trips.map((trip) => ({
      ...trip,
      rideable_type: { electric_bike: 1, classic_bike: 2 }[trip.rideable_type],
      started_at_ms: BigInt(trip.started_at_ms),
      ended_at_ms: BigInt(trip.ended_at_ms),
      member_casual: { member: 1, casual: 2 }[trip.member_casual],
    })),
  }),
};

describe.each([
  { name: "avro", format: avro, rebuild: rebuildFromRecords },
  { name: "arrow", format: arrow, rebuild: rebuildFromPyarrow },
  { name: "parquet", format: parquet, rebuild: rebuildFromPyarrow },
])("$name", ({ format, rebuild }) => {
  test.each(Object.keys(schemas))("%s is read back value for value", async (name) => {
    const json = createPayload(name);
    const [decoded] = decodeWithPython(format, [{ bytes: await createTypedEncoder(format, schemas[name])(json) }]);
    expect(isDeepStrictEqual(rebuild(schemas[name], decoded), EXPECTED[name](toSnakeCase(JSON.parse(json))))).toBe(
      true,
    );
  });

  test("a main map of free-form values is read back", async () => {
    const source = createProto3Source(
      "message M { map<string, google.protobuf.Value> v = 1 [(wireshift.main) = true]; }",
    );
    const [decoded] = decodeWithPython(format, [
      { bytes: await createTypedEncoder(format, source)('{"v":{"a":null,"b":[1.5]}}') },
    ]);
    const b = { list_value: { values: [{ number_value: 1.5 }] } };
    expect(rebuild(source, decoded)).toEqual({ v: new Map(Object.entries({ a: { null_value: 0 }, b })) });
  });

  test("seeded schemas and data are read back", async () => {
    const cases = [];
    for (let seed = 1; seed <= 150; seed++) {
      const { source, document } = createRandomSchema(seed, { recursive: format === avro && seed % 3 === 0 });
      const { text, value } = document();
      // Every other Avro file goes through schema resolution, with the published schema.
      const reader = format === avro && seed % 2 === 0 ? source : undefined;
      cases.push({ source, value, reader, bytes: await createTypedEncoder(format, source)(text) });
    }
    for (const [index, decoded] of decodeWithPython(format, cases).entries()) {
      expect(rebuild(cases[index].source, decoded), `seed ${index + 1}`).toEqual(cases[index].value);
    }
  });
});

describe("after fields are added", () => {
  const createVersion = (root, row) =>
    createProto3Source(`message M { repeated R rows = 1; string next = 3; ${root} } message R { int32 id = 1; string name = 9; ${row} }
      enum E { Z = 0; A = 1; }`);
  const older = createVersion("", "");
  const newer = createVersion(
    "int32 total = 2;",
    "E e = 2; optional double d = 3; repeated string l = 4; map<string, bool> m = 5; sint64 n = 6;",
  );
  const newJson = '{"rows":[{"id":1,"name":"a","e":"A","d":0.5,"l":["x"],"m":{"k":true},"n":-1}],"total":1,"next":"p"}';
  const oldValue = { rows: [{ id: 1, name: "a" }], next: "p" };

  test("fastavro reads new data with the older schema, and old data with the newer", async () => {
    const [backward, forward] = decodeWithPython(avro, [
      { bytes: await createTypedEncoder(avro, newer)(newJson), reader: older },
      { bytes: await createTypedEncoder(avro, older)(JSON.stringify(oldValue)), reader: newer },
    ]);
    expect(backward).toEqual([
      { id: 1n, name: "a" },
      { rows: [], next: "p" },
    ]);
    expect(forward).toEqual([
      { id: 1n, name: "a", e: "Z", d: null, l: [], m: {}, n: 0n },
      { rows: [], next: "p", total: 0n },
    ]);
  });

  test("a pyarrow reader finds the older columns by name", async () => {
    const [table] = decodeWithPython(arrow, [{ bytes: await createTypedEncoder(arrow, newer)(newJson) }]);
    expect(rebuildFromPyarrow(older, table)).toEqual(oldValue);
  });
});
