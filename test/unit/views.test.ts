import { gzipSync } from "node:zlib";
import { decode } from "cbor2";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readColumns } from "../../src/client/columns/document.ts";
import { parseWideJson } from "../../src/client/wide-json.ts";
import { MAX_RECORD_BYTES } from "../../src/limits.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { compileTranscoders, transcode } from "../../src/variant/transcode.ts";
import { estimatePathCosts, suggestView } from "../../src/views/cost.ts";
import { formatKeySegment, parsePath } from "../../src/views/path.ts";
import { roundToPlaces } from "../../src/views/round.ts";
import { compileView } from "../../src/views/view.ts";
import { documents, splitIntoChunks } from "../support/random-json.ts";
import { createPayload } from "../support/workloads.ts";
import { applyEncodedPatch, createPatch } from "./patches.ts";

const schemalessTranscoders = compileTranscoders(undefined).available;

async function transcodeView(text, options, transcoder = schemalessTranscoders.get("json"), batchBytes?) {
  let unmatched;
  const view = options && compileView("test", options);
  const onUnmatched = (paths) => (unmatched = paths);
  const chunks = Array.isArray(text) ? text : [Buffer.from(text)];
  const bytes = Buffer.concat(await Array.fromAsync(transcode(chunks, transcoder, { view, onUnmatched, batchBytes })));
  return { bytes, unmatched };
}

describe("paths", () => {
  test.each([
    ["$", []],
    ["$.a.*[0][*]", [["a"], "*", [0], "*"]],
    [`$['a b']["0"].é_1`, [["a b"], ["0"], ["é_1"]]],
    [String.raw`$['it\'s "x"\\', "\ud83d\ude00\n", '*']`, [[`it's "x"\\`, "😀\n", "*"]]],
    ["$ [ 0 , 'a' ] .b[1,*]", [[0, "a"], ["b"], "*"]],
  ])("reads %s", (path, segments) => expect(parsePath(path)).toEqual(segments));

  test("reads back any key that it prints", () =>
    fc.assert(
      fc.property(fc.oneof(fc.string(), fc.string({ unit: "binary" })), (key) => {
        expect(parsePath(`$${formatKeySegment(key)}`)).toEqual([[key]]);
      }),
      { seed: 1, numRuns: 500 },
    ));
});

test.each([
  [{ keep: ["a.b"] }, "keep has the path a.b, but a path starts with $"],
  [{ drop: ["$..id"] }, "$..id, but descendants"],
  [{ drop: ["$[?@.a]"] }, "filters"],
  [{ drop: ["$[0:2]"] }, "slices"],
  [{ drop: ["$[-1]"] }, "from the end"],
  [{ drop: ["$.a-b"] }, "at character 4"],
  [{ drop: ["$[01]"] }, "at character 3"],
  [{ drop: ["$['a'"] }, "at character 3"],
  [{ drop: ["$[]"] }, "at character 3"],
  [{ drop: ["$['\\x']"] }, "broken escape"],
  [{ drop: ["$"] }, "the whole document"],
  [{ drop: "$.a" }, "drop must be a list"],
  [{ keep: [7] }, "keep must be a list"],
  [{ keep: [] }, "at least one"],
  [{ keep: ["$.a"], drop: ["$.b"] }, "not both"],
  [{ omit: ["$.a"] }, "no option omit"],
  [{ round: { "$.a": 1.5 } }, "for $.a"],
  [{ round: { "$.a": 16 } }, "from 0 to 15"],
  [{ round: { a: 1 } }, "round has the path a"],
  [{ round: 2 }, "round must give"],
  [{}, "needs keep, drop or round"],
  [null, "must be an object"],
])("rejects the view %j", (options, message) => {
  const error = { code: "config", message: expect.stringContaining(message) };
  expect(() => compileView("map", options)).toThrow(expect.objectContaining(error));
  expect(() => compileView("map", options)).toThrow(/^view "map": /);
});

test("rejects a name that would need escaping", () => {
  expect(() => compileView("a&b", { keep: ["$"] })).toThrow('view "a&b": a name is');
});

