// pandas, polars, pyarrow and DuckDB read lists through the Worker by URL, on routes without a schema.

import { afterAll, beforeAll, expect, test } from "vitest";
import { createRandom } from "../../src/demo/workloads.ts";
import { stringifyExact } from "../formats/columns-tables.ts";
import { assertSameDocument, encodeTable, readParquet } from "../formats/decoders/tables.ts";
import { startOrigin } from "../support/http.ts";
import { startWorker } from "../support/worker.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { NO_FILE_CACHE, runDataFrames, startRelay } from "./readers/data-frames.ts";

/** Records of one random nested type, with nulls and absent keys at every level. */
function generateDocument(seed) {
  const { unit, int: pickIndex, pick } = createRandom(seed);
  const generateItems = (maxLength, generate) => Array.from({ length: pickIndex(maxLength + 1) }, generate);
  let counter = 1_700_000_000_000;
  const scalars = [
    () => pick([true, false]),
    () => pickIndex(2000) - 1000,
    () => (counter += pickIndex(50)),
    () => pick([-(2n ** 63n), 2n ** 63n - 1n, 2n ** 53n + 1n, pickIndex(1e9)]),
    () => pick([2n ** 64n - 1n, pickIndex(10)]),
    () => pick([unit() * 1e6, 1e300, 5e-324, 1]),
    () => pickIndex(1e5) / 100,
    () => pick(["", "é", "😀", "null", "1", "2026-01-01"]),
    () => `https://example.com/${counter++}`,
    () => pickIndex(2 ** 30).toString(36),
    () => pick([1, "a", [1.5], { k: null }, true]),
  ];
  const createRecordGenerator = (depth) => {
    const members = Array.from({ length: 1 + pickIndex(6) }, (_, index) => [
      `${pick(["a", "b c", "é.", "__proto__"])}${"xyzuvw"[index]}`,
      createGenerator(depth + 1),
    ]);
    return () =>
      Object.fromEntries(members.filter(() => pickIndex(20) > 0).map(([key, generate]) => [key, generate()]));
  };
  function createGenerator(depth) {
    const kind = depth < 4 ? pickIndex(8) : -1;
    const generateItem = kind === 0 || kind === 1 ? createGenerator(depth + 1) : undefined;
    const generate =
      [
        () => () => generateItems(4, generateItem),
        () => () => Object.fromEntries(generateItems(3, () => [String(1000 + pickIndex(1e5)), generateItem()])),
        () => createRecordGenerator(depth),
      ][kind]?.() ?? pick(scalars);
    const nullRate = pick([0, 0, 0.3]);
    return () => (unit() < nullRate ? null : generate());
  }
  const rows = Array.from({ length: pick([1, 30, 400]) }, createRecordGenerator(0));
  return stringifyExact(seed % 2 ? rows : { next: null, data: { rows } });
}

const points = Array.from({ length: 200 }, (_, index) => [index / 7, -index / 3]);
const documents = [
  ...Object.keys(schemas).map((name) => createPayload(name, 300).toString()),
  JSON.stringify({
    type: "FeatureCollection",
    features: points.map((point, id) => ({ id, geometry: { coordinates: [[point, point]] } })),
  }),
  JSON.stringify(points),
  JSON.stringify(Array.from({ length: 70_000 }, (_, id) => ({ id, name: id < 40_000 ? "a" : `n${id}` }))),
  '{"1001":{"a":1},"1002":{"a":null}}',
  '{"data":[]}',
  '[{"a":null,"b":[],"c":{}}]',
  ...Array.from({ length: 60 }, (_, index) => generateDocument(index + 1)),
];
const trips = createPayload("trips", 50_000);
let origin;
let proxy;

beforeAll(async () => {
  origin = await startOrigin(({ url }) => ({ body: documents[url.split("/")[2]] ?? trips }));
  const routes = [
    { path: "/cached/*", ttl: 600 },
    { path: "/warmed/*", ttl: 600, warm: ["/warmed/0", "/warmed/trips"], warmFormats: ["parquet"] },
    { path: "/uncached/*" },
  ];
  proxy = await startWorker({ options: { routes }, origin: origin.url, controls: true });
  await proxy.cron();
});
afterAll(() => Promise.all([proxy.close(), origin.close()]));

test.each(["pandas", "polars", "polars-arrow", "pyarrow", "duckdb"])("%s reads every value", async (reader) => {
  const cases = [...documents.keys().map((index) => ["cached", index]), ["warmed", 0], ["uncached", 0]];
  const tables = await runDataFrames("rows", reader, ...cases.map((segments) => [proxy.url, ...segments].join("/")));
  for (const [position, [mode, index]] of cases.entries()) {
    const table = await readParquet(await encodeTable("parquet", documents[index]));
    assertSameDocument({ ...table, rows: tables[position] }, documents[index], `${mode} document ${index}`);
  }
});

test("DuckDB fetches one column for an aggregate, and skips row groups by their statistics", async () => {
  using relay = await startRelay(proxy.url);
  const runQuery = async (path, columns, condition = "true") => {
    relay.byteCount = 0;
    const [[result]] = await runDataFrames(
      "query",
      `${NO_FILE_CACHE} SELECT ${columns} FROM read_parquet('${relay.url}${path}?_format=parquet') WHERE ${condition}`,
    );
    return { result, byteCount: relay.byteCount };
  };
  const rows = JSON.parse(trips).trips;
  const timeKey = Object.keys(rows[0]).find((key) => key.startsWith("started"));
  const all = await runQuery("/warmed/trips", `max(${timeKey})`);
  expect(all.result).toBe(Math.max(...rows.map((row) => row[timeKey])));
  expect(all.byteCount).toBeLessThan((await proxy.get("/warmed/trips?_format=parquet")).raw.length / 5);

  await proxy.get("/cached/6?_format=parquet");
  await proxy.idle();
  const [first, last] = [await runQuery("/cached/6", "max(name)", "id < 10"), await runQuery("/cached/6", "max(name)")];
  expect([first.result, last.result]).toEqual(["a", "n69999"]);
  expect(first.byteCount).toBeLessThan(last.byteCount);
});
