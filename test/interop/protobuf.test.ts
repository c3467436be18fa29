import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { extendSchema } from "../../src/cli/infer/extend.ts";
import { protobuf } from "../../src/formats/protobuf/index.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { apiDocuments } from "../cli/awkward.ts";
import { createSample, inferFromTexts, stringifyJson } from "../cli/support.ts";
import { createTypedEncoder } from "../formats/typed-suite.ts";
import { root } from "../support/bundle.ts";
import { protoSources } from "../support/proto-sources.ts";
import { defineCompiledSuite } from "./compiled-suite.ts";
import { INCLUDE } from "./headers.ts";
import { readProtobuf, runProtobufReader } from "./readers/protobuf.ts";
import { createTempDirectory, runTool } from "./tools.ts";

defineCompiledSuite(protobuf, readProtobuf, { seeds: 100 });

test.each(Object.keys(protoSources))("derives a file with the wire and JSON forms of its source: %s", async (name) => {
  const { json, ...source } = protoSources[name];
  const directory = createTempDirectory();
  const schema = loadSchema(source);
  const files = {
    ...source.imports,
    "source.proto": source.proto,
    "derived.proto": protobuf.derived.print(schema),
    "0.bin": await createTypedEncoder(protobuf, source)(JSON.stringify(json)),
  };
  for (const [path, content] of Object.entries(files)) writeFileSync(join(directory, path), content);
  const createFileJob = (file) => ({
    directory,
    schema,
    file: join(directory, file),
    documents: [join(directory, "0.bin")],
  });
  const [[original], [derived]] = runProtobufReader([createFileJob("source.proto"), createFileJob("derived.proto")]);
  expect(derived).toEqual(original);
  expect(derived.json).toEqual(json);
});

test("protoc accepts the schemas that `infer` writes and extends, for any keys", async () => {
  const cwd = createTempDirectory();
  const narrow = apiDocuments.filter((value) => !/\d{16}/.test(stringifyJson(value)));
  const files = [];
  for (const [first, more] of await fc.sample(fc.tuple(narrow, narrow), { seed: 9, numRuns: 200 })) {
    const source = await inferFromTexts([stringifyJson(first)], `p${files.length}.Document`);
    const { proto } = await extendSchema([createSample(stringifyJson({ ...first, more }))], source, [protobuf]);
    files.push(`${files.length}.proto`);
    writeFileSync(join(cwd, files.at(-1)), proto);
  }
  const paths = [".", join(root, "protos"), INCLUDE].map((path) => `-I${path}`);
  expect(() => runTool("protoc", [...paths, "-o", "all.pb", ...files], { cwd })).not.toThrow();
});
