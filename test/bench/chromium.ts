// Fresh pages for the benchmarks of the client.

import { bundleForBrowser, launchBrowser } from "../support/browser.ts";
import { startOrigin } from "../support/http.ts";
import { waitUntilIdle } from "./idle.ts";

const PAGE = {
  "content-type": "text/html",
  // Without isolation a page's clock moves in steps of 0.1 ms.
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};
/** After it opens a page, Chromium keeps two cores busy for a while, which starves the compiler's threads. */
const MAX_SETTLING_MS = 1500;

/** Runs `measure(newPage, responses)`. A page has run the module `source`, and its server answers each path of `responses`. */
export async function withChromium(source, measure) {
  const { code } = await bundleForBrowser(source, { minify: true });
  const responses = {
    "/": { headers: PAGE, body: '<link rel="icon" href="data:,"><script type="module" src="/app.js"></script>' },
    "/app.js": { headers: { "content-type": "text/javascript", "cache-control": "no-store" }, body: code },
  };
  const server = await startOrigin(({ url }) => responses[url]);
  let browser: Awaited<ReturnType<typeof launchBrowser>> | undefined;
  try {
    browser = await launchBrowser();
    const context = await browser.newContext();
    // Each page has a process of its own and the script is not cached, so no compiled code is left from the one before.
    async function createPage(prepare = async (_page) => {}) {
      const page = await context.newPage();
      await page.goto(server.url);
      await prepare(page);
      // The first evaluation loads the driver's own script into the page, which must not be timed.
      await page.evaluate(() => {});
      await waitUntilIdle(MAX_SETTLING_MS);
      return page;
    }
    await measure(createPage, responses);
  } finally {
    await browser?.close();
    await server.close();
  }
}

/** Runs in Node and in a page. A contender is `[makeReply, read]`; gives the times of each `read`. */
export async function timeReads(contenders, rounds, warmUpRounds) {
  const times = contenders.map(() => []);
  for (let round = -warmUpRounds; round < rounds; round++) {
    for (let offset = 0; offset < contenders.length; offset++) {
      // The order rotates, so that each equally often collects another's garbage.
      const index = (round + warmUpRounds + offset) % contenders.length;
      const [createResponse, read] = contenders[index];
      const response = createResponse();
      const start = performance.now();
      await read(response);
      if (round >= 0) times[index].push(performance.now() - start);
    }
  }
  return times;
}
