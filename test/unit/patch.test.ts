import { brotliCompressSync, constants } from "node:zlib";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { applyPatch } from "../../src/client/patches/patch.ts";
import { parseWideJson } from "../../src/client/wide-json.ts";
import { createRandom } from "../../src/demo/workloads.ts";
import { MAX_PATCH_COLUMNS } from "../../src/limits.ts";
import { buildPatch } from "../../src/patch/index.ts";
import { createArray, createRandomValue, editRandomly, isContainer, shuffleArray } from "../support/random-edits.ts";
import { documents } from "../support/random-json.ts";
import { applyEncodedPatch, createPatch, decodePatch, stringifyExact } from "./patches.ts";

const RUNS = Number(process.env.PATCH_RUNS ?? 300);
const parseJson = (text) => parseWideJson(Buffer.from(text));

function deepFreeze(value) {
  if (isContainer(value)) Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}

/** Checks the patch between two JSON texts, against a frozen base. */
async function checkRoundTrip(base, next, batchBytes?) {
  const old = deepFreeze(parseJson(base));
  const patch = await createPatch(base, next, { batchBytes });
  const data = await applyEncodedPatch(old, patch);
  expect(stringifyExact(data)).toBe(stringifyExact(parseJson(next)));
  const bytes = brotliCompressSync(patch, { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } }).length;
  return { old, data, patch, bytes };
}

const batchSizes = fc.constantFrom(24, 100, 1000, undefined);

describe("base plus patch is the new document", () => {
  test("for random edits, at any batch size", async () => {
    const edits = fc.asyncProperty(
      fc.nat(),
      fc.constantFrom(0, 0.01, 0.1, 0.6),
      batchSizes,
      async (seed, rate, size) => {
        const generator = createRandom(seed);
        const parts = createArray(4, () => createRandomValue(generator));
        const base = generator.int(2) ? parts : { data: { ...parts } };
        await checkRoundTrip(stringifyExact(base), stringifyExact(editRandomly(base, generator, rate)), size);
      },
    );
    await fc.assert(edits, { seed: 1, numRuns: RUNS });
  });

  test("for unrelated documents, with varied whitespace and number syntax", async () => {
    const pairs = fc.asyncProperty(documents, documents, batchSizes, async (base, next, size) => {
      await checkRoundTrip(base.text, next.text, size);
    });
    await fc.assert(pairs, { seed: 2, numRuns: RUNS / 3 });
  });

  test.each([
    ["[0,-0,1]", "[-0,0,-0]"],
    ['{"a":1,"b":2}', '{"b":2,"a":1}'],
    ['[{"a":null},{}]', '[{},{"a":null}]'],
    ['{"__proto__":{"a":1}}', '{"__proto__":{"a":2}}'],
    ['{"a":1}', '{"a":1,"__proto__":{"polluted":true}}'],
    ["[9007199254740993,9007199254740991]", "[9007199254740995,9007199254740993]"],
    ["[1e999,1]", "[1,2]"],
    ['{"a":1,"a":2}', '{"a":2,"b":1,"a":3}'],
    [`${"[".repeat(90)}1${"]".repeat(90)}`, `${"[".repeat(90)}2${"]".repeat(90)}`],
  ])("from %s to %s", async (base, next) => {
    await checkRoundTrip(base, next);
    expect({}.polluted).toBeUndefined();
  });

  test("for more new values than are encoded at once", async () => {
    const keyById = Object.fromEntries(createArray(30_000, (index) => [`k${index}`, [index, "text"]]));
    await checkRoundTrip(
      '{"a":1}',
      stringifyExact({ a: 1, added: { byId: keyById, list: createArray(120_000, (index) => index) } }),
    );
  });
});

describe("record alignment", () => {
  const generator = createRandom(7);
  const records = createArray(3000, (rank) => ({
    rank,
    id: generator.hex(16),
    count: generator.int(1e6),
    x: generator.unit(),
  }));
  const nextRecords = records.flatMap((record, index) => {
    if (index % 300 === 0) return [{ ...record, id: generator.hex(16), x: generator.unit() }, record];
    return index % 200 === 1 ? [] : [index % 10 === 2 ? { ...record, count: record.count + 1 } : record];
  });
  const keyById = (array) => Object.fromEntries(array.map((record) => [record.id, record]));

  test.each([
    ["an array under an envelope", (array) => ({ data: { list: array } }), ({ data }) => data.list],
    ["an array in an array", (array) => [{ page: 1 }, array], (document) => document[1]],
    ["an object keyed by id", (array) => ({ byId: keyById(array) }), (document) => Object.values(document.byId)],
  ])("in %s, unchanged records keep their identity and add almost no bytes", async (_, wrap, unwrap) => {
    // The random cells of one record take 16 bytes, and its index in a shuffled array 12 bits.
    for (const [next, maxBytes] of [
      [nextRecords, 1400],
      [shuffleArray(nextRecords, generator), 8000],
    ]) {
      const { old, data, bytes } = await checkRoundTrip(stringifyExact(wrap(records)), stringifyExact(wrap(next)));
      const [before, originals] = [new Set(unwrap(old)), new Set(records)];
      expect(unwrap(data).map((record) => before.has(record))).toEqual(next.map((record) => originals.has(record)));
      expect(bytes).toBeLessThan(maxBytes);
    }
  });

  test("among so many shuffled records that hashes collide, each keeps its identity", async () => {
    const rows = createArray(100_000, () => [generator.int(2 ** 40), generator.int(9)]);
    const next = shuffleArray(rows, generator);
    const data = await applyEncodedPatch(rows, await createPatch(JSON.stringify(rows), JSON.stringify(next)));
    expect(data.filter((row, index) => row !== next[index])).toEqual([]);
  });

  test("a rank is not selected as the identity when every record changes", async () => {
    const next = shuffleArray(records, generator).map((record, rank) => ({ ...record, rank, count: record.count + 1 }));
    expect((await checkRoundTrip(stringifyExact(records), stringifyExact(next))).bytes).toBeLessThan(9000);
  });

  test("a sliding window costs only its new values", async () => {
    const series = createArray(20_010, () => generator.int(1e6));
    const { bytes } = await checkRoundTrip(stringifyExact(series.slice(0, -10)), stringifyExact(series.slice(10)));
    expect(bytes).toBeLessThan(300);
  });
});

