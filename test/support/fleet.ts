// One workerd that simulates several isolates and data centres. All that an isolate shares is in the object that
// `createProxy` makes, so each further call of it is another isolate. A host name has entries of its own in the Cache
// API, as a data centre has. The Durable Objects are common to all.

import { afterAll, beforeAll, beforeEach } from "vitest";
import { startOrigin } from "./http.ts";
import { startWorker } from "./worker.ts";

const setup = `
  const options = new Function("env", "return " + env.OPTIONS)(env);
  const testState = (globalThis.testState = { journal: "up", journalCalls: 0, variables: {}, points: [], stored: [] });
  const METRICS = { writeDataPoint: (point) => testState.points.push(point) };
  if (env.WARM_STORE) {
    const namespace = Object.getPrototypeOf(env.WARM_STORE);
    const { getByName } = namespace;
    namespace.getByName = function (name, ...rest) {
      if (name === "journal") testState.journalCalls++;
      if (name !== "journal" || testState.journal === "up") return getByName.call(this, name, ...rest);
      return { fetch: () => (testState.journal === "down" ? Promise.reject(new Error("no route")) : new Promise(() => {})) };
    };
  }
  const { put } = Cache.prototype;
  Cache.prototype.put = function (url, response) {
    testState.stored.push(url + " " + JSON.stringify([...response.headers]));
    return put.call(this, url, response);
  };
  return (first) => {
    const isolates = new Map([[null, first]]);
    return {
      scheduled: (controller, variables) => first.scheduled(controller, { ...variables, ...testState.variables }),
      async fetch(request, variables, context) {
        if (request.url.endsWith("/_test-state")) return Response.json(Object.assign(testState, await request.json()));
        const name = request.headers.get("test-isolate");
        if (!isolates.has(name)) isolates.set(name, createProxy(options).worker);
        const passed = name === null ? request : new Request(request);
        if (name !== null) passed.headers.delete("test-isolate");
        return isolates.get(name).fetch(passed, { ...variables, METRICS, ...testState.variables }, context);
      },
    };
  };`;

/** Request headers that choose an isolate, and its data centre. Only the first isolate can have routes with a schema. */
export const selectIsolate = (centre, isolate = 1) => ({
  host: `${centre}.test`,
  "test-isolate": `${centre} ${isolate}`,
});

/** Call it at the top of a file. Each test starts with a reset origin and a working journal. */
export function createFleet(routes, settings = {}) {
  const fixture = {
    origin: undefined,
    proxy: undefined,
    /** Changes `globalThis.testState` in the Worker, and returns all of it. */
    updateTestState: async (changes = {}) =>
      (await fixture.proxy.get("/_test-state", {}, { method: "POST", body: JSON.stringify(changes) })).json,
    /** A GET, after which its background work has ended. */
    async read(path, headers = {}) {
      const response = await fixture.proxy.get(path, headers);
      await fixture.proxy.idle();
      return response;
    },
    write: (path, headers = {}, body = "{}") => fixture.proxy.get(path, headers, { method: "POST", body }),
    purge: (by, text) => fixture.proxy.admin("POST", `/purge?${by}=${encodeURIComponent(text)}`),
  };
  beforeAll(async () => {
    fixture.origin = await startOrigin();
    fixture.proxy = await startWorker({
      options: { routes },
      origin: fixture.origin.url,
      controls: true,
      setup,
      ...settings,
    });
  });
  afterAll(() => Promise.all([fixture.proxy?.close(), fixture.origin.close()]));
  beforeEach(async () => {
    fixture.origin.requests.length = 0;
    fixture.origin.handler = () => ({ body: { v: 1 } });
    await fixture.updateTestState({ journal: "up", journalCalls: 0, variables: {}, points: [], stored: [] });
  });
  return fixture;
}
