// `npm run bench` runs the short form, and `npm run bench -- cold hits` some sections. `--long` takes more rounds, and
// adds the sections that take minutes. `--row TEXT` runs only the rows of `neighbours`, `crowds` or `cronMemory` whose
// label contains TEXT. `--chart FILE` draws `cold`. BENCH_SEED repeats a run's data, BENCH_FILES names a
// directory of JSON files to measure too, and BENCH_FEED one with successive versions of a document.

import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { benchmarkFirstRecords, benchmarkPageBytes, benchmarkTableBytes, benchmarkWait } from "./against-cdn.ts";
import { renderChart } from "./chart.ts";
import { benchmarkClientBundles, benchmarkClientDecoders } from "./client-decoders.ts";
import { benchmarkColumnsDecode, benchmarkColumnsPhone } from "./columns-client.ts";
import { benchmarkColumnsBytes, benchmarkColumnsMiss } from "./columns-proxy.ts";
import { benchmarkDecode } from "./decode.ts";
import { benchmarkDecodeKinds } from "./decode-kinds.ts";
import { benchmarkFetchBytes } from "./fetch-bytes.ts";
import { benchmarkFetchOverhead, benchmarkFetchPhone } from "./fetch-time.ts";
import { benchmarkCronMemory, benchmarkDeltas, benchmarkMillionRecords, benchmarkPressure } from "./memory.ts";
import {
  benchmarkColdMiss,
  benchmarkEveryFormat,
  benchmarkSlowPaths,
  benchmarkSmallMiss,
  benchmarkTenfoldMiss,
} from "./misses.ts";
import { benchmarkCrowds, benchmarkNeighbours, benchmarkUploads } from "./neighbours.ts";
import { benchmarkPatches } from "./patches.ts";
import { LONG, SEED } from "./rig.ts";
import { benchmarkManyUsers, benchmarkSignedIn } from "./signed-in.ts";
import { benchmarkFirstByte, benchmarkJsonBytes, benchmarkTail } from "./streaming.ts";
import { benchmarkParquetBytes, benchmarkTableMemory, benchmarkTableMiss, benchmarkTableReaders } from "./tables.ts";
import {
  benchmarkFirstRequest,
  benchmarkHits,
  benchmarkRefresh,
  benchmarkStartUp,
  benchmarkWarmBytes,
} from "./warm.ts";

const shortSections = {
  wait: benchmarkWait,
  firstRecords: benchmarkFirstRecords,
  pageBytes: benchmarkPageBytes,
  tableBytes: benchmarkTableBytes,
  columnsBytes: benchmarkColumnsBytes,
  columnsPhone: benchmarkColumnsPhone,
  columnsDecode: benchmarkColumnsDecode,
  columnsMiss: benchmarkColumnsMiss,
  clientBundles: benchmarkClientBundles,
  patches: benchmarkPatches,
  cold: benchmarkColdMiss,
  tail: benchmarkTail,
  firstByte: benchmarkFirstByte,
  jsonBytes: benchmarkJsonBytes,
  hits: benchmarkHits,
  firstRequest: benchmarkFirstRequest,
  neighbours: benchmarkNeighbours,
  crowds: benchmarkCrowds,
  signedIn: benchmarkSignedIn,
};
const sections = {
  ...shortSections,
  fetchBytes: benchmarkFetchBytes,
  fetchOverhead: benchmarkFetchOverhead,
  fetchPhone: benchmarkFetchPhone,
  decodeKinds: benchmarkDecodeKinds,
  parquetBytes: benchmarkParquetBytes,
  tableReaders: benchmarkTableReaders,
  tableMiss: benchmarkTableMiss,
  tableMemory: benchmarkTableMemory,
  small: benchmarkSmallMiss,
  tenfold: benchmarkTenfoldMiss,
  everyFormat: benchmarkEveryFormat,
  awkward: benchmarkSlowPaths,
  bytes: benchmarkWarmBytes,
  refresh: benchmarkRefresh,
  startUp: benchmarkStartUp,
  manyUsers: benchmarkManyUsers,
  million: benchmarkMillionRecords,
  pressure: benchmarkPressure,
  cronMemory: benchmarkCronMemory,
  uploads: benchmarkUploads,
  deltas: benchmarkDeltas,
  decode: benchmarkDecode,
  clientDecoders: benchmarkClientDecoders,
};

const options = { chart: { type: "string" }, long: { type: "boolean" }, row: { type: "string" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const unknown = positionals.find((name) => !Object.hasOwn(sections, name));
if (unknown) throw new Error(`there is no section "${unknown}"; there are ${Object.keys(sections).join(", ")}`);

console.log(
  `${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}, seed ${SEED}. Medians ± half the interquartile range.`,
);
for (const name of positionals.length > 0 ? positionals : Object.keys(LONG ? sections : shortSections)) {
  const startMs = performance.now();
  const rows = await sections[name](LONG);
  console.log(`\n\`${name}\` took ${((performance.now() - startMs) / 1000).toFixed(0)} s.`);
  if (name === "cold" && values.chart) writeFileSync(values.chart, renderChart(rows));
}
