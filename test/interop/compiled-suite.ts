// Tests for formats with a schema compiler: it accepts the derived schema, and its generated reader decodes every value.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { protobuf } from "../../src/formats/protobuf/index.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { decodeProtobuf } from "../formats/decoders/protobuf.ts";
import { createProto3Source, createTypedEncoder } from "../formats/typed-suite.ts";
import { createRandomSchema } from "../support/random-schema.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { createTempDirectory } from "./tools.ts";

/** Derived names differ from the .proto's in case, in underscores, and by an X at the end of a reserved one. */
const normalizeName = (name) => name.toLowerCase().replaceAll("_", "");
export const findKey = (object, name) =>
  ["xx", "x", ""]
    .map((end) => Object.getOwnPropertyNames(object).find((key) => normalizeName(key) === normalizeName(name) + end))
    .find(Boolean);

/**
 * Converts a reference reader's output to the form of support/random-schema.ts. `getMember(object, field)` reads a
 * field, and `splitEntry(object, field)` splits a map entry. `convertLeaf(type, value, inList)` converts a value that
 * has a format-specific representation, or returns undefined.
 */
export function canonicalizeValue(
  root,
  object,
  {
    getMember = (from, { name }) => from[findKey(from, name)],
    splitEntry = ({ key, value }) => [key, value],
    convertLeaf,
  },
) {
  const convert = (type, value, inList = false) => {
    const converted = convertLeaf(type, value, inList);
    if (converted !== undefined) return converted;
    if (type.kind !== "message") return type.kind === "bytes" ? Uint8Array.from(value) : value;
    const present = type.fields
      .map((field) => [field, getMember(value, field)])
      .filter(([, fieldValue]) => fieldValue != null);
    return Object.fromEntries(present.map(([field, fieldValue]) => [field.name, convertField(field, fieldValue)]));
  };
  const convertField = (field, fieldValue) => {
    const { shape, type, key } = field;
    if (shape === "single") return convert(type, fieldValue);
    if (shape === "list") return Array.from(fieldValue, (item) => convert(type, item, true));
    const entries = fieldValue instanceof Map ? [...fieldValue] : fieldValue.map((each) => splitEntry(each, field));
    return new Map(entries.map(([name, item]) => [String(convert({ kind: key }, name)), convert(type, item)]));
  };
  return convert(root, object);
}

/** For the Python readers, which print every number as text, and bytes as base64. */
export function parseLeaf({ kind }, value) {
  if (kind === "bytes") return Uint8Array.from(Buffer.from(value, "base64"));
  if (kind.endsWith("64")) return BigInt(value);
  return ["message", "string", "bool"].includes(kind) ? undefined : Number(value);
}

const keywords =
  `class default namespace import const null true new self from in int string map array date guid which unset
  reader builder encode decode pack unpack bb init to_string mut service stream union group struct enum table message
  interface using annotation void file_identifier attribute rpc_service constructor m`.split(/\s+/);
const typeNames =
  "Text Data List Date Map Object Array String Error Builder Reader Table Unused Bytes True class".split(" ");
const declareEach = (names, declare) => names.map((name, index) => declare(name, index + 1)).join(" ");

const reserveUpTo = (last) =>
  `reserved ${keywords.length + 1} to ${last}; option (wireshift.retired) = "${keywords.length + 1} to ${last}: nothing";`;

/** Names that are keywords, built-in types, or members of generated code. */
export const keywordSchema = {
  message: "M",
  proto: `syntax = "proto3"; package my.namespace.class;
    enum Word { NULL = 0; None = 1; EOF = 2; MAX = 3; delete = 4; struct = 5; _9 = 6; }
    message M {
      ${declareEach(keywords, (name, number) => `optional int32 ${name} = ${number};`)} ${reserveUpTo(59)}
      Lists lists = 60; Choices choices = 61; Types types = 62; Word word = 63;
    }
    message Lists { ${declareEach(keywords, (name, number) => `repeated bytes ${name} = ${number};`)} int32 map_length = 70; ${reserveUpTo(69)} }
    message Choices { oneof choices { ${declareEach(keywords, (name, number) => `string ${name} = ${number};`)} } }
    message Types { ${declareEach(typeNames, (name, number) => `${name} t${number} = ${number};`)} }
    ${declareEach(typeNames, (name) => `message ${name} { map<string, bytes> v = 1; }`)}`,
};

