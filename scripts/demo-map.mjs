// Builds the demo's live map as one page. `npm start` passes it in the variable DEMO_MAP, so that it is never deployed.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const getPath = (name) => join(import.meta.dirname, "../src/demo/map", name);

export async function demoMap() {
  const { outputFiles } = await build({ entryPoints: [getPath("main.ts")], bundle: true, minify: true, write: false });
  const script = `<script>${outputFiles[0].text}</script>`;
  return readFileSync(getPath("index.html"), "utf8").replace("<script></script>", () => script);
}
