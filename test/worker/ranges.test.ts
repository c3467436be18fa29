// HEAD, Range, If-Range and If-Match on stored entries.

import { describe, expect, test } from "vitest";
import { createRandom } from "../../src/demo/workloads.ts";
import { parseRange } from "../../src/http/range.ts";
import { MSGPACK } from "../support/fixture.ts";
import { createSharedWorker } from "../support/shared-worker.ts";
import { createPayload } from "../support/workloads.ts";

// Logs the length of each body that the Cache API returns for a range.
const routeTest = createSharedWorker({
  setup: `const { match } = Cache.prototype;
    Cache.prototype.match = async function (key) {
      const response = await match.call(this, key);
      if (response?.status === 206) console.log("partial " + response.headers.get("content-length"));
      return response;
    };`,
});

test.each([
  ["bytes=0-0", { start: 0, end: 1 }],
  ["Bytes=2-", { start: 2, end: 10 }],
  ["bytes=-3", { start: 7, end: 10 }],
  ["bytes=-30", { start: 0, end: 10 }],
  [`bytes=8-${"9".repeat(30)}`, { start: 8, end: 10 }],
  ...["bytes=10-", "bytes=10-20", "bytes=-0"].map((header) => [header, "unsatisfiable"]),
  ...["bytes=5-4", "bytes=-", "bytes=0-1,3-4", "items=0-1", "bytes=a-b"].map((header) => [header, undefined]),
])("Range: %s of 10 bytes is %j", (header, expected) => {
  expect(parseRange(header, 10)).toEqual(expected);
});

describe.each(Object.entries({ cached: {}, warmed: { warm: ["/a"], warmFormats: ["msgpack"] } }))("%s", (_, kind) => {
  const route = { ...kind, ttl: 600 };

  for (const [size, rowCount] of Object.entries({ small: 50, large: 12_000 }))
    routeTest(
      `a range of a ${size} entry has those bytes, on a miss and on a hit`,
      route,
      async ({ get, origin, proxy }) => {
        const body = createPayload("geo", rowCount);
        origin.handler = () => ({ body });
        const miss = await get({ ...MSGPACK, range: "bytes=-1001" });
        await proxy.idle();
        const { raw, headers } = await get(MSGPACK);
        expect([miss.status, miss.raw.equals(raw.subarray(-1001)), miss.headers.etag]).toEqual([
          206,
          true,
          headers.etag,
        ]);
        const head = await get({ ...MSGPACK, range: "bytes=0-0" }, { method: "HEAD" });
        expect(head).toMatchObject({
          status: 200,
          headers: { "accept-ranges": "bytes", "content-length": `${raw.length}`, etag: expect.stringMatching(/^"/) },
        });
        const random = createRandom(1);
        for (const bounds of [
          [5, 781],
          ...Array.from({ length: 6 }, () => [random.int(raw.length), random.int(raw.length)]),
        ]) {
          const [first, last] = bounds.toSorted((a, b) => a - b);
          const part = await get({ ...MSGPACK, range: `bytes=${first}-${last}` });
          expect([part.status, part.headers["content-range"], part.raw.equals(raw.subarray(first, last + 1))]).toEqual([
            206,
            `bytes ${first}-${last}/${raw.length}`,
            true,
          ]);
        }
        expect(origin.requests.map((request) => request.headers.range)).toEqual([undefined]);
        if (size === "large") expect(proxy.logs).toContain("partial 777");
        const refused = await get({ ...MSGPACK, range: `bytes=${raw.length}-` });
        expect([refused.status, refused.headers["content-range"]]).toEqual([416, `bytes */${raw.length}`]);
      },
    );

  routeTest("If-Range and If-Match keep a reader on one version", route, async ({ get, origin }) => {
    const { etag } = (await get(MSGPACK)).headers;
    const getStatus = async (headers) => (await get({ ...MSGPACK, range: "bytes=0-0", ...headers })).status;
    const getStatuses = async () => [
      await getStatus({ "if-range": etag }),
      await getStatus({ "if-match": `"other", ${etag}` }),
    ];
    expect(await getStatuses()).toEqual([206, 206]);
    expect([
      await getStatus({ "if-range": `W/${etag}` }),
      await getStatus({ "if-match": `W/${etag}` }),
      await getStatus({ "if-none-match": etag }),
    ]).toEqual([200, 412, 304]);
    origin.handler = () => ({ body: { v: 2 } });
    await get({}, { method: "PUT" });
    expect(await getStatuses()).toEqual([200, 412]);
    expect(origin.requests.filter(({ headers }) => headers["if-match"])).toEqual([]);
  });
});

for (const [name, route, headers] of [
  ["a private response", { ttl: 600 }, { cookie: "id=1" }],
  ["a response that is not stored", {}, {}],
  ["a compressed entry", { ttl: 600 }, { "accept-encoding": "gzip" }],
])
  routeTest(`${name} offers no ranges, and is sent whole`, route, async ({ get, origin }) => {
    origin.handler = () => ({ headers: { "accept-ranges": "bytes" }, body: { v: 1 } });
    const response = await get({ ...headers, range: "bytes=0-0" });
    expect([response.status, response.headers["accept-ranges"], response.json]).toEqual([200, undefined, { v: 1 }]);
    expect(origin.requests[0].headers.range).toBeUndefined();
  });

routeTest(
  "a transcoded response names the origin's type if that is not application/json",
  {},
  async ({ get, origin }) => {
    expect((await get(MSGPACK)).headers["wireshift-content-type"]).toBeUndefined();
    origin.handler = () => ({ headers: { "content-type": "application/hal+json" }, body: [] });
    expect((await get(MSGPACK)).headers["wireshift-content-type"]).toBe("application/hal+json");
  },
);