test("a fingerprint depends on the rules' meaning, not on their syntax or order", () => {
  const getFingerprint = (options) => compileView("v", options).fingerprint;
  expect(getFingerprint({ drop: ["$.a", "$[*]"] })).toBe(getFingerprint({ drop: ["$.*", "$['a']"] }));
  const views = [
    { drop: ["$[0]"] },
    { drop: ["$['0']"] },
    { keep: ["$[0]"] },
    { round: { $: 1 } },
    { round: { $: 2 } },
  ];
  expect(new Set(views.map(getFingerprint)).size).toBe(views.length);
});

const exactNumbersJson =
  '[18446744073709551615,-9223372036854775808,123456789012345678901234567890,-0,-0.0,2.0,1e+20,"\\ud800"]';

test.each([
  ['[["id",1,2.345,null]]', { drop: ["$[*][0]"], round: { "$[*][2]": 1 } }, "[[1,2.3,null]]", []],
  ['[{"a":{"b":1,"c":2}},{"a":null},{"a":5},{},7]', { keep: ["$[*].a.b"] }, '[{"a":{"b":1}},{"a":null},{},{}]', []],
  [
    '{"__proto__":{"a":1,"b":2},"0":[3]}',
    { drop: ["$.__proto__.a", "$[0]", "$['0']"] },
    '{"__proto__":{"b":2}}',
    ["$[0]"],
  ],
  [
    '{"a":{"b":1.55},"c":"1.55"}',
    { drop: ["$.a", "$.a.b"], round: { "$.a.b": 1, "$.c": 1 } },
    '{"c":"1.55"}',
    ["$.c", "$.a.b"],
  ],
  ["[[1.26,1.26],[[1.26]]]", { round: { "$[0][1]": 1, "$[*][*]": 2, "$[1][0][0]": 0 } }, "[[1.26,1.3],[[1]]]", []],
  ["[1.999,-0.001,7,2.0]", { round: { $: 2 } }, "[2.0,0.0,7,2.0]", []],
  ["[1.999,-0.001,7,2.0]", { round: { $: 0 } }, "[2,0,7,2]", []],
  ['"only text"', { keep: ["$.a"] }, '"only text"', ["$.a"]],
  ['{"a":1e999,"b":1}', { drop: ["$.a"] }, '{"b":1}', []],
  [exactNumbersJson, { keep: ["$"] }, exactNumbersJson, []],
])("%s under %j is %s, at any batch size", async (text, options, expected, unmatched) => {
  for (let batchBytes = 1; batchBytes <= text.length; batchBytes++) {
    const result = await transcodeView(text, options, undefined, batchBytes);
    expect([result.bytes.toString(), result.unmatched]).toEqual([expected, unmatched]);
  }
});

