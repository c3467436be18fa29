import * as fc from "fast-check";
import { expect, test } from "vitest";
import { checkDrift } from "../../src/cli/check/drift.ts";
import { findFirstMismatch } from "../../src/cli/check/dry-run.ts";
import { MAX_GROUPS } from "../../src/cli/check/mismatch-counter.ts";
import { SchemaValidator } from "../../src/cli/check/validator.ts";
import { parseSample } from "../../src/cli/sample.ts";
import { MAX_ENVELOPE_BYTES } from "../../src/formats/arrow/index.ts";
import { formats } from "../../src/formats/registry.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { compileTranscoders } from "../../src/variant/transcode.ts";
import { createProto3Source } from "../formats/typed-suite.ts";
import { createRandomSchema } from "../support/random-schema.ts";
import { createSample } from "./support.ts";

const typed = formats.filter(({ kind }) => kind === "typed");
const findDrift = async (source, value) =>
  (await checkDrift([createSample(JSON.stringify(value))], loadSchema(source))).filter(({ count }) => count);

test("all drift is listed, grouped by path, with counts and the first path", async () => {
  const source = createProto3Source(`message M { repeated R rows = 1; map<int32, R> by_id = 2; string next = 3; }
    message R { int32 price = 1; repeated string tags = 2; }`);
  const rows = Array.from({ length: 9000 }, (_, n) => ({
    price: n % 3 ? n : 6.5,
    tags: n > 8000 ? ["a", 1, 2] : [],
    note: "",
  }));
  const findings = await findDrift(source, { rows, byId: { 7: {}, x: { price: null }, 9: {} }, next: null });
  expect(
    findings.map(({ check, count, mismatch }) => [check, count, mismatch.path, mismatch.found.split(" (")[0]]),
  ).toEqual([
    ["$.rows[*].price", 3000, "$.rows[0].price", "a floating-point number"],
    ["$.rows[*].note", 9000, "$.rows[0].note", "an unknown key"],
    ["$.rows[*].tags[*]", 1998, "$.rows[8001].tags[1]", "an integer"],
    ["$.byId[*].price", 2, '$.byId["7"].price', "nothing"],
    ["$.byId[*]", 1, "$.byId.x", "other text"],
    ["$.byId[*].price", 1, "$.byId.x.price", "null"],
    ["$.next", 1, "$.next", "null"],
  ]);
});

test("the report has at most MAX_GROUPS groups", async () => {
  const value = Object.fromEntries(Array.from({ length: MAX_GROUPS + 50 }, (_, n) => [`k${n}`, n]));
  const findings = await findDrift(createProto3Source("message M {}"), value);
  expect([findings.length, findings.at(-1).count]).toEqual([MAX_GROUPS + 1, 50]);
});

test.each([
  ["string v = 1 [(wireshift.uuid) = true]", "17"],
  ["google.protobuf.Timestamp v = 1", "2024-02-29T10:00:00.0000001Z"],
  ["google.protobuf.Timestamp v = 1", "2024-02-29T10:00:00.000000001Z"],
  ["google.protobuf.Duration v = 1", "99999999999s"],
  ["E v = 1", 5],
  ["E v = 1", -5],
])("in `%s`, %j is counted for just the formats whose encoders reject it", async (field, value) => {
  const source = createProto3Source(`message M { repeated ${field}; } enum E { A = 0; }`);
  const rejectingFormats = [];
  for (const [name, transcoder] of compileTranscoders(loadSchema(source), {}, typed).available)
    if (await findFirstMismatch(createSample(JSON.stringify([value])), transcoder)) rejectingFormats.push(name);
  const findings = await findDrift(source, [value, value]);
  expect(findings.flatMap(({ formats }) => formats).sort()).toEqual(rejectingFormats.sort());
  expect(new Set(findings.map(({ count }) => count))).toEqual(new Set([2]));
});

test("a size limit fails only the format that has it, with its remedy", async () => {
  const source = createProto3Source("message M { repeated bool rows = 1; string note = 2; }");
  const sample = createSample(JSON.stringify({ rows: [true], note: "x".repeat(MAX_ENVELOPE_BYTES) }));
  const findings = await checkDrift([sample], loadSchema(source));
  expect(findings.filter(({ status }) => status !== "ok")).toMatchObject([
    { check: "arrow", detail: expect.stringContaining("another format") },
    { check: "parquet", detail: expect.stringContaining("another format") },
  ]);
});

test("the content of an Any is validated as protobuf", async () => {
  const source = createProto3Source(
    "message M { repeated google.protobuf.Any v = 1; } message N { E e = 1; } enum E { A = 0; }",
  );
  const findings = await findDrift(
    source,
    [5, "B"].map((e) => ({ "@type": "x/N", e })),
  );
  expect(findings).toMatchObject([{ check: "$[*].e", count: 1, mismatch: { path: "$[1].e" } }]);
});

/** Replaces or removes the value at preorder index `skip.count`, or adds a sibling. */
function mutateJson(json, skip, change) {
  if (typeof json !== "object" || json === null) return;
  for (const key of Object.keys(json)) {
    if (skip.count-- !== 0) mutateJson(json[key], skip, change);
    else if (change === "remove") delete json[key];
    else json[change === "add" ? (json.length ?? "added") : key] = change;
  }
}

test("it finds a mismatch exactly when the pipeline does, for any batch size", async () => {
  let mismatchCount = 0;
  const change = fc.constantFrom("remove", "add", null, 0.5, "text", true, [], {}, [null]);
  const rules = fc.constantFrom({}, { nulls: "default" }, { unknownFields: "drop" });
  const property = fc.asyncProperty(fc.nat(500), fc.nat(12), change, rules, async (seed, count, change, rules) => {
    const { source, document } = createRandomSchema(seed + 1, { recursive: seed % 3 === 0 });
    const schema = loadSchema({ ...source, ...rules });
    const json = JSON.parse(document().text, (_, value, { source }) =>
      typeof value === "number" ? JSON.rawJSON(source) : value,
    );
    try {
      mutateJson(json, { count }, change);
    } catch {
      // A JSON.rawJSON object is frozen.
    }
    const sample = createSample(JSON.stringify(json));
    const first = await findFirstMismatch(
      sample,
      compileTranscoders(schema, rules, typed.slice(0, 1)).available.get("protobuf"),
    );
    const collectMismatches = async (batchBytes?) => {
      const validator = new SchemaValidator(schema, []);
      await parseSample(sample, validator.createSink(), batchBytes);
      return [...validator.counter.groups.values()].map(({ first }) => first);
    };
    const groups = await collectMismatches();
    if (first) mismatchCount++;
    expect(groups).toEqual(first ? expect.arrayContaining([first.mismatch]) : []);
    expect(await collectMismatches(20)).toEqual(expect.arrayContaining(groups));
  });
  await fc.assert(property, { seed: 3, numRuns: Number(process.env.RUNS ?? 150) });
  expect(mismatchCount).toBeGreaterThan(30);
});
