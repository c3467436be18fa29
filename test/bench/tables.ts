// Parquet and Arrow without a schema. The readers come from test/interop/install-tools.sh.

import assert from "node:assert/strict";
import { generateJson, workloads } from "../../src/demo/workloads.ts";
import { assertSameDocument, encodeTable, readParquet } from "../formats/decoders/tables.ts";
import { NO_FILE_CACHE, runDataFrames, startRelay } from "../interop/readers/data-frames.ts";
import { createPayload } from "../support/workloads.ts";
import { createCdnResponse, LOAD, loadDocuments, printMeanRow } from "./columns-files.ts";
import { waitUntilIdle } from "./idle.ts";
import { formatMegabytes, startMeteredWorker } from "./memory.ts";
import {
  BROWSER_ACCEPT_ENCODING,
  formatRatio,
  formatSize,
  formatSummary,
  getRoundCount,
  printTable,
  runAlternately,
  SEED,
  withRig,
} from "./rig.ts";

const createWarmRoutes = (warmFormats) => [{ path: "/*", ttl: 3600, warm: ["/trips"], warmFormats }];

export async function benchmarkParquetBytes() {
  const row = printTable("Parquet without a schema", [
    "Document",
    "CDN JSON",
    "Parquet",
    "Times fewer bytes (target 1.7x)",
  ]);
  const ratios = [];
  for (const { name, json, isWorkload } of loadDocuments()) {
    const bytes = await encodeTable("parquet", [json]).catch((error) => assert.equal(error.code, "mismatch"));
    const table = bytes && (await readParquet(bytes));
    // A document with fewer rows is a page or a single record, and no table.
    if (!table || table.rows.length < 200) continue;
    assertSameDocument(table, json.toString());
    const cdnBytes = createCdnResponse(json).body.length;
    row(name, formatSize(cdnBytes), formatSize(bytes.length), formatRatio(cdnBytes, bytes.length));
    if (!isWorkload) ratios.push([undefined, undefined, cdnBytes / bytes.length]);
  }
  printMeanRow(row, ratios);
}

export const benchmarkTableReaders = () =>
  withRig(async ({ bodies, start }) => {
    const row = printTable("50,000 trips, warmed", ["Reader", "JSON", "Parquet", "Ratio", "Target"]);
    const { trips } = JSON.parse(createPayload("trips", 50_000, SEED));
    // `read_json` makes a frame of records only from a bare array.
    bodies["/trips"] = Buffer.from(JSON.stringify(trips));
    const worker = await start({ options: { routes: createWarmRoutes(["json", "parquet"]) } });
    await worker.cron();
    await waitUntilIdle(10_000, 500);
    using relay = await startRelay(worker.url, 20e6);
    const cdnBytes = createCdnResponse(bodies["/trips"]).body.length;
    for (const [label, setting] of Object.entries({ "as installed": "", "without its file cache": NO_FILE_CACHE })) {
      relay.byteCount = 0;
      const [[maximum]] = await runDataFrames(
        "query",
        `${setting} SELECT max(startLat) FROM read_parquet('${relay.url}/trips?_format=parquet')`,
      );
      assert.equal(maximum, Math.max(...trips.map(({ startLat }) => startLat ?? -90)));
      row(
        `DuckDB ${label}, one column`,
        formatSize(cdnBytes),
        formatSize(relay.byteCount),
        formatRatio(cdnBytes, relay.byteCount),
        "15x",
      );
    }
    const { json, parquet } = await runDataFrames("time", `${relay.url}/trips`);
    row(
      "pandas, URL to frame at 20 Mbit/s",
      `${json.toFixed(0)} ms`,
      `${parquet.toFixed(0)} ms`,
      formatRatio(json, parquet),
      "2.5x",
    );
  });

export const benchmarkTableMiss = () =>
  withRig(async ({ bodies, start }) => {
    const row = printTable("A cold miss without a schema (target: at most 2x columns, and linear)", [
      "Trips",
      "Columns: ms",
      "Arrow: ms",
      "Parquet: ms",
      "Arrow / columns",
      "Parquet / columns",
    ]);
    const worker = await start({ options: { routes: [{ path: "/*" }] } });
    const mediaTypes = [LOAD.accept, "application/vnd.apache.arrow.stream", "application/vnd.apache.parquet"];
    for (const recordCount of [5000, 50_000]) {
      bodies["/trips"] = createPayload("trips", recordCount, SEED);
      const contenders = mediaTypes.map(
        (accept) => async () =>
          (await worker.timeRequest("/trips", { accept, "accept-encoding": BROWSER_ACCEPT_ENCODING })).ms,
      );
      const [columns, ...tables] = await runAlternately(contenders, getRoundCount(3, 15));
      row(
        recordCount,
        ...[columns, ...tables].map(formatSummary),
        ...tables.map(({ median }) => formatRatio(median, columns.median)),
      );
    }
  });

export async function benchmarkTableMemory() {
  const row = printTable("60 MB of JSON, warmed without a schema (target: under 100 MB)", [
    "Format",
    "JSON",
    "Peak MB",
  ]);
  const chunks = [...generateJson(workloads.trips, 170_000, SEED)].map((text) => Buffer.from(text));
  const jsonBytes = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  for (const format of ["parquet", "arrow"])
    await withRig(async ({ origin, bodies, start }) => {
      bodies["/trips"] = () => chunks;
      const worker = await startMeteredWorker(start, createWarmRoutes([format]));
      const { bytes } = await worker.measurePeak(() => worker.cron());
      const { response } = await worker.timeRequest(`/trips?_format=${format}`, { "accept-encoding": "zstd" });
      assert(response.bytes.equals(await encodeTable(format, chunks)) && origin.requests.length === 1);
      row(format, formatSize(jsonBytes), formatMegabytes(bytes));
    });
}
