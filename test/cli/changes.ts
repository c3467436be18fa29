// Schema changes, and the formats whose old readers each one breaks. breaking.test.ts verifies `check --against`
// against this table, and interop/evolution.test.ts verifies the table against each format's own reader.

import { createProto3Source } from "../formats/typed-suite.ts";

export const TYPED_FORMATS = ["protobuf", "avro", "arrow", "bebop", "flatbuffers", "capnp"];
const NUMBERED = ["protobuf", "bebop", "flatbuffers", "capnp"];
const NAMED = ["avro", "arrow"];
const exceptFormats = (...excluded) => TYPED_FORMATS.filter((name) => !excluded.includes(name));

/** The number of an enum value that the older schema lacks. */
export const NEW_VALUE = 77;
const ID = "6efbec5a-6b8c-455b-bed2-8d66be6d6a4b";
const TYPES = "enum E { A = 0; B = 1; } message N { int32 n = 1; }";

/** The changed field lies between others, so that a reader with a wrong offset returns wrong values. */
const createRowSchema = (middle, types = TYPES) =>
  createProto3Source(
    `message M { repeated R rows = 1; } message R { int32 a = 1; ${middle} sint32 y = 3; string z = 4; } ${types}`,
  );
const createRows = (v) => [{ a: 1, ...v, y: -3, z: "z" }];
const retireField = (was) => `reserved 2; option (wireshift.retired) = "2: ${was}";`;

/**
 * `json` is a response under the new schema. An old reader should decode it as it decodes `was` (by default `json`),
 * or as `value` if the old schema cannot express it. In that case `was` only verifies the reader.
 */
const createRowChange = (name, before, after, json, breaks, { was = json, value = undefined, types = TYPES } = {}) => ({
  name,
  before: createRowSchema(before),
  after: createRowSchema(after, types),
  json: createRows(json),
  was: createRows(was),
  value: value && { rows: createRows(value) },
  breaks,
});
const createDocumentChange = (name, before, after, json, breaks, was = json) => ({
  name,
  before: createProto3Source(before),
  after: createProto3Source(after),
  json,
  was,
  breaks,
});
const V = "int32 v = 2;";
const [SEVEN, EMPTY] = [{ v: 7 }, {}];
const PAGE = "message M { repeated N rows = 1; int32 total = 2; } message N { int32 n = 1; }";
const createClosedEnumSchema = (more) => ({
  proto: `syntax = "proto2"; enum E { A = 0; ${more} } message M { repeated E v = 1; }`,
  message: "M",
});

