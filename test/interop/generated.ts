import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

/** Bundles the TypeScript that a schema compiler wrote to `directory`, and returns the exports of module `contents`. */
export function loadGeneratedCode(directory, contents) {
  const outfile = join(directory, "bundle.cjs");
  const nodePaths = [fileURLToPath(new URL("../../node_modules", import.meta.url))];
  buildSync({ stdin: { contents, resolveDir: directory }, bundle: true, platform: "node", outfile, nodePaths });
  return createRequire(import.meta.url)(outfile);
}
