// Estimates latency on the selected network profile from measured sizes and times.

import { getById } from "./dom.ts";

const NETWORKS = {
  slow: { name: "slow 4G", mbps: 1.6, roundTripMs: 150 },
  fast: { name: "fast 4G", mbps: 9, roundTripMs: 60 },
  broadband: { name: "broadband", mbps: 50, roundTripMs: 15 },
};
export type NetworkProfile = (typeof NETWORKS)["slow"];

export interface Cost {
  wireBytes: number;
  decodeMs?: number;
  /** The transcoding time that the proxy adds to an uncached response. */
  convertMs?: number;
}

export interface Latency {
  /** Time to first byte. */
  startMs: number;
  downloadMs: number;
  decodeMs: number;
  totalMs: number;
}

export function estimateLatency(cost: Cost, { mbps, roundTripMs }: NetworkProfile): Latency {
  const { wireBytes, decodeMs = 0, convertMs = 0 } = cost;
  const startMs = roundTripMs + convertMs;
  const downloadMs = (wireBytes * 8) / (mbps * 1000);
  return { startMs, downloadMs, decodeMs, totalMs: startMs + downloadMs + decodeMs };
}

/** Calls `listener` with the selected profile, now and on each change, until `signal` aborts. */
export function onNetworkChange(signal: AbortSignal, listener: (network: NetworkProfile) => void): void {
  const form = getById<HTMLFormElement>("networks");
  const notifyListener = (): void => listener(NETWORKS[new FormData(form).get("network") as keyof typeof NETWORKS]);
  form.addEventListener("change", notifyListener, { signal });
  notifyListener();
}
