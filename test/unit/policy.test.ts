import { afterEach, expect, test, vi } from "vitest";
import { applyHistoryLimits } from "../../src/history/history.ts";
import { MAX_HISTORY_BYTES, MAX_HISTORY_SECONDS, MAX_HISTORY_VERSIONS } from "../../src/limits.ts";
import { applyCachePolicy, evaluateCacheability, isReusable, matchesVary } from "../../src/policy/cacheability.ts";
import { getFreshness, markStale } from "../../src/policy/freshness.ts";

const RAILS = { "cache-control": "max-age=0, private, must-revalidate" };
const evaluateResponse = (rules, headers, status = 200) =>
  evaluateCacheability({ share: "auto", ...rules }, status, new Headers(headers));

test.each([
  [{}, { "cache-control": "Max-Age=30" }, [30, 0, 600]],
  [{}, { "cache-control": 'max-age="30", stale-while-revalidate=5, stale-if-error=7' }, [30, 5, 7]],
  [{}, { "cache-control": "max-age=30, s-maxage=90" }, [90, 0, 0]],
  [{}, { "cache-control": "max-age=30, must-revalidate, stale-if-error=7" }, [30, 0, 0]],
  [{}, { "cache-control": "max-age=30, no-cache" }, [0, 0, 0]],
  [{}, { "cache-control": "max-age=soon" }, [0, 0, 0]],
  [{}, { date: "Fri, 01 Jan 2027 00:00:00 GMT", expires: "Fri, 01 Jan 2027 00:02:00 GMT" }, [120, 0, 600]],
  [{}, { expires: "0" }, [0, 0, 0]],
  [{}, { "cache-control": "max-age=3600", "cdn-cache-control": "max-age=5" }, [5, 0, 600]],
  [{}, { "cdn-cache-control": "max-age=5", "cloudflare-cdn-cache-control": "max-age=9" }, [9, 0, 600]],
  [{}, { "cache-control": "max-age=5", "surrogate-control": "max-age=86400" }, [5, 0, 600]],
  [{ ttl: 180 }, {}, [180, 60, 600]],
  [{ ttl: 180, staleIfError: 9 }, { "cache-control": "max-age=1, must-revalidate" }, [180, 0, 9]],
  [{ ttl: 180, share: "public" }, { ...RAILS, "set-cookie": "a=b" }, [180, 60, 600]],
])("route %j and response %j live for %j", (rules, headers, [fresh, staleWhileRevalidate, staleIfError]) => {
  expect(evaluateResponse(rules, headers).lifetime).toEqual({ fresh, staleWhileRevalidate, staleIfError });
});

test.each([
  [{}, {}, "set ttl"],
  [{}, { "last-modified": "Fri, 01 Jan 2021 00:00:00 GMT" }, "set ttl"],
  [{ ttl: 180 }, RAILS, 'set share: "public"'],
  [{ ttl: 180 }, { "cache-control": "No-Store" }, "no-store"],
  [{ ttl: 180 }, { "cache-control": 'Private="x-a, x-b"' }, "private"],
  [{}, { "cache-control": "max-age=60", "surrogate-control": "no-store" }, "no-store"],
  [{}, { "cache-control": "private", "cdn-cache-control": "max-age=60" }, "private"],
  [{ ttl: 180 }, { "set-cookie": "a=b" }, "cookie"],
  [{ ttl: 180 }, { vary: "Accept, *" }, "Vary: *"],
])("route %j does not store response %j", (rules, headers, reason) => {
  expect(evaluateResponse(rules, headers).uncacheableReason).toContain(reason);
});

test("only a 200 is stored", () => {
  expect([201, 203, 206].map((status) => evaluateResponse({ ttl: 1, share: "public" }, {}, status))).toEqual(
    [201, 203, 206].map((status) => ({ uncacheableReason: `the status is ${status}` })),
  );
});

test("a partition stores private responses, with no stale window, but no cookie and no no-store", () => {
  const evaluateInPartition = (headers) =>
    evaluateCacheability({ share: "user", ttl: 9 }, 200, new Headers(headers), { digest: "d", owners: [] });
  expect(evaluateInPartition({ "cache-control": "private" }).lifetime).toEqual({
    fresh: 9,
    staleWhileRevalidate: 0,
    staleIfError: 0,
  });
  for (const headers of [{ "cache-control": "no-store" }, { "set-cookie": "a=b" }])
    expect(evaluateInPartition(headers)).toHaveProperty("uncacheableReason");
});

