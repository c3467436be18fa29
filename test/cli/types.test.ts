import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { inferType } from "../../src/cli/infer/infer.ts";
import { printJsonTypes, printSchemaTypes } from "../../src/cli/types/types.ts";
import { arrow } from "../../src/client/arrow.ts";
import { decode } from "../../src/client/index.ts";
import { protobuf } from "../../src/client/protobuf.ts";
import { formats } from "../../src/formats/registry.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { createProto3Source } from "../formats/typed-suite.ts";
import { root } from "../support/bundle.ts";
import { documents } from "../support/random-json.ts";
import { createRandomSchema } from "../support/random-schema.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { apiDocuments } from "./awkward.ts";
import { createSample, encodeText, runCli, stringifyJson } from "./support.ts";
import { getTypeErrors, printTypeAssertion, printTypeRejection } from "./typescript.ts";

const generateTypes = async (...texts) => printJsonTypes((await inferType(texts.map(createSample))).node, "samples");

async function encodeAndDecode(text, name, decoder?, source = createProto3Source("message M {}")) {
  const headers = { "content-type": formats.find((format) => format.name === name).mediaTypes[0] };
  return (await decode(new Response(await encodeText(text, source, name), { headers }), decoder)).data;
}

test("prints the types of the samples", async () => {
  const rows = [
    { id: 9007199254740993n, at: { x: 1, y: 2 }, tags: [], "first name": "a", pair: ["a", 1] },
    { id: 2, at: null, to: { x: 3, y: 4.5 }, tags: [], "first name": 7, pair: ["b", 2] },
  ];
  const { stdout } = await runCli(["types", "-", "-m", "Page"], {
    input: stringifyJson({ rows, byId: { 17: [true, null] } }),
  });
  expect(stdout).toBe(`// Written by \`wireshift types\` from samples.
// const { data } = await load<Page>(url);

export interface Page {
  rows: Row[];
  byId: { [key: string]: (boolean | null)[] };
}

export interface Row {
  id: number | bigint;
  at: At | null;
  tags: unknown[];
  "first name": number | string;
  pair: Pair;
  to?: At;
}

export interface At {
  x: number;
  y: number;
}

export type Pair = [string, number];
`);
});

test("the result of load(url) satisfies the types of its samples, for any keys", async () => {
  const keys = [
    'a": string; } export const b = 1; //',
    "*/",
    "\u2028",
    "Data",
    "__proto__",
    "constructor",
    "new",
    "Array",
    "\u202e",
  ];
  const texts = [
    // Under a key of Object.prototype, tsc does not accept an array literal as a tuple.
    ...(await fc.sample(apiDocuments, { seed: 5, numRuns: 60 })).map((value) =>
      stringifyJson(value).replace(/"(constructor|toString)"/g, '"$1_"'),
    ),
    ...(await fc.sample(documents, { seed: 5, numRuns: 60 })).map(({ text }) => text),
    ...Object.keys(schemas).map((name) => createPayload(name, 10).toString()),
    stringifyJson([Object.fromEntries(keys.map((key, index) => [key, { [key]: index }])), {}]),
  ];
  const modules = [];
  for (const text of texts)
    modules.push((await generateTypes(text)) + printTypeAssertion("Data", await encodeAndDecode(text, "columns")));
  const rejections = [{ a: "1" }, {}, { a: null }, { a: 1n }, { a: 1, b: 1 }].map((value) =>
    printTypeRejection("Data", value),
  );
  expect(getTypeErrors([...modules, (await generateTypes('{"a":1}')) + rejections.join("")])).toBe("");
});

test("the results of protobuf() and arrow() satisfy the types of their schema", async () => {
  const special = createProto3Source(`enum E { A = 0; } message M { map<int64, R> v = 1 [(wireshift.main) = true]; }
    message R { E e = 1; google.protobuf.Struct s = 2; google.protobuf.ListValue l = 3; google.protobuf.Value v = 4;
      google.protobuf.FieldMask f = 5; google.protobuf.Any a = 6; repeated google.protobuf.UInt64Value w = 7; }`);
  const cases = [
    ...Array.from({ length: 30 }, (_, seed) => createRandomSchema(seed + 1, { recursive: false })).map(
      ({ source, document }) => [source, document().text],
    ),
    ...Object.entries(schemas).map(([name, source]) => [source, createPayload(name, 10)]),
    [special, '{"v":{"1":{"e":7,"s":{"a":1},"l":[null],"v":"a","f":"a","a":{"@type":"x/M"},"w":[1]},"2":{"e":"A"}}}'],
    [createProto3Source("message M { repeated bytes v = 1; }"), '["AA=="]'],
  ];
  const modules = [];
  for (const [source, text] of cases) {
    const types = printSchemaTypes(loadSchema(source));
    const [, row, rootType] = /arrow<(\w+), (\w+)>/.exec(types);
    const table = await encodeAndDecode(text, "arrow", arrow(source), source);
    const values = [
      await encodeAndDecode(text, "protobuf", protobuf(source), source),
      await encodeAndDecode(text, "json", protobuf(source), source),
      table.document(),
    ];
    const columns = table.names.map((name) =>
      printTypeAssertion(`ReturnType<typeof table.column<${JSON.stringify(name)}>>`, table.column(name)),
    );
    const declared = `declare const table: import(${JSON.stringify(join(root, "src/client/table.ts"))}).Table<${row}, ${rootType}>;\n`;
    // A fallback leaves an Any as the origin wrote it.
    const rootAssertions = values
      .filter((_, index) => source !== special || index !== 1)
      .map((value) => printTypeAssertion(rootType, value));
    modules.push(
      [types, declared, ...rootAssertions, printTypeAssertion(`${row}[]`, table.rows()), ...columns].join(""),
    );
  }
  const small = printSchemaTypes(
    loadSchema(createProto3Source("enum E { A = 0; } message M { int64 a = 1; E e = 2; }")),
  );
  const rejections = [
    { a: 1, e: "A" },
    { a: null, e: "A" },
    { a: 1n, e: "B" },
  ].map((value) => printTypeRejection("M", value));
  expect(getTypeErrors([...modules, small + rejections.join("")])).toBe("");
});
