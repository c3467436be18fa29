import { expect, test } from "vitest";
import { findBreakingChanges } from "../../src/cli/check/breaking.ts";
import { printProto } from "../../src/formats/protobuf/print.ts";
import { formats } from "../../src/formats/registry.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { createProto3Source } from "../formats/typed-suite.ts";
import { createRandomSchema } from "../support/random-schema.ts";
import { changes, TYPED_FORMATS } from "./changes.ts";

const compareSchemas = (before, after) => findBreakingChanges(loadSchema(before), loadSchema(after), formats);
const filterChecks = (findings, expected) =>
  findings.filter(({ status }) => status === expected).map(({ check }) => check);

/** Parquet has Arrow's rules. */
const withParquet = (names) => names.flatMap((name) => (name === "arrow" ? [name, "parquet"] : name));

test.each(changes)("$name: it breaks $breaks", ({ before, after, breaks }) => {
  const findings = compareSchemas(before, after);
  expect(new Set(findings.flatMap((finding) => finding.formats ?? []))).toEqual(new Set(withParquet(breaks)));
  expect(filterChecks(findings, "ok")).toEqual(withParquet(TYPED_FORMATS.filter((name) => !breaks.includes(name))));
});

test("a schema breaks no client of its own published form", () => {
  for (let seed = 1; seed <= 20; seed++) {
    const { source } = createRandomSchema(seed, { recursive: seed % 3 === 0 });
    const findings = compareSchemas({ ...source, proto: printProto(loadSchema(source)) }, source);
    expect(
      findings.filter(({ status }) => status !== "ok"),
      `seed ${seed}`,
    ).toEqual([]);
  }
});

test("the suggested lines for a removed field keep every numbered format compatible", () => {
  const createSchema = (middle) => createProto3Source(`message M { bool a = 1; ${middle} double c = 3; }`);
  const before = createSchema("optional int64 b = 2;");
  const lines = /reserved .*/.exec(
    compareSchemas(before, createSchema("")).find(({ status }) => status === "warn").detail,
  )[0];
  expect(compareSchemas(before, createSchema(lines)).filter(({ status }) => status !== "ok")).toMatchObject([
    { check: "M.b", formats: ["arrow", "parquet"] },
  ]);
});

test("reusing a reserved number gets a warning", () => {
  const findings = compareSchemas(
    createProto3Source("message M { bool a = 1; reserved 2; }"),
    createProto3Source("message M { bool a = 1; bool b = 2; }"),
  );
  expect(filterChecks(findings, "warn")).toEqual(["M.b"]);
});

test("a message used only inside an Any is compared too", () => {
  const createSchema = (type) =>
    createProto3Source(`message M { google.protobuf.Any a = 1; } message Held { ${type} v = 1; }`);
  expect(compareSchemas(createSchema("int32"), createSchema("sint32"))).toMatchObject([
    { check: "Held.v", formats: withParquet(TYPED_FORMATS) },
  ]);
});
