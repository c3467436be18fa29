// The example page of a new project. Only `npm start` serves it, so it is never deployed and hides no path of the API.

export const PAGE_PATH = "/_example/";
export const BUNDLE_PATH: string = `page/public${PAGE_PATH}main.js`;
export const BUILD_COMMAND: string = `esbuild page/main.ts --bundle --format=esm --log-level=warning --outfile=${BUNDLE_PATH}`;
export const ASSETS_FLAG = "--assets page/public";

const HTML = `<!doctype html>
<meta charset="utf-8">
<link rel="icon" href="data:,">
<title>Wireshift example</title>
<pre>Loading…</pre>
<script type="module" src="main.js"></script>
`;

/** A path that starts with two slashes would name another host. */
const renderMainTs = (target: string): string => `import { load } from "wireshift/client";
import type { Data } from "./api";

const output = document.querySelector("pre") as HTMLElement;

try {
  const { data, format } = await load<Data>(${JSON.stringify(target.replace(/^\/\//, "/.//"))});
  // An integer beyond 2^53 is a bigint, which JSON.stringify rejects.
  const text = JSON.stringify(data, (_, value) => (typeof value === "bigint" ? String(value) : value), 2);
  output.textContent = \`It came as \${format}.\\n\\n\${text.slice(0, 5000)}\`;
} catch (error) {
  output.textContent = String(error);
}
`;

export const renderPageFiles = (target: string, types: string): Record<string, string> => ({
  "page/api.ts": types,
  "page/main.ts": renderMainTs(target),
  [`page/public${PAGE_PATH}index.html`]: HTML,
});
