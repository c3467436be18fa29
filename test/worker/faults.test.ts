// Seeded chaos. FAULT_REQUESTS=10000 runs the long form, and FAULT_SEED another sequence. Each request's parameters and how
// each fetch is answered follow from the seed and the request's number. Only how they interleave is left to the machine.

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { decode } from "cbor2";
import { unpack } from "msgpackr";
import { expect, onTestFinished, test } from "vitest";
import { readColumns } from "../../src/client/columns/document.ts";
import { codings } from "../../src/compression/codings.ts";
import { reflectRootType } from "../formats/decoders/protobuf.ts";
import { createFixture } from "../support/fixture.ts";
import { ADMIN_TOKEN, cancelAfter } from "../support/worker.ts";
import { createFaultyOrigin, createSeededRandom, FAULTS, getOwner, getWriteScope } from "./faulty-origin.ts";

const REQUESTS = Number(process.env.FAULT_REQUESTS ?? 1000);
const SEED = Number(process.env.FAULT_SEED ?? 1);
const CLIENTS = 24;
const ISOLATES = 3;
/** The documented time for the journal to reach every isolate. */
const JOURNAL_PROPAGATION_MS = 10_000;
const TIMEOUT_MS = 1000;

const schema = {
  proto: 'syntax = "proto3"; message M { string id = 1; string owner = 2; repeated string rows = 3; }',
  message: "M",
};
const type = reflectRootType(schema);
const decoders = {
  "application/json": JSON.parse,
  "application/msgpack": unpack,
  "application/cbor": (bytes) => decode(bytes),
  "application/vnd.wireshift.columns": readColumns,
  "application/protobuf": (bytes) => type.toObject(type.decode(bytes)),
};
const common = { schema, timeout: TIMEOUT_MS / 1000, views: { slim: { drop: ["$.rows"] } } };
const shortLived = { ...common, ttl: 1, staleWhileRevalidate: 1, staleIfError: 3 };
// These entries outlive the journal's propagation time, so only invalidation can keep old data from being served.
const longLived = { ...common, ttl: 3600 };
const routes = [
  { path: "/public/*", share: "public", warm: ["/public/warm", "/public/warm-cancelled"], ...shortLived },
  { path: "/lasting/*", warm: ["/lasting/warm"], ...longLived },
  { path: "/user/*", share: "user", ...longLived },
  {
    path: "/tenant/*",
    share: (request) => ({ partition: request.headers.get("authorization").split(" ")[0] }),
    ...shortLived,
    ttl: 3,
  },
  { path: "/*", warm: ["/warm"], ...shortLived },
];
/** The previous deploy, whose view has no `owner`. Its Durable Objects run on after every second restart. */
const previousRoutes = routes.map((route) => ({ ...route, views: { slim: { drop: ["$.rows", "$.owner"] } } }));
const PARTITIONED = ["/user/a", "/user/b", "/user/cancelled", "/tenant/a", "/tenant/b", "/tenant/cancelled"];
const PATHS = [
  "/warm",
  "/cold",
  "/lasting/warm",
  "/lasting/cold",
  "/cancelled",
  "/session",
  "/public/warm",
  "/public/warm-cancelled",
  "/public/cold",
  ...PARTITIONED,
];

/** A body that breaks at once takes its unsent headers with it, so the Worker keeps them for `/headers/<visit>`. */
const setup = `const made = new Map();
  const options = new Function("return " + env.OPTIONS)();
  const isolates = Array.from({ length: ${ISOLATES} }, () => createProxy(options).worker);
  return (worker) => ({ ...worker, async fetch(request, ...rest) {
    const [, visit] = request.url.split("/headers/");
    if (visit) return Response.json(Object.fromEntries(made.get(visit) ?? []));
    const response = await isolates[request.headers.get("x-correlation-id")].fetch(request, ...rest);
    made.set(request.headers.get("user-agent"), [...response.headers]);
    return response;
  } });`;

function createPlan(number) {
  const rng = createSeededRandom(SEED, `visit ${number}`);
  const drawBoolean = (probability) => rng.unit() < probability;
  const path = rng.pick(PATHS);
  const method = drawBoolean(0.06) ? "POST" : "GET";
  const view = method === "GET" && drawBoolean(0.2);
  const user = rng.int(12);
  const token = PARTITIONED.includes(path) || drawBoolean(0.25) ? `t${user % 4} u${user}` : undefined;
  const headers = {
    "user-agent": `visit-${number}`,
    "x-correlation-id": rng.int(ISOLATES),
    accept:
      rng.pick(Object.keys(decoders).slice(0, view ? -1 : undefined)) +
      rng.pick(["", ", */*;q=0.1", ", application/json"]),
    "accept-encoding": rng.pick(codings),
    ...(token && { authorization: token }),
    ...(path.endsWith("cancelled") && drawBoolean(0.2) && cancelAfter(rng.int(60))),
  };
  if (headers.accept.includes("columns") && drawBoolean(0.6)) {
    headers.accept = headers.accept.replace("columns", "$&;stream=1");
    headers["user-agent"] += "-streaming";
  }
  return {
    ...{ number, path, method, view, headers, owner: getOwner(path, token) },
    // As in a browser that several users share, the tag may be someone else's.
    conditional: method === "GET" && drawBoolean(0.2),
    leavesAfterMs: drawBoolean(0.05) ? rng.int(30) : undefined,
    readMs: drawBoolean(0.05) ? 20 : 0,
    purge: drawBoolean(0.03) && { by: rng.pick(["url", "prefix", "tag"]), path: rng.pick(PATHS) },
    cron: drawBoolean(0.03),
  };
}

