// A deployment that holds what an earlier release stored, in the Cache API and in its Durable Objects.

import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { unpack } from "msgpackr";
import { expect, onTestFinished, test } from "vitest";
import { createHtmlResponse, useChromium } from "../browser/page.ts";
import { bundleForBrowser } from "../support/browser.ts";
import { root } from "../support/bundle.ts";
import { createStations, startFeeds } from "../support/feeds.ts";
import { createFixture, MSGPACK } from "../support/fixture.ts";
import { waitUntil } from "../support/waiting.ts";
import { createPayload } from "../support/workloads.ts";

const openPage = useChromium();

/** Unpacks the release inside the checkout, where it finds its libraries, and returns its entry point. */
function unpackRelease(commit) {
  const directory = join(root, ".wrangler", commit);
  const archive = join(directory, "release.tar");
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(join(directory, "node_modules"), { recursive: true });
  onTestFinished(() => rmSync(directory, { recursive: true }));
  try {
    execFileSync("git", ["archive", "--output", archive, commit, "src", "protos"], { cwd: root, stdio: "pipe" });
  } catch (cause) {
    throw new Error(`this test needs commit ${commit}: run it in a full clone, or after git fetch --unshallow`, {
      cause,
    });
  }
  execFileSync("tar", ["-xf", archive], { cwd: directory });
  for (const file of ["configurable-worker.ts", "controls.ts"])
    cpSync(join(root, "test/support", file), join(directory, "test/support", file));
  // No release needs either for a route that has a ttl.
  writeFileSync(join(directory, "node_modules/http-cache-semantics.js"), "export default undefined;");
  writeFileSync(join(directory, "src/inspector/page.generated.ts"), "export const [html, scriptHash, styleHash] = [];");
  return `.wrangler/${commit}/test/support/configurable-worker.ts`;
}

test("state from 752dd5d is never served, and its objects free their storage at their alarms", async () => {
  const storage = mkdtempSync(join(tmpdir(), "wireshift-"));
  onTestFinished(() => rmSync(storage, { recursive: true, force: true }));
  const listObjectFiles = () =>
    readdirSync(storage, { recursive: true }).filter((name) => /WarmStore.[0-9a-f]{64}\.sqlite/.test(name));
  const getTotalSize = (files) =>
    files.reduce((sum, name) => sum + (statSync(join(storage, name), { throwIfNoEntry: false })?.size ?? 0), 0);

  const [before, after] = [1, 2].map((seed) => createPayload("geo", 10_000, seed));
  const routes = [{ path: "/*", ttl: 86_400, warm: ["/warm"], deltas: true }];
  // The same ETag throughout, so that a validator left from the release would bring the old bytes back.
  const createHandler =
    (body) =>
    ({ headers }) =>
      headers["if-none-match"] ? { status: 304 } : { headers: { etag: '"1"' }, body };
  const { origin, proxy } = await createFixture(routes, createHandler(before), {
    entry: unpackRelease("752dd5d"),
    controls: true,
    shared: { resourcePersistencePath: storage },
  });
  async function expectEverywhere(body) {
    const responses = [];
    for (const path of ["/warm", "/cold"]) {
      const [json, msgpack] = [await proxy.get(path, { "accept-encoding": "zstd" }), await proxy.get(path, MSGPACK)];
      expect(
        [json.bytes.equals(body), JSON.stringify(unpack(msgpack.raw)) === JSON.stringify(JSON.parse(body))],
        path,
      ).toEqual([true, true]);
      responses.push(json.headers, msgpack.headers);
    }
    await proxy.idle();
    return responses;
  }
  await proxy.cron();
  await expectEverywhere(before);
  // The retry alarm of that refresh fires now, under the old release, and not at some point after the upgrade.
  await proxy.elapse(5);
  // A restart alone loses nothing, so the old state is really there to be misread.
  await proxy.redeploy();
  const old = await expectEverywhere(before);
  expect([old.map((headers) => headers["cache-status"]), origin.requests.length]).toEqual([
    Array(4).fill("Wireshift; hit"),
    2,
  ]);

  origin.handler = createHandler(after);
  await proxy.redeploy({ entry: undefined });
  const oldFiles = listObjectFiles();
  const full = getTotalSize(oldFiles);
  expect(full).toBeGreaterThan(before.length);
  await expectEverywhere(after);
  await proxy.cron();
  expect(getTotalSize(oldFiles)).toBeGreaterThan(before.length);

  await proxy.elapse(3600);
  await waitUntil(() => getTotalSize(oldFiles) < full / 10, "the old object to free its storage");
  await expectEverywhere(after);
  expect((await proxy.status())[0]).toMatchObject({ healthy: true, variants: { msgpack: expect.any(Object) } });
});

