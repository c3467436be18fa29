// Arrow and Parquet on routes without a schema.

import { expect } from "vitest";
import { assertSameDocument, readArrow, readParquet } from "../formats/decoders/tables.ts";
import { createSharedWorker, READ_MODES } from "../support/shared-worker.ts";
import { createPayload } from "../support/workloads.ts";

const routeTest = createSharedWorker();
const PARQUET = { accept: "application/vnd.apache.parquet", "accept-encoding": "gzip, br, zstd" };
const json = createPayload("products", 40).toString();

for (const [mode, route, headers] of READ_MODES)
  routeTest(
    `a ${mode} list is Parquet with no content coding, or Arrow`,
    route,
    async ({ get, path, origin, proxy }) => {
      origin.handler = () => ({ body: json });
      const response = await get({ ...headers, ...PARQUET });
      expect([response.headers["content-type"], response.headers["content-encoding"]]).toEqual([
        PARQUET.accept,
        undefined,
      ]);
      assertSameDocument(await readParquet(response.raw), json);
      assertSameDocument(readArrow((await proxy.get(`${path}?_format=arrow`, headers)).raw), json);
    },
  );

routeTest(
  "cron builds Parquet",
  { ttl: 60, warm: ["/a"], warmFormats: ["parquet"] },
  async ({ get, origin, proxy }) => {
    origin.handler = () => ({ body: json });
    await proxy.cron();
    origin.requests.length = 0;
    assertSameDocument(await readParquet((await get(PARQUET)).raw), json);
    expect(origin.requests).toEqual([]);
  },
);

routeTest(
  "the rows of an export's view are its lines",
  { views: { ids: { keep: ["$[*].id"] } } },
  async ({ path, origin, proxy }) => {
    origin.handler = () => ({
      headers: { "content-type": "application/x-ndjson" },
      body: '{"id":1,"x":1}\n{"id":2.5}\n',
    });
    const { rows } = await readParquet((await proxy.get(`${path}?_format=parquet&_view=ids`)).raw);
    expect(rows).toEqual([{ id: 1 }, { id: 2.5 }]);
  },
);

routeTest("each partition has its own types", { share: "user", ttl: 60 }, async ({ get, origin }) => {
  origin.handler = ({ headers }) => ({ body: [{ [headers.authorization]: 1 }] });
  for (const authorization of ["a", "b", "a"])
    expect((await readParquet((await get({ ...PARQUET, authorization })).raw)).rows).toEqual([{ [authorization]: 1 }]);
});

routeTest("a document with no list is a 502 that names the cause, or JSON if that is accepted", {}, async ({ get }) => {
  const { status, json: problem } = await get({ accept: PARQUET.accept });
  expect([status, problem.expected]).toEqual([502, expect.stringContaining("an array")]);
  expect((await get({ accept: `${PARQUET.accept}, application/json;q=0.5` })).json).toEqual({ v: 1 });
});
