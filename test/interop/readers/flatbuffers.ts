import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ByteBuffer } from "flatbuffers";
import { canonicalizeValue, findKey } from "../compiled-suite.ts";
import { loadGeneratedCode } from "../generated.ts";
import { runTool } from "../tools.ts";

export function readSchemaNames(file) {
  const text = readFileSync(file, "utf8");
  return {
    root: /^root_type (\w+);/m.exec(text)[1],
    namespace: /^namespace ([\w.]+);/m.exec(text)?.[1].split(".") ?? [],
  };
}

class BomPreservingBuffer extends ByteBuffer {
  // The library's own decoder drops a byte-order mark at the start of a string.
  text_decoder_ = new TextDecoder("utf-8", { ignoreBOM: true });
}

/** Through the accessors: the object API cannot tell absent bytes from empty ones. */
function getMember(table, { name, shape, type }) {
  const accessor = findKey(Object.getPrototypeOf(table), name);
  const unescaped = accessor.replace(/_$/, "");
  if (shape === "single") return table[type.kind === "bytes" ? `${unescaped}Array` : accessor]();
  return Array.from({ length: table[`${unescaped}Length`]() }, (_, index) => table[accessor](index));
}

const splitEntry = (table, { type }) => [table.key(), getMember(table, { name: "value", shape: "single", type })];
const convertLeaf = (type, item, inList) =>
  inList && type.kind === "bytes" ? Uint8Array.from(item.valueArray()) : undefined;

function readJob({ directory, file, schema, documents }) {
  runTool("flatc", ["--ts", "-o", directory, file]);
  const { root } = readSchemaNames(file);
  const module = globSync("**/*.ts", { cwd: directory }).find((path) =>
    readFileSync(join(directory, path), "utf8").includes(`export class ${root} `),
  );
  const Root = loadGeneratedCode(directory, `export * from "./${module}";`)[root];
  return documents.map((document) => {
    const table = Root[`getRootAs${root}`](new BomPreservingBuffer(readFileSync(document)));
    return canonicalizeValue(schema.root, table, { getMember, splitEntry, convertLeaf });
  });
}

export const readFlatbuffers = (jobs) => jobs.map(readJob);