describe("a repeated key", () => {
  const padding = `"p":[${"0,".repeat(50_000)}0]`;
  const longString = JSON.stringify("x".repeat(100_000));
  const schema = loadSchema({
    proto: 'syntax = "proto3"; message Page { Item a = 1; } message Item { int32 b = 1; }',
    message: "Page",
  });

  test.each([...compileTranscoders(schema).available])(
    "cannot leave its replaced value in %s",
    async (_, transcoder) => {
      for (const last of ["2", longString]) {
        const result = transcodeView(`{"a":{"b":1},${padding},"a":${last}}`, { keep: ["$.a.b"] }, transcoder);
        await expect(result).rejects.toMatchObject({ mismatch: { path: "$", found: "a repeated key" } });
      }
    },
  );

  test("is a mismatch with the path of its object, under a wildcard too", async () => {
    const result = transcodeView(`[0,{"x":{"a":{"b":1},${padding},"a":2}}]`, { keep: ["$[*].x.*.b"] });
    await expect(result).rejects.toMatchObject({ mismatch: { path: "$[1].x" } });
  });

  test.each([
    [{ keep: ["$.a"] }, { a: { b: 2.26 } }],
    [{ keep: ["$.c.d"] }, {}],
    [{ drop: ["$.p", "$.a.b"] }, { a: {} }],
    [{ drop: ["$.p"], round: { "$.a.b": 1 } }, { a: { b: 2.3 } }],
  ])("has its last value under %j", async (options, expected) => {
    const { bytes } = await transcodeView(`{"a":{"b":1,"c":1},${padding},"a":{"b":2.26}}`, options);
    expect(JSON.parse(bytes)).toEqual(expected);
  });

  const { object } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("1", "2.26", "null", '"a longer string"'),
      tie("object"),
      fc.array(tie("value"), { maxLength: 2 }).map((items) => `[${items}]`),
    ),
    object: fc
      .array(fc.tuple(fc.constantFrom("a", "b", "c"), tie("value")), { maxLength: 4 })
      .map((entries) => `{${entries.map(([key, value]) => `"${key}":${value}`)}}`),
  }));
  const path = fc
    .array(fc.constantFrom(".a", ".b", ".*"), { minLength: 1, maxLength: 3 })
    .map((segments) => `$${segments.join("")}`);
  const views = fc
    .tuple(fc.constantFrom("keep", "drop"), fc.array(path, { minLength: 1, maxLength: 2 }), path)
    .map(([action, paths, rounded]) => ({ [action]: paths, round: { [rounded]: 1 } }));
  const batchSizes = fc.integer({ min: 1, max: 40 });
  const ignoreMismatch = (error) => (error.code === "mismatch" ? undefined : Promise.reject(error));

  test.each([
    ["json", JSON.parse],
    ["cbor", (bytes) => decode(bytes)],
    ["columns", readColumns],
  ])("gives the same %s as in a single batch, or a mismatch", (format, read) =>
    fc.assert(
      fc.asyncProperty(object, views, batchSizes, async (text, options, batchBytes) => {
        const expected = (await transcodeView(text, options)).bytes.toString();
        const result = await transcodeView(text, options, schemalessTranscoders.get(format), batchBytes).catch(
          ignoreMismatch,
        );
        if (result) expect(JSON.stringify(await read(result.bytes))).toBe(expected);
      }),
      { seed: 6, numRuns: 1000 },
    ),
  );

  test("gives a patch between the same views as in a single batch, or no patch", () =>
    fc.assert(
      fc.asyncProperty(object, object, views, batchSizes, async (baseText, nextText, options, batchBytes) => {
        const transcodeBoth = (size?) =>
          Promise.all([baseText, nextText].map((text) => transcodeView(text, options, undefined, size)));
        const [base, next] = await transcodeBoth();
        const results = await transcodeBoth(batchBytes).catch(ignoreMismatch);
        const patch = results && (await createPatch(results[0].bytes, results[1].bytes, { batchBytes }));
        if (patch)
          expect(JSON.stringify(await applyEncodedPatch(JSON.parse(base.bytes), patch))).toBe(next.bytes.toString());
      }),
      { seed: 7, numRuns: 1000 },
    ));
});

test("a number that overflows is a mismatch in a view as JSON, with its path", async () => {
  await expect(transcodeView('{"a":[0,1e999]}', { keep: ["$.a"] })).rejects.toMatchObject({
    mismatch: { path: "$.a[1]" },
  });
});

test("a number that rounding makes whole is still a float in MessagePack", async () => {
  const { bytes } = await transcodeView("[1.999,2]", { round: { $: 1 } }, schemalessTranscoders.get("msgpack"));
  expect(bytes.toString("hex")).toBe("92cb400000000000000002");
});

test("rounds as toFixed does, at halves too", () => {
  const halves = fc
    .tuple(fc.integer(), fc.nat(9))
    .map(([digits, places]) => [Number(`${digits}5e-${places + 1}`), places]);
  fc.assert(
    fc.property(fc.oneof(halves, fc.tuple(fc.double({ noNaN: true }), fc.nat(15))), ([value, places]) =>
      Object.is(roundToPlaces(value, places), Number(value.toFixed(places)) + 0),
    ),
    { seed: 2, numRuns: 20_000 },
  );
});

// A reference implementation of docs/views.md, which works on the full location of each value.

const isContainer = (value) => typeof value === "object" && value !== null;
const getEntries = (value) =>
  Array.isArray(value) ? [...value.entries()] : isContainer(value) ? Object.entries(value) : [];
const listLocations = (value, location = []) => [
  location,
  ...getEntries(value).flatMap(([step, item]) => listLocations(item, [...location, step])),
];
const isCompatible = (path, location) =>
  path.every((step, depth) => depth >= location.length || step === null || step === location[depth]);
