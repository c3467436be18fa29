// The installed package. This module is two directories below the package root, in both src/ and dist/.

import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { createUsageError } from "./errors.ts";

const packageRoot = resolve(import.meta.dirname, "../..");

export const readPackageFile = (path: string): string => readFileSync(join(packageRoot, path), "utf8");

export const manifest: { version: string; engines: { node: string }; devDependencies: Record<string, string> } =
  JSON.parse(readPackageFile("package.json"));

/** The `dependencies` specifier that installs this same package: a checkout, a tarball or a git commit. */
export function getInstallSource(): string {
  const parentDirectory = dirname(packageRoot);
  if (basename(parentDirectory) !== "node_modules") return `file:${packageRoot}`;
  const lockfile = join(parentDirectory, ".package-lock.json");
  const packages = existsSync(lockfile) ? JSON.parse(readFileSync(lockfile, "utf8")).packages : {};
  const resolved: string | undefined = packages[`node_modules/${basename(packageRoot)}`]?.resolved;
  if (!resolved)
    throw createUsageError(`${lockfile} has no source for wireshift; give its path, tarball or git URL with --from`);
  if (resolved.startsWith("file:")) return `file:${resolve(dirname(parentDirectory), resolved.slice("file:".length))}`;
  return resolved;
}
