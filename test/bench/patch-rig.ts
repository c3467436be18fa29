// Versions of a document behind the real proxy, loaded with the real client.

import assert from "node:assert/strict";
import { load } from "../../src/client/index.ts";
import { PATCH_MEDIA_TYPE } from "../../src/patch/index.ts";
import { startMeteredWorker } from "./memory.ts";
import { BROWSER_ACCEPT_ENCODING, withRig } from "./rig.ts";

const views = { map: { drop: ["$[*][0]"], round: { "$[*][2]": 5, "$[*][3]": 5 } } };
const routes = [
  { path: "/plain/*", ttl: 180 },
  { path: "/edge/*", ttl: 180, deltas: true, views },
  { path: "/warm/feed", ttl: 180, deltas: true, warm: ["/warm/feed"], warmFormats: ["json"] },
  { path: "/warm/map", ttl: 180, views, warm: ["/warm/map?_view=map"], warmFormats: ["columns"] },
];

export const ENCODING_HEADERS = { "accept-encoding": BROWSER_ACCEPT_ENCODING };
export const LOAD_HEADERS = { ...ENCODING_HEADERS, accept: "application/vnd.wireshift.columns;v=1, application/json" };
export const createPatchRequestHeaders = (version) => ({
  ...LOAD_HEADERS,
  accept: `${PATCH_MEDIA_TYPE};v=1;base=${version}, ${LOAD_HEADERS.accept}`,
});

/** Reads a response as the client does, and checks that it gives `json`. */
export async function loadAndVerify({ bytes, headers }, json, since = undefined) {
  const result = await load("/", { since, fetch: async () => new Response(bytes, { headers }) });
  assert(JSON.stringify(result.data) === `${json}`.trimEnd(), "the client does not get the new document");
  return result;
}

/** Runs `measure({ worker, bodies, write })`. `write` changes a document by a PUT, so the next read is a miss. */
export function withFeeds(measure) {
  return withRig(async ({ bodies, start }) => {
    const worker = await startMeteredWorker(start, routes);
    async function write(path, json) {
      bodies[path] = "null";
      await worker.get(path, {}, { method: "PUT" });
      bodies[path] = json;
    }
    return measure({ worker, bodies, write });
  });
}
