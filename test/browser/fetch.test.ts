import { describe, expect, onTestFinished, test } from "vitest";
import { startExchangeServers } from "../client/fetch-origin.ts";
import { bundleForBrowser } from "../support/browser.ts";
import { createStations } from "../support/feeds.ts";
import { startOrigin } from "../support/http.ts";
import { firefoxPath, openInFirefox } from "./firefox.ts";
import { createHtmlResponse, useChromium } from "./page.ts";

const openInChromium = useChromium();

const REQUEST_LOGGER = `return (worker) => ({ ...worker, fetch(request, ...rest) {
  console.log(request.method, new URL(request.url).pathname, /base=/.test(request.headers.get("accept")));
  return worker.fetch(request, ...rest);
} });`;

/** Runs `scenario(imports, urls)` in a page that has another origin than the API. Gives its result and the proxy's requests. */
async function runInPage(openPage, scenario, { responses = {}, allowedHeaders } = {}) {
  const servers = await startExchangeServers({ setup: REQUEST_LOGGER, allowedHeaders });
  onTestFinished(servers.close);
  for (const [path, response] of Object.entries(responses)) servers.responses.set(path, response);
  const urls = { originUrl: servers.origin.url, proxyUrl: servers.proxy.url };
  const { code } = await bundleForBrowser(`
    import { createFetch } from "./src/client/index.ts";
    import * as exchanges from "./test/client/fetch-exchanges.ts";
    import * as polyfill from "whatwg-fetch";
    const nativeFetch = fetch;
    (${scenario})({ createFetch, polyfill, ...exchanges }, ${JSON.stringify(urls)})
      .catch(String)
      .then((result) => nativeFetch("/report", { method: "POST", body: JSON.stringify(result) }));`);
  const report = Promise.withResolvers();
  const site = await startOrigin(({ url, body }) => {
    if (url === "/app.js") return { headers: { "content-type": "text/javascript; charset=utf-8" }, body: code };
    if (url === "/report") report.resolve(JSON.parse(body));
    return createHtmlResponse('<script type="module" src="/app.js"></script>');
  });
  onTestFinished(site.close);
  await openPage(site.url);
  return { result: await report.promise, logs: servers.proxy.logs };
}

function expectNoDifference({ result }) {
  expect(result.differences ?? result).toEqual([]);
  expect(Object.keys(result.transfers).sort()).toEqual(["304", "columns", "other", "patch"]);
}

describe.each([["Chromium", openInChromium], ...(firefoxPath ? [["Firefox", openInFirefox]] : [])])(
  "in %s",
  (_, openPage) => {
    test("createFetch gives what native fetch gives, on random exchanges across origins", async () => {
      const scenario = ({ createFetch, runExchanges }, urls) =>
        runExchanges(createFetch, { ...urls, seed: 2, count: 120 });
      expectNoDifference(await runInPage(openPage, scenario));
    });

    test("a fresh entry in the HTTP cache saves the request, a stale one gets an update, and there is no preflight", async () => {
      async function scenario({ createFetch }, { proxyUrl }) {
        const send = createFetch();
        const headers = { accept: "application/vnd.shop.v2+json, application/json;q=0.9" };
        const documents = [];
        for (const name of ["fresh", "fresh", "fresh", "stale", "stale"])
          documents.push(await (await send(`${proxyUrl}/public/${name}`, { headers })).json());
        return documents;
      }
      const body = createStations(1);
      const { result, logs } = await runInPage(openPage, scenario, {
        responses: {
          "/public/fresh": { headers: { "cache-control": "max-age=600" }, body },
          "/public/stale": { headers: { "cache-control": "no-cache" }, body },
        },
      });
      expect(result).toEqual(Array(5).fill(body));
      await expect
        .poll(() => logs.filter((line) => /^[A-Z]+ /.test(line)))
        .toEqual(["GET /public/fresh false", "GET /public/stale false", "GET /public/stale true"]);
    });

    test("Cache Storage accepts a decoded response, and an abort after the headers rejects the read", async () => {
      async function scenario({ createFetch }, { proxyUrl }) {
        const [send, cache, controller] = [createFetch(), await caches.open("test"), new AbortController()];
        await cache.put("/a", await send(`${proxyUrl}/a`));
        const response = await send(`${proxyUrl}/a`, { signal: controller.signal });
        controller.abort();
        return [await (await cache.match("/a")).json(), await response.blob().catch(({ name }) => name)];
      }
      const { result } = await runInPage(openPage, scenario, { responses: { "/a": { body: createStations(1) } } });
      expect(result).toEqual([createStations(1), "AbortError"]);
    });
  },
);

test("in Chromium, a Request with an endless body is passed on without being read", async () => {
  function scenario({ createFetch }) {
    const init = { method: "POST", headers: { "content-type": "application/json" }, duplex: "half" };
    const request = new Request("/upload", { ...init, body: new ReadableStream() });
    return createFetch({ fetch: async (input, init) => [input === request, init === undefined] })(request);
  }
  expect((await runInPage(openInChromium, scenario)).result).toEqual([true, true]);
});

test("createFetch gives what whatwg-fetch gives, over a real XMLHttpRequest", async () => {
  function scenario({ createFetch, polyfill, runExchanges, POLYFILL_READERS }, urls) {
    for (const name of ["fetch", "Headers", "Request", "Response"]) window[name] = polyfill[name];
    return runExchanges(createFetch, { ...urls, seed: 3, count: 80, readers: POLYFILL_READERS });
  }
  // The client sends Cache-Control in place of `cache`. React Native has no CORS, but this page has.
  const allowedHeaders = "authorization, content-type, cache-control";
  expectNoDifference(await runInPage(openInChromium, scenario, { allowedHeaders }));
});
