import { createHash } from "node:crypto";
import { createDCtx, decompressUsingDict, freeDCtx, init } from "@bokuweb/zstd-wasm";
import * as fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { applyDelta, createDelta, MAX_DELTA_BYTES } from "../../src/compression/delta.ts";
import { createRandom, workloads } from "../../src/demo/workloads.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { compileTranscoders, transcode } from "../../src/variant/transcode.ts";
import { schemas } from "../support/workloads.ts";

const MiB = 1024 * 1024;
const createRandomBytes = (size, seed) => createHash("shake128", { outputLength: size }).update(String(seed)).digest();
const getWindowSize = (dcz) => 2 ** (10 + (dcz[45] >> 3)) * (1 + (dcz[45] & 7) / 8);

beforeAll(() => init());

/** Creates a delta, and checks that both libzstd and `applyDelta` rebuild the target from it. */
async function createVerifiedDelta(dictionary, target) {
  const dcz = await createDelta(dictionary, target);
  const context = createDCtx();
  const decoded = decompressUsingDict(context, dcz.subarray(40), dictionary);
  freeDCtx(context);
  expect(Buffer.compare(decoded, target)).toBe(0);
  expect(Buffer.compare(await applyDelta(dictionary, dcz), target)).toBe(0);
  expect(getWindowSize(dcz)).toBeLessThanOrEqual(Math.max(8 * MiB, dictionary.length * 1.25));
  return dcz;
}

describe("the frame", () => {
  test("follows the dcz magic and the dictionary's SHA-256", async () => {
    const dcz = await createVerifiedDelta(Buffer.from("abc"), Buffer.from("abcd"));
    expect(Buffer.from(dcz.subarray(0, 44)).toString("hex")).toBe(
      "5e2a4d1820000000ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad28b52ffd",
    );
  });

  test("round-trips any short target against any short dictionary", async () => {
    const bytes = fc.uint8Array({ max: 2, maxLength: 300, size: "max" });
    await fc.assert(
      fc.asyncProperty(
        bytes,
        bytes,
        async (dictionary, target) => void (await createVerifiedDelta(dictionary, target)),
      ),
      { seed: 1, numRuns: 500, examples: [[new Uint8Array(), new Uint8Array()]] },
    );
  });

  test("round-trips any mix of kept, moved, replaced and inserted ranges", async () => {
    const length = fc.nat(17).chain((bits) => fc.nat(2 ** bits));
    const edit = fc.record({ kind: fc.constantFrom("keep", "move", "replace", "insert"), length, seed: fc.nat() });
    const editLists = fc.array(edit, { maxLength: 60, size: "max" });
    await fc.assert(
      fc.asyncProperty(fc.constantFrom(0x01, 0x0f, 0xff), editLists, async (mask, edits) => {
        const dictionary = createRandomBytes(300_001, mask)
          .map((byte) => byte & mask)
          .subarray(1);
        let index = 0;
        const parts = edits.map(({ kind, length, seed }) => {
          if (kind === "move") index = seed % dictionary.length;
          if (kind !== "insert") index += length;
          return kind === "keep" || kind === "move"
            ? dictionary.subarray(index - length, index)
            : createRandomBytes(length, seed);
        });
        await createVerifiedDelta(dictionary, Buffer.concat(parts));
      }),
      { seed: 2, numRuns: 200 },
    );
  });

  test.each([5, 8, 100, 1000])("round-trips a change in every %ith byte", async (interval) => {
    const dictionary = createRandomBytes(400_000, 1);
    const target = dictionary.map((byte, index) => (index % interval ? byte : byte ^ 1));
    expect((await createVerifiedDelta(dictionary, target)).length).toBeLessThan((4.5 * target.length) / interval);
  });

  test("keeps the repeat offsets of a raw block unchanged", async () => {
    const dictionary = createRandomBytes(3 * 128 * 1024, 1);
    const target = Buffer.concat([createRandomBytes(128 * 1024 + 1, 2), dictionary.subarray(128 * 1024 + 1)]);
    target.set(dictionary.subarray(10, 14), 10);
    expect((await createVerifiedDelta(dictionary, target)).length).toBeLessThan(129 * 1024);
  });

  test("stops using the dictionary once the target exceeds the allowed window", async () => {
    const dictionary = createRandomBytes(3 * MiB, 1);
    const dcz = await createVerifiedDelta(dictionary, Buffer.concat([dictionary, dictionary, dictionary]));
    expect(Math.round(dcz.length / 16_384)).toBe(MiB / 16_384);
  });

  test("matches across bodies of the maximum size, and rejects one byte more", async () => {
    const oversized = createRandomBytes(MAX_DELTA_BYTES + 1, 1);
    const dictionary = oversized.subarray(1);
    const swapped = Buffer.concat([dictionary.subarray(MiB), dictionary.subarray(0, MiB)]);
    expect((await createVerifiedDelta(dictionary, swapped)).length).toBeLessThan(3000);
    await expect(createDelta(oversized, dictionary)).rejects.toMatchObject({ code: "too-large" });
    await expect(createDelta(dictionary, oversized)).rejects.toMatchObject({ code: "too-large" });
  });
});

