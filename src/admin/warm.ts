// What cron does, and the admin calls that do the same on demand.

import type { Config } from "../config/compile.ts";
import type { Route } from "../config/route.ts";
import { type Env, isBypassed } from "../env.ts";
import { getErrorMessage } from "../errors.ts";
import type { Resource } from "../policy/key.ts";
import { EMPTY_JOURNAL, type Journal, type WarmList } from "../purge/journal.ts";
import { callJournalStore } from "../purge/journal-store.ts";
import { withTimeout } from "../runtime/timeout.ts";
import { callWarmStore, type Operations, type WarmStatus } from "../warm/protocol.ts";

const STATUS_TIMEOUT_MS = 10_000;
const REFRESH_TIMEOUT_MS = 600_000;
const LIST_TIMEOUT_MS = 20_000;

export type WarmReport = WarmStatus | Pick<WarmStatus, "url" | "healthy" | "lastError">;

export const createErrorRecord = (error: unknown): { at: string; message: string } => ({
  at: new Date().toISOString(),
  message: getErrorMessage(error).slice(0, 400),
});

/** Calls every URL's WarmStore concurrently. Each sends its headers at once, so one that hangs holds no connection slot. */
export function callWarmStores(
  resources: Resource[],
  command: Operations["status" | "refresh"][0],
  { at }: Journal,
): Promise<WarmReport[]> {
  const timeoutMs = command.op === "refresh" ? REFRESH_TIMEOUT_MS : STATUS_TIMEOUT_MS;
  async function fetchReport(resource: Resource): Promise<WarmReport> {
    try {
      const { response } = await callWarmStore<"status" | "refresh">(resource, command, timeoutMs, at);
      return await withTimeout(response.json<WarmStatus>(), REFRESH_TIMEOUT_MS, () =>
        Promise.reject(new Error(`the refresh timed out after ${REFRESH_TIMEOUT_MS / 1000} s`)),
      );
    } catch (error) {
      return { url: resource.target, healthy: false, lastError: createErrorRecord(error) };
    }
  }
  return Promise.all(resources.map(fetchReport));
}

export const hasWarmFunction = ({ warm }: Route): boolean => typeof warm === "function";

async function callWarmFunction(config: Config, route: Route, env: Env): Promise<Partial<WarmList>> {
  try {
    const pendingPaths = Promise.resolve(typeof route.warm === "function" ? route.warm(env) : route.warm);
    const paths = await withTimeout(pendingPaths, LIST_TIMEOUT_MS, () =>
      Promise.reject(new Error(`the warm function timed out after ${LIST_TIMEOUT_MS / 1000} s`)),
    );
    config.checkWarmList(route, paths);
    return { paths };
  } catch (error) {
    const lastError = createErrorRecord(error);
    console.error(JSON.stringify({ wireshift: "warm list", route: route.path, ...lastError }));
    return { lastError };
  }
}

/** Calls each `warm` function, and records its list or its failure in the journal. */
export async function updateWarmLists(config: Config, env: Env): Promise<Journal> {
  const routes = config.routes.filter(hasWarmFunction);
  if (routes.length === 0) return EMPTY_JOURNAL;
  const lists = await Promise.all(
    routes.map(async (route) => [route.path, await callWarmFunction(config, route, env)]),
  );
  return callJournalStore(env, { warmLists: Object.fromEntries(lists) });
}

export async function runCron(config: Config, env: Env): Promise<void> {
  if (isBypassed(env)) return;
  const journal = await updateWarmLists(config, env);
  for (const status of await callWarmStores(
    config.listWarmResources(env, journal),
    { op: "refresh", isForced: false },
    journal,
  )) {
    if (!status.healthy) console.error(JSON.stringify({ wireshift: "refresh", ...status }));
    else if (config.log) console.log(JSON.stringify({ wireshift: "refresh", ...status }));
  }
}
