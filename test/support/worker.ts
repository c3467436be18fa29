import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { bundleWorker, root } from "./bundle.ts";
import { send } from "./http.ts";
import { waitUntil } from "./waiting.ts";

export const ADMIN_TOKEN = "admin-secret";
/** A request header. Background work is cancelled `ms` after the request arrives, or after its response if later. */
export const cancelAfter = (ms) => ({ "test-cancel-after": String(ms) });
/** A request header. All that is left of the request is dropped at `proxy.cancel()`. */
export const CANCELLABLE = cancelAfter("call");

const isLimitViolation = (message) => message.startsWith("platform limit:");

/** Options as source text. Functions keep their text, so they can use nothing from the test's scope. */
function toSourceText(value) {
  if (typeof value === "function") return value.toString();
  if (Array.isArray(value)) return `[${value.map(toSourceText)}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "undefined";
  return `{${Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}:${toSourceText(item)}`)}}`;
}

/** Wraps a bundle in platform.js. Benchmarks run outside Vitest, and time the product alone. Earlier releases fail under it. */
function addPlatform(modules, entry) {
  if (!process.env.VITEST || entry.startsWith(".wrangler/")) return modules;
  const main = `"./${basename(modules[0].path)}"`;
  const wrapper = `import { withPlatform } from "./platform.js"; import worker from ${main};
    export * from ${main}; export default withPlatform(worker);`;
  const platform = readFileSync(join(root, "test/support/platform.js"), "utf8");
  return [
    { type: "ESModule", path: join(root, "platform-entry.js"), contents: wrapper },
    { type: "ESModule", path: join(root, "platform.js"), contents: platform },
    ...modules,
  ];
}

async function createMiniflareOptions(
  {
    entry = "test/support/configurable-worker.ts",
    options,
    origin,
    setup,
    bindings,
    worker,
    others = [],
    shared,
    storeOptions,
  },
  logs,
  clockOffsetMs,
  port,
) {
  const variables = {
    OPTIONS: typeof options === "string" ? options : toSourceText(options),
    SETUP: setup,
    ORIGIN_URL: origin,
    ADMIN_TOKEN,
    CLOCK_AHEAD_MS: clockOffsetMs,
    ...bindings,
  };
  const main = {
    name: "proxy",
    modules: addPlatform(await bundleWorker(entry), entry),
    modulesRoot: root,
    compatibilityDate: "2026-12-01",
    compatibilityFlags: ["nodejs_compat"],
    durableObjects: { WARM_STORE: { className: "WarmStore", useSQLite: true } },
    bindings: Object.fromEntries(Object.entries(variables).filter(([, value]) => value !== undefined)),
    stripCfConnectingIp: false,
    // Miniflare's entry socket re-encodes some responses. This socket leads straight to the Worker.
    unsafeDirectSockets: [{ host: "127.0.0.1", port }],
    ...worker,
  };
  // In a script of its own, the Durable Object can lag behind a deploy, as it may on Cloudflare.
  const store = storeOptions && {
    ...main,
    name: "store",
    bindings: { ...main.bindings, OPTIONS: toSourceText(storeOptions) },
    unsafeDirectSockets: [],
  };
  if (store) main.durableObjects = { WARM_STORE: { ...main.durableObjects.WARM_STORE, scriptName: "store" } };
  const handleStructuredLogs = ({ message }) => (logs.length < 5000 || isLimitViolation(message)) && logs.push(message);
  return convertV4MiniflareOptions({
    cf: false,
    unsafeTriggerHandlers: true,
    handleStructuredLogs,
    workers: [main, ...others, ...(store ? [store] : [])],
    ...shared,
  });
}

/**
 * Runs a bundle in workerd. `options` are createProxy's, as a value or as source text. `worker` and `shared` are extra
 * Miniflare options: `worker: { cacheAPI: false }` is a data centre with no cache. `controls: true` adds
 * `advance`, `elapse`, `idle`, `arrived` and `cancel`, and lets a request carry `cancelAfter`. `storeOptions` are
 * createProxy's for the Durable Object alone.
 */
export async function startWorker(settings) {
  const logs = [];
  let clockOffsetMs = settings.controls ? 0 : undefined;
  /** The Durable Objects of earlier deploys, whose alarms may still be set. */
  let known = [];
  const miniflare = new Miniflare(await createMiniflareOptions(settings, logs, clockOffsetMs));
  const callControl = async (call, input = {}) =>
    (await proxy.get(`/_controls/${call}`, {}, { method: "POST", body: JSON.stringify(input) })).json;
  async function advance(seconds, timers) {
    if (!(seconds >= 0)) throw new Error(`the clock cannot move by ${seconds} s`);
    clockOffsetMs += seconds * 1000;
    await callControl("advance", { ms: seconds * 1000, timers, known });
  }
  const proxy = {
    miniflare,
    logs,
    url: "",
    /** Miniflare's entry socket, which sets `request.cf` as Cloudflare does. */
    frontUrl: "",
    get: (path, headers = {}, init = {}) => send(proxy.url, path, { headers, ...init }),
    cron: () => send(proxy.frontUrl, "/cdn-cgi/local/scheduled?cron=*/2+*+*+*+*"),
    admin: (method, path) => proxy.get(`/_wireshift${path}`, { authorization: `Bearer ${ADMIN_TOKEN}` }, { method }),
    status: async () => (await proxy.admin("GET", "/status")).json.urls,
    /** Moves the clock of the Worker and its objects. Cache entries age, but no timeout or alarm comes any sooner. */
    advance: (seconds) => advance(seconds, false),
    /** The same, and the timeouts and alarms that fall within that time fire. */
    elapse: (seconds) => advance(seconds, true),
    /** Waits until every `waitUntil` has ended. What a Durable Object does by itself is not counted. */
    idle: () => waitUntil(async () => (await callControl("background")) === 0, "the Worker's background work to end"),
    /** Waits until this many requests for a path have reached the Worker since it started. */
    arrived: (path, count) =>
      waitUntil(async () => (await callControl("arrivals", { path })) >= count, `${count} requests for ${path}`),
    cancel: () => callControl("cancel"),
    /** A deploy: every isolate and object restarts, and storage stays. */
    async redeploy(changes = {}) {
      if (settings.controls) known = [...known, ...(await callControl("objects"))];
      // The port is part of every name in the Cache API, so under another one the edge would seem empty.
      const port = Number(new URL(proxy.url).port);
      await miniflare.setOptions(await createMiniflareOptions({ ...settings, ...changes }, logs, clockOffsetMs, port));
      await updateUrls();
    },
    async close() {
      await miniflare.dispose();
      const violation = logs.find(isLimitViolation);
      if (violation) throw new Error(violation);
    },
  };
  async function updateUrls() {
    proxy.frontUrl = (await miniflare.ready).origin;
    proxy.url = (await miniflare.unsafeGetDirectURL("proxy")).origin;
  }
  try {
    await updateUrls();
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    throw error;
  }
  return proxy;
}
