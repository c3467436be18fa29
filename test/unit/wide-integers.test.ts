import * as fc from "fast-check";
import { expect, test } from "vitest";
import { BatchParser } from "../../src/json/batch.ts";

const WIDE = "12345678901234567890";
const integers = fc.constantFrom(WIDE, `-${WIDE}`, "9007199254740993", "9007199254740991", "9".repeat(308));
const longFloats = fc.constantFrom(`${WIDE}.5`, `0.${WIDE}`, `${WIDE}e-3`, `1e-${WIDE}`);
const strings = fc
  .array(fc.constantFrom("a", "\\\\", '\\"', "\\n", `:${WIDE},`, `,${WIDE}]`, ` -${WIDE} }`, ","), { maxLength: 4 })
  .map((parts) => `"${parts.join("")}"`);
const scalars = fc.oneof(integers, longFloats, strings);
const spaces = fc.constantFrom("", "", " ", "\r\n\t");
const members = fc.oneof(
  fc.tuple(spaces, scalars, spaces).map((parts) => parts.join("")),
  fc.tuple(strings, spaces, scalars, spaces).map(([key, before, value, after]) => `{${key}:${before}${value}${after}}`),
);
const arrays = fc.array(members, { maxLength: 6 }).map((items) => `[${items}]`);

const reviveWideInteger = (_, value, { source = "" }) =>
  /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value;

function getOutcome(parse) {
  try {
    return parse();
  } catch (error) {
    return error.name;
  }
}

function expectReviverResult(text) {
  const parser = new BatchParser();
  parser.parse(`[${WIDE}]`, 0); // later batches are quoted before parsing, malformed ones too
  expect(getOutcome(() => parser.parse(text, 0).members)).toEqual(
    getOutcome(() => JSON.parse(text, reviveWideInteger)),
  );
}

test("reads wide integers as a reviver does, and does not change digits in strings", async () => {
  await fc.assert(fc.property(arrays, expectReviverResult), { seed: 1, numRuns: 3000 });
});

test("quoting never changes whether an array is valid", async () => {
  const fragments = fc.constantFrom("", '"', "\\", "a", ":", ",", "0", "{", "}");
  const corruptedArrays = fc.tuple(arrays, fc.nat(), fc.nat(1), fragments).map(([text, position, removed, added]) => {
    const inner = text.slice(1, -1);
    const offset = position % (inner.length + 1);
    return `[${inner.slice(0, offset)}${added}${inner.slice(offset + removed)}]`;
  });
  const examples = [[`[{${WIDE}:1}]`], [`[0${WIDE}]`], [`[a",${WIDE},"]`]];
  await fc.assert(fc.property(corruptedArrays, expectReviverResult), { seed: 2, numRuns: 6000, examples });
});
