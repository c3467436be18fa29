import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import { root } from "./bundle.ts";

const EXECUTABLE_NAMES = ["chromium", "chromium-browser", "google-chrome"];
/** Without these Chromium contacts Google's servers. */
const OFFLINE_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

function findExecutable() {
  const directories = (process.env.PATH ?? "").split(delimiter);
  const found =
    process.env.CHROMIUM ??
    EXECUTABLE_NAMES.flatMap((name) => directories.map((item) => join(item, name))).find(existsSync);
  if (!found) throw new Error("Chromium is not on the PATH. Install it, or put its path in the variable CHROMIUM.");
  return found;
}

export const launchBrowser = () => chromium.launch({ executablePath: findExecutable(), args: OFFLINE_FLAGS });

/** Bundles source text for a browser. Its imports are relative to the repository's root. */
export async function bundleForBrowser(contents, options = {}) {
  const settings = { bundle: true, write: false, metafile: true, format: "esm", logLevel: "silent", ...options };
  const { outputFiles, metafile } = await build({
    stdin: { contents, resolveDir: root },
    absWorkingDir: root,
    ...settings,
  });
  return { code: outputFiles[0].text, outputFiles, metafile };
}

/** The minified code that an app loads at once. What it imports dynamically is split off. */
export async function getInitialCode(contents) {
  const { outputFiles, metafile } = await bundleForBrowser(contents, { minify: true, splitting: true, outdir: "out" });
  const listStaticImports = (path) => [
    path,
    ...metafile.outputs[path].imports.flatMap((item) =>
      item.kind === "import-statement" ? listStaticImports(item.path) : [],
    ),
  ];
  const paths = new Set(listStaticImports("out/stdin.js").map((path) => join(root, path)));
  return outputFiles.flatMap(({ path, text }) => (paths.has(path) ? text : [])).join("");
}
