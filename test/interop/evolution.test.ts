// Verifies each result of `check --against` by decoding the newer schema's bytes with a reader of the older schema.

import { isDeepStrictEqual } from "node:util";
import { describe, expect, test } from "vitest";
import { decodeArrow } from "../../src/client/from-arrow.ts";
import { formats } from "../../src/formats/registry.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { changes, NEW_VALUE, TYPED_FORMATS } from "../cli/changes.ts";
import { decodeProtobuf } from "../formats/decoders/protobuf.ts";
import { rebuildFromRecords } from "../formats/decoders/rebuild.ts";
import { createTypedEncoder } from "../formats/typed-suite.ts";
import { createJob } from "./compiled-suite.ts";
import { readBebop } from "./readers/bebop.ts";
import { readCapnp } from "./readers/capnp.ts";
import { readFlatbuffers } from "./readers/flatbuffers.ts";
import { readProtobuf } from "./readers/protobuf.ts";
import { decodeWithPython, rebuildFromPyarrow } from "./readers/python.ts";

const findFormat = (name) => formats.find((format) => format.name === name);

const adaptCompiledReader = (read) => async (format, source, writer, text) =>
  read([await createJob(format, { source, writer, texts: [text] })])[0][0];

/** An Arrow stream always decodes, so this asserts the types that code written for the older columns assumes. */
function expectColumns(message, record) {
  for (const { name, shape, type, presence } of message.fields) {
    if (presence && record[name] === null) continue;
    const values = shape === "single" ? [record[name]] : Object.values(record[name]);
    const kind =
      { bool: "boolean", string: "string", enum: "string" }[type.kind] ??
      (type.kind.endsWith("64") ? "bigint" : "number");
    for (const value of values) {
      if (type.kind === "message") expectColumns(type, value);
      else expect(typeof value).toBe(kind);
      if (type.kind === "int32") expect(value).toBe(Math.trunc(value));
    }
  }
}

async function readArrow(format, source, writer, text, was) {
  const bytes = await createTypedEncoder(format, writer)(text);
  const [older, newer] = [await createTypedEncoder(format, source)(was), bytes].map((each) =>
    decodeArrow(new Uint8Array(each)),
  );
  expectColumns(loadSchema(source).root, newer.document());
  for (const name of older.names) {
    const [before, after] = [older, newer].map((table) => table.column(name));
    // Any column with a null is a plain array.
    if (ArrayBuffer.isView(before) && !after.includes(null)) expect(after.constructor).toBe(before.constructor);
  }
  const [table] = decodeWithPython(format, [{ bytes }]);
  const [oldTable] = decodeWithPython(format, [{ bytes: await createTypedEncoder(format, source)(was) }]);
  const getKeyTypes = ({ rows }) => rows.flatMap(({ v }) => (Array.isArray(v?.[0]) ? typeof v[0][0] : []));
  expect(getKeyTypes(table)).toEqual(getKeyTypes(oldTable));
  return rebuildFromPyarrow(source, table);
}

const READERS = {
  protobuf: adaptCompiledReader(readProtobuf),
  bebop: adaptCompiledReader(readBebop),
  flatbuffers: adaptCompiledReader(readFlatbuffers),
  capnp: adaptCompiledReader(readCapnp),
  arrow: readArrow,
  avro: async (format, source, writer, text) =>
    rebuildFromRecords(
      source,
      decodeWithPython(format, [{ bytes: await createTypedEncoder(format, writer)(text), reader: source }])[0],
    ),
};

/** Treats an absent list as empty, and an unknown enum number or name as `NEW_VALUE`. */
function normalizeValue(value) {
  if (Number.isNaN(value) || value === 2 ** 16) return NEW_VALUE;
  if (typeof value !== "object" || value instanceof Map) return value;
  if (Array.isArray(value)) return value.map(normalizeValue);
  const members = Object.entries(value).filter(([, item]) => !Array.isArray(item) || item.length > 0);
  return Object.fromEntries(members.map(([key, item]) => [key, normalizeValue(item)]));
}

describe.each(TYPED_FORMATS)("an older %s reader", (name) => {
  test.each(changes)("when $name", async ({ before, after, json, was, value, breaks }) => {
    const read = (writer, document) =>
      READERS[name](findFormat(name), before, writer, JSON.stringify(document), JSON.stringify(was)).then(
        normalizeValue,
      );
    const oldValue = normalizeValue(
      decodeProtobuf(await createTypedEncoder(findFormat("protobuf"), before)(JSON.stringify(was)), before),
    );
    const expected = value ? normalizeValue(value) : oldValue;
    if (!breaks.includes(name)) return expect(await read(after, json)).toStrictEqual(expected);
    // Control: a reader that always fails would otherwise confirm every breaking change.
    expect(await read(before, was)).toStrictEqual(oldValue);
    await createTypedEncoder(findFormat("protobuf"), after)(JSON.stringify(json));
    const actual = await read(after, json).catch((error) => error);
    expect(isDeepStrictEqual(actual, expected)).toBe(false);
  });
});
