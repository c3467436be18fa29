import * as fc from "fast-check";
import { expect, test } from "vitest";
import { getFreshnessLifetime, getGoverningDirectives, parseAge, parseDirectives } from "../../src/policy/lifetime.ts";

const NOW = Date.parse("2027-01-01T00:00:00Z");
function getLifetime(fields) {
  const headers = new Headers(fields);
  return getFreshnessLifetime(headers, getGoverningDirectives(headers), NOW);
}

test.each([
  ["max-age=60", 60],
  ["PUBLIC,  Max-Age = 60 ,", 60],
  ['max-age="60"', 60],
  ["max-age=0060", 60],
  ["max-age=60, max-age=5", 60],
  ["max-age=5, s-maxage=60", 60],
  ['note="a, max-age=3600", max-age=60', 60],
  ['note="a\\", max-age=3600", max-age=60', 60],
  ["max-age=99999999999999999999", 2 ** 31],
  ["max-age=60, no-cache", 0],
  ...["-60", "6.5", "60s", "1e3", "0x10", "", "'60'"].map((value) => [`max-age=${value}`, 0]),
])("Cache-Control: %s is fresh for %i s, whatever Expires says", (value, seconds) => {
  expect(getLifetime({ "cache-control": value, expires: "Fri, 01 Jan 2027 01:00:00 GMT" })).toBe(seconds);
});

test.each([
  ["Fri, 01 Jan 2027 00:02:00 GMT", 120],
  ["FRI, 1 JAN 2027 00:02:00 gmt", 120],
  ["Friday, 01-Jan-27 00:02:00 GMT", 120],
  ["Fri Jan  1 00:02:00 2027", 120],
  ["Friday, 01-Jan-77 00:00:00 GMT", (Date.UTC(2077, 0) - NOW) / 1000],
  ["Sunday, 01-Jan-78 00:00:00 GMT", 0],
  ["Thu, 31 Dec 2026 23:59:59 GMT", 0],
  ...[
    "",
    "0",
    "-1",
    "2099",
    "never",
    "2099-01-01T00:00:00Z",
    "Thu, 01 Foo 2099 00:00:00 GMT",
    "Thu, 01 Jan 2099 25:00:00 GMT",
  ].map((text) => [text, 0]),
])("Expires: %s is fresh for %i s", (expires, seconds) => {
  expect(getLifetime({ expires })).toBe(seconds);
});

test("Expires counts from the origin's Date, or from now if that cannot be read", () => {
  const expires = "Fri, 01 Jan 2027 00:02:00 GMT";
  expect(["Thu, 31 Dec 2026 23:00:00 GMT", "yesterday"].map((date) => getLifetime({ date, expires }))).toEqual([
    3720, 120,
  ]);
});

test("any date that JavaScript writes is read back", () => {
  fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 2 ** 31 }),
      (seconds) => getLifetime({ expires: new Date(NOW + seconds * 1000).toUTCString() }) === seconds,
    ),
    { seed: 1 },
  );
});

test("a header for CDNs replaces Cache-Control only if it gives a lifetime", () => {
  const getCdnLifetime = (value) => getLifetime({ "cache-control": "max-age=5", "cdn-cache-control": value });
  expect(["max-age=60", "no-cache", "public"].map(getCdnLifetime)).toEqual([60, 0, 5]);
});

test("an unclosed quote hides no directive", () => {
  expect(parseDirectives(new Headers({ "cache-control": 'note="a, no-store' }), "cache-control").has("no-store")).toBe(
    true,
  );
});

test.each([
  ["7200", 7200],
  ["7200, 0", 7200],
  ["0, 7200", 0],
  ["-5", 0],
  ["7.5", 0],
  ["old", 0],
  ["9".repeat(30), 2 ** 31],
])("Age: %s is %i", (age, seconds) => {
  expect(parseAge(new Headers({ age }))).toBe(seconds);
});
