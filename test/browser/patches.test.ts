import { expect, onTestFinished, test } from "vitest";
import { bundleForBrowser } from "../support/browser.ts";
import { createStations, startFeeds } from "../support/feeds.ts";
import { startOrigin } from "../support/http.ts";
import { firefoxPath, openInFirefox } from "./firefox.ts";
import { createHtmlResponse, useChromium } from "./page.ts";

const openInChromium = useChromium();

/** Runs in the page, twice: it reloads once. */
async function runScenario(load, watch, url) {
  const seen = JSON.parse(sessionStorage.seen ?? "{}");
  const publish = (count) => fetch(`/publish?${count}`, { method: "POST" });
  async function loadAndRecord(name, options) {
    const result = await load(url, options);
    seen[name] = [result.notModified ? 304 : result.format, result.data];
    return result;
  }

  if (!sessionStorage.seen) {
    const first = await loadAndRecord("first");
    await publish(2);
    const patched = await loadAndRecord("patched", { since: first });
    seen.shared = patched.data.stations[9] === first.data.stations[9];
    await loadAndRecord("unchanged", { since: patched });
    await loadAndRecord("cached");
    await loadAndRecord("withoutVersion", { since: { ...patched, version: undefined } });
    await loadAndRecord("kept", { remember: true });
    while (!(await caches.match(url))) await new Promise((resolve) => setTimeout(resolve, 10));
    await publish(3);
    sessionStorage.seen = JSON.stringify(seen);
    return location.reload();
  }
  await loadAndRecord("recalled", { remember: true });
  const since = await loadAndRecord("confirmed", { remember: true });
  seen.watched = [];
  await new Promise((resolve, onError) => {
    const stop = watch(url, {
      since,
      every: 0.01,
      onError,
      onData(data, { format }) {
        if (seen.watched.push([format, data]) < 2) return publish(5);
        resolve(stop());
      },
    });
    publish(4);
  });
  await fetch("/report", { method: "POST", body: JSON.stringify(seen) });
}

const REQUEST_LOGGER = `return (worker) => ({ ...worker, fetch(request, ...rest) {
  console.log(request.method, request.headers.get("accept"), request.headers.get("if-none-match"));
  return worker.fetch(request, ...rest);
} });`;

async function expectScenario(openPage) {
  const route = { path: "/data", share: "public", ttl: 600, deltas: true, cors: { origin: "*" } };
  const { proxy, publish, write, close } = await startFeeds([route], { setup: REQUEST_LOGGER });
  onTestFinished(close);
  const url = publish("/data", { body: createStations(1) });
  const { code } = await bundleForBrowser(`
    import { load, watch } from "./src/client/index.ts";
    (${runScenario})(load, watch, "${url}").catch((error) =>
      fetch("/report", { method: "POST", body: JSON.stringify({ error: String(error) }) }));`);
  const report = Promise.withResolvers();
  // The page has another origin than the data.
  const site = await startOrigin(async ({ url: path, body }) => {
    if (path === "/app.js") return { headers: { "content-type": "text/javascript" }, body: code };
    if (path === "/report") report.resolve(JSON.parse(body));
    if (path.startsWith("/publish")) await write("/data", { body: createStations(Number(path.split("?")[1])) });
    return createHtmlResponse('<script type="module" src="/app.js"></script>', {
      "content-security-policy": "script-src 'self'",
    });
  });
  onTestFinished(site.close);
  await openPage(site.url);

  expect(await report.promise).toEqual({
    first: ["columns", createStations(1)],
    patched: ["patch", createStations(2)],
    shared: true,
    unchanged: [304, createStations(2)],
    // The browser's cache held an older version throughout.
    cached: ["columns", createStations(1)],
    withoutVersion: ["columns", createStations(2)],
    kept: ["columns", createStations(2)],
    recalled: ["patch", createStations(3)],
    confirmed: [304, createStations(3)],
    watched: [
      ["patch", createStations(4)],
      ["patch", createStations(5)],
    ],
  });
  expect(proxy.logs.filter((line) => line.startsWith("OPTIONS"))).toEqual([]);
  const validators = proxy.logs.filter((line) => line.includes(".patch;v=1")).map((line) => line.split(" ").at(-1));
  expect(new Set(validators)).toEqual(new Set(["null"]));
}

const TITLE = "patches, remember and watch work across origins, with no preflight and never from the HTTP cache";
test(`in Chromium, ${TITLE}`, () => expectScenario(openInChromium));
test.skipIf(!firefoxPath)(`in Firefox, ${TITLE}`, () => expectScenario(openInFirefox));

/** Serves a page that has `load` and whatwg-fetch as globals, beside a proxy on the same origin. */
async function openClientPage() {
  const { code } =
    await bundleForBrowser(`import { load } from "./src/client/index.ts"; import * as polyfill from "whatwg-fetch";
    Object.assign(window, { load, polyfill });`);
  const feeds = await startFeeds([{ path: "/data", deltas: true }]);
  onTestFinished(feeds.close);
  let count = 0;
  // The document changes on every other request.
  feeds.publish("/data", () => ({ headers: { "cache-control": "no-cache" }, body: createStations(count++ >> 1) }));
  const { page } = await openInChromium(
    feeds.publish("/", createHtmlResponse(`<script type="module">${code}</script>`)),
  );
  async function pollFormats(count) {
    const formats = [];
    for (let since; formats.length < count; formats.push(since.notModified ? 304 : since.format))
      since = await window.load("/data", { since });
    return formats;
  }
  return { page, poll: (count) => page.evaluate(pollFormats, count) };
}

test("Chromium reports every poll as successful", async () => {
  const { page, poll } = await openClientPage();
  const outcomes = [];
  page.on("requestfinished", () => outcomes.push("finished"));
  page.on("requestfailed", (request) => outcomes.push(request.failure().errorText));
  expect(new Set(await poll(30))).toEqual(new Set(["columns", 304, "patch"]));
  await expect.poll(() => outcomes).toEqual(Array(30).fill("finished"));
});

test("columns and patches work under whatwg-fetch over a real XMLHttpRequest", async () => {
  const { page, poll } = await openClientPage();
  await page.evaluate(() => {
    for (const name of ["fetch", "Headers", "Request", "Response"]) window[name] = window.polyfill[name];
  });
  expect(await poll(3)).toEqual(["columns", 304, "patch"]);
});
