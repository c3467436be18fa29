import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createRandom } from "../../src/demo/workloads.ts";
import { capnp } from "../../src/formats/capnp/index.ts";
import { computeLayout } from "../../src/formats/capnp/layout.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { createProto3Source } from "../formats/typed-suite.ts";
import { defineCompiledSuite, keywordSchema } from "./compiled-suite.ts";
import { INCLUDE } from "./headers.ts";
import { readCapnp, runPycapnp } from "./readers/capnp.ts";
import { createTempDirectory, runTool } from "./tools.ts";

defineCompiledSuite(capnp, readCapnp, { seeds: 100 });

test("generates C++ that compiles for a schema of keywords", () => {
  const cwd = createTempDirectory();
  writeFileSync(join(cwd, "derived.capnp"), capnp.derived.print(loadSchema(keywordSchema)));
  runTool("capnp", ["compile", "-oc++", "derived.capnp"], { cwd });
  expect(() =>
    runTool("c++", ["-std=c++20", "-fsyntax-only", "-I", INCLUDE, "derived.capnp.c++"], { cwd }),
  ).not.toThrow();
});

/** Generates fields of every width, interleaved with the members of three oneofs. */
function generateUnionSchema(seed) {
  const rng = createRandom(seed);
  const fields = Array.from({ length: 1 + rng.int(16) }, (_, index) => ({
    group: rng.pick(["", "", "optional", "a", "a", "b", "c"]),
    text: `${rng.pick(["bool", "bool", "E", "E", "int32", "double", "string"])} f${index} = ${index + 1};`,
  }));
  const parts = [...Map.groupBy(fields, ({ group }) => group)].map(([group, members]) =>
    group.length === 1
      ? `oneof ${group} { ${members.map(({ text }) => text).join(" ")} }`
      : members.map(({ text }) => `${group} ${text}`).join(" "),
  );
  return loadSchema(createProto3Source(`enum E { Z = 0; } message M { ${parts.join(" ")} }`));
}

test("assigns every field and tag the same offset as the compiler", () => {
  const directory = createTempDirectory();
  const jobs = Array.from({ length: 1000 }, (_, seed) => {
    const job = { schema: generateUnionSchema(seed), file: join(directory, `s${seed}.capnp`), documents: [] };
    writeFileSync(job.file, capnp.derived.print(job.schema));
    return job;
  });
  for (const [seed, { layout }] of runPycapnp(jobs).entries()) {
    const { slots, dataWords, pointerCount } = computeLayout(jobs[seed].schema.root);
    const tags = slots.flatMap(({ union }) => (union ? [[union.unsetOrdinal, union.allocator.tagOffset]] : []));
    const offsets = Object.fromEntries([...tags, ...slots.map(({ ordinal, offset }) => [ordinal, offset])]);
    expect({ offsets, dataWords, pointers: pointerCount }, `seed ${seed}`).toEqual(layout);
  }
});
