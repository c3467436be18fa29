import { expect, test, vi } from "vitest";
import { memoize } from "../../src/runtime/memo.ts";

test.each([
  ["a text that comes again", ["a", "a"], 1],
  ["a text after 199 others", ["a", ...Array(199).keys(), "a"], 200],
  ["a text after 200 others", ["a", ...Array(200).keys(), "a"], 202],
  ["a text of 4,096 characters", Array(2).fill("a".repeat(4096)), 1],
  ["a longer text", Array(2).fill("a".repeat(4097)), 2],
])("parses are counted for %s", (_, items, parses) => {
  const texts = items.map(String);
  const parse = vi.fn((text) => [text.length]);
  expect(texts.map(memoize(parse))).toEqual(texts.map((text) => [text.length]));
  expect(parse).toHaveBeenCalledTimes(parses);
});
