import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { createUsageError } from "../errors.ts";
import { inferType, tryInferSchema } from "../infer/infer.ts";
import { getInstallSource } from "../installation.ts";
import { parseUrl, type RequestSettings } from "../request.ts";
import { openSample } from "../sample.ts";
import { printJsonTypes } from "../types/types.ts";
import { renderProjectFiles } from "./files.ts";
import { PAGE_PATH } from "./page.ts";
import { planRoute, type RoutePlan, type RouteSettings } from "./route.ts";

/** Where `wrangler dev` finds secrets. */
const SECRETS_FILE = ".dev.vars";

export interface InitSettings extends RequestSettings, RouteSettings {
  message?: string;
  from?: string;
  force?: boolean;
}

interface InitResult {
  folder: string;
  files: string[];
  warmed: boolean;
  advice: string[];
}

/** A name that both npm and Workers accept. */
function deriveProjectName(directory: string): string {
  const directoryName = basename(directory).toLowerCase().slice(0, 50);
  const name = directoryName.match(/[a-z0-9]+/g)?.join("-") ?? "wireshift";
  return name === "wireshift" ? "wireshift-proxy" : name;
}

/** Strips credentials from a git URL, so that they stay out of package.json. Git's credential helper must supply them. */
function resolveDependency(source: string): string {
  return existsSync(source) ? `file:${resolve(source)}` : source.replace(/^((?:git\+)?https?:\/\/)[^/]*@/, "$1");
}

function getSchemaAdvice({ unknownFields, publish }: RoutePlan): string[] {
  const outcome =
    unknownFields === "drop"
      ? "typed clients do not get it until you add it"
      : 'a client that accepts only protobuf or another typed format gets 502 until you add it. To send the rest instead, set unknownFields: "drop" (--unknown-fields drop)';
  const advice = [
    "load(url) needs no schema, and follows the API as it changes. protos/api.proto is only for protobuf, Arrow and the other typed formats.",
    `When the origin gains a field that the .proto lacks, ${outcome}.`,
  ];
  const unpublished = "The schema is not published, as the URL may need credentials.";
  return publish ? advice : [...advice, `${unpublished} Give it to protobuf(), or set publish: true.`];
}

export async function initProject(input: string, outputPath: string, settings: InitSettings): Promise<InitResult> {
  const url = parseUrl(input);
  if (url.username || url.password)
    throw createUsageError("take the credentials out of the URL, and send them with --header");
  const dependency = resolveDependency(settings.from ?? getInstallSource());
  const sample = await openSample(input, settings);
  const route = planRoute(url, sample, settings);
  const { source: schema, warnings } = await tryInferSchema(sample, settings.message);
  const types = printJsonTypes((await inferType([sample])).node, "samples");

  const directory = resolve(outputPath);
  const name = deriveProjectName(directory);
  const files = renderProjectFiles({ name, origin: url.origin, dependency, route, schema, types });
  const existingFiles = Object.keys(files).filter((path) => existsSync(join(directory, path)));
  if (existingFiles.length > 0 && !settings.force) {
    const remedy = "name another directory, or overwrite them with --force";
    throw createUsageError(`nothing was written, as ${directory} has ${existingFiles.join(", ")}; ${remedy}`);
  }
  // It may have the user's other secrets, so even --force keeps it.
  if (!existsSync(join(directory, SECRETS_FILE)))
    files[SECRETS_FILE] = `ADMIN_TOKEN=${randomBytes(24).toString("base64url")}\n`;
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), text, path === SECRETS_FILE ? { mode: 0o600 } : {});
  }
  return {
    folder: directory,
    files: Object.keys(files),
    warmed: route.warm !== undefined,
    advice: [...route.advice, ...(schema ? getSchemaAdvice(route) : []), ...warnings],
  };
}

export function formatInitResult({ folder, files, advice }: InitResult): string {
  const nextSteps = [
    "Next, in that directory:",
    "  npm install",
    `  npm start         # then open http://localhost:8787${PAGE_PATH}, which runs page/main.ts`,
    "  npm run deploy",
    `  npx wrangler secret put ADMIN_TOKEN    # for status, warm and purge; \`npm start\` reads it from ${SECRETS_FILE}`,
  ];
  const sections = [[`Wrote ${folder}:`, ...files.map((path) => `  ${path}`)], advice, nextSteps];
  return sections.flatMap((lines) => (lines.length > 0 ? lines.join("\n") : [])).join("\n\n");
}