/**
 * A job has its own `directory`, with the schema derived from `source` as `file`, the encoded `texts` as `documents`,
 * and the model as `schema`. `writer` is the schema that encodes the documents, if it differs from `source`.
 */
export async function createJob(format, { source, writer = source, texts }) {
  const directory = createTempDirectory();
  const schema = loadSchema(source);
  const file = join(directory, `derived.${format.derived.extension}`);
  writeFileSync(file, format.derived.print(schema));
  const documents = texts.map((_, index) => join(directory, `${index}.bin`));
  for (const [index, text] of texts.entries())
    writeFileSync(documents[index], await createTypedEncoder(format, writer)(text));
  return { directory, file, schema, documents };
}

/** `read(jobs)` returns the values of each job's documents, decoded by a reader generated from its derived schema. */
export function defineCompiledSuite(format, read, { seeds }) {
  /** `cases` are `{ source, texts }`. */
  const readBack = async (cases) => read(await Promise.all(cases.map((each) => createJob(format, each))));

  async function expectAsProtobuf(source, text) {
    const [[value]] = await readBack([{ source, texts: [text] }]);
    expect(value).toEqual(decodeProtobuf(await createTypedEncoder(protobuf, source)(text), source));
  }

  test.each(Object.keys(schemas))("round-trips the %s workload", (name) =>
    expectAsProtobuf(schemas[name], createPayload(name, name === "products" ? 300 : 10_000)),
  );

  test("round-trips generated schemas and data", async () => {
    const cases = Array.from({ length: seeds }, (_, index) => {
      const { source, document } = createRandomSchema(1000 + index, { recursive: index % 3 === 0 });
      const documents = Array.from({ length: 4 }, document);
      return { source, texts: documents.map(({ text }) => text), values: documents.map(({ value }) => value) };
    });
    const results = await readBack(cases);
    for (const [index, { values }] of cases.entries()) expect(results[index], `seed ${1000 + index}`).toEqual(values);
  });

  test("accepts names that are reserved in the schema language or in generated code", () => {
    const document = {
      ...Object.fromEntries(keywords.map((name, index) => [name, index])),
      lists: { ...Object.fromEntries(keywords.map((name) => [name, [btoa(name)]])), map_length: 5 },
      choices: { null: "x" },
      types: Object.fromEntries(typeNames.map((name, index) => [`t${index + 1}`, { v: { [name]: "AA==" } }])),
      word: "None",
    };
    return expectAsProtobuf(keywordSchema, JSON.stringify(document));
  });

  test("accepts proto2's required fields, and its enums with aliases and no zero", () => {
    const proto = `syntax = "proto2"; enum E { option allow_alias = true; B = 5; A = 2; C = 2; }
      message M { required E a = 1; optional E b = 2; repeated E c = 3; required N n = 4; } message N {}`;
    return expectAsProtobuf({ proto, message: "M" }, '{"a":"A","b":"B","c":["C"],"n":{}}');
  });

  test("round-trips a main map", () => {
    const source = createProto3Source(
      "message M { map<int32, N> v = 1 [(wireshift.main) = true]; } message N { string s = 1; }",
    );
    const v = Object.fromEntries(Array.from({ length: 9000 }, (_, key) => [key, { s: `é${key}` }]));
    return expectAsProtobuf(source, JSON.stringify({ v }));
  });

  test("round-trips free-form values", () =>
    expectAsProtobuf(
      createProto3Source("message M { google.protobuf.Struct v = 1; }"),
      '{"v":{"k":[null,1.5,{"a":"b"},true]}}',
    ));
}