afterEach(() => void vi.useRealTimers());
const applyPolicy = (rules, headers, requestHeaders = {}) =>
  applyCachePolicy(
    { rules: { share: "auto", ...rules }, origin: {} },
    { status: 200, generatedAt: 0, headers: [...new Headers(headers)] },
    new Headers(requestHeaders),
    { requestedAt: 0 },
  );

test("what is stored has the origin's age, and nothing that belongs to one exchange", () => {
  const { meta, requesterHeaders } = applyPolicy(
    {},
    {
      "cache-control": "max-age=60",
      age: "7",
      date: "x",
      "x-request-id": "r",
      "set-cookie": "__cf_bm=1",
      "x-page": "2",
    },
  );
  expect([meta.generatedAt, meta.headers.map(([name]) => name), requesterHeaders]).toEqual([
    -7000,
    ["cache-control", "date", "x-page"],
    [["x-request-id", "r"]],
  ]);
});

test("a route's own ttl counts from the fetch, and its cache entries lose the cookie of the proxy's credentials", () => {
  const { meta, requesterHeaders } = applyPolicy({ share: "public", ttl: 60 }, { age: "7000", "set-cookie": "a=b" });
  expect([meta.generatedAt, meta.headers, requesterHeaders]).toEqual([0, [], []]);
});

test("a cache entry matches only requests with its values of the headers in Vary", () => {
  const { meta } = applyPolicy({ ttl: 60 }, { vary: "Accept, ACCEPT-LANGUAGE" }, { "accept-language": "fr" });
  const requestHeaders = [{ "accept-language": "fr", accept: "x/y" }, { "accept-language": "de" }, {}];
  expect(requestHeaders.map((headers) => matchesVary(meta, new Headers(headers)))).toEqual([true, false, false]);
});

const entry = { generatedAt: 0, lifetime: { fresh: 10, staleWhileRevalidate: 5, staleIfError: 20 } };
const getStatesAt = (meta, ...times) => times.map((ms) => vi.setSystemTime(ms) && getFreshness(meta));

test("both stale windows start when freshness ends, and each ends on its second", () => {
  expect(getStatesAt(entry, -5000, 9999, 10_000, 14_999, 15_000, 29_999, 30_000)).toEqual([
    "fresh",
    "fresh",
    "stale-while-revalidate",
    "stale-while-revalidate",
    "stale-if-error",
    "stale-if-error",
    "expired",
  ]);
  expect([getFreshness(undefined), getFreshness({ generatedAt: 0 })]).toEqual(["expired", "expired"]);
});

test("a cache entry that is made stale is only a stale-if-error fallback, and its lifetime is not extended", () => {
  expect(getStatesAt(markStale(entry, 4500), 4500, 23_999, 24_000)).toEqual([
    "stale-if-error",
    "stale-if-error",
    "expired",
  ]);
  expect(getStatesAt(markStale(entry, 29_000), 30_000)).toEqual(["expired"]);
});

test("a cache entry that is only a stale-if-error fallback is not reusable", () => {
  const isLifetimeReusable = ([fresh, staleWhileRevalidate]) =>
    isReusable({ fresh, staleWhileRevalidate, staleIfError: 9 });
  expect(
    [
      [0, 0],
      [1, 0],
      [0, 1],
    ].map(isLifetimeReusable),
  ).toEqual([false, true, true]);
});

const createVersionRecords = (count, { length = 1, retiredAt = 0 } = {}) =>
  Array.from({ length: count }, (_, index) => ({
    digest: `${index}`,
    whole: index % 10 === 0,
    blob: { length },
    retiredAt: index < count - 1 ? retiredAt : undefined,
  }));

test("history drops whole chains, oldest first, at each of its limits", () => {
  const getFirstDigest = (retained) => retained[0].digest;
  expect(getFirstDigest(applyHistoryLimits(createVersionRecords(25), MAX_HISTORY_SECONDS * 1000))).toBe("0");
  expect(getFirstDigest(applyHistoryLimits(createVersionRecords(25), MAX_HISTORY_SECONDS * 1000 + 1))).toBe("20");
  expect(getFirstDigest(applyHistoryLimits(createVersionRecords(25, { length: MAX_HISTORY_BYTES / 20 }), 0))).toBe(
    "10",
  );
  expect(getFirstDigest(applyHistoryLimits(createVersionRecords(MAX_HISTORY_VERSIONS + 1), 0))).toBe("10");
});
