import { afterAll, beforeAll, expect, test } from "vitest";
import { createFetch } from "../../src/client/index.ts";
import { runExchanges } from "./fetch-exchanges.ts";
import { startExchangeServers } from "./fetch-origin.ts";

let servers;
beforeAll(async () => {
  servers = await startExchangeServers();
});
afterAll(() => servers.close());

const SEED = Number(process.env.FETCH_SEED ?? 1);
const COUNT = Number(process.env.FETCH_COUNT ?? 100);

test(`createFetch gives what native fetch gives, on ${COUNT} random exchanges of seed ${SEED}`, async () => {
  const urls = { originUrl: servers.origin.url, proxyUrl: servers.proxy.url };
  const { differences, transfers } = await runExchanges(createFetch, { ...urls, seed: SEED, count: COUNT });
  expect(differences).toEqual([]);
  expect(Object.keys(transfers).sort()).toEqual(["304", "columns", "other", "patch"]);
});
