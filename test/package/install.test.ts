// The package as a user gets it: installed outside the checkout, from a tarball and from git.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { expectDecodesTo, startServer } from "../cli/support.ts";
import { launchBrowser } from "../support/browser.ts";
import { OFFLINE_ENV, root } from "../support/bundle.ts";
import { send } from "../support/http.ts";
import { createPayload } from "../support/workloads.ts";

const TIMEOUT_MS = 600_000;
const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
// `npm run` exports this checkout's settings, which would affect npm in the other directories.
const env = Object.fromEntries(
  Object.entries(OFFLINE_ENV).filter(([name]) => !/^npm_(package|config_local)/.test(name)),
);

const runCommand = (cwd, command, ...args) =>
  promisify(execFile)(command, args, { cwd, env }).then(
    ({ stdout }) => stdout,
    (error) => Promise.reject(new Error(`${error.message}\n${error.stdout}`)),
  );

const workDirectory = mkdtempSync(join(tmpdir(), "wireshift-package-"));
afterAll(() => rmSync(workDirectory, { recursive: true, force: true }));

/** A repository of the files as they are now, so that changes are tested before they are committed. */
const repository = join(workDirectory, "repository");
beforeAll(async () => {
  const files = (await runCommand(root, "git", "ls-files", "-coz", "--exclude-standard")).split("\0");
  for (const file of files) if (file && existsSync(join(root, file))) cpSync(join(root, file), join(repository, file));
  await runCommand(repository, "git", "init", "-q");
  await runCommand(repository, "git", "add", ".");
  await runCommand(
    repository,
    "git",
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.com",
    "commit",
    "-qm",
    "Test",
  );
});

let packed: Promise<string>;
const getTarball = () => (packed ??= packTarball());

async function packTarball() {
  mkdirSync(join(root, "dist"), { recursive: true });
  writeFileSync(join(root, "dist/stale.js"), "");
  await runCommand(root, "npm", "pack", "--pack-destination", workDirectory);
  return `../wireshift-${manifest.version}.tgz`;
}

/** Runs the project's `npm start` on a free port, and resolves to its URL. It is stopped after the test. */
async function startProject(project) {
  const args = ["start", "--", "--ip=127.0.0.1", "--port=0", "--inspector-port=0"];
  const wrangler = spawn("npm", args, { cwd: project, env, detached: true });
  const closed = once(wrangler, "close");
  onTestFinished(async () => {
    // Its own process group, so that workerd and esbuild stop with it.
    if (wrangler.exitCode === null) process.kill(-wrangler.pid, "SIGKILL");
    await closed;
  });
  let log = "";
  for (const stream of [wrangler.stdout, wrangler.stderr]) stream.on("data", (text) => (log += text));
  await vi.waitFor(() => expect(log).toContain("Ready on"), { timeout: 60_000 });
  return /Ready on .*?(http:\/\/127\.0\.0\.1:\d+)/.exec(log)[1];
}

const CLIENT = `import "wireshift/client";
${["msgpack", "cbor", "protobuf", "arrow"].map((name) => `export * as ${name} from "wireshift/client/${name}";`).join("\n")}`;

