// Seeded schemas, each with JSON documents and the values that a reader must get back. Nothing here uses src/schema.
//
// Those values have one form for all formats: a message is an object by field name without its absent fields, a 64-bit
// integer is a bigint, an enum its number, bytes a Uint8Array, a map a Map with string keys, a UUID its text, and a
// well-known type the message that it is (a Timestamp is `{ seconds: bigint, nanos }`).

import { createRandom } from "../../src/demo/workloads.ts";

/** JSON text that `JSON.stringify` leaves as it is. */
const createRawJson = (text) => JSON.rawJSON(String(text));

export const TEXTS = [
  "",
  "a",
  'q"uo\\te',
  "[{,:}]",
  '"],["',
  "é",
  "餐饮",
  "😀",
  "\uFEFFx",
  "\u0000\n",
  "x".repeat(200),
  "ß".repeat(70),
];
const DOUBLES = [0, 1, -1, 0.1, -0, 1e21, 5e-324, Number.MAX_VALUE, -73.9712345, 2 ** 53];

const createIntegerGenerator = (bits, signed) => (r) => {
  const [min, max] = signed ? [-(2n ** BigInt(bits - 1)), 2n ** BigInt(bits - 1) - 1n] : [0n, 2n ** BigInt(bits) - 1n];
  const wide = bits === 64 ? [2n ** 53n + 1n, 2n ** 53n - 1n, 2n ** 40n, signed ? -(2n ** 53n) - 1n : 2n ** 63n] : [];
  const value = r.pick([min, max, 0n, 1n, 127n, 128n, signed ? -1n : 2n, BigInt(r.int(1e6)), ...wide]);
  return { json: r.unit() < 0.2 ? String(value) : createRawJson(value), value: bits === 64 ? value : Number(value) };
};
const createIdentityGenerator = (generate) => (r) => {
  const value = generate(r);
  return { json: Object.is(value, -0) ? createRawJson("-0.0") : value, value };
};

export const SCALARS = {
  int32: createIntegerGenerator(32, true),
  sint32: createIntegerGenerator(32, true),
  sfixed32: createIntegerGenerator(32, true),
  uint32: createIntegerGenerator(32, false),
  fixed32: createIntegerGenerator(32, false),
  int64: createIntegerGenerator(64, true),
  sint64: createIntegerGenerator(64, true),
  sfixed64: createIntegerGenerator(64, true),
  uint64: createIntegerGenerator(64, false),
  fixed64: createIntegerGenerator(64, false),
  double: createIdentityGenerator((r) => r.pick([...DOUBLES, r.unit()])),
  float: (r) => {
    const json = r.pick([0, 0.1, -2.5, 3.4028235e38, r.unit()]);
    return { json, value: Math.fround(json) };
  },
  bool: createIdentityGenerator((r) => r.unit() < 0.5),
  string: createIdentityGenerator((r) => r.pick(TEXTS)),
  bytes: (r) => {
    const value = Uint8Array.from({ length: r.pick([0, 1, 2, 3, 40]) }, () => r.int(256));
    return { json: Buffer.from(value).toString(r.pick(["base64", "base64url"])), value };
  },
};

const LEAVES = {
  ...SCALARS,
  uuid: createIdentityGenerator((r) => `${r.hex(8)}-${r.hex(4)}-${r.hex(4)}-${r.hex(4)}-${r.hex(12)}`),
  Colour: (r) => {
    const [name, value] = r.pick([
      ["NONE", 0],
      ["RED", 1],
      ["table", 7],
      ["BELOW", -3],
    ]);
    return { json: r.unit() < 0.8 ? name : value, value };
  },
  "google.protobuf.Timestamp": (r) => {
    const ms = r.pick([0, -1, 1_696_118_400_123, r.int(4e12), -r.int(4e12)]);
    const seconds = Math.floor(ms / 1000);
    return {
      json: new Date(ms).toISOString(),
      value: { seconds: BigInt(seconds), nanos: (ms - seconds * 1000) * 1e6 },
    };
  },
  "google.protobuf.Duration": (r) =>
    r.pick([
      { json: "3s", value: { seconds: 3n, nanos: 0 } },
      { json: "-1.000000005s", value: { seconds: -1n, nanos: -5 } },
    ]),
  "google.protobuf.Int64Value": (r) => {
    const { json, value } = SCALARS.int64(r);
    return { json, value: { value } };
  },
};

const MAP_KEYS = {
  string: ["k", "", "__proto__", "é,"],
  int32: ["7", "-2"],
  uint64: ["0", "9007199254740993"],
  bool: ["true", "false"],
};
// Many are keywords in a target language, or in the code that its compiler writes.
const NAMES =
  "id dock_id table struct union enum class default namespace root_type message import const type record null constructor readonly group include x_y_z lat2".split(
    " ",
  );

