// Bodies past the size that is buffered. The heap is capped, so whole-body parsing would end the isolate.

import { pipeline } from "node:stream/promises";
import { unpack } from "msgpackr";
import { beforeAll, expect, test, vi } from "vitest";
import { generateJson, workloads } from "../../src/demo/workloads.ts";
import { protobuf } from "../../src/formats/protobuf/index.ts";
import { MAX_BUFFERED_BODY_BYTES, MAX_BUFFERED_OUTPUT_BYTES } from "../../src/limits.ts";
import { reflectRootType } from "../formats/decoders/protobuf.ts";
import { createProto3Source, createTypedEncoder } from "../formats/typed-suite.ts";
import { createFixture, MSGPACK, PROTOBUF } from "../support/fixture.ts";
import { createPayload, schemas } from "../support/workloads.ts";

const RECORDS = 200_000;
const routes = [{ path: "/*", schema: schemas.trips, ttl: 600 }];
let trips;

beforeAll(() => {
  vi.stubEnv("MINIFLARE_WORKERD_V8_FLAGS", "--max-old-space-size=96");
  trips = createPayload("trips", RECORDS);
  return () => vi.unstubAllEnvs();
});

test("an array past the buffering limit streams, and is stored as it goes", async () => {
  const { origin, proxy } = await createFixture(routes, () => ({ body: trips }));
  const first = await proxy.get("/a", PROTOBUF);
  expect([first.raw.length > MAX_BUFFERED_BODY_BYTES, first.headers["content-length"]]).toEqual([true, undefined]);
  expect(reflectRootType(schemas.trips).decode(first.raw).trips).toHaveLength(RECORDS);
  await proxy.idle();
  const second = await proxy.get("/a", PROTOBUF);
  expect([second.raw.equals(first.raw), second.headers["cache-status"], origin.requests.length]).toEqual([
    true,
    "Wireshift; hit",
    1,
  ]);
  expect((await proxy.get("/a", { "accept-encoding": "zstd" })).bytes.equals(trips)).toBe(true);
});

test("a failure after streaming began breaks the transfer, and nothing is stored", async () => {
  const brokenBodies = {
    mismatch: Buffer.concat([trips.subarray(0, -2), Buffer.from(",7]}")]),
    truncated: trips.subarray(0, -2),
  };
  const { origin, proxy } = await createFixture(routes, ({ url }) => ({ body: brokenBodies[url.slice(1)] }));
  for (const [path, headers] of [
    ["/mismatch", PROTOBUF],
    ["/truncated", PROTOBUF],
  ]) {
    for (const _ of [1, 2]) await expect(proxy.get(path, headers)).rejects.toThrow(/aborted/);
  }
  expect(origin.requests).toHaveLength(4);
});

test("a format that must buffer its output falls back to JSON past its limit", async () => {
  const { proxy } = await createFixture(routes, () => ({ body: trips }));
  const { headers, raw } = await proxy.get("/a", { accept: "application/msgpack, application/json;q=0.1" });
  expect([headers["wireshift-fallback"], raw.equals(trips)]).toEqual([
    expect.stringContaining(`at most ${MAX_BUFFERED_OUTPUT_BYTES} bytes`),
    true,
  ]);
});

test("a write's large response goes out as JSON, and the write is not repeated", async () => {
  const { origin, proxy } = await createFixture(routes, () => ({ body: trips }));
  const { headers, raw } = await proxy.get("/a", PROTOBUF, { method: "POST" });
  expect([headers["wireshift-fallback"], raw.equals(trips), origin.requests.length]).toEqual([
    expect.stringContaining("write"),
    true,
    1,
  ]);
});

test("a client that aborts a long download closes the connection to the origin", async () => {
  const closed = Promise.withResolvers();
  const sendEndlessBody = (_, response) =>
    void pipeline(
      generateJson(workloads.trips, 1_400_000),
      response.writeHead(200, { "content-type": "application/json" }),
    ).then(
      () => closed.resolve("finished"),
      () => closed.resolve("cut"),
    );
  const { proxy } = await createFixture(routes, sendEndlessBody);
  await (await fetch(`${proxy.url}/a`, { headers: { "accept-encoding": "identity" } })).body.cancel();
  expect(await closed.promise).toBe("cut");
});

const createRecords = (create) =>
  Array.from({ length: Math.ceil(16e6 / (JSON.stringify(create(99_999)).length + 1)) }, (_, index) => create(index));
test.each([
  ["an object keyed by id", () => Object.fromEntries(createRecords((index) => [`id${index}`, { n: index }]))],
  [
    "columns",
    () => ({ x: createRecords((index) => index + 0.5).slice(1e6), y: createRecords((index) => index).slice(1e6) }),
  ],
  [
    "one huge feature",
    () => ({ features: [{ geometry: { coordinates: [createRecords((index) => [index / 8, 51.123456])] } }] }),
  ],
  ["millions of empty arrays", () => [[createRecords(() => [])]]],
  ["one string", () => ({ text: "é".repeat(8e6) })],
])("16 MB of %s is transcoded", async (_, create) => {
  const text = JSON.stringify(create());
  const { proxy } = await createFixture([{ path: "/*" }], () => ({ body: text }));
  expect(JSON.stringify(unpack((await proxy.get("/a", MSGPACK)).raw)) === text).toBe(true);
});

test("eight different large misses at once are all answered", async () => {
  const geo = createPayload("geo");
  const { proxy } = await createFixture([{ path: "/*", schema: schemas.geo, ttl: 60 }], () => ({ body: geo }));
  const responses = await Promise.all(
    Array.from({ length: 8 }, (_, index) => proxy.get(`/${index}`, { ...PROTOBUF, "accept-encoding": "zstd" })),
  );
  expect(responses.map(({ bytes }) => reflectRootType(schemas.geo).decode(bytes).points.length)).toEqual(
    Array(8).fill(workloads.geo.records),
  );
});

test.each([
  [
    "a map keyed by id",
    "message M { map<string, R> rows = 1; } message R { string name = 1; double x = 2; double y = 3; }",
    () => ({
      rows: Object.fromEntries(
        createRecords((index) => [`id${index}`, { name: `station number ${index}`, x: index / 8, y: 51.123456 }]),
      ),
    }),
  ],
  [
    "one huge feature",
    "message M { repeated F features = 1; } message F { repeated P ring = 1; } message P { repeated double at = 1; }",
    () => ({ features: [{ ring: createRecords((index) => [index + 0.123456, 51.123456]) }] }),
  ],
  [
    "columns",
    "message M { repeated double x = 1; repeated double y = 2; }",
    () => ({ x: [1.5], y: createRecords((index) => index + 0.5) }),
  ],
])("16 MB of %s is transcoded under a schema", async (_, body, create) => {
  const schema = createProto3Source(body);
  const text = JSON.stringify(create());
  const { proxy } = await createFixture([{ path: "/*", schema }], () => ({ body: text }));
  const { status, raw } = await proxy.get("/a", PROTOBUF);
  expect([status, raw.equals(await createTypedEncoder(protobuf, schema)(text))]).toEqual([200, true]);
});
