import { type Head, PATCH_VERSION } from "../../patch/layout.ts";
import { check, checkBase, PatchApplier } from "./apply.ts";

/** `parts` is the patch, read as columns. Throws unless it transforms `base` into `expectedResult`. */
export function applyPatch(
  parts: unknown,
  base: unknown,
  expectedBase: string,
  expectedResult: string | undefined,
): unknown {
  check(Array.isArray(parts), `expected a patch as an array, found ${typeof parts}`);
  const columns = parts.values();
  const [format, baseVersion, nextVersion, guard, edit] = JSON.parse(columns.next().value) as Head;
  check(format === PATCH_VERSION, `expected patch format ${PATCH_VERSION}, found ${format}`);
  check(baseVersion === expectedBase, `the patch is for another base: expected ${expectedBase}, found ${baseVersion}`);
  check(
    nextVersion === (expectedResult ?? nextVersion),
    `expected a patch to version ${expectedResult}, found ${nextVersion}`,
  );
  const applier = new PatchApplier(columns);
  const [data] = edit ? applier.applyEdit(edit, [base]) : [base];
  checkBase(applier.guard === guard, `guard ${guard}`);
  check(columns.next().done, "the patch has unused columns");
  return data;
}