function declareMessages(r, count, recursive) {
  return Array.from({ length: count }, (_, index) => {
    const names = [...NAMES];
    const targets = Array.from({ length: count }, (_, at) => at).filter((at) => recursive || at > index);
    let number = 0;
    return Array.from({ length: 1 + r.int(7) }, () => {
      number += r.pick([1, 1, 1, 2, 5]);
      const type = targets.length > 0 && r.unit() < 0.35 ? r.pick(targets) : r.pick(Object.keys(LEAVES));
      const label = r.pick(["plain", "plain", "plain", "optional", "repeated", "repeated", "map", "oneof"]);
      return { name: names.splice(r.int(names.length), 1)[0], number, type, label, key: r.pick(Object.keys(MAP_KEYS)) };
    });
  });
}

const RETIRED = ["optional int32", "bool", "nothing", "enum", "repeated", "oneof choice double", "message", "uint64"];

/** Bebop and Cap'n Proto need every skipped number accounted for. */
function findNumberGaps(fields) {
  const numbers = Array.from({ length: fields.at(-1).number }, (_, index) => index + 1);
  return numbers
    .filter((number) => !fields.some((field) => field.number === number))
    .map(
      (number) =>
        `reserved ${number}; option (wireshift.retired) = "${number}: ${RETIRED[(number + fields.length) % 8]}";`,
    );
}

function printSchema(messages) {
  const line = ({ name, number, type, label, key }) => {
    const base = typeof type === "number" ? `M${type}` : type === "uuid" ? "string" : type;
    const declared =
      { optional: `optional ${base}`, repeated: `repeated ${base}`, map: `map<${key}, ${base}>` }[label] ?? base;
    return `${declared} ${name} = ${number}${type === "uuid" ? " [(wireshift.uuid) = true]" : ""};`;
  };
  const body = (fields) => {
    const members = fields.filter(({ label }) => label === "oneof").map(line);
    const oneof = members.length > 0 ? [`oneof choice { ${members.join(" ")} }`] : [];
    return [...findNumberGaps(fields), ...fields.filter(({ label }) => label !== "oneof").map(line), ...oneof].join(
      "\n  ",
    );
  };
  const files = [
    "wireshift/options",
    ...["timestamp", "duration", "wrappers"].map((name) => `google/protobuf/${name}`),
  ];
  return [
    'syntax = "proto3";\npackage made.up;',
    ...files.map((file) => `import "${file}.proto";`),
    "enum Colour { NONE = 0; RED = 1; table = 7; BELOW = -3; }",
    ...messages.map((fields, index) => `message M${index} {\n  ${body(fields)}\n}`),
  ].join("\n");
}

function generateValue(r, messages, type, depth) {
  if (typeof type !== "number") return LEAVES[type](r);
  const fields = messages[type];
  const chosen = r.pick([undefined, ...fields.filter(({ label }) => label === "oneof")]);
  const value = {};
  const jsons = fields.map((field) => {
    const generate = () => generateValue(r, messages, field.type, depth + 1);
    const stop = typeof field.type === "number" && depth > 3;
    if (field.label === "repeated") {
      const items = Array.from({ length: stop ? 0 : r.int(depth === 0 ? 12 : 4) }, generate);
      value[field.name] = items.map((item) => item.value);
      return items.map((item) => item.json);
    }
    if (field.label === "map") {
      const entries = MAP_KEYS[field.key].filter(() => !stop && r.unit() < 0.5).map((key) => [key, generate()]);
      value[field.name] = new Map(entries.map(([key, item]) => [key, item.value]));
      return Object.fromEntries(entries.map(([key, item]) => [key, item.json]));
    }
    const optional = field.label === "optional" || typeof field.type === "number" || field.type.startsWith("google");
    if (stop || (field.label === "oneof" ? field !== chosen : optional && r.unit() < 0.3)) return null;
    const item = generate();
    value[field.name] = item.value;
    return item.json;
  });
  if (r.unit() < 0.25) return { json: fields.length === 1 && fields[0].label === "repeated" ? jsons[0] : jsons, value };
  const spell = (name) => (r.unit() < 0.5 ? name : name.replace(/_(.)/g, (_, letter) => letter.toUpperCase()));
  const entries = fields
    .map((field, index) => [spell(field.name), jsons[index]])
    .filter(([, json]) => json !== null || r.unit() < 0.5);
  return { json: Object.fromEntries(r.unit() < 0.5 ? entries : entries.reverse()), value };
}

/** `source` is a route's schema option. Each `document()` gives new JSON text and the value that it holds. */
export function createRandomSchema(seed, { recursive = false } = {}) {
  const r = createRandom(seed);
  const messages = declareMessages(r, 1 + r.int(4), recursive);
  return {
    source: { proto: printSchema(messages), message: "made.up.M0" },
    document() {
      const { json, value } = generateValue(r, messages, 0, 0);
      return { text: JSON.stringify(json, null, r.pick([0, 0, 2])), value };
    },
  };
}
