// Builds the patch from one version of a document to another. docs/patches.md describes the format.

import { hasCode } from "../errors.ts";
import { Changes } from "./changes.ts";
import { isEqual } from "./equal.ts";
import { type Head, PATCH_VERSION } from "./layout.ts";
import { PatchPlanner } from "./plan.ts";
import { type OpenDocument, readDocumentPair } from "./read.ts";
import { getKeys, type Work } from "./values.ts";
import { writePatch } from "./write.ts";

export { PATCH_MEDIA_TYPE } from "./layout.ts";

interface PatchSources {
  /** Each opens a document's JSON, in UTF-8. */
  base: OpenDocument;
  next: OpenDocument;
  baseVersion: string;
  nextVersion: string;
}

/** Values to visit before yielding to the event loop: about ten milliseconds of work. */
const VALUES_PER_YIELD = 32_768;

/** Counts values, not time, because a Worker's clock does not advance during computation. */
function createYielder(): (work: number) => Promise<void> | undefined {
  let valueCount = 0;
  return (work) => {
    valueCount += work;
    if (valueCount < VALUES_PER_YIELD) return undefined;
    valueCount = 0;
    return new Promise((resolve) => setTimeout(resolve, 0));
  };
}

function* generatePatch(old: unknown, next: unknown, { baseVersion, nextVersion }: PatchSources): Work<Uint8Array> {
  const plan = new PatchPlanner();
  const changes = new Changes();
  changes.add(0, old, next);
  const edit = isEqual(old, next, getKeys) ? [] : ([yield* plan.planEdit(changes)] as const);
  const head = [PATCH_VERSION, baseVersion, nextVersion, plan.guard, ...edit] as Head;
  return yield* writePatch(head, plan.columns);
}

/**
 * Returns the uncompressed patch, or undefined if the differences exceed a limit or include a value that columns cannot
 * represent. Throws "malformed" if either document is not JSON. Tests set `batchBytes` to vary batch boundaries.
 */
export async function buildPatch(sources: PatchSources, batchBytes?: number): Promise<Uint8Array | undefined> {
  const yieldIfDue = createYielder();
  try {
    const [old, next] = await readDocumentPair(sources.base, sources.next, yieldIfDue, batchBytes);
    const work = generatePatch(old, next, sources);
    for (;;) {
      const step = work.next();
      if (step.done) return step.value;
      const pause = yieldIfDue(step.value);
      if (pause) await pause;
    }
  } catch (error) {
    if (hasCode(error, "mismatch")) return undefined;
    throw error;
  }
}
