// What `load(url)` gets: columns or JSON, whichever is smaller.

import { pipeline } from "node:stream/promises";
import { brotliCompressSync, constants, gzipSync, zstdCompressSync } from "node:zlib";
import { expect, test } from "vitest";
import { readColumns } from "../../src/client/columns/document.ts";
import { createRandom } from "../../src/demo/workloads.ts";
import { createFixture, NO_EDGE } from "../support/fixture.ts";
import { splitIntoChunks } from "../support/random-json.ts";
import { createPayload } from "../support/workloads.ts";

const COLUMNS = "application/vnd.wireshift.columns";
const JSON_TYPE = "application/json";
const createAcceptHeaders = (accept, coding = "zstd") => ({ accept, "accept-encoding": coding });
const EITHER = `${COLUMNS};v=1, ${JSON_TYPE}`;

/** Each text has pieces of the one before it, which a compressor finds nearby in JSON and far away in columns. */
function createTree(entries) {
  const r = createRandom(entries);
  const createEntry = () => {
    const [a, b, c] = [r.hex(4 + r.int(4)), r.hex(4 + r.int(4)), r.hex(4 + r.int(4))];
    return [`${a}.${b}.${c}`, { see: [`${c}/${a}.${b}`], url: `${b}.${c}#${a}` }];
  };
  return Buffer.from(JSON.stringify(Object.fromEntries(Array.from({ length: entries }, createEntry))));
}

const DOCUMENTS = {
  "/tiny": Buffer.from('{"ok":true}'),
  "/small-table": createPayload("trips", 150),
  "/large-table": createPayload("trips", 5000),
  "/small-tree": createTree(500),
  "/one-group-tree": createTree(1200),
  "/large-tree": createTree(20_000),
};
const getMediaType = ({ headers }) => headers["content-type"].split(";")[0];
const decodeBody = (response) =>
  getMediaType(response) === COLUMNS ? readColumns(response.bytes) : JSON.parse(response.bytes);

test.each([
  ["private", {}],
  ["cached", { ttl: 60 }],
  ["warmed", { ttl: 60, warm: Object.keys(DOCUMENTS) }],
])("a %s URL is sent in the smaller of the two, with no fallback header", async (kind, rules) => {
  const { proxy } = await createFixture([{ path: "/*", ...rules }], ({ url }) => ({ body: DOCUMENTS[url] }));
  const signedIn = kind === "private" ? { authorization: "Bearer a" } : {};
  if (kind === "warmed") await proxy.cron();
  const chosen = {};
  for (const [path, text] of Object.entries(DOCUMENTS)) {
    for (const coding of ["zstd", "gzip"]) {
      const get = (accept) => proxy.get(path, { ...createAcceptHeaders(accept, coding), ...signedIn });
      const [either, columns, json] = [await get(EITHER), await get(COLUMNS), await get(JSON_TYPE)];
      chosen[`${path} ${coding}`] = getMediaType(either);
      expect([getMediaType(columns), either.headers["wireshift-fallback"]]).toEqual([COLUMNS, undefined]);
      // The estimate for a large document is biased towards JSON.
      expect(either.raw.length, `${path} ${coding}`).toBeLessThan(
        Math.min(1.02 * json.raw.length, 1.1 * columns.raw.length),
      );
      expect(JSON.stringify(decodeBody(either)) === JSON.stringify(JSON.parse(text))).toBe(true);
    }
  }
  expect(chosen).toMatchObject({
    "/tiny zstd": JSON_TYPE,
    "/small-table zstd": COLUMNS,
    "/large-table gzip": COLUMNS,
    "/large-tree gzip": JSON_TYPE,
  });
});

const SINGLE_PASS_COMPRESSORS = {
  zstd: (bytes) => zstdCompressSync(bytes, { params: { [constants.ZSTD_c_compressionLevel]: 6 } }),
  gzip: (bytes) => gzipSync(bytes),
};

test("columns are compressed a column at a time, which is smaller, and as one frame", async () => {
  const { proxy } = await createFixture([{ path: "/*" }], ({ url }) => ({
    body: createPayload("trips", Number(url.slice(1))),
  }));
  for (const [coding, compress] of Object.entries(SINGLE_PASS_COMPRESSORS)) {
    for (const rows of [1500, 10_000]) {
      const { raw, bytes } = await proxy.get(`/${rows}`, createAcceptHeaders(COLUMNS, coding));
      expect(raw.length, `${coding} ${rows}`).toBeLessThan(0.98 * compress(bytes).length);
      expect(raw.lastIndexOf(raw.subarray(0, 4)), `${coding} ${rows}`).toBe(0);
    }
  }
});

