import { execFile, execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";

const toolDirectories = ["venv/bin", "interop/bin", "bebop/node_modules/.bin"].map((path) =>
  join(homedir(), ".cache/wireshift", path),
);
const env = { ...process.env, PATH: [...toolDirectories, process.env.PATH].join(delimiter) };

/** Runs a tool that install-tools.sh installed, or one on the PATH, and returns its output. Throws if it fails. */
export const runTool = (tool, args, options = {}) =>
  execFileSync(tool, args, { env, maxBuffer: 2 ** 30, stdio: "pipe", ...options });

export const runToolAsync = (tool, args) => promisify(execFile)(tool, args, { env, maxBuffer: 2 ** 30 });

/** Creates a directory that is removed after the current test. */
export function createTempDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "wireshift-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}
