// Seeded, synthetic payloads in four common shapes. The demo serves two; the tests and benchmarks use all.
// Each has a schema in protos/.

export interface Random {
  unit(): number;
  int(bound: number): number;
  hex(digits: number): string;
  pick<T>(items: ArrayLike<T>): T;
  bell(): number;
}

/** sfc32, which has enough state that 122-bit ids neither repeat nor compress. */
export function createRandom(seed: number): Random {
  let [a, b, c, d] = [0x9e3779b9, 0x243f6a88, 0xb7e15162, seed];
  function nextUint32(): number {
    const sum = (((a + b) | 0) + d++) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + sum) | 0;
    return sum >>> 0;
  }
  for (let round = 0; round < 16; round++) nextUint32();
  const unit = (): number => ((nextUint32() >>> 5) * 2 ** 26 + (nextUint32() >>> 6)) / 2 ** 53;
  const int = (bound: number): number => Math.floor(unit() * bound);
  return {
    unit,
    int,
    hex(digits) {
      let text = "";
      while (text.length < digits) text += "0123456789abcdef"[int(16)];
      return text;
    },
    pick: (items) => items[int(items.length)],
    bell: () => unit() + unit() + unit() - 1.5,
  };
}

const WORDS = (
  "steel cotton outdoor compact wireless family classic organic café große " +
  "portable premium kids kitchen garden travel soft heavy quick smart"
).split(" ");
const createArray = <T>(length: number, createItem: (index: number) => T): T[] =>
  Array.from({ length }, (_, index) => createItem(index));
const generatePhrase = (createRandom: Random, words: number): string =>
  createArray(words, () => createRandom.pick(WORDS)).join(" ");
const roundTo = (value: number, places: number): number => Number(value.toFixed(places));

export interface Workload {
  /** The default number of records. */
  records: number;
  /** The text before and after the records. */
  wrap: [string, string];
  maker(createRandom: Random): (index: number) => unknown;
}

const geo: Workload = {
  records: 67_627,
  wrap: ["[", "]"],
  maker(createRandom) {
    const cities = createArray(400, () => [createRandom.unit() * 340 - 170, createRandom.unit() * 110 - 45]);
    return () => {
      const [x, y] = createRandom.pick(cities);
      const uuid = `${createRandom.hex(8)}-${createRandom.hex(4)}-4${createRandom.hex(3)}-${createRandom.pick("89ab")}${createRandom.hex(3)}-${createRandom.hex(12)}`;
      return [uuid, createRandom.unit() < 0.3 ? 1 : 0, x + createRandom.bell(), y + createRandom.bell()];
    };
  },
};

const transactions: Workload = {
  records: 15_000,
  wrap: ["[", "]"],
  maker: (createRandom) => (index) => ({
    id: 5_000_000_000 + index,
    timestamp: new Date(1_696_118_400_000 + index * 60_000 + createRandom.int(60) * 1000).toISOString(),
    amount: roundTo(createRandom.unit() * 900, 2),
    currency: createRandom.pick(["CNY", "USD", "EUR"]),
    merchant: `Merchant_${createRandom.int(500)}`,
    category: createRandom.pick(["餐饮", "购物", "交通", "娱乐"]),
    status: createRandom.pick(["completed", "completed", "pending"]),
    account_id: `acct_${createRandom.int(40)}`,
    reference: createRandom.hex(16),
    recurring: createRandom.unit() < 0.1,
    balance: roundTo(createRandom.unit() * 90_000, 2),
    note: createRandom.unit() < 0.7 ? null : generatePhrase(createRandom, 4),
  }),
};

const products: Workload = {
  records: 600,
  wrap: ['{"requestId":"r-1","items":[', '],"page":{"number":1,"last":true}}'],
  maker: (createRandom) => () => ({
    itemId: createRandom.hex(12).toUpperCase(),
    name: generatePhrase(createRandom, 6),
    description: `<p>${generatePhrase(createRandom, 90)}</p>\n"${generatePhrase(createRandom, 5)}"`,
    attributes: Object.fromEntries(createArray(12, () => [createRandom.pick(WORDS), generatePhrase(createRandom, 2)])),
    ratings: createArray(5, () => createRandom.int(3000)),
    offers: createArray(4 + createRandom.int(24), () => ({
      sellerId: createRandom.int(90_000),
      price: { amount: roundTo(createRandom.unit() * 300, 2), currency: "USD" },
      inStock: createRandom.unit() < 0.8,
      storeIds: createArray(createRandom.int(30), () => createRandom.int(5000)),
      imageUrl: `https://img.example/${createRandom.hex(24)}.jpg`,
    })),
  }),
};

const trips: Workload = {
  records: 50_000,
  wrap: ['{"trips":[', "]}"],
  maker(createRandom) {
    const stations = createArray(2000, (index) => ({
      name: `${1 + createRandom.int(200)} St & ${createRandom.pick(WORDS)} Ave`,
      id: `${3000 + index}.0${createRandom.int(9)}`,
      lat: roundTo(40.73 + createRandom.bell() / 9, 7),
      lng: roundTo(-73.97 + createRandom.bell() / 9, 7),
    }));
    return () => {
      const from = createRandom.pick(stations);
      const to = createRandom.unit() < 0.01 ? undefined : createRandom.pick(stations);
      const start = 1_735_689_600_000 + createRandom.int(2_678_400_000);
      return {
        rideId: createRandom.hex(16).toUpperCase(),
        rideableType: createRandom.pick(["electric_bike", "classic_bike"]),
        startedAtMs: start,
        endedAtMs: start + createRandom.int(1_800_000),
        startStationName: from.name,
        startStationId: from.id,
        endStationName: to?.name ?? null,
        endStationId: to?.id ?? null,
        startLat: from.lat,
        startLng: from.lng,
        endLat: to?.lat ?? null,
        endLng: to?.lng ?? null,
        memberCasual: createRandom.unit() < 0.85 ? "member" : "casual",
      };
    };
  },
};

export const workloads = { geo, transactions, products, trips } satisfies Record<string, Workload>;

const RECORDS_PER_CHUNK = 1000;

/** Yields a payload as JSON text, in chunks. */
export function* generateJson(workload: Workload, records: number = workload.records, seed = 1): Generator<string> {
  const createRecord = workload.maker(createRandom(seed));
  yield workload.wrap[0];
  for (let offset = 0; offset < records; offset += RECORDS_PER_CHUNK) {
    const lines = createArray(Math.min(RECORDS_PER_CHUNK, records - offset), (index) =>
      JSON.stringify(createRecord(offset + index)),
    );
    yield (offset > 0 ? "," : "") + lines.join(",");
  }
  yield workload.wrap[1];
}
