// Polls the URL with `watch`, and shows the size of the latest patch.

import { type Loaded, watch } from "../../client/index.ts";
import type { Benchmark } from "./benchmark.ts";
import { createElement, getById, setContent, showError } from "./dom.ts";
import { downloadUrl, replayResponse } from "./download.ts";
import { formatBytes, formatRatio } from "./labels.ts";
import type { Summary } from "./summary.ts";

const POLL_INTERVAL_SECONDS = 5;
/** Polling stops after this time, so that an idle tab does not load the origin indefinitely. */
const WATCH_MINUTES = 15;

function showChange({ format }: Loaded<unknown>, wireBytes: number, { cdn }: Summary): void {
  const [size, time] = [formatBytes(wireBytes), new Date().toLocaleTimeString()];
  const ratio = cdn.wireBytes / wireBytes;
  const comparison = ratio >= 1.1 ? `${formatRatio(ratio)} smaller than` : "about as much as";
  const description = ` at ${time}, ${comparison} the JSON from a CDN.`;
  if (format === "patch") setContent("patch-size", createElement("b.latency.best", size), description);
  else setContent("patch-size", `At ${time} the full document was sent again, in ${size}: no patch was smaller.`);
}

export function showPatches(benchmark: Benchmark, summary: Summary): void {
  const { loaded: since, route } = benchmark;
  getById("patch").hidden = false;
  setContent("patch-note", "");
  if (!route.deltas)
    setContent("patch-size", "With deltas: true on a cached route, a returning visitor gets only what has changed.");
  else if (!since?.version)
    setContent("patch-size", "This response is not cached, so the proxy keeps no version to make a patch from.");
  if (!since?.version) return;

  const signal = AbortSignal.any([benchmark.displaySignal, AbortSignal.timeout(WATCH_MINUTES * 60_000)]);
  let wireBytes = 0;
  setContent("patch-size", "None yet: the cached document has not changed since it was measured.");
  signal.addEventListener("abort", () => setContent("patch-note", "polling stopped"));
  watch(benchmark.url, {
    since,
    signal,
    every: POLL_INTERVAL_SECONDS,
    async fetch(_, init) {
      const download = await downloadUrl({ ...benchmark, signal }, init?.headers);
      wireBytes = download.wireBytes;
      setContent("patch-note", `polls every ${POLL_INTERVAL_SECONDS} s`);
      return replayResponse(download);
    },
    onData: (_, result) => showChange(result, wireBytes, summary),
    onError: (error) => showError("patch-note", error),
  });
}
