import { formats } from "../../src/formats/registry.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { transcodeToResponse } from "../client/replies.ts";
import { bundleForBrowser, launchBrowser } from "../support/browser.ts";
import { startOrigin } from "../support/http.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { formatSummary, printTable, SEED, summarize } from "./rig.ts";

const WARM_UP_RUNS = 8;
const RUNS = 11;
/** Without isolation a page's clock moves in steps of 0.1 ms, which is about what Arrow takes. */
const ISOLATED = { "cross-origin-opener-policy": "same-origin", "cross-origin-embedder-policy": "require-corp" };

/** avsc needs Node's `buffer` and `util`. */
const ALIASES = { buffer: "unenv/node/buffer", util: "unenv/node/util", "node:util/types": "unenv/node/util/types" };

/**
 * Times geo, at its usual size, from bytes in memory to two Float64Arrays of coordinates, and to objects with a UUID as
 * text.
 */
export async function benchmarkDecode() {
  const text = createPayload("geo", undefined, SEED).toString();
  const avsc = formats.find(({ name }) => name === "avro").derived.print(loadSchema(schemas.geo));
  const { code } = await bundleForBrowser('import "./test/bench/decode-page.ts";', { alias: ALIASES, format: "iife" });
  const server = await startOrigin(async ({ url }) => {
    if (!formats.some(({ name }) => url === `/${name}`))
      return { headers: { ...ISOLATED, "content-type": "text/html" } };
    return { body: await (await transcodeToResponse(url.slice(1), text, schemas.geo)).bytes() };
  });
  let browser: Awaited<ReturnType<typeof launchBrowser>> | undefined;
  try {
    browser = await launchBrowser();
    const row = printTable(`Decoding geo in Chromium ${browser.version()}`, [
      "Format",
      "To coordinates ms",
      "To objects ms",
    ]);
    // Columns have no stock decoder, and `columnsDecode` times ours. Parquet is not for pages.
    for (const { name: format } of formats.filter(({ name }) => name !== "columns" && name !== "parquet")) {
      // A page for each, so that none inherits another's garbage or type feedback.
      const page = await browser.newPage();
      await page.goto(server.url);
      await page.evaluate(code);
      const times = await page.evaluate(
        (all) => timeDecoding(...all),
        [format, { ...schemas.geo, avsc }, WARM_UP_RUNS + RUNS],
      );
      await page.close();
      row(
        format,
        ...[times.coordinates, times.objects].map((each) => formatSummary(summarize(each.slice(WARM_UP_RUNS)))),
      );
    }
  } finally {
    await browser?.close();
    await server.close();
  }
}
