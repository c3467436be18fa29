import * as fc from "fast-check";
import { expect, test } from "vitest";
import { JOURNAL } from "../../src/limits.ts";
import {
  applyJournalChange,
  EMPTY_JOURNAL,
  getPrefixSubject,
  getTagSubject,
  getUrlSubject,
  isPurged,
} from "../../src/purge/journal.ts";

const createMetadata = (fetchMetadata, tags = []) => ({
  fetch: fetchMetadata,
  headers: [["wireshift-tag", tags.join()]],
});
const createFillerKeys = (step, count) => Array.from({ length: count }, (_, index) => `#filler ${step} ${index}`);

const path = fc.array(fc.constantFrom("a", "b", "/"), { maxLength: 3 }).map((letters) => `/${letters.join("")}`);
const tag = fc.constantFrom("x", "y", "z");
const purge = fc.oneof(fc.record({ url: path }), fc.record({ prefix: path }), fc.record({ tag }));
const fetch = fc.record({
  target: path,
  tags: fc.array(tag, { maxLength: 2 }),
  /** `behind` is how many journal versions the isolate lags, and `skew` is its clock offset in ms. */
  behind: fc.nat(3),
  skew: fc.integer({ min: -999, max: 999 }),
});
const createHistoryArbitrary = (fillerCount) =>
  fc.array(fc.record({ wait: fc.constantFrom(0, 1, 500, 3000), fillerCount, event: fc.oneof(purge, fetch) }), {
    maxLength: 30,
    size: "max",
  });

const getPurgeKey = ({ url, prefix, tag }) =>
  url ? getUrlSubject(url) : prefix ? getPrefixSubject(prefix) : getTagSubject(tag);
const isCoveredBy = ({ url, prefix, tag }, { target, tags }) =>
  url === target || (prefix !== undefined && target.startsWith(prefix)) || tags.includes(tag);

/** Replays `steps` in order. Each cache entry gets the journal's result, and the purges that match it. */
function replaySteps(steps) {
  const versions = [EMPTY_JOURNAL];
  const [entries, purges] = [[], []];
  let now = 1e12;
  for (const [step, { wait, fillerCount, event }] of steps.entries()) {
    now += wait;
    if ("target" in event) {
      const fetchMetadata = {
        requestedAt: now + event.skew,
        journalAt: (versions.at(-1 - event.behind) ?? EMPTY_JOURNAL).at,
      };
      entries.push({ ...event, step, now, fetchMetadata });
      continue;
    }
    versions.push(
      applyJournalChange(
        versions.at(-1),
        { subjects: [getPurgeKey(event), ...createFillerKeys(step, fillerCount)] },
        now,
      ),
    );
    purges.push({ ...event, step, at: versions.at(-1).at });
    expect(Object.keys(versions.at(-1).purges).length).toBeLessThanOrEqual(JOURNAL.entries);
  }
  const journal = JSON.parse(JSON.stringify(versions.at(-1)));
  return entries.map((entry) => ({
    ...entry,
    purged: isPurged(journal, entry, createMetadata(entry.fetchMetadata, entry.tags)),
    covering: purges.filter((each) => isCoveredBy(each, entry)),
  }));
}

test("a cache entry from before a purge that covers it is purged, regardless of clock skew and journal overflow", () => {
  const property = fc.property(createHistoryArbitrary(fc.constantFrom(0, 0, 0, 0, 400, 1100)), (steps) => {
    for (const { step, purged, covering } of replaySteps(steps))
      if (covering.some((each) => each.step > step)) expect(purged).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test("until the journal overflows, a cache entry is valid if its journal had each matching purge, or it was fetched two seconds later", () => {
  const property = fc.property(createHistoryArbitrary(fc.constant(0)), (steps) => {
    for (const { now, fetchMetadata, purged, covering } of replaySteps(steps))
      if (covering.every(({ at }) => at <= fetchMetadata.journalAt || at + 2000 <= now)) expect(purged).toBe(false);
  });
  fc.assert(property, { seed: 2, numRuns: 300 });
});

test("purging one tag again and again takes one entry, and a clock that goes back loses no purge", () => {
  let journal = EMPTY_JOURNAL;
  for (let count = 0; count < 2000; count++)
    journal = applyJournalChange(journal, { subjects: [getTagSubject("a")] }, 5000 - count);
  expect([Object.keys(journal.purges).length, journal.floor, journal.at]).toEqual([1, 0, 6999]);
});

test("it names no tag and no query", () => {
  const subjects = [getTagSubject("user-hush"), getUrlSubject("/me?token=hush")];
  expect(JSON.stringify(applyJournalChange(EMPTY_JOURNAL, { subjects }, 1))).not.toContain("hush");
});

test("a failed warm list keeps its paths, an unchanged one changes nothing, and a route that has gone is dropped", () => {
  const listed = applyJournalChange(
    EMPTY_JOURNAL,
    { warmLists: { "/a": { paths: ["/a"] }, "/b": { paths: ["/b"] } } },
    1,
  );
  for (const change of [{}, { warmLists: listed.warmLists }])
    expect(applyJournalChange(listed, change, 2)).toBe(listed);
  const lastError = { at: "now", message: "no" };
  const failed = applyJournalChange(listed, { warmLists: { "/a": { lastError } } }, 3);
  expect(failed.warmLists).toEqual({ "/a": { paths: ["/a"], lastError } });
});
