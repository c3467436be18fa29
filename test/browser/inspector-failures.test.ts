// Origins that fail, redirect, stream or hang. The page must report the cause and stay usable.

import { expect, test } from "vitest";
import { createInspectorFixture } from "./inspector-page.ts";

const PROBLEM = { "content-type": "application/problem+json" };
let remainingRequests = 0;
const openResponses = new Set();

const createRedirect = (location) => ({ status: 302, headers: { location } });
function startStream(response, type, start, status = 200) {
  openResponses.add(response.on("close", () => openResponses.delete(response)));
  if (type) response.writeHead(status, { "content-type": type }).write(start);
}

const HANDLERS = {
  "/api/items": () => ({ body: [{ id: 1 }] }),
  "/api/limited": () =>
    remainingRequests-- > 0
      ? { body: [{ id: 2 }] }
      : { status: 429, headers: { "retry-after": "30" }, body: { message: "Slow down" } },
  "/api/401": () => ({ status: 401, body: { message: "The token has expired" } }),
  "/api/422": () => ({ status: 422, headers: PROBLEM, body: { detail: "Invalid", errors: ["page must be positive"] } }),
  "/api/endless-error": (response) => startStream(response, "text/plain", "Overloaded. ".repeat(500), 400),
  "/api/old": () => createRedirect("/api/items"),
  "/api/away": () => createRedirect(`http://localhost:${new URL(fixture.origin.url).port}/api/elsewhere`),
  "/api/events": (response) => startStream(response, "text/event-stream", "data: 1\n\n"),
  "/api/silent": (response) => startStream(response),
  "/api/trickle": (response) => startStream(response, "application/json", "[1,"),
  "/api/broken": () => ({ body: '{"a":[1,2' }),
  "/api/lines": () => ({ headers: { "content-type": "application/x-ndjson" }, body: '{"a":1}\n{"a":2}\n' }),
};

const fixture = createInspectorFixture([{ path: "/api/*" }], ({ url }, response) => HANDLERS[url](response));

test("when the origin starts to return 429, each failed series shows the error", async () => {
  const { page, errors, getText, measureUrl, getRow } = await fixture.inspect();
  await measureUrl("/api/items");
  const cause = '429 Too Many Requests (Retry-After: 30): {"message":"Slow down"}';
  // Two rounds of all seven series, and a third round of JSON and `load`.
  remainingRequests = 16;
  expect(await measureUrl("/api/limited")).toContain("1 of 6");
  for (const name of ["MessagePack", "CBOR", "Columns"]) expect(await getRow(name).innerText()).toContain(cause);
  expect(await getText("#snippet")).toContain("/api/limited");

  remainingRequests = 3;
  expect(await measureUrl("/api/limited")).toContain("0 of 6");
  expect([await getText("#conclusion"), await getRow("JSON").innerText()]).toEqual([
    `No verdict. ${cause}`,
    expect.stringContaining(cause),
  ]);
  for (const id of ["#latencies", "#client", "#views"]) expect(await page.locator(id).isVisible()).toBe(false);
  expect(errors.filter((error) => !error.includes("429"))).toEqual([]);
});

test("an error's own message is shown, and the previous URL's results are hidden", async () => {
  const { page, measureUrl } = await fixture.inspect();
  await measureUrl("/api/items");
  expect(await measureUrl("/api/401")).toMatch(/^401 .*The token has expired/);
  expect(await page.locator("main section:visible").count()).toBe(2);
  expect(await measureUrl("/api/422")).toMatch(/^422 .*Invalid.*page must be positive/);
  expect(await measureUrl("/api/endless-error")).toMatch(/^400 .{500,700}…$/);
  expect(await measureUrl("/api/broken")).toContain("Finished");
  expect(await page.locator("#conclusion").innerText()).toMatch(/^No verdict.*cannot be read as json/);
});

test("follows a redirect on this host, and reports one to another host", async () => {
  const { getText, measureUrl } = await fixture.inspect();
  expect(await measureUrl("/api/old")).toContain("6 of 6");
  expect(await getText("#redirect")).toContain("It redirects to /api/items.");
  expect(await getText("#snippet")).toContain(`load("${fixture.proxy.url}/api/items")`);
  expect(await measureUrl("/api/away")).toContain("It redirects to another host");
  expect(await getText("#redirect")).toBe("");
  expect(fixture.origin.requests.map(({ url }) => url)).not.toContain("/api/elsewhere");
});

test("an event stream is reported immediately, and Stop aborts a response that hangs", async () => {
  const { page, getText, submitPath, measureUrl } = await fixture.inspect();
  expect(await measureUrl("/api/events")).toContain("text/event-stream, which the proxy passes through");
  for (const path of ["/api/silent", "/api/trickle"]) {
    await submitPath(path);
    await expect.poll(() => [...openResponses].map(({ req }) => req.url), { timeout: 20_000 }).toContain(path);
    const requestFailed = page.waitForEvent("requestfailed", (request) => request.url().includes(path));
    await page.getByRole("button", { name: "Stop" }).click();
    await Promise.all([requestFailed, page.getByRole("button", { name: "Stop" }).waitFor({ state: "hidden" })]);
    expect(await getText("#progress")).toBe("Stopped.");
  }
  await submitPath("/api/silent");
  expect(await measureUrl("/api/items")).toContain("6 of 6");
});

test("measures an NDJSON response", async () => {
  const { getText, measureUrl } = await fixture.inspect();
  expect(await measureUrl("/api/lines")).toContain("6 of 6");
  expect(await getText("#latencies")).toContain(`${'[{"a":1},{"a":2}]'.length} B`);
  expect(await getText(".records caption")).toBe("$: 2 records");
});

test("rejects an unrouted path, another host and _format", async () => {
  const { origin, proxy } = fixture;
  const { measureUrl } = await fixture.inspect();
  const before = origin.requests.length;
  expect(await measureUrl("/unrouted")).toContain("no route matches");
  expect(await measureUrl(`${origin.url}/api/items`)).toContain("Give a path on this host");
  expect(await measureUrl("/api/items?_format=cbor")).toContain("Leave out _format");
  expect(origin.requests).toHaveLength(before);
  expect((await proxy.get("/_wireshift/nothing")).status).toBe(404);
});
