import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { bundleForBrowser, getInitialCode } from "../support/browser.ts";

const LIBRARIES = {
  json: [],
  msgpack: [],
  cbor: [],
  protobuf: ["long", "protobufjs"],
  arrow: ["@uwdata/flechette"],
};

/** The packages in an app's startup chunks. esbuild fails to bundle a node: import for a browser. */
async function listBundledLibraries(format) {
  const app = `import { load } from "./src/client/index.ts"; import { ${format} } from "./src/client/${format}.ts";
    load("/", ${format}());`;
  const { outputs } = (await bundleForBrowser(app, { splitting: true, outdir: "out" })).metafile;
  const listInputFiles = ({ inputs, imports }) => [
    ...Object.keys(inputs).filter((file) => inputs[file].bytesInOutput > 0),
    ...imports.filter(({ kind }) => kind === "import-statement").flatMap(({ path }) => listInputFiles(outputs[path])),
  ];
  const names = listInputFiles(outputs["out/stdin.js"]).flatMap(
    (file) => /node_modules\/((@[^/]+\/)?[^/]+)/.exec(file)?.[1] ?? [],
  );
  return [...new Set(names)].filter((name) => name !== "@uwdata/wk-geojson").sort();
}

test.each(Object.entries(LIBRARIES))("an app that imports %s bundles no other decoder", async (format, libraries) => {
  expect(await listBundledLibraries(format)).toEqual(libraries);
});

test("load with the columns reader is at most 9 kB gzipped", async () => {
  const code = await getInitialCode('import { load } from "./src/client/index.ts"; window.load = load;');
  expect(code).toContain("application/vnd.wireshift.columns");
  expect(gzipSync(code).length).toBeLessThanOrEqual(9000);
});

test("load is one startup chunk, and only the code that applies patches or resumes onRecords is split off", async () => {
  const app = 'import { load } from "./src/client/index.ts"; load("/");';
  const { outputs } = (await bundleForBrowser(app, { splitting: true, outdir: "out" })).metafile;
  const { imports } = outputs["out/stdin.js"];
  expect(imports.map(({ kind }) => kind)).toEqual(["dynamic-import", "dynamic-import"]);
  const lazyFiles = imports.flatMap(({ path }) => Object.keys(outputs[path].inputs));
  expect(lazyFiles).toContain("src/client/patches/apply.ts");
  expect(lazyFiles.filter((file) => !/^src\/(client\/patches|patch)\//.test(file))).toEqual(["src/client/resume.ts"]);
});

test("createFetch is at most 12 kB gzipped", async () => {
  const code = await getInitialCode(
    'import { createFetch } from "./src/client/index.ts"; window.fetch = createFetch();',
  );
  expect(code).toContain("maxHistoryBytes");
  expect(gzipSync(code).length).toBeLessThanOrEqual(12_000);
});
