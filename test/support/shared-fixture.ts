// One origin and one Worker for all the tests of a file that imports this. Each test starts with a reset origin.

import { afterAll, beforeAll, beforeEach } from "vitest";
import { startOrigin } from "./http.ts";
import { startWorker } from "./worker.ts";

const schema = { proto: 'syntax = "proto3"; message M { int32 v = 1; }', message: "M", publish: true };
export const TOKEN = { authorization: "Bearer t" };
export let origin;
export let proxy;
let count = 0;
/** A cacheable URL that no test has used. */
export const createUniquePath = (route = "typed") => `/${route}/${count++}`;

beforeAll(async () => {
  origin = await startOrigin();
  const routes = [
    { path: "/typed/*", schema, ttl: 60 },
    { path: "/plain/*", ttl: 60, timeout: 0.5, maxBodyBytes: 100_000 },
    { path: "/few/*", formats: ["cbor"] },
  ];
  proxy = await startWorker({ options: { routes }, origin: `${origin.url}/base/`, controls: true });
});
afterAll(() => Promise.all([proxy.close(), origin.close()]));
beforeEach(() => {
  origin.requests.length = 0;
  origin.handler = () => ({ body: '{ "v": 1 }' });
});
