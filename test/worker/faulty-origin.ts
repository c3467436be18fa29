// The origin of faults.test.ts. It marks each response with its owner, and breaks it or not as the seed says.

import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { createRandom } from "../../src/demo/workloads.ts";

export const FAULTS = ["late", "trickle", "hang", "stall", "down", "error", "cut", "broken", "drift"];

/** A random generator that depends only on `seed` and `name`, not on earlier draws. */
export const createSeededRandom = (seed, name) =>
  createRandom(createHash("sha256").update(`${seed} ${name}`).digest().readUInt32BE());

/** The owner of the data at `path` for `token`, which has the form "tenant user". */
export function getOwner(path, token) {
  if (!token || path.startsWith("/public")) return "anyone";
  return path.startsWith("/tenant") ? token.split(" ")[0] : token;
}

/** What a write invalidates: all of a partition, or the shared entries of one URL. */
export const getWriteScope = (path, owner) => (/^\/(user|tenant)\//.test(path) ? owner : path);

export function createFaultyOrigin(seed, count) {
  /** Every response by its id, each owner's number of writes, and whatever the proxy should never have sent. */
  const origin = { responses: new Map(), writes: new Map(), violations: [], handler, change };
  function change(scope) {
    origin.writes.set(scope, (origin.writes.get(scope) ?? 0) + 1);
    return origin.writes.get(scope);
  }
  const attempts = new Map();

  /** Every fill carries the `User-Agent` of the request that caused it. A WarmStore makes its own one after another. */
  function createResponseId({ method, url, headers }) {
    const cause = `${headers["user-agent"]}:${url}`;
    attempts.set(cause, (attempts.get(cause) ?? 0) + 1);
    if (method === "POST" && attempts.get(cause) > 1) origin.violations.push(`the write ${cause} was repeated`);
    return `${cause}:${attempts.get(cause)}`;
  }

  async function writeInChunks(record, response, rng) {
    const bytes = Buffer.from(record.text);
    const end = record.fault === "trickle" ? bytes.length : Math.floor(0.9 * bytes.length);
    for (let offset = 0, wroteAt = Date.now(); offset < end; wroteAt = Date.now()) {
      const chunk = bytes.subarray(offset, Math.min(end, offset + 1 + rng.int(bytes.length / 2)));
      offset += chunk.length;
      await new Promise((resolve) => response.write(chunk, resolve));
      await sleep(rng.int(40));
      record.silentMs = Math.max(record.silentMs, Date.now() - wroteAt);
    }
    if (record.fault === "trickle") response.end();
    if (record.fault === "cut") response.destroy();
  }

  async function handler(request, response) {
    const { method, url, headers } = request;
    const id = createResponseId(request);
    const rng = createSeededRandom(seed, id);
    // A streaming client's first fetch often has several groups of columns, and fails or pauses after the first.
    const isStreamed = id.includes("-streaming:") && id.endsWith(":1") && rng.unit() < 0.4;
    const fault = isStreamed ? rng.pick(["trickle", "cut", "broken"]) : rng.unit() < 0.4 ? rng.pick(FAULTS) : "none";
    const owner = getOwner(url, headers.authorization);
    count(`origin ${fault}`);
    if (url.startsWith("/public") && method === "GET" && headers.authorization)
      origin.violations.push(`${id} had a token`);
    const scope = getWriteScope(url, owner);
    const writes = method === "POST" ? origin.change(scope) : (origin.writes.get(scope) ?? 0);
    const revision = origin.writes.get(`revision ${url}`) ?? 0;

    const previous = origin.responses.get(headers["if-none-match"]?.slice(1, -1));
    const canRevalidate =
      previous?.owner === owner &&
      previous.writes === writes &&
      previous.revision === revision &&
      previous.url === url &&
      url !== "/session";
    if (fault === "none" && canRevalidate && rng.unit() < 0.5) {
      count("origin 304");
      return { status: 304, headers: { etag: `"${previous.id}"`, "x-request-id": id } };
    }

    const rows = Array.from(
      { length: isStreamed ? 5000 : rng.pick([1, 40, 40, 3000]) },
      (_, index) => `${id} "],[ 餐 ${index}${"x".repeat(index % 200)}`,
    );
    const document = { id, owner, rows: fault === "drift" ? [...rows, 7] : rows };
    const text = JSON.stringify(document).slice(0, fault === "broken" ? -2 : undefined);
    const record = { id, url, owner, writes, revision, fault, text, silentMs: 0 };
    origin.responses.set(id, record);
    const responseHeaders = {
      etag: `"${id}"`,
      "x-response-id": id,
      "wireshift-tag": `tag${url}`,
      "x-request-id": id,
      ...(url === "/session" && { "set-cookie": `id=${id}` }),
    };

    if (fault === "hang") return undefined;
    if (fault === "down") return void response.destroy();
    if (["trickle", "stall", "cut"].includes(fault))
      return writeInChunks(
        record,
        response.writeHead(200, { "content-type": "application/json", ...responseHeaders }),
        rng,
      );
    if (fault === "late") await sleep(rng.int(300));
    return { status: fault === "error" ? 503 : 200, headers: responseHeaders, body: text };
  }
  return origin;
}
