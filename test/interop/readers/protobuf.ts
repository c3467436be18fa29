import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { canonicalizeValue, parseLeaf } from "../compiled-suite.ts";
import { INCLUDE } from "../headers.ts";
import { runTool } from "../tools.ts";

export function runProtobufReader(jobs) {
  const input = jobs.map(({ directory, file, schema, documents }) => {
    const descriptors = `${file}.pb`;
    runTool("protoc", ["-I", directory, "-I", INCLUDE, "--include_imports", "-o", descriptors, basename(file)]);
    return { descriptors, documents, root: schema.root.fullName };
  });
  const script = fileURLToPath(new URL("../read_protobuf.py", import.meta.url));
  return JSON.parse(runTool("python", [script], { input: JSON.stringify(input) }));
}

export const readProtobuf = (jobs) =>
  runProtobufReader(jobs).map((documents, index) =>
    documents.map(({ value }) => canonicalizeValue(jobs[index].schema.root, value, { convertLeaf: parseLeaf })),
  );