describe.each(Object.keys(workloads))("a delta of %s", (name) => {
  const { records, wrap, maker } = workloads[name];
  const record = maker(createRandom(1));
  const rows = Array.from({ length: Math.min(records, 20_000) }, (_, index) => JSON.stringify(record(index)));
  const { available } = compileTranscoders(loadSchema(schemas[name]));
  const encode = async (items, format) =>
    Buffer.concat(await Array.fromAsync(transcode([Buffer.from(wrap.join(items.join(",")))], available.get(format))));

  test.each(["json", "protobuf", "msgpack"])("as %s is no larger than the new rows", async (format) => {
    const dictionary = await encode(rows, format);
    for (const interval of [1000, 100, 10]) {
      const newRows = [];
      const next = rows.flatMap((row, index) => {
        if (index % interval !== 5) return [row];
        const editKind = Math.floor(index / interval) % 10;
        if (editKind === 1) return [];
        newRows.push(JSON.stringify(record(index)));
        return editKind === 2 ? [row, newRows.at(-1)] : [newRows.at(-1)];
      });
      const dcz = await createVerifiedDelta(dictionary, await encode(next, format));
      const framing = 50 + dictionary.length / 8192 + 8 * newRows.length;
      expect(dcz.length).toBeLessThan((await encode(newRows, format)).length + framing);
    }
  });
});

describe("applyDelta", () => {
  const dictionary = createRandomBytes(5000, 1);
  const target = Buffer.concat([dictionary.subarray(2000), createRandomBytes(20, 2), dictionary.subarray(0, 1000)]);

  test("writes into the reusable buffer only if it is long enough", async () => {
    const dcz = await createDelta(dictionary, target);
    for (const size of [target.length - 1, target.length, target.length + 1]) {
      const reusableBuffer = new Uint8Array(size).fill(7);
      const result = await applyDelta(dictionary, dcz, reusableBuffer);
      expect(Buffer.compare(result, target)).toBe(0);
      expect(result.buffer === reusableBuffer.buffer).toBe(size >= target.length);
    }
  });

  test("rejects another dictionary", async () => {
    await expect(applyDelta(createRandomBytes(5000, 3), await createDelta(dictionary, target))).rejects.toThrow(
      "this dictionary",
    );
  });

  test("rejects a delta that is truncated, has trailing bytes, or declares another size", async () => {
    const dcz = Buffer.from(await createDelta(dictionary, target));
    const expectError = (bytes, code) => expect(applyDelta(dictionary, bytes)).rejects.toMatchObject({ code });
    for (let size = 0; size < dcz.length; size++) await expectError(dcz.subarray(0, size), "malformed");
    await expectError(Buffer.concat([dcz, Buffer.of(0)]), "malformed");
    for (const size of [target.length - 1, target.length + 1, MAX_DELTA_BYTES + 1]) {
      dcz.writeUInt32LE(size, 46);
      await expectError(dcz, size > MAX_DELTA_BYTES ? "too-large" : "malformed");
    }
  });
});
