import { onTestFinished } from "vitest";
import { startOrigin } from "./http.ts";
import { startWorker } from "./worker.ts";

export const MSGPACK = { accept: "application/msgpack" };
export const PROTOBUF = { accept: "application/protobuf" };
export const NO_EDGE = { worker: { cacheAPI: false } };

/** A loopback origin and the Worker in front of it, both stopped after the current test. */
export async function createFixture(routes, handler, settings = {}) {
  const origin = await startOrigin(handler);
  onTestFinished(origin.close);
  const proxy = await startWorker({ options: { routes }, origin: origin.url, controls: !settings.entry, ...settings });
  onTestFinished(proxy.close);
  return { origin, proxy };
}
