// Renders the files of a new project. Values from the user or the origin are always quoted.

import type { SchemaSource } from "../../schema/load.ts";
import { manifest, readPackageFile } from "../installation.ts";
import { ASSETS_FLAG, BUILD_COMMAND, BUNDLE_PATH, renderPageFiles } from "./page.ts";
import { type RoutePlan, SUGGESTED_TTL_SECONDS } from "./route.ts";

interface Project {
  name: string;
  origin: string;
  dependency: string;
  route: RoutePlan;
  schema?: SchemaSource;
  /** The TypeScript module that exports `Data`. */
  types: string;
}

/** A JSON string is also a valid TypeScript and TOML string. */
const quoteString = (text: string): string => JSON.stringify(text);
const renderJson = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;

const renderWranglerToml = ({ name, origin, route }: Project): string => `name = ${quoteString(name)}
main = "src/index.ts"
compatibility_date = "2026-12-01"
compatibility_flags = ["nodejs_compat"]
# Otherwise the bundler sets the name of every closure at run time, which slows each request.
keep_names = false

[vars]
ORIGIN_URL = ${quoteString(origin)}

[[rules]]
type = "Text"
globs = ["**/*.proto"]
fallthrough = true

[[durable_objects.bindings]]
name = "WARM_STORE"
class_name = "WarmStore"

# By default a Durable Object runs the previous deployment's code for up to 300 s.
[durable_objects.code_update_strategy]
mode = "immediate"

[[migrations]]
tag = "v1"
new_sqlite_classes = ["WarmStore"]

# Refreshes the URLs in \`warm\`. Run it more often than they go stale.
[triggers]
crons = [${quoteString(route.cron)}]

# Needs the Workers Paid plan.
[limits]
cpu_ms = 120000

[observability]
enabled = true
# A query may hold a token, and the logs would keep it.
redact_query_string = true

# Workers Cache would answer without running the Worker, and so skip \`share\` functions and the purge journal.
[cache]
enabled = false
`;

const renderSchemaOption = ({ message }: SchemaSource, { publish, unknownFields }: RoutePlan): string[] => [
  "// Only for protobuf, Arrow and the other typed formats. load(url) needs no schema.",
  "schema: {",
  "  proto,",
  `  message: ${quoteString(message)},`,
  `  publish: ${publish}, // true lets anyone fetch the schema, which protobuf() then finds by itself`,
  '  // When the origin gains a field: with "mismatch", a typed client gets JSON if it accepts that, and else 502.',
  '  // With "drop", it gets its format without the field.',
  `  unknownFields: ${quoteString(unknownFields)},`,
  "},",
];

const TTL_HINT = [
  "// The origin gives no freshness lifetime, so every request reaches it. If its response does not depend on",
  "// the client's IP address, set `ttl` (seconds) to cache it, and list the URL in `warm` to refresh it by cron.",
  `// ttl: ${SUGGESTED_TTL_SECONDS},`,
];

function renderIndexTs({ route, schema }: Project): string {
  const { path, share, ttl, lacksLifetime, warm, secrets } = route;
  const headers = Object.entries(secrets).map(([header, secret]) => `${quoteString(header)}: env.${secret}`);
  const options = [
    `path: ${quoteString(path)},`,
    share === "auto"
      ? 'share: "auto", // requests with credentials are never cached; "public" if all clients may share one response'
      : 'share: "public", // the same data for everyone',
    headers.length > 0 && `originHeaders: (env) => ({ ${headers.join(", ")} }),`,
    ttl !== undefined && `ttl: ${ttl},`,
    ...(lacksLifetime ? TTL_HINT : []),
    warm && `warm: [${warm.map(quoteString).join(", ")}],`,
    '// cors: { origin: ["https://app.example"] }, // for a page on another host',
    ...(schema ? renderSchemaOption(schema, route) : []),
  ].filter(Boolean);
  const secretTypes = Object.values(secrets).map((secret) => `${secret}: string`);
  const env = headers.length > 0 ? `<Env & { ${secretTypes.join("; ")} }>` : "";
  return `import { createProxy${env && ", type Env"} } from "wireshift";
${schema ? 'import proto from "../protos/api.proto";\n' : ""}
const { worker, WarmStore } = createProxy${env}({
  routes: [
    {
      ${options.join("\n      ")}
    },
    { path: "/*" }, // no schema: JSON, columns, MessagePack and CBOR
  ],
});

export default worker;
export { WarmStore };
`;
}

function renderPackageJson({ name, dependency }: Project): string {
  const tools = ["@cloudflare/workers-types", "esbuild", "typescript", "wrangler"];
  return renderJson({
    name,
    private: true,
    type: "module",
    engines: manifest.engines,
    scripts: {
      prestart: BUILD_COMMAND,
      start: `wrangler dev ${ASSETS_FLAG}`,
      deploy: "wrangler deploy",
      typecheck: "tsc && tsc -p page",
    },
    dependencies: { wireshift: dependency },
    devDependencies: Object.fromEntries(tools.map((tool) => [tool, manifest.devDependencies[tool]])),
  });
}

const compilerOptions = {
  target: "esnext",
  lib: ["es2026"],
  module: "preserve",
  types: ["@cloudflare/workers-types"],
  strict: true,
  noEmit: true,
  skipLibCheck: true,
};

export function renderProjectFiles(project: Project): Record<string, string> {
  return {
    "package.json": renderPackageJson(project),
    "wrangler.toml": renderWranglerToml(project),
    "tsconfig.json": renderJson({ compilerOptions, include: ["src"] }),
    ".gitignore": `node_modules/\n.wrangler/\n.dev.vars*\n.env*\n${BUNDLE_PATH}\n`,
    "src/index.ts": renderIndexTs(project),
    "src/proto.d.ts": 'declare module "*.proto" {\n  const text: string;\n  export default text;\n}\n',
    ...renderPageFiles(project.route.target, project.types),
    "page/tsconfig.json": renderJson({
      extends: "../tsconfig.json",
      compilerOptions: { lib: ["es2026", "dom"], types: [] },
      include: ["*.ts"],
    }),
    ...(project.schema && { "protos/api.proto": project.schema.proto }),
    "protos/wireshift/options.proto": readPackageFile("protos/wireshift/options.proto"),
  };
}
