// Code snippets for the measured URL. They have a placeholder for the Authorization value, never the value itself.

import { type Benchmark, decoders, hasSchema, LOAD, type Series } from "./benchmark.ts";
import { createElement, getById, setContent, showError } from "./dom.ts";
import { getTitle } from "./labels.ts";

const formatSelect = getById<HTMLSelectElement>("snippet-format");
const quoteForShell = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

/** The snippet has no comment, since interactive zsh would run a pasted comment as a command. */
function renderCurl({ url, authorization }: Benchmark, { format, mediaType }: Series): string {
  return [
    "curl --fail --silent --show-error --compressed --globoff",
    `-H 'Accept: ${mediaType}'`,
    ...(authorization ? [`-H "Authorization: \${AUTHORIZATION:?set it to the value of the header}"`] : []),
    `-o response.${format} ${quoteForShell(url.href)}`,
  ].join(" \\\n  ");
}

function renderPandas({ url, authorization }: Benchmark): string {
  const tableUrl = `${url.origin}${url.pathname}${url.search ? `${url.search}&` : "?"}_format=parquet`;
  const options = authorization ? ', storage_options={"Authorization": "Bearer YOUR_TOKEN"}' : "";
  return `import pandas\n\nprint(pandas.read_parquet(${JSON.stringify(tableUrl)}${options}))`;
}

function renderScript({ url, route, authorization }: Benchmark, { format }: Series): string {
  const needsSchema = (format === "protobuf" || (format === "arrow" && hasSchema(route))) && !route.message;
  const imports = [
    '// Install it first: npm install /path/to/wireshift (a checkout, its tarball from "npm pack", or a git URL)',
    `import { ${format === "json" ? "json, " : ""}load } from "wireshift/client";`,
    ...(format === "json" || format === LOAD ? [] : [`import { ${format} } from "wireshift/client/${format}";`]),
  ];
  const placeholders = [
    ...(authorization ? ['const authorization = "Bearer YOUR_TOKEN"; // fill in the value of the header'] : []),
    ...(needsSchema
      ? [
          "// The route does not publish its schema, so fill in the .proto's text and its root message.",
          'const schema = { proto: "YOUR_PROTO_TEXT", message: "YOUR_MESSAGE" };',
        ]
      : []),
  ];
  const parameters = [
    JSON.stringify(url.href),
    ...(format === LOAD ? [] : [`${format}(${needsSchema ? "schema" : ""})`]),
    ...(authorization ? ["{ headers: { authorization } }"] : []),
  ];
  const usage =
    format === "arrow"
      ? "console.log(data.length, data.names); // then data.column(name), or data.rows()"
      : "console.log(data);";
  return [...imports, "", ...placeholders, `const { data } = await load(${parameters.join(", ")});`, usage].join("\n");
}

export function showSnippet(benchmark: Benchmark): void {
  const successful = benchmark.seriesList.filter(({ failure }) => !failure);
  // `load(url)` comes first, and covers the columns format.
  const scripted = successful
    .filter(({ format }) => format === LOAD || (decoders.has(format) && format !== "columns"))
    .sort((a, b) => Number(b.format === LOAD) - Number(a.format === LOAD));
  const snippets = [
    ...scripted.map((series) => ({ tool: "JavaScript", series, render: renderScript })),
    ...successful
      .filter(({ format }) => format === "parquet")
      .map((series) => ({ tool: "pandas", series, render: renderPandas })),
    ...successful.filter(({ mediaType }) => mediaType).map((series) => ({ tool: "curl", series, render: renderCurl })),
  ];
  getById("client").hidden = snippets.length === 0;
  if (snippets.length === 0) return;
  formatSelect.replaceChildren(
    ...snippets.map(({ tool, series }) => createElement("option", `${tool}: ${getTitle(series.format)}`)),
  );
  function updateSnippet(): void {
    const { series, render } = snippets[formatSelect.selectedIndex];
    setContent("snippet", render(benchmark, series));
    setContent("copied", "");
    getById("cors-note").hidden = render !== renderScript || benchmark.route.cors;
  }
  formatSelect.onchange = updateSnippet;
  updateSnippet();
}

getById("copy").addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(getById("snippet").textContent);
    setContent("copied", "Copied");
  } catch {
    getSelection()?.selectAllChildren(getById("snippet"));
    showError("copied", "Clipboard access was denied. The text is selected for you to copy.");
  }
});
