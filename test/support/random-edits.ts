// Seeded JSON values, and random edits to them.

export const createArray = (length, createItem) => Array.from({ length }, (_, index) => createItem(index));
export const isContainer = (value) => typeof value === "object" && value !== null;

export const shuffleArray = (list, rng) =>
  list
    .map((item) => [rng.unit(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item);

const KEYS = ["a", "b", "id", "__proto__", "constructor", "length", "7", "3", "", "é"];
const LONG_TEXT = "😀 a long text that is edited somewhere in its middle 😁😂 ".repeat(3);
const EDGE_VALUES = [
  null,
  true,
  false,
  0,
  -0,
  1e300,
  5e-324,
  0.1 + 0.2,
  2 ** 53 - 1,
  2n ** 63n,
  -(2n ** 62n),
  "",
  LONG_TEXT,
];

export function createRandomValue(rng, depth = 0) {
  const kind = rng.int(depth > 2 ? 6 : 9);
  if (kind === 0) return rng.pick(EDGE_VALUES);
  if (kind < 4) return [rng.int(300), rng.int(1e5) / 100, rng.unit() * 90][kind - 1];
  if (kind < 6) return kind === 4 ? rng.hex(8) : `${rng.int(90)}.${rng.int(9)}`;
  if (kind === 6) return createArray(rng.int(5), () => createRandomValue(rng, depth + 1));
  const record = Object.fromEntries(createArray(rng.int(5), () => [rng.pick(KEYS), createRandomValue(rng, depth + 1)]));
  if (kind === 7 || depth > 1) return record;
  const rows = createArray(rng.int(40), () => editRandomly(record, rng, 0.4));
  return rng.int(3) ? rows : Object.fromEntries(rows.map((row) => [rng.int(2) ? rng.hex(4) : rng.int(99), row]));
}

/** A copy in which each value is changed, removed, repeated or moved with about this probability. */
export function editRandomly(value, rng, rate) {
  const shouldApply = (weight = 1) => rng.unit() < rate * weight;
  if (shouldApply(0.1)) return createRandomValue(rng, 2);
  if (typeof value === "number" && shouldApply()) return rng.pick([value + 1, value * 1.0001, -value, value - 0.01]);
  if (typeof value === "string" && shouldApply()) {
    const characters = [...value];
    return characters.toSpliced(rng.int(characters.length), rng.int(2), rng.pick(["4", "😃", ""])).join("");
  }
  if (!isContainer(value)) return value;
  const entries = Object.entries(value).flatMap(([key, member]) => [
    ...(shouldApply(0.2) ? [[rng.pick(KEYS), rng.int(2) ? member : createRandomValue(rng, 2)]] : []),
    ...(shouldApply(0.2) ? [] : [[key, editRandomly(member, rng, rate)]]),
  ]);
  const ordered = shouldApply(0.5) ? shuffleArray(entries, rng) : entries;
  return Array.isArray(value) ? ordered.map(([, member]) => member) : Object.fromEntries(ordered);
}
