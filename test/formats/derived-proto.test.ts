import { expect, test } from "vitest";
import { protobuf } from "../../src/formats/protobuf/index.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { protoSources } from "../support/proto-sources.ts";
import { createRandomSchema } from "../support/random-schema.ts";
import { schemas } from "../support/workloads.ts";
import { createProto3Source, createTypedEncoder } from "./typed-suite.ts";

const deriveSource = (source) => ({
  proto: protobuf.derived.print(loadSchema(source)),
  message: loadSchema(source).root.fullName,
});

test.each(Object.keys(protoSources))("is self-contained and encodes the same bytes as its source: %s", async (name) => {
  const { json, ...source } = protoSources[name];
  const [derived, original] = [deriveSource(source), source].map((candidate) =>
    createTypedEncoder(protobuf, candidate)(JSON.stringify(json)),
  );
  expect(await derived).toEqual(await original);
});

test("has the same fingerprint as a generated source, Wireshift's options included", () => {
  for (let seed = 1; seed <= 100; seed++) {
    const { source } = createRandomSchema(seed, { recursive: true });
    expect(loadSchema(deriveSource(source)).fingerprint, `seed ${seed}`).toBe(loadSchema(source).fingerprint);
  }
});

test("omits the source's comments and the import of Wireshift's options", () => {
  expect(deriveSource(schemas.geo).proto).not.toMatch(/wireshift\/options|origin sends/);
});

test("keeps a key that looks like a hidden option as text", () => {
  const source = createProto3Source('message M { string a = 1 [json_name = "/*!x*/", (wireshift.uuid) = true]; }');
  expect(loadSchema(deriveSource(source)).root.fields).toMatchObject([{ jsonName: "/*!x*/", uuid: true }]);
});

test.each([
  ["proto3", 'syntax = "proto3";'],
  ["proto2", 'syntax = "proto2";'],
  ["editions", 'edition = "2023";'],
])("preserves the syntax of a %s source", (name, line) => {
  expect(deriveSource(protoSources[name]).proto).toContain(line);
});