export const changes = [
  createRowChange(
    "fields are added",
    V,
    `${V} int64 w = 5; optional bool x = 6; repeated N u = 7;`,
    { v: 7, w: 9, x: true, u: [{ n: 1 }] },
    [],
    { was: SEVEN },
  ),
  createRowChange("a oneof gains a member", `oneof o { ${V} }`, `oneof o { ${V} double w = 5; }`, { w: 0.5 }, [], {
    was: EMPTY,
  }),
  createRowChange("a nested message gains a field", "N v = 2;", "N v = 2;", { v: { n: 1, m: 2 } }, [], {
    was: { v: { n: 1 } },
    types: "message N { int32 n = 1; int32 m = 2; }",
  }),
  createRowChange("an enum gains a value", "E v = 2;", "E v = 2;", { v: "C" }, [], {
    was: { v: "B" },
    value: { v: NEW_VALUE },
    types: `enum E { A = 0; B = 1; C = ${NEW_VALUE}; }`,
  }),
  createRowChange("the origin's key changes", V, 'int32 v = 2 [json_name = "V"];', { V: 7 }, [], { was: SEVEN }),
  createRowChange(
    "a list is no longer packed",
    `repeated ${V}`,
    "repeated int32 v = 2 [packed = false];",
    { v: [7, 8] },
    [],
  ),

  createRowChange("int32 becomes double", V, "double v = 2;", { v: 6.5 }, TYPED_FORMATS, {
    was: SEVEN,
    value: { v: 6.5 },
  }),
  createRowChange("int32 becomes int64", V, "int64 v = 2;", { v: 2 ** 40 }, TYPED_FORMATS, {
    was: SEVEN,
    value: { v: 2 ** 40 },
  }),
  createRowChange("int64 becomes int32", "int64 v = 2;", V, { v: -7 }, exceptFormats("protobuf", "avro")),
  createRowChange("double becomes float", "double v = 2;", "float v = 2;", { v: 0.5 }, exceptFormats("avro")),
  createRowChange("int32 becomes sint32", V, "sint32 v = 2;", SEVEN, ["protobuf"]),
  createRowChange("a number becomes text", V, "string v = 2;", { v: "7" }, TYPED_FORMATS),
  createRowChange(
    "text becomes a Timestamp",
    "string v = 2;",
    "google.protobuf.Timestamp v = 2;",
    { v: "2024-02-29T10:00:00Z" },
    TYPED_FORMATS,
  ),
  createRowChange("text becomes a UUID", "string v = 2;", "string v = 2 [(wireshift.uuid) = true];", { v: ID }, [
    ...NAMED,
    "bebop",
  ]),
  createRowChange("a value becomes a list", V, `repeated ${V}`, { v: [7, 8] }, TYPED_FORMATS, { was: SEVEN }),
  createRowChange(
    "an optional number becomes a wrapper",
    `optional ${V}`,
    "google.protobuf.Int32Value v = 2;",
    SEVEN,
    NUMBERED,
  ),
  createRowChange(
    "a map's keys become text",
    "map<int32, bool> v = 2;",
    "map<string, bool> v = 2;",
    { v: { 7: true } },
    exceptFormats("avro"),
  ),
  createRowChange("a nested field changes its type", "N v = 2;", "N v = 2;", { v: { n: 6.5 } }, TYPED_FORMATS, {
    was: { v: { n: 7 } },
    value: { v: { n: 6.5 } },
    types: "message N { double n = 1; }",
  }),

  createRowChange("a number becomes optional", V, `optional ${V}`, EMPTY, exceptFormats("bebop"), {
    was: SEVEN,
    value: EMPTY,
  }),
  createRowChange(
    "text becomes optional",
    "string v = 2;",
    "optional string v = 2;",
    EMPTY,
    exceptFormats("bebop", "flatbuffers"),
    {
      was: { v: "v" },
      value: EMPTY,
    },
  ),
  createRowChange("a number is no longer optional", `optional ${V}`, V, { v: 0 }, ["protobuf", "capnp"]),
  createRowChange(
    "a oneof is dissolved",
    `oneof o { ${V} int32 w = 5; }`,
    `optional ${V} optional int32 w = 5;`,
    { v: 7, w: 8 },
    ["protobuf", "capnp"],
    { was: SEVEN, value: { v: 7, w: 8 } },
  ),

  createRowChange("an optional field is retired", `optional ${V}`, retireField("optional int32"), EMPTY, ["arrow"]),
  createRowChange("a list is retired", `repeated ${V}`, retireField("repeated"), EMPTY, ["arrow"]),
  createRowChange("a field that was always there is retired", V, retireField("int32"), EMPTY, exceptFormats("bebop"), {
    was: SEVEN,
    value: EMPTY,
  }),
  createRowChange(
    "text that was always there is retired",
    "string v = 2;",
    retireField("string"),
    EMPTY,
    exceptFormats("bebop", "flatbuffers"),
    { was: { v: "v" }, value: EMPTY },
  ),
  createRowChange("a field is retired as another type", `optional ${V}`, retireField("nothing"), EMPTY, [
    "arrow",
    "capnp",
  ]),
  createRowChange("a field's number is only reserved", `optional ${V}`, "reserved 2;", EMPTY, ["arrow", "capnp"]),
  createRowChange("a field is deleted", `optional ${V}`, "", EMPTY, ["arrow", "bebop", "capnp"]),
  createRowChange(
    "a field's number goes to another",
    `optional ${V}`,
    "optional int32 w = 2;",
    { w: 7 },
    exceptFormats("avro"),
    {
      was: EMPTY,
    },
  ),
  createRowChange("a gap is filled", retireField("nothing"), "int32 w = 2;", { w: 7 }, ["bebop", "capnp"], {
    was: EMPTY,
  }),
  createRowChange(
    "two fields swap numbers",
    `${V} int32 w = 5;`,
    "int32 w = 2; int32 v = 5;",
    { v: 7, w: 8 },
    NUMBERED,
  ),

  createRowChange("a field is renamed", V, 'int32 w = 2 [json_name = "v"];', SEVEN, NAMED),
  createRowChange("a message is renamed", "N v = 2;", "O v = 2;", { v: { n: 1 } }, ["avro"], {
    types: "message O { int32 n = 1; }",
  }),
  createRowChange("an enum value is renumbered", "E v = 2;", "E v = 2;", { v: "B" }, NUMBERED, {
    types: "enum E { A = 0; B = 2; }",
  }),
  createRowChange("an enum value gets a first alias", "E v = 2;", "E v = 2;", { v: "B" }, NAMED, {
    types: "enum E { option allow_alias = true; A = 0; C = 1; B = 1; }",
  }),
  createRowChange("an enum outgrows 16 bits", "E v = 2;", "E v = 2;", { v: "C" }, ["capnp"], {
    was: { v: "B" },
    value: { v: 2 ** 16 },
    types: `enum E { A = 0; B = 1; C = ${2 ** 16}; }`,
  }),
  {
    name: "a closed enum gains a value",
    before: createClosedEnumSchema(""),
    after: createClosedEnumSchema(`C = ${NEW_VALUE};`),
    json: ["C"],
    was: ["A"],
    value: { v: [NEW_VALUE] },
    breaks: ["protobuf"],
  },

  createDocumentChange(
    "an envelope gains a field",
    PAGE,
    PAGE.replace("= 2;", "= 2; string next = 3;"),
    { rows: [{ n: 1 }], total: 1, next: "a" },
    [],
    { rows: [{ n: 1 }], total: 1 },
  ),
  createDocumentChange(
    "a lone list gains an envelope",
    PAGE.replace("int32 total = 2;", ""),
    PAGE,
    { rows: [{ n: 1 }], total: 1 },
    ["avro"],
    { rows: [{ n: 1 }] },
  ),
  createDocumentChange(
    "another list becomes the main one",
    "message M { repeated int32 a = 1; repeated string b = 2; }",
    "message M { repeated int32 a = 1; repeated string b = 2 [(wireshift.main) = true]; }",
    { a: [1], b: ["b"] },
    NAMED,
  ),
];