test.each([
  ["a tarball", getTarball],
  ["a git URL", () => `git+${pathToFileURL(repository)}`],
])(
  "installed from %s, it writes a project that serves protobuf",
  async (_, source) => {
    const host = mkdtempSync(join(workDirectory, "host-"));
    // capnp-es names an older TypeScript as an optional peer, which must not stop a project that has ours.
    const devDependencies = { typescript: manifest.devDependencies.typescript };
    writeFileSync(join(host, "package.json"), JSON.stringify({ private: true, type: "module", devDependencies }));
    await runCommand(host, "npm", "install", await source());
    const installed = join(host, "node_modules/wireshift");
    expect(readdirSync(join(installed, "dist"))).not.toContain("stale.js");
    expect(existsSync(join(installed, "dist/inspector/page"))).toBe(false);
    expect(readdirSync(join(installed, "docs"))).toEqual(readdirSync(join(root, "docs")));

    writeFileSync(join(host, "client.ts"), CLIENT);
    await runCommand(host, "node", "client.ts");
    await runCommand(
      host,
      "node_modules/.bin/tsc",
      "--noEmit",
      "--strict",
      "--skipLibCheck",
      "--module",
      "nodenext",
      "client.ts",
    );

    const body = createPayload("products", 50);
    const origin = await startServer(() => ({ body }));
    const project = mkdtempSync(join(workDirectory, "project-"));
    const credentials = ["--share", "public", "--header", "X-Api-Key: abc"];
    const flags = source === getTarball ? [] : credentials;
    await runCommand(
      host,
      "node_modules/.bin/wireshift",
      "init",
      `${origin.url}/v1/products`,
      project,
      "--ttl=180",
      ...flags,
    );
    writeFileSync(join(project, ".dev.vars"), "ORIGIN_HEADER_X_API_KEY=abc\n");
    await runCommand(project, "npm", "install");
    await runCommand(project, "npm", "run", "typecheck");

    const url = await startProject(project);
    const response = await send(url, "/v1/products", { headers: { accept: "application/protobuf" } });
    expect(response.headers["content-type"], response.bytes.toString().slice(0, 300)).toBe("application/protobuf");
    expect(response.headers["cache-status"]).toContain("WarmStore");
    expect(origin.requests[1].headers["x-api-key"]).toBe(source === getTarball ? undefined : "abc");
    const proto = readFileSync(join(project, "protos/api.proto"), "utf8");
    expectDecodesTo(response.bytes, { proto, message: "Document" }, JSON.parse(body));
    expect(await runCommand(project, "node_modules/.bin/wireshift", "check", `${url}/v1/products`)).toMatch(
      /^ok +cache/m,
    );
  },
  TIMEOUT_MS,
);

test(
  "the README's five commands lead from a JSON URL to typed data in a page",
  async () => {
    const section = readFileSync(join(root, "README.md"), "utf8")
      .split(/^## /m)
      .find((text) => text.startsWith("Typed data in a page"));
    const [commands, snippet] = ["sh", "ts"].map(
      (language) => section.split(`\`\`\`${language}\n`)[1].split("\n```")[0],
    );
    const body = createPayload("geo", 5000);
    const origin = await startServer(() => ({ body }));
    const lines = commands
      .replace(/\/path\/to\/\S+/, await getTarball())
      .replace("https://api.example", origin.url)
      .split("\n");
    expect([lines.length <= 5, lines.pop()]).toEqual([true, "npm start"]);
    const directory = mkdtempSync(join(workDirectory, "readme-"));
    const project = (await runCommand(directory, "sh", "-ec", [...lines, "pwd"].join("\n"))).trim().split("\n").at(-1);
    const url = await startProject(project);

    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    await page.goto(url + /<http:\/\/localhost:8787(.*?)>/.exec(section)[1]);
    const pageText = await page.locator("pre", { hasNotText: "Loading" }).textContent();
    expect(pageText).toBe(`It came as columns.\n\n${JSON.stringify(JSON.parse(body), null, 2).slice(0, 5000)}`);

    await runCommand(
      project,
      "sh",
      "-ec",
      /`(npx wireshift types .*?)`/.exec(section)[1].replace("URL", `${origin.url}/stations`),
    );
    const uses =
      "export const latitude: number = data[0][3];\n// @ts-expect-error\nexport const id: number = data[0][0];";
    writeFileSync(join(project, "page/readme.ts"), `${snippet}\n${uses}`);
    await runCommand(project, "npm", "run", "typecheck");

    // The project also has what the other snippets need: a published schema, and the admin token.
    const script = `import { load } from "wireshift/client"; import { protobuf } from "wireshift/client/protobuf";
    const { data, format } = await load("${url}/stations", protobuf()); console.log(format, data.items.length);`;
    expect(await runCommand(project, "node", "--input-type=module", "-e", script)).toBe("protobuf 5000\n");
    const token = /ADMIN_TOKEN=(.*)/.exec(readFileSync(join(project, ".dev.vars"), "utf8"))[1];
    expect((await send(url, "/_wireshift/status", { headers: { authorization: `Bearer ${token}` } })).status).toBe(200);
  },
  TIMEOUT_MS,
);
