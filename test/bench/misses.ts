// Cold misses: the origin's JSON to the client's last byte, with nothing cached. Times are waits, as in wait.ts.

import { setTimeout as sleep } from "node:timers/promises";
import { workloads } from "../../src/demo/workloads.ts";
import { formats } from "../../src/formats/registry.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import {
  BASELINE,
  BROWSER_ACCEPT_ENCODING,
  createRoutes,
  formatRatio,
  formatSize,
  formatSummary,
  getRoundCount,
  LONG,
  printTable,
  runAlternately,
  SEED,
  summarize,
  WORKLOAD_NAMES,
  withRig,
} from "./rig.ts";
import { createVerifier } from "./verify.ts";

let requestId = 0;

/** A contender that requests a new URL, then lets the Worker finish storing before the next round. */
function createColdMiss(worker, path, format, acceptEncoding, verify, json) {
  const accept = formats
    .find(({ name }) => name === format)
    .mediaTypes.find((type) => format !== "msgpack" || type === "application/msgpack");
  const contender = async () => {
    const { waitMs, cpuMs, response } = await worker.timeRequest(`${path}?${requestId++}`, {
      accept,
      "accept-encoding": acceptEncoding,
    });
    contender.bytes = response.raw.length;
    contender.cpuTimes.push(cpuMs);
    await Promise.all([verify(response), sleep(30 + json.length / 40_000)]);
    return waitMs;
  };
  contender.cpuTimes = [];
  return contender;
}

function compareWithBaseline(title, getRecordCount, acceptEncodings, roundCount, warmUpRounds) {
  return withRig(async ({ bodies, start }) => {
    const [baseline, ours] = [await start(BASELINE), await start({ options: { routes: createRoutes() } })];
    const row = printTable(title, [
      "Workload",
      "JSON",
      "Format",
      "Baseline wait ms",
      "CPU ms",
      "Sent",
      ...acceptEncodings.flatMap((each) => [`\`${each}\` wait ms`, "Sooner", "CPU ms", "Sent"]),
    ]);
    const formatCosts = ({ cpuTimes, bytes }) => [
      formatSummary(summarize(cpuTimes.slice(warmUpRounds))),
      formatSize(bytes),
    ];
    const rows = [];
    for (const name of WORKLOAD_NAMES) {
      const json = createPayload(name, getRecordCount(name), SEED);
      bodies[`/${name}/cold`] = json;
      for (const format of ["protobuf", "msgpack"]) {
        const verify = createVerifier(name, format, json);
        const contenders = [[baseline, BROWSER_ACCEPT_ENCODING], ...acceptEncodings.map((each) => [ours, each])].map(
          ([worker, codings]) => createColdMiss(worker, `/${name}/cold`, format, codings, verify, json),
        );
        try {
          const [base, ...results] = await runAlternately(contenders, roundCount, warmUpRounds);
          const cells = results.flatMap((result, index) => [
            formatSummary(result),
            formatRatio(base.median, result.median),
            ...formatCosts(contenders[index + 1]),
          ]);
          row(name, formatSize(json.length), format, formatSummary(base), ...formatCosts(contenders[0]), ...cells);
          rows.push({ label: `${name}, ${format}`, baseline: base.median, ours: results[0].median });
        } catch (error) {
          if (!error.message.includes("which cannot stream")) throw error;
          row(name, formatSize(json.length), format, "", "", "", "past the limit", "", "", "");
        }
      }
    }
    return rows;
  });
}

const countRecordsIn2Kb = (name) => Math.max(1, Math.round((2048 * 100) / createPayload(name, 100, SEED).length));

export const benchmarkColdMiss = () =>
  compareWithBaseline(
    "Cold miss, usual size: the wait on a 20 Mbit/s link",
    () => undefined,
    LONG ? [BROWSER_ACCEPT_ENCODING, "gzip, br", "gzip"] : [BROWSER_ACCEPT_ENCODING],
    getRoundCount(3, 51),
    getRoundCount(2, 4),
  );
