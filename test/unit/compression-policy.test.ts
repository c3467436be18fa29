import { expect, test } from "vitest";
import { CpuBudget } from "../../src/compression/cpu-budget.ts";
import {
  CDN_SETTINGS,
  efforts,
  selectCoding,
  selectSettings,
  selectStoredEffort,
} from "../../src/compression/policy.ts";
import { COMPARE_BYTES, DENSEST_BYTES } from "../../src/limits.ts";

test("only exhausted memory selects a lower level than a CDN's, and no zstd window is one that browsers refuse", () => {
  for (const coding of ["zstd", "br", "gzip"])
    for (const content of ["json", "rows", "columns", "patch"])
      for (const effort of efforts)
        for (const memory of [undefined, "limited", "exhausted"])
          for (const size of [100, 2 ** 16, 2 ** 16 + 1, 1e8, undefined]) {
            const { level, windowLog = 0 } = selectSettings(coding, { content, effort, memory }, size);
            const label = `${coding} ${content} ${effort} ${memory} ${size}`;
            expect(level < CDN_SETTINGS[coding].level, label).toBe(memory === "exhausted");
            expect(windowLog, label).toBeLessThanOrEqual(23);
          }
});

test("brotli replaces zstd for a small body or a stored one, if the client allows it", () => {
  const select = (orBrotli) => [
    ...[COMPARE_BYTES, COMPARE_BYTES + 1, undefined].map((size) => selectCoding("zstd", orBrotli, "fast", size)),
    selectCoding("zstd", orBrotli, "dense", 1e7),
  ];
  expect([select(true), select(false)]).toEqual([["br", "zstd", "zstd", "br"], Array(4).fill("zstd")]);
});

test("the densest effort is for brotli, on a small body or on columns up to DENSEST_BYTES", () => {
  const cases = [
    ["br", "json", 1000],
    ["br", "columns", DENSEST_BYTES],
    ["br", "json", 1e6],
    ["br", "columns", DENSEST_BYTES + 1],
    ["zstd", "json", 1000],
  ];
  expect(cases.map((each) => selectStoredEffort(...each))).toEqual(["densest", "densest", "dense", "dense", "dense"]);
});

test("the CPU budget for recompression is 5 s at once, and refills at a tenth of the elapsed time", () => {
  const budget = new CpuBudget();
  const requests = [
    [5001, 0],
    [4000, 0],
    [1001, 0],
    [1000, 0],
    [200, 1000],
    [200, 2000],
    [5001, 1e6],
    [5000, 1e6],
  ];
  expect(requests.map(([cpuMs, now]) => budget.trySpend(cpuMs, now))).toEqual([
    false,
    true,
    false,
    true,
    false,
    true,
    false,
    true,
  ]);
});