test(`over ${REQUESTS} requests, every response is a whole version that the origin sent for its reader, and none is from before a confirmed write or purge`, {
  timeout: 3_600_000,
}, async () => {
  const counts = {};
  const count = (name) => Object.assign(counts, { [name]: (counts[name] ?? 0) + 1 });
  const origin = createFaultyOrigin(SEED, count);
  const directory = await mkdtemp(join(tmpdir(), "wireshift-"));
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  const { proxy } = await createFixture(routes, origin.handler, {
    setup,
    storeOptions: { routes },
    shared: { resourcePersistencePath: directory },
  });
  const lastTags = new Map();
  const tagOwners = new Map();
  /** For each write scope, how many writes the origin had seen at the last one that was confirmed. */
  const confirmed = new Map();
  /** Each confirmed purge, with the revision of its URL that reads within its scope must have. */
  const purges = [];
  let restarting;
  let restarts = 0;

  /** Returns the origin's record of the response that these headers came from. */
  function checkHeaders({ path, owner, headers: requestHeaders }, headers) {
    const cause = `${requestHeaders["user-agent"]}:`;
    for (const name of ["x-request-id", "set-cookie"])
      if (headers[name]) expect(String(headers[name])).toContain(cause);
    if (headers.etag) {
      if (!tagOwners.has(headers.etag)) tagOwners.set(headers.etag, owner);
      expect(tagOwners.get(headers.etag)).toBe(owner);
    }
    const sent = origin.responses.get(headers["x-response-id"]);
    if (sent) expect([sent.owner, sent.url]).toEqual([owner, path]);
    return sent;
  }

  function checkBody({ path, method, view, owner, headers: requestHeaders }, { headers, bytes }, sent) {
    expect(["hang", "stall", "down", "error", "cut"]).not.toContain(sent.fault);
    expect(Buffer.from(/\.([\w-]*)~/.exec(headers.etag)[1], "base64url").toString()).toBe(`"${sent.id}"`);
    if (path === "/session") expect(headers["set-cookie"]).toEqual([`id=${sent.id}`]);
    if (owner !== "anyone") expect(headers["cache-control"]).toMatch(/^private/);
    const mediaType = headers["content-type"].split(";")[0];
    const isJson = mediaType === "application/json";
    expect(
      requestHeaders.accept.includes(mediaType) ||
        (isJson && (method === "POST" || requestHeaders.accept.includes("*"))),
    ).toBe(true);
    count(`as ${mediaType}${view ? ", a view" : ""}`);
    if (isJson && !view) return expect(bytes.toString() === sent.text).toBe(true);
    const { rows, ...slim } = JSON.parse(sent.text);
    expect(JSON.stringify(decoders[mediaType](bytes)) === (view ? JSON.stringify(slim) : sent.text)).toBe(true);
  }

  /** Only origin JSON and a GET with `stream=1` may be truncated, and only if the fetch failed or the body is unusable. */
  function getFailureReason(plan, headers) {
    const sent = checkHeaders(plan, headers);
    const canRecover = plan.method === "GET" && plan.headers.accept.includes("stream=1");
    if (!sent || (!canRecover && (plan.view || headers["content-type"] !== "application/json"))) return undefined;
    if (canRecover && sent.fault === "broken") return "the origin broke";
    if (["cut", "stall"].includes(sent.fault) || sent.silentMs > TIMEOUT_MS / 2) return "the origin broke";
    return plan.path.endsWith("cancelled") && !plan.headers["test-cancel-after"]
      ? "its fetch was cancelled"
      : undefined;
  }

  async function purge({ by, path }, isolate) {
    const revision = origin.change(`revision ${path}`);
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, "x-correlation-id": isolate };
    const { status } = await proxy.get(`/_wireshift/purge?${by}=${by === "tag" ? "tag" : ""}${path}`, headers, {
      method: "POST",
    });
    if (status === 200) purges.push({ by, path, revision, isolate, confirmedAt: Date.now() });
  }

  /** A purge reaches its own isolate at once. So does one by URL for the data centre's shared entries. */
  function getMinimumRevision({ path, headers }) {
    const hasReached = ({ by, isolate, confirmedAt }) =>
      isolate === headers["x-correlation-id"] ||
      (by === "url" && !PARTITIONED.includes(path)) ||
      Date.now() - confirmedAt > JOURNAL_PROPAGATION_MS;
    return Math.max(
      0,
      ...purges.filter((each) => each.path === path && hasReached(each)).map(({ revision }) => revision),
    );
  }

  async function sendPlannedRequest(plan) {
    const { path, method, view, owner, leavesAfterMs, readMs } = plan;
    const url = view ? `${path}?_view=slim` : path;
    const mode = `${url} ${plan.headers.accept.split(",")[0]} ${plan.headers["accept-encoding"] === "identity"}`;
    const previousTag = plan.conditional && lastTags.get(mode);
    const signal = leavesAfterMs === undefined ? undefined : AbortSignal.timeout(leavesAfterMs);
    const scope = getWriteScope(path, owner);
    const restartsBefore = restarting ? -1 : restarts;
    const [minimumWrites, minimumRevision] = [confirmed.get(scope) ?? 0, getMinimumRevision(plan)];
    const init = { method, signal, afterChunk: readMs ? () => sleep(readMs) : undefined };
    const response = await proxy
      .get(url, { ...plan.headers, ...(previousTag && { "if-none-match": previousTag }) }, init)
      .catch(async (error) => {
        const headers =
          error.headers ??
          (await proxy.get(`/headers/${plan.headers["user-agent"]}`).then(
            ({ json }) => json,
            () => ({}),
          ));
        const failureReason = signal?.aborted
          ? "it left"
          : restarts !== restartsBefore
            ? "a restart"
            : getFailureReason(plan, headers);
        if (!failureReason) throw new Error(`${error.message}, after ${JSON.stringify(headers)}`);
        count(`cut off${error.headers ? "" : " before its headers"}: ${failureReason}`);
        if (plan.headers.accept.includes("stream=1") && method === "GET" && failureReason === "the origin broke") {
          count("repeated without stream=1");
          const accept = plan.headers.accept.replace(";stream=1", "");
          await sendPlannedRequest({ ...plan, headers: { ...plan.headers, accept } });
        }
      });
    if (!response) return;
    const { status, headers } = response;
    count(`client ${status}`);
    expect([200, 502, 503, 504, ...(previousTag ? [304] : [])]).toContain(status);
    const sent = checkHeaders(plan, headers);
    if (status === 304) expect(tagOwners.get(previousTag)).toBe(owner);
    if (sent && status < 500) {
      expect(sent.writes, "a read from before a confirmed write").toBeGreaterThanOrEqual(minimumWrites);
      expect(sent.revision, "a read from before a confirmed purge").toBeGreaterThanOrEqual(minimumRevision);
    }
    if (headers["cache-status"]?.includes("another deploy")) count("a lagging object");
    if (status !== 200) return;
    checkBody(plan, response, sent);
    if (headers["content-type"].includes("columns") && !headers["wireshift-length"]) {
      expect([method, plan.headers.accept]).toEqual(["GET", expect.stringContaining("stream=1")]);
      count("streamed columns");
    }
    lastTags.set(mode, headers.etag);
    if (method === "POST") confirmed.set(scope, Math.max(sent.writes, confirmed.get(scope) ?? 0));
    if (headers["cache-status"].includes("hit")) count(`hit under ${path.split("/")[1]}`);
  }

  const failures = [];
  let next = 0;
  async function runClient() {
    for (let number = next++; number < REQUESTS; number = next++) {
      await restarting;
      if (number % 500 === 250) {
        restarts++;
        restarting = proxy.redeploy({ storeOptions: { routes: restarts % 2 ? previousRoutes : routes } }).then(() => {
          restarting = undefined;
        });
      }
      const plan = createPlan(number);
      if (plan.cron) proxy.cron().catch(() => {});
      if (plan.purge) purge(plan.purge, plan.headers["x-correlation-id"]).catch(() => {});
      await sendPlannedRequest(plan).catch((error) =>
        failures.push(`${error.message} ${/faults.test.ts:\d+/.exec(error.stack)} in ${JSON.stringify(plan)}`),
      );
    }
  }
  await Promise.all(Array.from({ length: CLIENTS }, runClient));
  await restarting;

  console.log(`seed ${SEED}`, counts);
  expect([...origin.violations, ...failures].slice(0, 20)).toEqual([]);
  expect(counts["client 200"]).toBeGreaterThan(REQUESTS / 2);
  const exercised = [
    "client 304",
    "hit under user",
    "hit under tenant",
    "hit under lasting",
    "a lagging object",
    "streamed columns",
    "repeated without stream=1",
    "as application/cbor, a view",
  ];
  for (const name of [
    ...exercised,
    ...FAULTS.map((fault) => `origin ${fault}`),
    ...Object.keys(decoders).map((each) => `as ${each}`),
  ])
    expect(counts[name], name).toBeGreaterThan(0);
});