export const benchmarkSmallMiss = () =>
  compareWithBaseline("Cold miss, about 2 KB", countRecordsIn2Kb, [BROWSER_ACCEPT_ENCODING], 100, 60);
export const benchmarkTenfoldMiss = () =>
  compareWithBaseline(
    "Cold miss, ten times the usual size",
    (name) => workloads[name].records * 10,
    [BROWSER_ACCEPT_ENCODING],
    3,
    1,
  );

export const benchmarkEveryFormat = () =>
  withRig(async ({ bodies, start }) => {
    const ours = await start({ options: { routes: createRoutes() } });
    const others = formats.map(({ name }) => name).filter((name) => name !== "protobuf");
    const row = printTable("Cold miss of each format, relative to protobuf", [
      "Workload",
      "protobuf wait ms",
      ...others,
    ]);
    for (const name of WORKLOAD_NAMES) {
      const json = createPayload(name, undefined, SEED);
      bodies[`/${name}/cold`] = json;
      const contenders = ["protobuf", ...others].map((format) =>
        createColdMiss(
          ours,
          `/${name}/cold`,
          format,
          BROWSER_ACCEPT_ENCODING,
          createVerifier(name, format, json),
          json,
        ),
      );
      const [base, ...results] = await runAlternately(contenders, 11);
      row(name, formatSummary(base), ...results.map(({ median }) => formatRatio(median, base.median)));
    }
  });

/** Pairs of bodies of about one length that differ only in the trait that takes a slow path. */
function createSlowPathPairs() {
  const [transactions, geo, trips] = ["transactions", "geo", "trips"].map((name) =>
    createPayload(name, undefined, SEED).toString(),
  );
  const toAscii = (text) => text.replace(/[^\0-\x7f]/g, (letter) => "x".repeat(Buffer.byteLength(letter)));
  const createIdReplacer = (prefix) => (_, before, id) => `${before}${prefix}${id.slice(-9).padStart(9, "0")}`;
  const replaceTransactionIds = (prefix) => transactions.replace(/("id":)(\d+)/g, createIdReplacer(prefix));
  const replaceGeoIds = (prefix) => geo.replace(/(",)(\d)(?=,)/g, createIdReplacer(prefix));
  return [
    ["non-ASCII text", "transactions", toAscii(transactions), transactions],
    ["non-ASCII text", "trips", toAscii(trips), trips.replaceAll(" Ave", "大道").replaceAll(" St ", "街 ")],
    ["64-bit ids", "transactions", replaceTransactionIds("    100000"), replaceTransactionIds("1234567890")],
    ["64-bit ids", "geo", replaceGeoIds("    100000"), replaceGeoIds("1234567890")],
  ];
}

export const benchmarkSlowPaths = () =>
  withRig(async ({ bodies, start }) => {
    const sources = {
      ...schemas,
      geo: { ...schemas.geo, proto: schemas.geo.proto.replace("uint32 status", "uint64 status") },
    };
    const ours = await start({ options: { routes: createRoutes((name) => ({ schema: sources[name] })) } });
    const row = printTable("Awkward data in every record", [
      "Trait",
      "Workload",
      "Format",
      "Without, CPU ms",
      "With, CPU ms",
      "Slower",
    ]);
    for (const [trait, name, ...texts] of createSlowPathPairs()) {
      for (const format of ["protobuf", "msgpack"]) {
        const contenders = texts.map((text, index) => {
          const json = Buffer.from(text);
          bodies[`/${name}/${index}`] = json;
          return createColdMiss(
            ours,
            `/${name}/${index}`,
            format,
            BROWSER_ACCEPT_ENCODING,
            createVerifier(name, format, json, sources[name]),
            json,
          );
        });
        await runAlternately(contenders, 25);
        const [withoutTrait, withTrait] = contenders.map(({ cpuTimes }) => summarize(cpuTimes.slice(2)));
        row(
          trait,
          name,
          format,
          formatSummary(withoutTrait),
          formatSummary(withTrait),
          formatRatio(withTrait.median, withoutTrait.median),
        );
      }
    }
  });
