// The commands that the Worker sends to the WarmStore of a warmed URL, and their results.

import type { Coding } from "../compression/codings.ts";
import { type SerializedError, WireshiftError } from "../errors.ts";
import type { VariantMetadata } from "../origin/metadata.ts";
import type { CacheStatus } from "../policy/cache-status.ts";
import { type CacheRules, LAYOUT_VERSION, type Resource } from "../policy/key.ts";
import type { InvalidationReason } from "../purge/generations.ts";
import { callDurableObject } from "../runtime/durable-object.ts";
import { discardBody } from "../runtime/streams.ts";

/** A format of the whole document, whose `view` is empty, or of a view. */
export interface Representation {
  view: string;
  format: string;
}

export interface ReadCommand extends Representation {
  op: "read";
  coding: Coding;
  /** As in `VariantRequest`. */
  orJson?: boolean;
  orBrotli?: boolean;
  /** On a mismatch, return the format's last good variant. Set when the client does not accept JSON. */
  allowsFallback: boolean;
  /** The edge's stale entry. If it is still current, the result has no body. */
  edgeEntry?: Pick<VariantMetadata, "format" | "coding" | "effort"> & { tag: string };
}

/** For a patch the format is "patch", and `base` is a version. For `dcz` it is a dictionary's digest. */
export interface DeltaCommand extends Representation {
  op: "delta";
  base: string;
  patch?: { next: string; coding: Coding };
}

export interface EntryResult extends VariantMetadata {
  status: CacheStatus;
  /** Of the body. Absent when the edge's entry is still current. */
  length?: number;
}

/** `bypass`: why the WarmStore has nothing to serve, so that the edge must fetch from the origin. */
export type ReadResult = EntryResult | { failure: SerializedError } | { bypass: string };

/** What the admin calls show of a warmed URL. Times are ISO 8601. */
export interface WarmStatus {
  url: string;
  /** Fresh, with no error since and no format that mismatches. */
  healthy: boolean;
  lastSuccess: string | null;
  /** Cleared by the next success. */
  lastError: { at: string; message: string } | null;
  ageSeconds: number | null;
  /** Bytes, by representation and coding. */
  variants: Record<string, Record<string, number>>;
  /** Why a representation cannot be made from the current body. */
  mismatches: Record<string, string>;
  /** For each view, its paths that match nothing in the current body. */
  unmatchedPaths: Record<string, string[]>;
  /** True if the origin sends a `Cache-Tag`, which is ignored. */
  hasIgnoredTags?: boolean;
  /** Earlier versions that are kept, by representation. */
  dictionaries: Record<string, number>;
  storedBytes: number;
  /** Since the object was made or purged. */
  transcodes: number;
}

/** The command and the result of each operation. */
export interface Operations {
  read: [ReadCommand, ReadResult];
  /** With `isTransient`, a later call may succeed. */
  delta: [DeltaCommand, EntryResult | { bypass: string; isTransient?: boolean }];
  /** The body is a JSON array of the values that `base` may have. */
  bases: [Representation & { op: "bases" }, object];
  /** The body is a WarmStatus. `isForced` does not join a running refresh, since the origin may have changed meanwhile. */
  refresh: [{ op: "refresh"; isForced: boolean }, object];
  status: [{ op: "status" }, object];
  invalidate: [{ op: "invalidate"; reason: InvalidationReason }, object];
}

export type Command = Operations[keyof Operations][0];

export interface WarmMessage {
  /** The resource's key, which is also the object's name. */
  key: string;
  /** See `getRulesId`. */
  rules: string;
  command: Command;
  /** The latest purge that the sender knows of. The object applies at least that one first. */
  journalAt: number;
}

/** After a deploy, an object may run the previous code for up to 300 s. It serves only callers with the same id. */
export const getRulesId = ({ fingerprint }: CacheRules): string => `${LAYOUT_VERSION}/${fingerprint}`;

/** The object's own id, on every result. The caller checks it, since an object of an earlier release ignores `rules`. */
export const RULES_HEADER = "wireshift-rules";

/** Throws "busy" if the object runs another deploy, and otherwise as `callDurableObject` does. */
export async function callWarmStore<Op extends keyof Operations>(
  { env, key, rules }: Resource,
  command: Operations[Op][0] & { op: Op },
  timeoutMs: number,
  journalAt = 0,
): Promise<{ result: Operations[Op][1]; response: Response }> {
  const message: WarmMessage = { key, rules: getRulesId(rules), command, journalAt };
  const called = await callDurableObject<Operations[Op][1]>(env, key, message, timeoutMs);
  if (command.op === "invalidate" || called.response.headers.get(RULES_HEADER) === message.rules) return called;
  discardBody(called.response.body);
  throw new WireshiftError("busy", "the WarmStore runs another deploy");
}
