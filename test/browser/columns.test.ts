// load(url) in Chromium, from a page on another origin than the proxy's.

import { expect, onTestFinished, test } from "vitest";
import { bundleForBrowser } from "../support/browser.ts";
import { createFixture } from "../support/fixture.ts";
import { startOrigin } from "../support/http.ts";
import { createPayload } from "../support/workloads.ts";
import { createHtmlResponse, useChromium } from "./page.ts";

const openPage = useChromium();

/** Runs `main(client)` as the page's own script, because code that a test evaluates is exempt from the page's policy. */
async function runInPage(main, responses = {}) {
  const { code } = await bundleForBrowser(
    `import * as client from "./src/client/index.ts"; window.result = (${main})(client);`,
  );
  const files = {
    "/": createHtmlResponse('<script type="module" src="/app.js"></script>', {
      "content-security-policy": "script-src 'self'",
    }),
    "/app.js": { headers: { "content-type": "text/javascript" }, body: code },
    ...responses,
  };
  const site = await startOrigin(({ url }, response) =>
    typeof files[url] === "function" ? files[url](response) : files[url],
  );
  onTestFinished(site.close);
  const { page, errors } = await openPage(site.url);
  return { result: await page.evaluate(() => window.result), errors };
}

test("loads columns across origins without a preflight or unsafe-eval, in batches and with progress", async () => {
  const json = createPayload("geo", 20_000).toString().replace(/\]$/, ',{"__proto__":{"a":9007199254740993}}]');
  const routes = [{ path: "/*", ttl: 60, cors: { origin: "*" } }];
  const { proxy } = await createFixture(routes, () => ({ body: json }));
  const methods = [];
  // Records methods in front of the proxy, which would answer a preflight without logging it.
  const relay = await startOrigin(async ({ method, url, headers }) => {
    methods.push(method);
    const response = await proxy.get(url, headers, { method });
    return { status: response.status, headers: response.headers, body: response.raw };
  });
  onTestFinished(relay.close);

  const { result, errors } = await runInPage(`async ({ load, numbers }) => {
    const url = "${relay.url}/points";
    const { data: arrays } = await load(url, numbers({ longitude: 2 }));
    const batches = [];
    let progress;
    const { data, format } = await load(url, {
      cache: "no-store",
      onRecords: (records) => batches.push(records.length),
      onProgress: (latest) => (progress = latest),
    });
    const text = JSON.stringify(data, (_, value) => (typeof value === "bigint" ? JSON.rawJSON(String(value)) : value));
    return { text, format, batches, progress, type: arrays.longitude.constructor.name, first: arrays.longitude[0] };
  }`);

  expect(result.text === json).toBe(true);
  expect(result).toMatchObject({ format: "columns", type: "Float64Array", first: JSON.parse(json)[0][2] });
  expect(result.batches.length).toBeGreaterThan(1);
  expect(result.batches.reduce((sum, count) => sum + count)).toBe(20_001);
  expect(result.progress.total).toBe(result.progress.loaded);
  expect([methods, errors]).toEqual([["GET", "GET"], []]);
});

test("reads a plain server, resolves on a 304, and reports an interrupted transfer", async () => {
  const createTruncatingHandler = (headers) => (response) =>
    void response.writeHead(200, headers).write("WSC", () => response.destroy());
  const { result } = await runInPage(
    `async ({ load }) => {
      const failure = (path) => load(path).catch((error) => error.code + ": " + error.message);
      return [
        (await load("/plain", { onProgress() {} })).data,
        (await load("/same", { headers: { "if-none-match": '"a"' } })).notModified,
        await failure("/cut-columns"),
        await failure("/cut-json"),
      ];
    }`,
    {
      "/plain": { headers: { "content-type": "text/plain" }, body: '{"id":9007199254740993}' },
      "/same": { status: 304 },
      "/cut-columns": createTruncatingHandler({ "content-type": "application/vnd.wireshift.columns" }),
      "/cut-json": createTruncatingHandler({ "content-type": "application/json", "wireshift-integers": "safe" }),
    },
  );
  const truncationError = expect.stringMatching(/^malformed: .*truncated/);
  expect(result).toEqual([{ id: 9007199254740993n }, true, truncationError, truncationError]);
});

test("an error from a callback cancels the download of a no-store response", async () => {
  const closed = Promise.withResolvers();
  const respondEndlessly = (response) =>
    void response
      .on("close", closed.resolve)
      .writeHead(200, { "content-type": "application/json", "cache-control": "no-store" })
      .write("[1,");
  const { result } = await runInPage(
    `({ load }) => load("/endless", { onProgress() { throw "from the callback"; } }).catch((error) => error)`,
    { "/endless": respondEndlessly },
  );
  expect(result).toBe("from the callback");
  await closed.promise;
});
