import { expect, onTestFinished, test } from "vitest";
import { demoMap } from "../../scripts/demo-map.mjs";
import { startWorker } from "../support/worker.ts";
import { useChromium } from "./page.ts";

const openPage = useChromium();

test("the demo's map draws a view, and then lists patches with the bytes that they took", async () => {
  const proxy = await startWorker({ entry: "src/index.ts", bindings: { DEV: "true", DEMO_MAP: await demoMap() } });
  onTestFinished(proxy.close);
  const { page, errors } = await openPage(`${proxy.url}/map`);
  await page.locator("tbody tr").nth(1).waitFor();
  const { rows, loads, paintedBytes } = await page.evaluate(() => {
    const canvas = document.querySelector("canvas");
    const getCellTexts = (row) => [...row.cells].map(({ textContent }) => textContent.replaceAll(",", ""));
    return {
      rows: [...document.querySelector("tbody").rows].map(getCellTexts).reverse(),
      loads: performance.getEntriesByType("resource").map(({ name, encodedBodySize }) => [name, encodedBodySize]),
      paintedBytes: canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.filter(Boolean).length,
    };
  });
  const [whole, patch] = rows.map(([, format, points, bytes]) => ({ format, points: +points, bytes: +bytes }));
  expect([whole.format, whole.points, patch.format, errors]).toEqual(["columns", 20_000, "patch", []]);
  expect(patch.bytes).toBeLessThan(whole.bytes / 10);
  expect(paintedBytes).toBeGreaterThan(20_000);
  for (const { bytes } of [whole, patch]) expect(loads).toContainEqual([`${proxy.url}/vehicles?_view=map`, bytes]);
});
