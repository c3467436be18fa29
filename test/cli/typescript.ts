import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { root } from "../support/bundle.ts";
import { createDirectory } from "./support.ts";

/** Prints `value` as a TypeScript expression of the same type. */
export function printExpression(value) {
  if (typeof value === "bigint") return `${value}n`;
  if (ArrayBuffer.isView(value)) return `new ${value instanceof Uint8Array ? "Uint8Array" : value.constructor.name}(0)`;
  if (Array.isArray(value)) return `[${value.map(printExpression)}]`;
  if (typeof value !== "object" || value === null)
    return typeof value === "string" ? JSON.stringify(value) : String(value);
  return `{${Object.entries(value).map(([key, item]) => `[${JSON.stringify(key)}]: ${printExpression(item)}`)}}`;
}

export const printTypeAssertion = (type, value) => `(${printExpression(value)}) satisfies ${type};\n`;
export const printTypeRejection = (type, value) => `// @ts-expect-error\n${printTypeAssertion(type, value)}`;

/** Returns the diagnostics of strict tsc for `modules`. */
export function getTypeErrors(modules) {
  const compilerOptions = {
    strict: true,
    noEmit: true,
    target: "esnext",
    lib: ["es2026", "dom"],
    skipLibCheck: true,
    module: "preserve",
    types: [],
    allowImportingTsExtensions: true,
  };
  const files = Object.fromEntries(modules.map((text, index) => [`m${index}.ts`, text]));
  const cwd = createDirectory({ ...files, "tsconfig.json": JSON.stringify({ compilerOptions }) });
  try {
    return execFileSync(join(root, "node_modules/.bin/tsc"), { cwd, encoding: "utf8" });
  } catch (error) {
    return error.stdout || error.message;
  }
}
