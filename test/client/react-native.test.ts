// The client under React Native's fetch, which is whatwg-fetch, and without the globals that React Native lacks.

import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import * as polyfill from "whatwg-fetch";
import { createFetch, load, watch } from "../../src/client/index.ts";
import { createStations } from "../support/feeds.ts";
import { send } from "../support/http.ts";
import { startPatchServer } from "./patch-server.ts";

/** The part of XMLHttpRequest that whatwg-fetch uses. test/browser runs it over the real one. */
class XmlHttpRequestStub {
  responseType = "";
  #headers = {};
  #method;
  open(method, url) {
    this.#method = method;
    this.responseURL = url;
  }
  setRequestHeader(name, value) {
    this.#headers[name] = value;
  }
  abort() {}
  send() {
    const { origin, pathname, search } = new URL(this.responseURL);
    send(origin, pathname + search, { method: this.#method, headers: this.#headers }).then(
      ({ status, headers, bytes }) => {
        const getAllResponseHeaders = () =>
          Object.entries(headers)
            .map((pair) => pair.join(": "))
            .join("\r\n");
        Object.assign(this, { status, response: Uint8Array.from(bytes).buffer, getAllResponseHeaders }).onload();
      },
      this.onerror,
    );
  }
}

function installPolyfill() {
  // Apps usually wrap the global fetch, which hides its `polyfill` property.
  vi.stubGlobal("fetch", (input, init) => polyfill.fetch(input, init));
  for (const [name, value] of Object.entries(polyfill)) if (name !== "fetch") vi.stubGlobal(name, value);
  for (const name of ["MessageChannel", "Blob", "crypto"]) vi.stubGlobal(name, undefined);
}

beforeEach(() => void vi.stubGlobal("XMLHttpRequest", XmlHttpRequestStub));
afterEach(() => void vi.unstubAllGlobals());

test.each(["columns", "json"])("%s, a patch and a 304 are read, and the URL is unchanged", async (format) => {
  const server = await startPatchServer(format);
  const createDocument = (count) => ({ ...createStations(count, "é"), id: 2n ** 63n });
  const url = server.publish(createDocument(1));
  installPolyfill();
  const [onRecords, onProgress] = [vi.fn(), vi.fn()];
  const first = await load(url, { cache: "no-store", onRecords, onProgress });
  server.publish(createDocument(2));
  const second = await load(new Request(url), { since: first });
  const third = await load(url, { since: second });

  expect(first).toMatchObject({ format, data: createDocument(1) });
  expect(second).toMatchObject({ format: "patch", data: createDocument(2) });
  expect(third).toMatchObject({ notModified: true, data: createDocument(2) });
  expect(await load(url, { method: "HEAD" })).toMatchObject({ data: undefined });
  expect([onRecords.mock.calls[0][0], onProgress.mock.calls.length]).toEqual([first.data.stations, 1]);
  expect(server.requests.map(({ url }) => url)).toEqual(Array(4).fill("/data"));
  expect(server.requests[1].headers["cache-control"]).toBe("no-cache");
});

test("watch gets patches with the polyfill as its fetch option", async () => {
  const server = await startPatchServer();
  const url = server.publish(createStations(1));
  const formats = [];
  const onData = (_, { format }) => (formats.push(format) > 1 ? stop() : server.publish(createStations(2)));
  const stop = watch(url, { every: 0.002, fetch: polyfill.fetch, onData });
  onTestFinished(stop);
  await vi.waitUntil(() => formats.length > 1, { timeout: 20_000 });
  expect(formats).toEqual(["columns", "patch"]);
});

test.each(["GET", "POST"])("createFetch reads columns, a patch and a 304 to a %s", async (method) => {
  const server = await startPatchServer();
  installPolyfill();
  const send = createFetch();
  const init = {
    method,
    headers: { accept: "application/json", "content-type": "application/json" },
    body: method === "POST" ? "{}" : undefined,
  };
  for (const count of [1, 2, 2]) {
    const url = server.publish(createStations(count, "é"));
    const response = await send(new Request(url, init));
    expect(response).toBeInstanceOf(polyfill.Response);
    expect([response.status, response.url]).toEqual([200, url]);
    expect(await response.clone().text()).toBe(JSON.stringify(createStations(count, "é")));
    expect(await response.json()).toEqual(createStations(count, "é"));
    await expect(response.text()).rejects.toThrow(TypeError);
  }
  expect(server.requests.map(({ url, headers }) => [url, headers.accept.includes("base=")])).toEqual([
    ["/data", false],
    ["/data", true],
    ["/data", true],
  ]);
});