const isPrefixMatch = (path, location) => path.length <= location.length && isCompatible(path, location);
const formatPath = (path) => `$${path.map((step) => `[${step === null ? "*" : JSON.stringify(step)}]`).join("")}`;

function applyReferenceView(document, action, paths, rounds) {
  const used = new Set();
  const getPrecedence = ([path, places]) =>
    path.length * 1e4 + path.filter((step) => step !== null).length * 100 + places;
  function isKept(value, location) {
    if (action === "drop") return !paths.some((path) => isPrefixMatch(path, location));
    return paths.some(
      (path) => isPrefixMatch(path, location) || (isCompatible(path, location) && typeof value === "object"),
    );
  }
  function applyView(value, location) {
    if (isContainer(value)) {
      const kept = getEntries(value).filter(([step, item]) => isKept(item, [...location, step]));
      const entries = kept.map(([step, item]) => [step, applyView(item, [...location, step])]);
      return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
    }
    const rule = rounds
      .filter(([path]) => isPrefixMatch(path, location))
      .sort((a, b) => getPrecedence(a) - getPrecedence(b))
      .at(-1);
    if (!rule || !/number|bigint/.test(typeof value) || !isKept(value, location)) return value;
    used.add(rule);
    return typeof value === "bigint" ? value : Number(value.toFixed(rule[1])) + 0;
  }
  const value = applyView(document, []);
  const matches = (path) =>
    listLocations(document).some((location) => location.length === path.length && isCompatible(path, location));
  const unmatched = [
    ...paths.filter((path) => !matches(path)),
    ...rounds.filter((rule) => !used.has(rule)).map(([path]) => path),
  ];
  return { value, unmatched: new Set(unmatched.map(formatPath)) };
}

const cases = documents.chain((document) => {
  const locations = listLocations(document.value);
  const path = fc
    .tuple(fc.constantFrom(...locations), fc.nat(31), fc.constantFrom([], [], [], ["a"], [1], [null]))
    .map(([location, wildcardBits, suffix]) => [
      ...location.map((step, depth) => ((wildcardBits >> depth) & 1 ? null : step)),
      ...suffix,
    ]);
  return fc.record({
    document: fc.constant(document),
    action: fc.constantFrom("keep", "drop"),
    paths: fc.array(
      path.map((steps) => (steps.length > 0 ? steps : [0])),
      { minLength: 1, maxLength: 3 },
    ),
    rounds: fc.uniqueArray(fc.tuple(path, fc.nat(6)), { maxLength: 2, selector: ([steps]) => formatPath(steps) }),
    chunkBytes: fc.integer({ min: 1, max: 40 }),
    batchBytes: fc.integer({ min: 1, max: 200 }),
  });
});

// cbor2 reads this one integer beyond the safe ones as a number.
const widenInteger = (_, value) => (value === -(2 ** 53) ? BigInt(value) : value);
const stringifyCanonical = (value) =>
  JSON.stringify(value, (key, item) => (typeof widenInteger(key, item) === "bigint" ? `${item}n` : item));

test.each([
  ["json", (bytes) => parseWideJson(bytes)],
  ["cbor", (bytes) => decode(bytes)],
  ["columns", readColumns],
])("a view as %s equals the reference implementation's, at any batch size", (format, read) =>
  fc.assert(
    fc.asyncProperty(cases, async ({ document, action, paths, rounds, chunkBytes, batchBytes }) => {
      const round = Object.fromEntries(rounds.map(([path, places]) => [formatPath(path), places]));
      const options = { [action]: paths.map(formatPath), round };
      const { bytes, unmatched } = await transcodeView(
        splitIntoChunks(document.text, chunkBytes),
        options,
        schemalessTranscoders.get(format),
        batchBytes,
      );
      const expected = applyReferenceView(document.value, action, paths, rounds);
      expect(stringifyCanonical(await read(bytes))).toBe(stringifyCanonical(expected.value));
      expect(new Set(unmatched)).toEqual(expected.unmatched);
    }),
    { seed: 4, numRuns: 700 },
  ),
);

