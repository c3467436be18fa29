import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const root = fileURLToPath(new URL("../..", import.meta.url));
export const OFFLINE_ENV = { ...process.env, WRANGLER_SEND_METRICS: "false", CLOUDFLARE_CF_FETCH_ENABLED: "false" };

const bundles = new Map();

async function buildBundle(entry) {
  const directory = mkdtempSync(join(tmpdir(), "wireshift-bundle-"));
  const args = ["node_modules/wrangler/bin/wrangler.js", "deploy", entry, "--dry-run", "--outdir", directory];
  await promisify(execFile)(process.execPath, args, { cwd: root, env: OFFLINE_ENV });
  const modules = readdirSync(directory)
    .filter((name) => /\.(js|proto)$/.test(name))
    .map((name) => ({
      type: name.endsWith(".js") ? "ESModule" : "Text",
      path: join(root, name),
      contents: readFileSync(join(directory, name), "utf8"),
    }));
  rmSync(directory, { recursive: true });
  return modules.sort((a, b) => a.type.localeCompare(b.type));
}

/** Hashes every file that the bundle of `entry` could depend on. */
function hashSources(entry) {
  const files = ["src", "protos", "test/support", dirname(entry)]
    .flatMap((directory) => readdirSync(resolve(root, directory), { recursive: true, withFileTypes: true }))
    .filter((file) => file.isFile())
    .map((file) => join(file.parentPath, file.name));
  const hash = createHash("sha256");
  for (const file of [...new Set(files), "package-lock.json", "wrangler.toml"])
    hash.update(file).update(readFileSync(resolve(root, file)));
  return hash.digest("hex");
}

/** Each test file is a process of its own, and would otherwise spend seconds on the same bundle. */
async function loadOrBuildBundle(entry) {
  const file = join(root, ".wrangler/test-bundles", `${encodeURIComponent(entry)}.json`);
  const digest = hashSources(entry);
  const cached = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : undefined;
  if (cached?.digest === digest) return cached.modules;
  const modules = await buildBundle(entry);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(`${file}.${process.pid}`, JSON.stringify({ digest, modules }));
  renameSync(`${file}.${process.pid}`, file);
  return modules;
}

/** The modules that `wrangler deploy` would upload for an entry point, the main one first. */
export function bundleWorker(entry) {
  if (!bundles.has(entry)) bundles.set(entry, loadOrBuildBundle(entry));
  return bundles.get(entry);
}
