// Seeded tables with every kind of data that the columns format has an encoding for, and values that nearly fit each.

import { createRandom } from "../../src/demo/workloads.ts";
import { ColumnsEncoder, columns } from "../../src/formats/columns/index.ts";
import { computeChecksum } from "../../src/formats/columns/layout.ts";
import { createPlainEncoder } from "./plain-suite.ts";

const EDGE_VALUES = [
  ...[null, true, false, 0, -0, -1, 0.1 + 0.2, 5e-324, 1e-7, 1e21, -1.7976931348623157e308],
  ...[2 ** 51 - 1, -(2 ** 51) + 1, 2 ** 51, 2 ** 53 - 1, -(2 ** 53) + 1, 2n ** 64n - 1n, -(2n ** 63n)],
  ...["", "\n", "\n\0", "\n\0\x01", "\uFEFFa", "é", "😀", "-0", "-0.00", "007", "1.", "1e3", "+1", "12\n", "$&"],
  ...["999999999999999", "9007199254740993", "2024-02-30T00:00:0é.000Z", [], {}, [[-0]], { constructor: 1 }],
];

const createArray = (length, createItem) => Array.from({ length }, (_, index) => createItem(index));

/** Each generates a cell from the random generator, the row index, and values shared by the row's cells. */
const CELL_GENERATORS = [
  (_, row) => 5e9 + row,
  (rng) => rng.int(2 ** rng.int(52)) * rng.pick([1, -1]) + 0,
  (rng) => rng.pick([2 ** 51 - 1, 1 - 2 ** 51]) - rng.int(2),
  (rng, row) => row * 1000 - rng.int(3000),
  (_, __, { start }) => start,
  (rng, _, { start }) => start + rng.int(90) * 1000,
  (rng) => (rng.int(90_000) - 500) / 100,
  (rng) => rng.int(1000) * 0.1,
  (rng) => Number(rng.bell().toFixed(rng.pick([1, 7, 7, 14]))),
  (rng) => rng.bell() * 10 ** (rng.int(20) - 10),
  (rng) => Math.fround(rng.bell()),
  (rng) => 2n ** 60n + BigInt(rng.int(2 ** 40)),
  (rng) => rng.unit() < 0.2,
  () => "the same",
  (rng) => `${rng.int(100_000)}`,
  (rng) => (rng.bell() * 90).toFixed(5),
  (rng) => `${rng.int(300) - 150}.${rng.int(1e6)}000`,
  (rng, row) => new Date(1.7e12 + row * 3_600_000 + rng.int(60_000)).toISOString(),
  (rng) => `${rng.hex(8)}-${rng.hex(4)}-4${rng.hex(3)}`.toUpperCase(),
  (_, __, { id }) => id,
  (rng, _, { id }) => `https://example.org/${rng.pick(["a", "é"])}/${id}.json`,
  (rng) => createArray(rng.int(5), () => rng.pick(["one", "два", "三", "😀"])).join(" "),
  (_, __, { station }) => `Station ${station * 7919}`,
  (_, __, { station }) => 40 + Math.sin(station),
  (rng, _, { station }) => (rng.unit() < 0.9 ? `district ${station % 7}` : "moved"),
  (_, row) => `series ${row >> 4}`,
  (rng) => [rng.int(9), rng.hex(2), rng.unit()],
  (rng) => createArray(rng.int(4), () => ({ a: rng.int(9) })),
  (rng) => createArray(rng.int(9) * 3, (at) => (at % 3) * 1e6 + at + rng.int(3)),
  (rng) =>
    Object.fromEntries(
      createArray(rng.int(4), () => [rng.pick([rng.hex(4), "__proto__", `${rng.int(999)}`]), rng.int(9)]),
    ),
];

const KEYS = [
  "__proto__",
  "constructor",
  "",
  "7",
  '"};alert(1)//',
  "\uFEFF",
  ...createArray(30, (index) => `k${index}`),
];

export const stringifyExact = (value) =>
  JSON.stringify(value, (_, item) => {
    if (typeof item === "bigint") return JSON.rawJSON(String(item));
    if (Object.is(item, -0)) return JSON.rawJSON("-0");
    return typeof item === "number" && Math.abs(item) >= 2 ** 53 ? JSON.rawJSON(item.toExponential()) : item;
  });

export function generateTable(seed, rowCount?) {
  const rng = createRandom(seed);
  const fields = createArray(1 + rng.int(14), () => ({
    key: rng.pick(KEYS),
    cell: rng.pick(CELL_GENERATORS),
    odd: rng.pick([0, 0, 0, 0.01, 0.3]),
    absent: rng.pick([0, 0, 0, 0, 0.2]),
  }));
  const records = createArray(rowCount ?? rng.pick([3, 20, 150, 400, 900]), (row) => {
    const shared = { id: rng.hex(10), station: rng.int(40), start: 1.7e12 + rng.int(1e9) };
    const present = fields.filter(({ absent }) => rng.unit() >= absent);
    if (rng.unit() < 0.01) present.reverse();
    return Object.fromEntries(
      present.map(({ key, cell, odd }) => [key, rng.unit() < odd ? rng.pick(EDGE_VALUES) : cell(rng, row, shared)]),
    );
  });
  const value = rng.pick([
    () => records,
    () => records.map(Object.values),
    () => ({ page: 1, data: { items: records, more: records.slice(0, 120) }, last: rng.pick(EDGE_VALUES) }),
    () => Object.fromEntries(records.map((record, row) => [row === 2 ? "__proto__" : `id${row}`, record])),
    () => [1, records, { records }],
  ])();
  return { value, text: stringifyExact(value) };
}

/** Returns `encode(text, batchBytes?)`, which writes groups of `groupBytes`. */
export const createColumnsEncoder = (groupBytes?) =>
  createPlainEncoder({ ...columns, createEncoder: (emit) => new ColumnsEncoder(emit, groupBytes) });

/** Generates a table and encodes it, in one group or in many depending on `seed`. */
export async function generateEncodedTable(seed, rowCount?) {
  const { value, text } = generateTable(seed, rowCount);
  const [groupBytes, batchBytes] = [[], [30_000, 4000], [2000, 200]][seed % 3];
  return { value, text, bytes: await createColumnsEncoder(groupBytes)(text, batchBytes) };
}

/** Splits a body into its groups, each as `{ entries, instructions, data }`. */
export function parseGroups(bytes) {
  const groups = [];
  for (let at = 0; at < bytes.length;) {
    const start = at + 16 + bytes.readUint32LE(at + 8);
    const end = start + bytes.readUint32LE(at + 12);
    const [entries, instructions] = JSON.parse(bytes.subarray(at + 16, start));
    groups.push({ entries, instructions, data: bytes.subarray(start, end) });
    at = Math.ceil(end / 4) * 4;
  }
  return groups;
}

/** The inverse of `parseGroups`. The checksums are valid even if the groups' content is not. */
export function serializeGroups(groups) {
  let previousChecksum = 0;
  return Buffer.concat(
    groups.map(({ entries, instructions, data = [] }) => {
      const directory = Buffer.from(JSON.stringify([entries, instructions]));
      const bytes = Buffer.alloc(16 + Math.ceil((directory.length + data.length) / 4) * 4);
      bytes.write("WSC\x01");
      bytes.writeUint32LE(directory.length, 8);
      bytes.writeUint32LE(bytes.length - 16 - directory.length, 12);
      bytes.set(directory, 16);
      bytes.set(data, 16 + directory.length);
      previousChecksum = computeChecksum(bytes.subarray(8), previousChecksum);
      bytes.writeInt32LE(previousChecksum, 4);
      return bytes;
    }),
  );
}
