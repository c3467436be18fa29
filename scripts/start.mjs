// `wrangler dev`, with the demo as origin unless ORIGIN_URL is set. Further arguments go to wrangler.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import "./build-inspector.mjs";
import { demoMap } from "./demo-map.mjs";

const { port = "8787" } = parseArgs({ options: { port: { type: "string" } }, strict: false }).values;
const { ORIGIN_URL, ADMIN_TOKEN = randomUUID() } = process.env;
const DEMO_MAP = ORIGIN_URL ? undefined : await demoMap();
const variables = Object.entries({ DEV: "true", ORIGIN_URL, ADMIN_TOKEN, DEMO_MAP }).filter(([, value]) => value);

console.log(`Origin:      ${ORIGIN_URL ?? "the built-in demo"}`);
console.log(`Inspector:   http://localhost:${port}/_wireshift/`);
if (DEMO_MAP) console.log(`Live map:    http://localhost:${port}/map`);
console.log(`Admin token: ${process.env.ADMIN_TOKEN ? "from ADMIN_TOKEN" : ADMIN_TOKEN}`);

const bin = fileURLToPath(new URL("../node_modules/wrangler/bin/wrangler.js", import.meta.url));
const args = [bin, "dev", ...variables.flatMap((pair) => ["--var", pair.join(":")]), ...process.argv.slice(2)];
const env = { WRANGLER_SEND_METRICS: "false", CLOUDFLARE_CF_FETCH_ENABLED: "false", ...process.env };
const wrangler = spawn(process.execPath, args, { env, stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => wrangler.kill(signal));
wrangler.on("exit", (code) => process.exit(code ?? 0));
