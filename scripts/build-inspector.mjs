// Builds the inspector into one string in a module, so that users of the package need no bundler settings.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const resolvePath = (name) => join(import.meta.dirname, "../src/inspector", name);

async function bundleFile(name) {
  const options = { bundle: true, minify: true, write: false, target: "es2022", logLevel: "warning" };
  const { text } = (await build({ ...options, entryPoints: [resolvePath(`page/${name}`)] })).outputFiles[0];
  // esbuild escapes a closing tag, but not the comment opener that would make a parser miss the real one.
  if (text.includes("<!--")) throw new Error(`${name} cannot be inlined in HTML, because it contains "<!--"`);
  return text;
}

const computeCspHash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const [script, style] = await Promise.all([bundleFile("main.ts"), bundleFile("style.css")]);
const html = readFileSync(resolvePath("page/index.html"), "utf8")
  .replace("<style></style>", () => `<style>${style}</style>`)
  .replace("<script></script>", () => `<script>${script}</script>`);
const constants = Object.entries({ html, scriptHash: computeCspHash(script), styleHash: computeCspHash(style) }).map(
  ([name, value]) => `export const ${name}: string = ${JSON.stringify(value)};\n`,
);
writeFileSync(resolvePath("page.generated.ts"), `// Written by scripts/build-inspector.mjs.\n${constants.join("")}`);
