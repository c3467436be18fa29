// One origin, Worker and browser per test file, and helpers that drive the inspector's page.

import { afterAll, beforeAll } from "vitest";
import { startOrigin } from "../support/http.ts";
import { startWorker } from "../support/worker.ts";
import { useChromium } from "./page.ts";

export async function openInspector(open, proxy, options = {}) {
  const { page, errors } = await open(`${proxy.url}/_wireshift`, options);
  await page.locator("#routes button").first().waitFor();
  const getText = (selector) => page.locator(selector).innerText();
  async function submitPath(path) {
    await page.getByLabel("Path").fill(path);
    await page.keyboard.press("Enter");
  }
  /** Returns the final status line. */
  async function measureUrl(path) {
    await submitPath(path);
    await page.getByRole("button", { name: "Stop" }).waitFor({ state: "hidden", timeout: 90_000 });
    return getText("#progress");
  }
  const getRow = (name) =>
    page.locator("#benchmark-rows tr", { has: page.getByRole("rowheader", { name: new RegExp(`^${name}`) }) });
  const getWireBytes = async (name) => Number(await getRow(name).locator("td").first().getAttribute("title"));
  return { page, errors, getText, submitPath, measureUrl, getRow, getWireBytes };
}

export function createInspectorFixture(routes, handler) {
  const fixture = { open: useChromium(), inspect: (options) => openInspector(fixture.open, fixture.proxy, options) };
  beforeAll(async () => {
    fixture.origin = await startOrigin(handler);
    fixture.proxy = await startWorker({ options: { routes, inspector: true }, origin: fixture.origin.url });
  });
  afterAll(() => Promise.all([fixture.proxy?.close(), fixture.origin?.close()]));
  return fixture;
}
