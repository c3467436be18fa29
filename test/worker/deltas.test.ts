import { createHash } from "node:crypto";
import { createDCtx, decompressUsingDict, init } from "@bokuweb/zstd-wasm";
import { beforeAll, expect, test } from "vitest";
import { changeRows } from "../support/changes.ts";
import { createFixture, NO_EDGE } from "../support/fixture.ts";
import { createPayload, schemas } from "../support/workloads.ts";

const route = {
  path: "/geo",
  schema: schemas.geo,
  share: "public",
  ttl: 180,
  warm: ["/geo"],
  warmFormats: ["json", "protobuf"],
  deltas: true,
};
const createDictionaryHeaders = (bytes) => ({
  "accept-encoding": "gzip, zstd, dcb, dcz",
  "available-dictionary": `:${createHash("sha256").update(bytes).digest("base64")}:`,
});
const applyDelta = (dictionary, { raw }) =>
  Buffer.from(decompressUsingDict(createDCtx(), raw.subarray(40), dictionary));

const getPath = (format) => (format === "json" ? "/geo" : `/geo?_format=${format}`);

beforeAll(() => init());

/** A proxy that has seen two versions, the first of them in `format`. */
async function startWithTwoVersions({
  format = "protobuf",
  options = {},
  settings = {},
  share = 0.01,
  rows = 5000,
} = {}) {
  let json = createPayload("geo", rows);
  const { proxy, origin } = await createFixture([{ ...route, ...options }], () => ({ body: json }), settings);
  const get = (headers = {}) => proxy.get(getPath(format), headers);
  let seed = 0;
  async function change() {
    json = changeRows("geo", json, share, ++seed);
    await proxy.admin("POST", "/warm");
  }
  await proxy.cron();
  const first = await get();
  await change();
  return { proxy, origin, get, change, first, old: first.raw };
}

test.each(["json", "protobuf", "arrow", "capnp"])(
  "a client that holds the previous %s gets a small delta to exactly the new bytes",
  async (format) => {
    const { get, first, old } = await startWithTwoVersions({ format });
    expect(first.headers["use-as-dictionary"]).toBe(`match="/geo\\\\?${getPath(format).slice(5)}"`);
    const [delta, whole] = [await get(createDictionaryHeaders(old)), await get({ "accept-encoding": "zstd" })];
    expect(delta.headers).toMatchObject({
      "content-encoding": "dcz",
      etag: whole.headers.etag,
      vary: expect.stringContaining("Available-Dictionary"),
    });
    expect(applyDelta(old, delta).equals(whole.bytes)).toBe(true);
    expect(delta.raw.length).toBeLessThan(whole.raw.length / 5);
    expect((await get({ ...createDictionaryHeaders(whole.bytes), "if-none-match": delta.headers.etag })).status).toBe(
      304,
    );
  },
);

test("any of forty earlier versions is a dictionary, kept at far less than its size, and concurrent delta requests block no other", async () => {
  const { proxy, get, change, old } = await startWithTwoVersions({
    options: { warmFormats: ["protobuf"] },
    share: 0.002,
    rows: 2000,
  });
  const dictionaries = [old];
  for (let version = 0; version < 40; version++) {
    dictionaries.push((await get()).raw);
    await change();
  }
  const current = (await get()).raw;
  expect((await proxy.status())[0].storedBytes).toBeLessThan(current.length * 20);
  const order = [];
  const concurrentRequests = dictionaries.map((dictionary) =>
    get(createDictionaryHeaders(dictionary)).finally(() => order.push("crowd")),
  );
  await Promise.race(concurrentRequests);
  await get().then(() => order.push("other"));
  for (const [index, response] of (await Promise.all(concurrentRequests)).entries())
    expect(
      (response.headers["content-encoding"] === "dcz"
        ? applyDelta(dictionaries[index], response)
        : response.bytes
      ).equals(current),
    ).toBe(true);
  expect(order.at(-1)).toBe("crowd");
  for (const dictionary of [
    dictionaries[0],
    dictionaries[20],
    dictionaries[32],
    dictionaries[33],
    dictionaries[39],
    current,
  ])
    expect(applyDelta(dictionary, await get(createDictionaryHeaders(dictionary))).equals(current)).toBe(true);
});

test("a delta is cached at the edge, and unknown hashes reach neither the store nor the cache", async () => {
  const setup = `const { put } = Cache.prototype; Cache.prototype.put = function (...args) { console.log("put"); return put.apply(this, args); };
    const { getByName } = Object.getPrototypeOf(env.WARM_STORE);
    Object.getPrototypeOf(env.WARM_STORE).getByName = function (...args) { console.log("store"); return getByName.apply(this, args); };`;
  const { proxy, get, old } = await startWithTwoVersions({ settings: { setup } });
  const getWorkLog = () =>
    proxy.idle().then(() => proxy.logs.filter((line) => line === "put" || line === "store").length);
  await get(createDictionaryHeaders(old));
  const before = await getWorkLog();
  expect(before).toBeGreaterThan(0);
  expect((await get(createDictionaryHeaders(old))).headers["content-encoding"]).toBe("dcz");
  const unknownHashes = [
    ...Array.from({ length: 30 }, (_, index) => createDictionaryHeaders(`${index}`)),
    ...["", ":x:", "../..", "::"].map((hash) => ({ ...createDictionaryHeaders(old), "available-dictionary": hash })),
  ];
  for (const headers of unknownHashes) expect((await get(headers)).headers["content-encoding"]).toBe("zstd");
  expect(await getWorkLog()).toBe(before);
});

test("the ordinary response goes to a client that does not take dcz, or may not read the response", async () => {
  const { proxy, get, old } = await startWithTwoVersions({
    options: { cors: { origin: ["https://a.example"] } },
    settings: NO_EDGE,
  });
  const getCoding = async (headers) =>
    (await get({ ...createDictionaryHeaders(old), ...headers })).headers["content-encoding"];
  const crossSite = { "sec-fetch-site": "cross-site", "sec-fetch-mode": "cors" };
  expect(await getCoding({ ...crossSite, origin: "https://a.example" })).toBe("dcz");
  expect(await getCoding({ ...crossSite, origin: "https://b.example" })).toBe("zstd");
  expect(await getCoding({ ...crossSite, "sec-fetch-mode": "no-cors" })).toBe("zstd");
  expect(await getCoding({ "accept-encoding": "zstd, dcz;q=0" })).toBe("zstd");
  expect(
    (await proxy.get("/geo?_format=protobuf&_encoding=auto", createDictionaryHeaders(old))).headers["content-encoding"],
  ).toBe("zstd");
});

test("a delta that saves little is not sent", async () => {
  const { get, old } = await startWithTwoVersions({ share: 1 });
  expect((await get(createDictionaryHeaders(old))).headers["content-encoding"]).toBe("zstd");
});

test("a purge removes the old versions", async () => {
  const { proxy, get, old } = await startWithTwoVersions();
  await get(createDictionaryHeaders(old));
  await proxy.admin("POST", "/purge?url=/geo");
  expect((await get(createDictionaryHeaders(old))).headers["content-encoding"]).toBe("zstd");
});

test.each([["auto"], [() => true]])("private responses are never dictionaries or deltas (share: %s)", async (share) => {
  const { get, old } = await startWithTwoVersions({ options: { share } });
  const { headers } = await get({ ...createDictionaryHeaders(old), authorization: "t" });
  expect([headers["content-encoding"], headers["use-as-dictionary"]]).toEqual(["zstd", undefined]);
});
