// What failed writes, and deploys around a purge, do to stored cache entries.

import { unpack } from "msgpackr";
import { describe, expect, test } from "vitest";
import { createFixture, MSGPACK } from "../support/fixture.ts";
import { createSharedWorker, READ_MODES } from "../support/shared-worker.ts";

const routeTest = createSharedWorker();
const destroyConnection = (_, response) => void response.destroy();

describe.each(READ_MODES.slice(1))("%s", (_, route) => {
  for (const [name, failure, status] of [
    ["no answer", destroyConnection, 502],
    ...[502, 504, 520, 522, 524, 530].map((code) => [code, () => ({ status: code }), code]),
  ])
    routeTest(
      `a write that gets ${name} leaves a stale cache entry, which serves only within staleIfError`,
      { ...route, staleIfError: 30 },
      async ({ get, origin, proxy }) => {
        const read = async () => [
          (await get({ "accept-encoding": "gzip" })).json.v,
          unpack((await get(MSGPACK)).raw).v,
        ];
        async function sendFailingWrite() {
          await proxy.idle();
          origin.handler = failure;
          expect((await get({}, { method: "POST", body: "{}" })).status).toBe(status);
        }
        await read();
        await sendFailingWrite();
        expect(await read()).toEqual([1, 1]);
        // The write may have happened.
        origin.handler = () => ({ body: { v: 2 } });
        expect(await read()).toEqual([2, 2]);
        await sendFailingWrite();
        await proxy.idle();
        await proxy.advance(31);
        expect((await get(MSGPACK)).status).toBe(status);
      },
    );
});

test("purged data does not return with a deploy of other rules and a rollback", async () => {
  const createDeploySettings = (ttl) => ({ options: { routes: [{ path: "/*", ttl, warm: ["/warm", "/warm-too"] }] } });
  let v = 1;
  const { proxy } = await createFixture([], () => ({ body: [v] }), createDeploySettings(600));
  const read = (...paths) =>
    Promise.all(
      paths.flatMap((path) => [
        proxy.get(path).then(({ json }) => json[0]),
        proxy.get(path, MSGPACK).then(({ raw }) => unpack(raw)[0]),
      ]),
    );
  const purge = (...paths) => Promise.all(paths.map((path) => proxy.admin("POST", `/purge?url=${path}`)));
  await read("/cold", "/warm", "/cold-too", "/warm-too", "/kept");
  await proxy.idle();
  v = 2;
  await purge("/cold", "/warm");
  await proxy.redeploy(createDeploySettings(601));
  await purge("/cold-too", "/warm-too");
  await proxy.redeploy(createDeploySettings(600));
  expect(await read("/cold", "/warm", "/cold-too", "/warm-too")).toEqual(Array(8).fill(2));
  // The deploys alone lost nothing.
  expect(await read("/kept")).toEqual([1, 1]);
});
