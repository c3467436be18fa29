import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { avro } from "../../../src/formats/avro/index.ts";
import { loadSchema } from "../../../src/schema/load.ts";
import { rebuildFromTable } from "../../formats/decoders/rebuild.ts";
import { createTempDirectory, runTool } from "../tools.ts";

const parseInteger = (text) => (Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text));
const decodeHex = (text) => Buffer.from(text.replaceAll("-", ""), "hex");

/** Converters for the script's tags: for schemaless formats, and for decoders/rebuild.ts. */
const PLAIN = { $object: Object.fromEntries, $integer: parseInteger };
const TYPED = { $object: Object.fromEntries, $integer: BigInt, $micros: BigInt, $uuid: decodeHex, $bytes: decodeHex };

/** Each file is `{ bytes }`. For Avro it may also have `reader`, the source of the reader's schema. */
export function decodeWithPython(format, files) {
  const directory = createTempDirectory();
  const paths = files.map(({ bytes, reader }, index) => {
    const path = join(directory, String(index));
    writeFileSync(path, bytes);
    if (reader) writeFileSync(`${path}.avsc`, avro.derived.print(loadSchema(reader)));
    return path;
  });
  const tags = format.kind === "plain" ? PLAIN : TYPED;
  const output = runTool("python", [join(import.meta.dirname, "../read_formats.py"), format.name, ...paths]);
  return JSON.parse(output, (_, value) => {
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    const [[tag, content]] = Object.entries(value);
    return tags[tag](content);
  });
}

export const rebuildFromPyarrow = (source, table) =>
  rebuildFromTable(source, { ...table, metadata: new Map(table.metadata) });
