// What `load(url)` costs on the wire and in the Worker.

import { setTimeout as sleep } from "node:timers/promises";
import { compressBrotli, fetchDocuments, LOAD, loadDocuments, printMeanRow, verifyResponse } from "./columns-files.ts";
import { formatRatio, formatSize, formatSummary, printTable, runAlternately, withRig } from "./rig.ts";

/** Brotli 11 takes about a second for each megabyte of JSON, so the short form leaves out larger documents. */
const SHORT_BROTLI_BYTES = 2_500_000;

const describeVariant = ({ headers }) =>
  `${headers["content-type"].includes("columns") ? "columns" : "JSON"}, ${headers["content-encoding"] ?? "identity"}`;

export async function benchmarkColumnsBytes(long = false) {
  const all = await fetchDocuments();
  const row = printTable("Times fewer bytes than JSON from a CDN, for `load(url)`", [
    "Document",
    "JSON",
    "CDN JSON",
    "Warmed",
    "As",
    "Uncached",
    "As",
    "JSON at brotli 11",
  ]);
  const ratios = [];
  for (const { name, json, isWorkload, cdn, warmed, uncached } of all) {
    const dense = long || !isWorkload || json.length < SHORT_BROTLI_BYTES ? compressBrotli(json, 11) : undefined;
    const [a, b, c] = [warmed.raw, uncached.raw, dense].map((bytes) => bytes && cdn.body.length / bytes.length);
    const sizes = [formatSize(json.length), formatSize(cdn.body.length)];
    row(
      name,
      ...sizes,
      formatRatio(a, 1),
      describeVariant(warmed),
      formatRatio(b, 1),
      describeVariant(uncached),
      c ? formatRatio(c, 1) : "",
    );
    if (!isWorkload) ratios.push([undefined, undefined, a, undefined, b, undefined, c]);
  }
  printMeanRow(row, ratios);
}

export const benchmarkColumnsMiss = (long = false) =>
  withRig(async ({ bodies, start }) => {
    const worker = await start({ options: { routes: [{ path: "/*", ttl: 180 }] } });
    const row = printTable("A cold miss, to the last byte", [
      "Document",
      "MessagePack ms",
      "Columns ms",
      "Of MessagePack's time",
    ]);
    const ratios = [];
    let requestId = 0;
    for (const [index, { name, json, isWorkload }] of loadDocuments().entries()) {
      bodies[`/${index}`] = json;
      const createContender = (accept) => async (round) => {
        const { ms, response } = await worker.timeRequest(`/${index}?${requestId++}`, { ...LOAD, accept });
        if (round === 0 && accept === LOAD.accept) await verifyResponse(response, json);
        // The Worker goes on to store the entry.
        await sleep(10 + json.length / 100_000);
        return ms;
      };
      const [base, ours] = await runAlternately(
        ["application/vnd.msgpack", LOAD.accept].map(createContender),
        long ? 21 : 5,
      );
      row(name, formatSummary(base), formatSummary(ours), formatRatio(ours.median, base.median));
      if (!isWorkload) ratios.push([undefined, undefined, ours.median / base.median]);
    }
    printMeanRow(row, ratios);
  });
