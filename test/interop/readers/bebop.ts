import { readFileSync } from "node:fs";
import { canonicalizeValue } from "../compiled-suite.ts";
import { loadGeneratedCode } from "../generated.ts";
import { runTool } from "../tools.ts";

function convertLeaf(_, value) {
  if (!(value instanceof Date)) return undefined;
  const seconds = Math.floor(value / 1000);
  return { seconds: BigInt(seconds), nanos: (value - seconds * 1000) * 1e6 };
}

function readJob({ directory, file, schema, documents }) {
  runTool("bebopc", ["--include", "derived.bop", "build", "--generator", "ts:derived.ts"], { cwd: directory });
  const root = /A response is one (\w+)/.exec(readFileSync(file, "utf8"))[1];
  const { decode } = loadGeneratedCode(directory, 'export * from "./derived.ts";')[root];
  return documents.map((path) => canonicalizeValue(schema.root, decode(readFileSync(path)), { convertLeaf }));
}

export const readBebop = (jobs) => jobs.map(readJob);