describe("the builder", () => {
  test.each([
    ["a value that columns cannot hold", "[1]", '["\\ud800"]'],
    ["a key that repeats after its value was released", `{"a":1,"pad":"${"x".repeat(300)}","a":2}`, null],
  ])("returns no patch for %s", async (_, base, next) => {
    expect(await createPatch(base, next ?? base.replace('"a":2', '"b":2'), { batchBytes: 32 })).toBeUndefined();
  });

  test("returns no patch for too many columns", async () => {
    const createTree = (depth, leaf) => (depth === 0 ? leaf : { ...createArray(9, () => createTree(depth - 1, leaf)) });
    expect(9 ** 4).toBeGreaterThan(MAX_PATCH_COLUMNS);
    expect(await createPatch(stringifyExact(createTree(4, 1)), stringifyExact(createTree(4, 2)))).toBeUndefined();
  });

  test("returns no patch for unbounded differences, closes both documents, and yields to the event loop", async () => {
    let [open, timerTicks] = [0, 0];
    const createEndlessSource = (letter) =>
      async function* () {
        open++;
        try {
          yield Buffer.from("[");
          for (const chunk = Buffer.from(`["${letter.repeat(500)}"],`.repeat(100)); ;) yield chunk;
        } finally {
          open--;
        }
      };
    const timer = setInterval(() => timerTicks++, 0);
    const patch = await buildPatch({
      base: createEndlessSource("a"),
      next: createEndlessSource("b"),
      baseVersion: "a",
      nextVersion: "b",
    });
    clearInterval(timer);
    expect({ patch, open }).toEqual({ patch: undefined, open: 0 });
    expect(timerTicks).toBeGreaterThan(5);
  });

  test("counts distinct keys against its memory limit", async () => {
    const createDocument = (letter) => `[${createArray(45_000, (index) => `{"${letter.repeat(400)}${index}":1}`)}]`;
    expect(await createPatch(createDocument("a"), createDocument("b"))).toBeUndefined();
  });

  test("retains only the differences of documents larger than its limit", async () => {
    const rows = createArray(30_000, (index) => [index, "x".repeat(500)]);
    const patch = await createPatch(JSON.stringify({ rows }), JSON.stringify({ rows: rows.slice(5000) }));
    expect(await applyEncodedPatch({ rows }, patch)).toMatchObject({ rows: { 0: rows[5000], length: 25_000 } });
  });

  test("throws if a document is not JSON", async () => {
    await expect(createPatch("[1]", "[1,")).rejects.toMatchObject({ code: "malformed" });
  });
});

describe("the reader", () => {
  test("rejects another version, and a base that was sorted in place", async () => {
    const rows = createArray(50, (id) => ({ id, count: 0 }));
    const patch = await createPatch(stringifyExact(rows), stringifyExact([...rows, { id: 50, count: 0 }]));
    await expect(applyEncodedPatch(rows, patch, "other")).rejects.toThrow("another base");
    await expect(applyEncodedPatch(rows.toReversed(), patch)).rejects.toThrow("does not fit its base");
  });

  test("rejects a patch that uses an old record twice", () => {
    const parts = [JSON.stringify([1, "a", "b", 0, ["lists", 1]]), [2], [0, 0], [0, -1], [1, 1], []];
    expect(() => applyPatch(parts, [{}, {}], "a", "b")).toThrow("does not fit");
  });

  async function createExample(seed) {
    const generator = createRandom(seed);
    const base = createArray(4, () => createRandomValue(generator));
    return {
      generator,
      ...(await checkRoundTrip(stringifyExact(base), stringifyExact(editRandomly(base, generator, 0.2)))),
    };
  }

  test("detects truncation and corrupted bytes", async () => {
    const { generator, old, patch } = await createExample(3);
    for (let round = 0; round < RUNS; round++) {
      const offset = generator.int(patch.length);
      const corrupted = Uint8Array.from(patch).with(offset, patch[offset] ^ (1 + generator.int(255)));
      await expect(applyEncodedPatch(old, round % 2 ? corrupted : patch.subarray(0, offset))).rejects.toThrow();
    }
  });

  test("for a well-formed but mutated patch, throws or returns a JSON value, and changes nothing else", async () => {
    let applied = 0;
    for (let seed = 0; seed < RUNS / 10; seed++) {
      const { generator, old, patch } = await createExample(seed);
      const [text, ...columns] = await decodePatch(patch);
      const head = JSON.parse(text);
      for (let round = 0; round < 60; round++) {
        const [mutatedHead, mutatedColumns] = [head, columns].map((part, index) =>
          index === round % 2 ? editRandomly(part, generator, 0.02) : part,
        );
        let data;
        try {
          data = applyPatch([stringifyExact(mutatedHead), ...mutatedColumns], old, "one", "two");
        } catch (error) {
          expect(error.message).not.toMatch(/read.only|not extensible/);
          continue;
        }
        stringifyExact(data);
        applied++;
      }
    }
    expect(applied).toBeGreaterThan(0);
    expect(Object.keys(Object.prototype)).toEqual([]);
  });
});