test("the first hit rebuilds a cache entry densely, in brotli if the client weights that equally, unless it would grow", async () => {
  const { proxy } = await createFixture([{ path: "/*", ttl: 60 }], ({ url }) => ({ body: DOCUMENTS[url] }));
  const results = [];
  for (const [path, codings] of [
    ["/small-table", "zstd, br"],
    ["/large-table", "zstd, br"],
    ["/large-table", "zstd, br;q=0.5"],
    // Random text, which zstd 9 makes larger than zstd 6 does.
    ["/large-tree", "zstd"],
  ]) {
    const responses = [];
    for (let requestCount = 0; requestCount < 3; requestCount++) {
      responses.push(await proxy.get(path, createAcceptHeaders(EITHER, codings)));
      await proxy.idle();
    }
    const [, first, rebuilt] = responses;
    expect([rebuilt.raw.length <= first.raw.length, rebuilt.bytes.equals(first.bytes), rebuilt.headers.etag]).toEqual([
      true,
      true,
      first.headers.etag,
    ]);
    results.push(
      [first, rebuilt].map(({ headers }) => `${headers["content-encoding"]} ${headers["wireshift-effort"]}`),
    );
  }
  expect(results).toEqual([
    ["br fast", "br densest"],
    ["zstd fast", "br densest"],
    ["zstd fast", "zstd dense"],
    ["zstd fast", "zstd fast"],
  ]);
});

test("warmed JSON that is barely larger than columns is compressed as densely as they are", async () => {
  const text = JSON.stringify(JSON.parse(createPayload("products", 150)).items.map(({ description }) => description));
  const { proxy } = await createFixture([{ path: "/*", ttl: 60, warm: ["/a"] }], () => ({ body: text }), NO_EDGE);
  await proxy.cron();
  const densest = brotliCompressSync(text, { params: { [constants.BROTLI_PARAM_QUALITY]: 10 } }).length;
  const getSize = async () => (await proxy.get("/a", createAcceptHeaders(JSON_TYPE, "br"))).raw.length;
  await expect.poll(getSize, { timeout: 10_000 }).toBeLessThan(1.01 * densest);
});

test("JSON that was chosen by its prefix is whole, stored, and confirmed by its ETag", async () => {
  const text = DOCUMENTS["/large-tree"];
  const { origin, proxy } = await createFixture([{ path: "/*", ttl: 60 }], (_, response) => {
    pipeline(splitIntoChunks(text, 5000), response.writeHead(200, { "content-type": JSON_TYPE }));
  });
  const first = await proxy.get("/a", createAcceptHeaders(EITHER));
  await proxy.idle();
  const hit = await proxy.get("/a", createAcceptHeaders(EITHER));
  const again = await proxy.get("/a", { ...createAcceptHeaders(EITHER), "if-none-match": first.headers.etag });
  expect([first.bytes.equals(text), hit.bytes.equals(text), getMediaType(hit)]).toEqual([true, true, JSON_TYPE]);
  expect([again.status, origin.requests.length]).toEqual([304, 1]);
});

test("JSON that was chosen by its prefix is not stored if it turns out broken", async () => {
  const text = DOCUMENTS["/large-tree"];
  const { origin, proxy } = await createFixture([{ path: "/*", ttl: 60 }], () => ({ body: text.subarray(0, -9) }));
  const broken = await proxy.get("/a", createAcceptHeaders(EITHER));
  const plain = await proxy.get("/b", createAcceptHeaders(JSON_TYPE));
  expect([broken.status, broken.bytes.length]).toEqual([plain.status, plain.bytes.length]);
  await proxy.idle();
  origin.handler = () => ({ body: text });
  expect((await proxy.get("/a", createAcceptHeaders(EITHER))).bytes.equals(text)).toBe(true);
});

test("a prefix too long to buffer is not compared", async () => {
  const text = `${" ".repeat(3e6)}${DOCUMENTS["/large-tree"]}`;
  const { proxy } = await createFixture([{ path: "/*" }], () => ({ body: text }));
  const response = await proxy.get("/a", createAcceptHeaders(EITHER));
  expect([getMediaType(response), JSON.stringify(decodeBody(response)) === text.trim()]).toEqual([COLUMNS, true]);
});
