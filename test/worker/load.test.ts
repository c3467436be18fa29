// Slow peers and concurrent requests. A peer here is stopped, so a request that waited for one would hang.

import { unpack } from "msgpackr";
import { beforeAll, expect, test } from "vitest";
import { MAX_BUFFERED_BODY_BYTES, MAX_STREAMS } from "../../src/limits.ts";
import { reflectRootType } from "../formats/decoders/protobuf.ts";
import { createFixture, MSGPACK, NO_EDGE, PROTOBUF } from "../support/fixture.ts";
import { startStalledReader } from "../support/slow-peers.ts";
import { createPayload, schemas } from "../support/workloads.ts";

const routes = [{ path: "/*", schema: schemas.geo, ttl: 600, warm: ["/warm"], warmFormats: ["protobuf"] }];
const SIGNED_IN = { authorization: "Bearer t" };
const createArray = (length, createItem) => Array.from({ length }, (_, index) => createItem(index));
const countPoints = ({ bytes }) => reflectRootType(schemas.geo).decode(bytes).points.length;
let small;
/** Larger than the socket buffers and than the proxy's buffering limit. */
let large;
let huge;

beforeAll(() => {
  [small, large, huge] = [3700, 100_000, 330_000].map((records) => createPayload("geo", records));
  expect(huge.length).toBeGreaterThan(MAX_BUFFERED_BODY_BYTES);
});

const respondBySize = ({ url }) => ({ body: { large, huge }[url.split(/[/?]/)[1]] ?? small });

async function expectOthersServed(proxy) {
  const responses = [await proxy.get("/small", PROTOBUF), await proxy.get("/warm", PROTOBUF)];
  expect(responses.map(countPoints)).toEqual([3700, 3700]);
  expect(unpack((await proxy.get("/large?other", MSGPACK)).raw)).toHaveLength(100_000);
}

test("clients that stop reading delay no other request, and get every byte when they resume", async () => {
  const { proxy } = await createFixture(routes, respondBySize);
  const readers = await Promise.all(
    createArray(16, (index) => startStalledReader(`${proxy.url}/large?${index}`, index % 2 ? SIGNED_IN : {})),
  );
  await expectOthersServed(proxy);
  for (const reader of readers) expect((await reader.rest()).equals(large)).toBe(true);
});

test("origins that stop half-way delay no other request", async () => {
  const gate = Promise.withResolvers();
  let flushed = 0;
  const { proxy } = await createFixture(routes, async (request, response) => {
    if (!request.url.startsWith("/stuck")) return respondBySize(request);
    response.writeHead(200, { "content-type": "application/json" }).write(large.subarray(0, 6e6), () => flushed++);
    await gate.promise;
    response.end(large.subarray(6e6));
  });
  const pending = Promise.all(createArray(4, (index) => proxy.get(`/stuck?${index}`, index % 2 ? PROTOBUF : MSGPACK)));
  await expect.poll(() => flushed, { timeout: 30_000 }).toBeGreaterThan(1);
  await expectOthersServed(proxy);
  gate.resolve();
  expect((await pending).map(({ status }) => status)).toEqual([200, 200, 200, 200]);
});

test("concurrent misses of one huge URL cost one fetch, and the slowest client delays no other", async () => {
  const gate = Promise.withResolvers();
  const { origin, proxy } = await createFixture(routes, () => gate.promise);
  const stalled = startStalledReader(`${proxy.url}/huge`);
  const others = Promise.all(createArray(5, () => proxy.get("/huge")));
  await proxy.arrived("/huge", 6);
  gate.resolve({ body: huge });
  expect((await others).map(({ raw }) => raw.equals(huge))).toEqual(Array(5).fill(true));
  expect((await (await stalled).rest()).equals(huge)).toBe(true);
  expect(origin.requests).toHaveLength(1);
});

test("with no cache to store it in, a huge body waits for its client", async () => {
  const { proxy } = await createFixture(routes, respondBySize, NO_EDGE);
  const stalled = await startStalledReader(`${proxy.url}/huge`);
  await expectOthersServed(proxy);
  expect((await stalled.rest()).equals(huge)).toBe(true);
});

test("a huge response that varies is stored", async () => {
  const { origin, proxy } = await createFixture(routes, () => ({ headers: { vary: "Accept-Language" }, body: huge }));
  for (const _ of [1, 2]) {
    expect((await proxy.get("/huge", { "accept-language": "fr" })).raw.equals(huge)).toBe(true);
    await proxy.idle();
  }
  expect(origin.requests).toHaveLength(1);
});

