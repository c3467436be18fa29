// Reads Arrow and Parquet that were written without a schema, and compares them with their JSON.

import assert from "node:assert/strict";
import { zstdDecompressSync } from "node:zlib";
import { tableFromIPC } from "@uwdata/flechette";
import { parquetMetadata, parquetReadObjects } from "hyparquet";
import { compileTranscoders, transcode } from "../../../src/variant/transcode.ts";

const { available } = compileTranscoders(undefined);
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/** `chunks` is JSON text, or an iterable of its bytes. */
export const encodeTable = async (format, chunks, options?) =>
  Buffer.concat(
    await Array.fromAsync(
      transcode(typeof chunks === "string" ? [Buffer.from(chunks)] : chunks, available.get(format), options),
    ),
  );

/** As `JSON.parse`, with a bigint for each integer beyond 2^53. */
export const parseExact = (text) =>
  JSON.parse(text.replace(/^\uFEFF/, ""), (_, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );

export async function readParquet(bytes) {
  const file = new Uint8Array(bytes).buffer;
  const footer = parquetMetadata(file);
  const parsers = { stringFromBytes: (text) => utf8.decode(text), jsonFromBytes: (text) => utf8.decode(text) };
  const rows = await parquetReadObjects({
    file,
    parsers,
    compressors: { ZSTD: (page) => new Uint8Array(zstdDecompressSync(page)) },
  });
  const metadata = new Map(footer.key_value_metadata?.map(({ key, value }) => [key, value]));
  return { rows, metadata, envelope: metadata.get("wireshift:json"), footer };
}

export function readArrow(bytes) {
  const table = tableFromIPC(new Uint8Array(bytes), { useBigInt: true });
  const stream = table.batchMetadata?.at(-1)?.get("wireshift:envelope");
  const envelope = stream && readArrow(Buffer.from(stream, "base64")).rows[0].value;
  return { rows: table.toArray(), metadata: table.schema.metadata, envelope, fields: table.schema.fields };
}

const isContainer = (value) => typeof value === "object" && value !== null;

/**
 * Throws unless a reader's `actual` has every value of the JSON value `expected`, and no other. A map may be a list of
 * pairs, a tuple has numbered columns, an absent key is null, and a value that is no string may be its JSON text.
 */
export function assertSameValue(actual, expected, path = "$") {
  if (typeof actual === "string" && actual !== expected) return assert.deepEqual(parseExact(actual), expected, path);
  if (!isContainer(expected) || !isContainer(actual)) {
    const isSameInteger =
      [actual, expected].some((value) => typeof value === "bigint") &&
      [actual, expected].every((value) => typeof value === "bigint" || Number.isInteger(value)) &&
      BigInt(actual) === BigInt(expected);
    if (!isSameInteger && !Object.is(actual ?? null, expected ?? null))
      assert.fail(`${path}: ${actual} is not ${expected}`);
  } else if (Array.isArray(expected) && "length" in actual) {
    assert.equal(actual.length, expected.length, path);
    for (const [index, item] of expected.entries()) assertSameValue(actual[index], item, `${path}[${index}]`);
  } else {
    const found = new Map(
      Array.isArray(actual)
        ? actual.map((entry) => (Array.isArray(entry) ? entry : [entry.key, entry.value]))
        : Object.entries(actual),
    );
    const members = new Map(
      Array.isArray(expected) ? expected.map((item, index) => [`column_${index + 1}`, item]) : Object.entries(expected),
    );
    for (const key of members.keys()) if (!found.has(key)) assert.fail(`${path} lacks ${key}`);
    for (const [key, value] of found) assertSameValue(value, members.get(key), `${path}.${key}`);
  }
}

/** Throws unless the table's rows are the main list of `json`, and its envelope is the rest. */
export function assertSameDocument({ rows, metadata, envelope }, json, label = "$") {
  const document = parseExact(json);
  const path = JSON.parse(metadata.get("wireshift:path"));
  const findValue = (steps) => steps.reduce((value, step) => value[step], document);
  const column = metadata.get("wireshift:value");
  assertSameValue(column ? rows.map((row) => row[column]) : rows, findValue(path), label);
  if (path.length === 0) return assert.equal(envelope, undefined);
  findValue(path.slice(0, -1))[path.at(-1)] = metadata.has("wireshift:map") ? {} : [];
  assert.deepEqual(parseExact(envelope), document, label);
}
