// Pairs of versions for the patch benchmark: geo, seeded imitations of common kinds of feed, and real ones.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createRandom } from "../../src/demo/workloads.ts";
import { changeRows } from "../support/changes.ts";
import { createArray, shuffleArray } from "../support/random-edits.ts";
import { createPayload } from "../support/workloads.ts";

const toJsonBytes = (value) => Buffer.from(JSON.stringify(value));
const roundTo = (value, decimals) => Number(value.toFixed(decimals));

/** In each of `steps`, its share of 1% of the points moves by up to a degree or so, and of 0.2% is removed. */
export function createGeoPair(seed, { records = undefined, steps = 1, after = (points, _rng) => points } = {}) {
  const base = createPayload("geo", records, seed);
  const rng = createRandom(seed + 1);
  const points = JSON.parse(base);
  const { length } = points;
  const countInStep = (fraction, step) =>
    Math.round((length * fraction * (step + 1)) / steps) - Math.round((length * fraction * step) / steps);
  const removed = new Set();
  for (let step = 0; step < steps; step++) {
    for (let count = countInStep(0.01, step); count > 0; count--) {
      const point = rng.pick(points);
      point[2] += rng.bell();
      point[3] += rng.bell();
    }
    for (let count = countInStep(0.002, step); count > 0; count--) removed.add(rng.pick(points));
  }
  const remaining = points.filter((point) => !removed.has(point));
  return [base, toJsonBytes(after(remaining, rng))];
}

const KINDS = {
  "Prices as text, sorted by volume"(rng) {
    const coins = createArray(1500, () => [rng.hex(5).toUpperCase(), 10 ** (rng.unit() * 5 - 1), rng.unit() * 1e6]);
    const createVersion = (second) =>
      coins
        .map(([symbol, price, volume]) => ({
          symbol: `${symbol}USD`,
          price: (price * (1 + rng.bell() / 2000)).toFixed(4),
          volume: (volume + second * rng.unit() * 50).toFixed(2),
          time: new Date(1_700_000_000_000 + second * 1000 - rng.int(9000)).toISOString(),
        }))
        .sort((a, b) => b.volume - a.volume)
        .map((coin, rank) => ({ rank, ...coin }));
    return [createVersion(0), createVersion(10)];
  },
  "Prices as numbers, of five digits"(rng) {
    const coins = createArray(2000, () => [rng.hex(5), 10 ** (rng.unit() * 9 - 4)]);
    const createVersion = () =>
      coins.map(([id, usd]) => ({ id, usd: Number((usd * (1 + rng.bell() / 2000)).toPrecision(5)) }));
    return [createVersion(), createVersion()];
  },
  "Vehicles as GeoJSON, in no order"(rng) {
    const vehicles = createArray(3000, () => ({ id: rng.hex(10), line: rng.int(200), x: rng.unit(), y: rng.unit() }));
    const createVersion = (time) => ({
      type: "FeatureCollection",
      features: shuffleArray(vehicles, rng)
        .filter(() => rng.unit() < 0.98)
        .map(({ id, line, x, y }) => ({
          type: "Feature",
          geometry: { type: "Point", coordinates: [x, y].map((each) => roundTo(each + rng.bell() / 2000, 6)) },
          properties: { id, line: `Line ${line}`, seen: time - rng.int(30) },
        })),
    });
    return [createVersion(1_700_000_000), createVersion(1_700_000_030)];
  },
  "An object keyed by id"(rng) {
    const createUser = () => ({
      name: rng.hex(12),
      score: rng.int(1e5),
      tags: createArray(rng.int(4), () => rng.hex(2)),
    });
    const users = createArray(20_000, () => [`u${rng.hex(8)}`, createUser()]);
    const later = users.flatMap(([id, each]) => {
      const sample = rng.unit();
      if (sample < 0.005) return [[`u${rng.hex(8)}`, createUser()]];
      return [[id, sample < 0.05 ? { ...each, score: each.score + rng.int(20) } : each]];
    });
    return [{ users: Object.fromEntries(users) }, { users: Object.fromEntries(later) }];
  },
  "Series whose window moves on"(rng) {
    function createRandomWalk(start) {
      const levels = [start];
      while (levels.length < 5012) levels.push(roundTo(levels.at(-1) + rng.bell(), 2));
      return levels;
    }
    const series = {
      time: createArray(5012, (index) => 1_700_000_000 + 60 * index),
      cpu: createRandomWalk(50),
      load: createRandomWalk(900),
    };
    const sliceSeries = (start) => Object.entries(series).map(([name, all]) => [name, all.slice(start, start + 5000)]);
    return [{ minutely: Object.fromEntries(sliceSeries(0)) }, { minutely: Object.fromEntries(sliceSeries(12)) }];
  },
  "Rows that two cells identify, in no order"(rng) {
    const cells = createArray(20_000, (index) => [index % 200, Math.floor(index / 200), rng.int(1e6), rng.int(1e6)]);
    const later = cells.map(([x, y, a, b]) => [x, y, a + rng.int(9), b + rng.int(9)]);
    return [shuffleArray(cells, rng), shuffleArray(later, rng)];
  },
};

/** Each is `[name, base, next]`. BENCH_FEED names a directory whose JSON files, in order of name, are one feed. */
export function* generatePatchCases(seed) {
  const directory = process.env.BENCH_FEED;
  const files = directory ? readdirSync(directory).filter((file) => file.endsWith(".json")) : [];
  files.sort(new Intl.Collator("en", { numeric: true }).compare);
  const versions = files.map((file) => toJsonBytes(JSON.parse(readFileSync(join(directory, file), "utf8"))));
  for (let index = 1; index < files.length; index++) yield [files[index], versions[index - 1], versions[index]];
  yield ["geo, 1% moved and 0.2% removed", ...createGeoPair(seed)];
  yield ["geo, the same in 720 steps", ...createGeoPair(seed + 2, { steps: 720 })];
  yield ["geo, the same and shuffled", ...createGeoPair(seed, { after: shuffleArray })];
  for (const name of ["transactions", "products"]) {
    const base = createPayload(name, undefined, seed);
    yield [`${name}, 1% replaced`, base, changeRows(name, base, 0.01, seed)];
  }
  for (const [name, createPair] of Object.entries(KINDS))
    yield [name, ...createPair(createRandom(seed)).map(toJsonBytes)];
}