test("every typed format writes a view as it writes the same data from an origin", async () => {
  const proto = `syntax = "proto3"; message Page { repeated Point points = 1; string note = 2; }
    message Point { uint32 status = 1; double longitude = 2; double latitude = 3; }`;
  const { available } = compileTranscoders(loadSchema({ proto, message: "Page" }));
  const rows = JSON.parse(createPayload("geo", 60));
  const text = JSON.stringify({ junk: rows, points: rows, note: "n".repeat(500) });
  const points = rows.slice(1).map(([, status, x, y]) => [status, Number(x.toFixed(5)), y]);
  const options = { drop: ["$.junk", "$.points[0]", "$.points[*][0]"], round: { "$.points[*][2]": 5 } };
  const typed = [...available.values()].filter(({ format }) => format.kind === "typed");
  expect(typed).toHaveLength(7);
  for (const transcoder of typed) {
    const { bytes } = await transcodeView(JSON.stringify({ points, note: "n".repeat(500) }), undefined, transcoder);
    for (const batchBytes of [20, 300, undefined])
      expect((await transcodeView(text, options, transcoder, batchBytes)).bytes.equals(bytes)).toBe(true);
  }
});

test("what a view drops does not count against the limit on a record", async () => {
  const proto = 'syntax = "proto3"; message Page { repeated Item main = 1; repeated Item other = 2; } message Item {}';
  const transcoder = compileTranscoders(loadSchema({ proto, message: "Page" })).available.get("protobuf");
  const item = Buffer.from(`{"text":"${"x".repeat(2 ** 15)}"},`);
  const chunks = [Buffer.from('{"other":['), ...Array(MAX_RECORD_BYTES / 2 ** 15).fill(item), Buffer.from("{}]}")];
  await expect(transcodeView(chunks, { keep: ["$"] }, transcoder)).rejects.toThrow(`at most ${MAX_RECORD_BYTES} bytes`);
  expect((await transcodeView(chunks, { drop: ["$.other[*].text"] }, transcoder)).bytes).toHaveLength(
    2 * (chunks.length - 1),
  );
});

test("a view's first bytes are emitted before the document has arrived", async () => {
  const chunks = splitIntoChunks(createPayload("geo", 5000), 16_384).values();
  const view = compileView("map", { drop: ["$[*][0]"] });
  const { value } = await transcode({ [Symbol.iterator]: () => chunks }, schemalessTranscoders.get("json"), {
    view,
  }).next();
  expect([Buffer.from(value).toString(), chunks.next().done]).toEqual(["[", false]);
});

describe("cost by path", () => {
  const estimateCosts = (value) => estimatePathCosts(value, (bytes) => gzipSync(bytes).length);

  test("finds the ids and the digits in positional rows, and suggests a view that matches", async () => {
    const json = createPayload("geo", 2000);
    const costs = await estimateCosts(JSON.parse(json));
    expect(costs.map(({ path }) => path)).toEqual(["$[*][0]", expect.anything(), expect.anything(), "$[*][1]"]);
    const total = costs.reduce((sum, { bytes }) => sum + bytes, 0);
    expect(total / gzipSync(json).length).toBeCloseTo(0.9, 0.7);
    expect(costs[0]).toMatchObject({ count: 2000, share: costs[0].bytes / total });
    expect(suggestView(costs)).toEqual({ drop: ["$[*][0]"], round: { "$[*][2]": 5, "$[*][3]": 5 } });
  });

  test("gives one path for an object keyed by id", async () => {
    const byId = Object.fromEntries(Array.from({ length: 99 }, (_, id) => [`k${id}`, { "a b": id }]));
    const costs = await estimateCosts({ byId, total: 2n ** 60n });
    expect(costs.map(({ path }) => path).sort()).toEqual(["$.byId.*", '$.byId.*["a b"]', "$.total"]);
    expect(suggestView(costs)).toBeUndefined();
  });

  test("lists only paths that match their document", () =>
    fc.assert(
      fc.asyncProperty(documents, async ({ text, value }) => {
        const keep = ["$", ...(await estimatePathCosts(value, (bytes) => bytes.length)).map(({ path }) => path)];
        expect((await transcodeView(text, { keep })).unmatched).toEqual([]);
      }),
      { seed: 5, numRuns: 200 },
    ));
});