test("over the storage of 2ff1fd2, its purges apply, its warmed URLs are right, and its client still works", async () => {
  const storage = mkdtempSync(join(tmpdir(), "wireshift-"));
  onTestFinished(() => rmSync(storage, { recursive: true, force: true }));
  const purged = "/warm/purged?z=a+b&a=1";
  const routes = [{ path: "/*", ttl: 86_400, warm: ["/warm/kept", "/warm/tagged", purged], deltas: true }];
  const entry = unpackRelease("2ff1fd2");
  const { load } = await import(join(root, ".wrangler/2ff1fd2/src/client/index.ts"));
  const feeds = await startFeeds(routes, { entry, shared: { resourcePersistencePath: storage } });
  onTestFinished(feeds.close);
  const { proxy, publish } = feeds;
  const paths = [...routes[0].warm, "/cold/kept", "/cold/tagged", "/prefixed/a"];
  const publishAll = (count) =>
    paths.map((path) =>
      publish(path, { headers: { "surrogate-key": path.split("/")[2].split("?")[0] }, body: createStations(count) }),
    );
  const urls = publishAll(1);
  await proxy.cron();
  const previousResults = await Promise.all(urls.map((url) => load(url)));
  await proxy.idle();
  for (const query of ["tag=tagged", "prefix=/prefixed/", `url=${encodeURIComponent(purged)}`])
    expect((await proxy.admin("POST", `/purge?${query}`)).status).toBe(200);

  await proxy.redeploy({ entry: undefined });
  expect((await proxy.admin("GET", "/status")).json.journal.entries).toBe(3);
  expect((await load(urls[3], { since: previousResults[3] })).notModified).toBe(true);
  await proxy.idle();
  publishAll(2);
  await feeds.write("/cold/kept", { body: createStations(2) });
  await proxy.cron();
  const results = await Promise.all(urls.map((url, index) => load(url, { since: previousResults[index] })));
  expect(results.map(({ data }) => data)).toEqual(paths.map(() => createStations(2)));
  expect(paths.filter((_, index) => results[index].format === "patch")).toEqual(["/warm/kept", "/cold/kept"]);
  expect((await proxy.status()).map(({ healthy }) => healthy)).toEqual([true, true, true]);
});

test.each([
  ["its own", ".wrangler/2ff1fd2/src"],
  ["today's", "src"],
])("a document that the client of 2ff1fd2 remembered is patched by %s client", async (_, source) => {
  const storage = mkdtempSync(join(tmpdir(), "wireshift-"));
  onTestFinished(() => rmSync(storage, { recursive: true, force: true }));
  const routes = [{ path: "/data", ttl: 86_400, warm: ["/data"], deltas: true }];
  const feeds = await startFeeds(routes, {
    entry: unpackRelease("2ff1fd2"),
    shared: { resourcePersistencePath: storage },
  });
  onTestFinished(feeds.close);
  const url = feeds.publish("/data", { body: createStations(1) });
  const { page } = await openPage(feeds.publish("/", createHtmlResponse("")));
  async function loadWith(directory) {
    const { code } = await bundleForBrowser(
      `import { load } from "./${directory}/client/index.ts"; window.load = load;`,
    );
    await page.reload();
    await page.addScriptTag({ content: code, type: "module" });
    return page.evaluate(async (href) => {
      const { format, data } = await window.load(href, { remember: true });
      while (!(await caches.match(href))) await new Promise((resolve) => setTimeout(resolve, 10));
      return [format, data];
    }, url);
  }
  await feeds.proxy.cron();
  await loadWith(".wrangler/2ff1fd2/src");
  await feeds.proxy.redeploy({ entry: undefined });
  await feeds.write("/data", { body: createStations(2) });
  expect(await loadWith(source)).toEqual(["patch", createStations(2)]);
});
