import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { compileView } from "../../src/views/view.ts";
import { createPayload } from "../support/workloads.ts";
import { runCli } from "./support.ts";

const runCompare = (input, ...flags) => runCli(["compare", "-", "-f", "columns", ...flags], { input });

test("compare shows the costliest paths, and a view that can be pasted into a route", async () => {
  const { stdout } = await runCompare(createPayload("geo", 300));
  expect(stdout).toMatch(/^costliest paths.*\n\$\[\*\]\[0\] +300 /m);
  const { slim } = new Function(`return { ${/^ {2}views: .*/m.exec(stdout)[0]} }`)().views;
  expect(compileView("slim", slim).rules.map(({ action }) => action)).toEqual(["drop", "round", "round"]);
});

test("compare measures the view that it suggests", async () => {
  const input = createPayload("geo", 300);
  const { view } = JSON.parse((await runCompare(Buffer.concat([Buffer.from("\uFEFF"), input]), "--json")).stdout);
  const rows = JSON.parse(input).map(([, status, ...coordinates]) => [
    status,
    ...coordinates.map((x) => Number(x.toFixed(5))),
  ]);
  const ratio = view.bytes.json / gzipSync(JSON.stringify(rows)).length;
  expect([ratio > 0.8, ratio < 1.05, view.bytes.columns < view.bytes.json]).toEqual([true, true, true]);
});
