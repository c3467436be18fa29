import { once } from "node:events";
import { readdirSync, statSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { get } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { unpack } from "msgpackr";
import { expect, onTestFinished, test } from "vitest";
import { codings } from "../../src/compression/codings.ts";
import { formats } from "../../src/formats/registry.ts";
import { MAX_WARM_BYTES } from "../../src/limits.ts";
import { createTypedEncoder } from "../formats/typed-suite.ts";
import { createFixture, MSGPACK, NO_EDGE, PROTOBUF } from "../support/fixture.ts";
import { createGatedHandler, waitUntil } from "../support/waiting.ts";
import { createPayload, schemas } from "../support/workloads.ts";

const geo = { path: "/geo", schema: schemas.geo, ttl: 180, warm: ["/geo"] };
const json = createPayload("geo", 3000);
const POLL_OPTIONS = { timeout: 30_000, interval: 200 };

async function createPersistentStorage() {
  const directory = await mkdtemp(join(tmpdir(), "wireshift-"));
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  return { directory, settings: { ...NO_EDGE, shared: { resourcePersistencePath: directory } } };
}

test("after one cron, warm formats cost no origin request and no transcode, and others no origin request", async () => {
  const { origin, proxy } = await createFixture([geo], () => ({ body: json }), NO_EDGE);
  await proxy.cron();
  const [status] = await proxy.status();
  expect(status).toMatchObject({ url: "/geo", healthy: true, lastError: null, transcodes: 3 });
  for (const format of ["json", "msgpack", "protobuf"]) {
    for (const coding of codings) {
      const { raw, headers } = await proxy.get("/geo", { accept: `application/${format}`, "accept-encoding": coding });
      expect([raw.length, headers["cache-status"]]).toEqual([
        status.variants[format][coding],
        "WarmStore; hit, Wireshift; fwd=uri-miss",
      ]);
    }
  }
  expect((await proxy.status())[0].transcodes).toBe(3);
  await Promise.all(
    formats.flatMap(({ mediaTypes: [accept] }) =>
      codings.map((coding) => proxy.get(`/geo?_encoding=${coding}`, { accept })),
    ),
  );
  expect([(await proxy.status())[0].transcodes, origin.requests.length]).toEqual([formats.length - 1, 1]);
});

test.each([
  ["warmed", { warm: ["/geo"], warmFormats: formats.map(({ name }) => name) }],
  ["not warmed", { warm: [] }],
])("every format and coding of a URL that is %s has the pipeline's bytes, on a miss and on a hit", async (_, kind) => {
  const { origin, proxy } = await createFixture([{ ...geo, ...kind }], () => ({ body: json }));
  await proxy.cron();
  for (const format of formats) {
    const expected = await createTypedEncoder(format, schemas.geo)(json);
    for (const coding of [...codings, ...codings]) {
      const response = await proxy.get("/geo", { accept: format.mediaTypes[0], "accept-encoding": coding });
      expect([response.headers["content-type"], response.headers["content-encoding"] ?? "identity"]).toEqual([
        format.mediaTypes[0],
        format.isPrecompressed ? "identity" : coding,
      ]);
      expect(response.bytes.equals(expected), `${format.name} ${coding}`).toBe(true);
    }
  }
  expect(origin.requests).toHaveLength(1);
});

test("an unchanged body is not built again, and a changed one frees the old", async () => {
  const { origin, proxy } = await createFixture([geo], () => ({ body: json }), NO_EDGE);
  for (const _ of [1, 2, 3]) await proxy.cron();
  const [first] = await proxy.status();
  expect([first.transcodes, origin.requests.length]).toEqual([3, 3]);
  for (let seed = 2; seed < 8; seed++) {
    origin.handler = () => ({ body: createPayload("geo", 3000, seed) });
    await proxy.cron();
  }
  expect((await proxy.status())[0].storedBytes).toBeLessThan(first.storedBytes * 2.5);
});

test("a version is published whole, and a running download finishes on the old one", async () => {
  const [before, after] = [createPayload("trips", 40_000, 1), createPayload("trips", 40_000, 2)];
  const { origin, proxy } = await createFixture(
    [{ path: "/t", ttl: 180, warm: ["/t"], warmFormats: ["json", "msgpack"] }],
    () => ({ body: before }),
    NO_EDGE,
  );
  await proxy.cron();
  const [paused] = await once(get(`${proxy.url}/t`), "response");
  origin.handler = () => ({ body: after });
  let refreshed = false;
  const cron = proxy.cron().then(() => {
    refreshed = true;
  });
  const shapes = new Set();
  while (!refreshed) shapes.add(Object.values((await proxy.status())[0].variants).flatMap(Object.keys).length);
  await cron;
  expect([...shapes]).toEqual([8]);
  expect([(await buffer(paused)).equals(before), (await proxy.get("/t")).raw.equals(after)]).toEqual([true, true]);
});

test("one failing URL or format stops no other, and status says which", async () => {
  const responses = { "/down": { status: 500 }, "/drifted": { body: [["a", "b", 1, 2]] }, "/geo": { body: json } };
  const { proxy } = await createFixture(
    [{ ...geo, path: "/*", warm: Object.keys(responses) }],
    ({ url }) => responses[url],
    NO_EDGE,
  );
  expect((await proxy.cron()).status).toBe(200);
  const [down, drifted, good] = await proxy.status();
  expect(down).toMatchObject({ healthy: false, lastSuccess: null, lastError: { message: "the origin answered 500" } });
  expect(drifted).toMatchObject({
    healthy: false,
    mismatches: { protobuf: "$[0][1]: expected uint32, found a string" },
  });
  expect([Object.keys(drifted.variants), good.healthy]).toEqual([["json", "msgpack", "columns"], true]);
  expect((await proxy.get("/down")).status).toBe(500);
});

test("the last good version outlives a bad refresh, which an alarm retries", async () => {
  const { origin, proxy } = await createFixture([geo], () => ({ body: json }), NO_EDGE);
  await proxy.cron();
  const good = (await proxy.get("/geo", PROTOBUF)).raw;
  origin.handler = () => ({ body: json.subarray(0, 5000) });
  await proxy.cron();
  expect([(await proxy.get("/geo", PROTOBUF)).raw.equals(good), (await proxy.status())[0].lastError.message]).toEqual([
    true,
    expect.stringContaining("not valid JSON"),
  ]);
  origin.handler = () => ({ body: [["a", "drifted", 1, 2]] });
  await proxy.elapse(5);
  await expect.poll(async () => (await proxy.status())[0].lastError, POLL_OPTIONS).toBe(null);
  await expect.poll(async () => (await proxy.get("/geo")).json).toEqual([["a", "drifted", 1, 2]]);
  expect((await proxy.get("/geo", PROTOBUF)).raw.equals(good)).toBe(true);
});

test("the last good version outlives a restart in mid-refresh, which an alarm finishes", async () => {
  const { settings } = await createPersistentStorage();
  const { origin, proxy } = await createFixture([geo], () => ({ body: json }), settings);
  await proxy.cron();
  const [{ storedBytes }] = await proxy.status();
  const next = createPayload("geo", 20_000, 2);
  origin.handler = (_, response) =>
    void response.writeHead(200, { "content-type": "application/json" }).write(next.subarray(0, 1e6));
  proxy.cron().catch(() => {});
  await waitUntil(async () => (await proxy.status())[0].storedBytes > storedBytes);
  const gate = Promise.withResolvers();
  origin.handler = () => gate.promise;
  await proxy.redeploy();
  expect((await proxy.get("/geo")).raw.equals(json)).toBe(true);
  gate.resolve({ body: next });
  await proxy.elapse(5);
  await expect.poll(async () => (await proxy.get("/geo")).raw.equals(next), POLL_OPTIONS).toBe(true);
});

test("an object whose URL is no longer configured frees its storage", async () => {
  const { directory, settings } = await createPersistentStorage();
  const getStoredBytes = () =>
    readdirSync(directory, { recursive: true }).reduce(
      (sum, name) => sum + (statSync(join(directory, name), { throwIfNoEntry: false })?.size ?? 0),
      0,
    );
  const { proxy } = await createFixture([geo], () => ({ body: createPayload("geo", 10_000) }), settings);
  await proxy.cron();
  await proxy.redeploy({ options: { routes: [{ ...geo, warm: [] }] } });
  const full = getStoredBytes();
  await proxy.elapse(3605);
  await expect.poll(getStoredBytes, POLL_OPTIONS).toBeLessThan(full / 5);
});

test("without a working store, the origin answers, once", async () => {
  const { origin, proxy } = await createFixture(
    [geo],
    createGatedHandler(() => ({ body: [] })),
    { worker: { durableObjects: {} } },
  );
  const pendingResponses = [1, 2, 3].map(() => proxy.get("/geo", MSGPACK));
  await proxy.arrived("/geo", 3);
  origin.handler.open();
  const responses = await Promise.all(pendingResponses);
  expect([responses.map(({ raw }) => unpack(raw)), origin.requests.length]).toEqual([[[], [], []], 1]);
  expect((await proxy.status())[0].lastError.message).toContain("WARM_STORE");
});

test("a body past the warm limit is a visible error", async () => {
  const { proxy } = await createFixture(
    [geo],
    (_, response) =>
      void response
        .writeHead(200, { "content-type": "application/json", "content-length": MAX_WARM_BYTES + 1 })
        .write("["),
  );
  await proxy.cron();
  expect((await proxy.status())[0].lastError.message).toContain(`limit of ${MAX_WARM_BYTES} bytes`);
});