test("200 different misses at once are all answered", async () => {
  const { proxy } = await createFixture(routes, respondBySize);
  const responses = await Promise.all(createArray(200, (index) => proxy.get(`/small?${index}`, PROTOBUF)));
  expect(new Set(responses.map(({ status, raw }) => `${status} ${raw.equals(responses[0].raw)}`))).toEqual(
    new Set(["200 true"]),
  );
  expect(countPoints(responses[0])).toBe(3700);
});

test("no response to a write is lost or fetched twice, however many there are", async () => {
  const { origin, proxy } = await createFixture(routes, respondBySize);
  const responses = await Promise.all(createArray(10, () => proxy.get("/large", PROTOBUF, { method: "POST" })));
  const countRecords = (response) =>
    response.headers["wireshift-fallback"] ? response.json.length : countPoints(response);
  expect([responses.map(countRecords), origin.requests.length]).toEqual([Array(10).fill(100_000), 10]);
});

test("past the limit of streams, a client gets plain JSON if it accepts that, and otherwise 503", async () => {
  const start = large.subarray(0, 1.2e6);
  const { proxy } = await createFixture(
    [{ ...routes[0], warm: undefined, warmFormats: undefined }],
    (request, response) =>
      request.url.startsWith("/endless")
        ? void response.writeHead(200, { "content-type": "application/json" }).write(start)
        : respondBySize(request),
  );
  const headers = { ...SIGNED_IN, "accept-encoding": "zstd" };
  const streams = await Promise.all(
    createArray(MAX_STREAMS + 10, () => startStalledReader(`${proxy.url}/endless`, headers)),
  );
  expect(streams.map(({ status }) => status)).toEqual(Array(MAX_STREAMS + 10).fill(200));
  const refused = await proxy.get("/large", { ...PROTOBUF, ...SIGNED_IN });
  expect([refused.status, refused.headers["retry-after"]]).toEqual([503, "5"]);
  const plain = await proxy.get("/large", { ...headers, accept: "application/protobuf, application/json;q=0.5" });
  expect([plain.raw.equals(large), plain.headers["cache-control"]]).toEqual([
    true,
    expect.not.stringContaining("no-transform"),
  ]);
  expect(countPoints(await proxy.get("/small", PROTOBUF))).toBe(3700);
  for (const { leave } of streams) leave();
});

test("warmed URLs that hang delay no other", async () => {
  const warm = [...createArray(8, (index) => `/hang${index}`), "/last"];
  const gate = Promise.withResolvers();
  const { proxy } = await createFixture([{ path: "/*", ttl: 60, warm }], ({ url }) =>
    url === "/last" ? { body: [1] } : gate.promise,
  );
  const cron = proxy.cron();
  await expect.poll(async () => (await proxy.status()).at(-1).healthy, { timeout: 20_000 }).toBe(true);
  gate.resolve({ body: [0] });
  await cron;
});

// Each stalled origin makes its request hold a source body and the working memory of a build.
test.each([
  [4, 500_000],
  [16, 300_000],
])(
  "beside %i origins that stall after %i bytes, a 900 KB response is validated before it is sent",
  async (length, bytes) => {
    const json = createPayload("geo", 11_000);
    const broken = Buffer.concat([json.subarray(0, -2), Buffer.from(',"\\ud800"]}')]);
    let stalledCount = 0;
    const { proxy } = await createFixture([{ path: "/*", ttl: 600 }], ({ url }, response) => {
      if (!url.startsWith("/stalled")) return { body: url === "/broken" ? broken : json };
      response
        .writeHead(200, { "content-type": "application/json" })
        .write(large.subarray(0, bytes), () => stalledCount++);
    });
    const headers = { accept: "application/cbor, application/json;q=0.5" };
    for (let index = 0; index < length; index++) proxy.get(`/stalled?${index}`, headers).catch(() => {});
    await expect.poll(() => stalledCount, { timeout: 30_000 }).toBe(length);
    expect((await proxy.get("/valid", headers)).headers).toHaveProperty("content-length");
    const fallback = await proxy.get("/broken", headers);
    expect([fallback.headers["wireshift-fallback"], fallback.raw.equals(broken)]).toEqual([expect.any(String), true]);
  },
);
