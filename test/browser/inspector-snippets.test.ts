// Each snippet is run as it was copied: JavaScript in a page on another port, and curl in each shell that is installed.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text as readText } from "node:stream/consumers";
import { unpack } from "msgpackr";
import { expect, onTestFinished, test } from "vitest";
import { bundleForBrowser } from "../support/browser.ts";
import { createFixture } from "../support/fixture.ts";
import { startOrigin } from "../support/http.ts";
import { startWorker } from "../support/worker.ts";
import { createInspectorFixture, openInspector } from "./inspector-page.ts";
import { createHtmlResponse } from "./page.ts";

const PATH = "/private/it's$HOME!?ids[]=1&b=`id`";
const DEMO = { entry: "src/index.ts", bindings: { DEV: "true" } };
/** zsh reads comments in a script but not at its prompt, so it is run as if at the prompt. */
const SHELLS = [["sh"], ["bash"], ["zsh", "-f", "-i"]].filter(([shell]) => !spawnSync(shell, ["-c", ":"]).error);

const fixture = createInspectorFixture([{ path: "/private/*", cors: { origin: "*" } }], ({ headers }) =>
  headers.authorization === "Bearer mine" ? { body: { mine: true } } : { status: 401 },
);

async function copySnippet(page, label) {
  await page.getByLabel("Format of the snippet").selectOption({ label });
  await page.getByRole("button", { name: "Copy" }).click();
  await page.getByText("Copied").waitFor();
  return page.evaluate(() => navigator.clipboard.readText());
}
const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };

/** Returns the first value that the snippet logs. */
async function runCrossOrigin(snippet) {
  const { code } = await bundleForBrowser(
    snippet.replace(/"wireshift\/client\/?(\w*)"/g, (_, name) => `"./src/client/${name || "index"}.ts"`),
  );
  const site = await startOrigin(({ url }) =>
    url === "/" ? createHtmlResponse("") : { headers: { "content-type": "text/javascript" }, body: code },
  );
  onTestFinished(site.close);
  const { page } = await fixture.open(site.url);
  return page.evaluate(`(async () => {
    let logged;
    console.log = (value) => (logged ??= value);
    await import("/snippet.js");
    return logged;
  })()`);
}

test("every JavaScript snippet for the demo runs on another port, and says how to install the package", async () => {
  const demo = await startWorker(DEMO);
  onTestFinished(demo.close);
  const { page, measureUrl } = await openInspector(fixture.open, demo, CLIPBOARD);
  await measureUrl("/products");
  const labels = (await page.locator("option").allInnerTexts()).filter((label) => label.startsWith("JavaScript"));
  expect([labels[0], labels.length]).toEqual(["JavaScript: load(url)", 6]);
  const snippets = [];
  for (const label of labels) snippets.push(await copySnippet(page, label));
  expect(await page.locator("#cors-note").isVisible()).toBe(false);
  for (const snippet of snippets) {
    expect(snippet).toContain("npm install /path/to/wireshift");
    const logged = await runCrossOrigin(snippet);
    expect(logged.items?.length ?? logged).toBe(600);
  }
});

test("with an Authorization header, the snippets say what to fill in, and then run", async () => {
  const { page, measureUrl } = await fixture.inspect(CLIPBOARD);
  await page.getByLabel("Authorization header").fill("Bearer mine");
  await measureUrl(PATH);
  const requestedUrl = fixture.origin.requests.at(-1).url;
  const [script, curl] = [
    await copySnippet(page, "JavaScript: load(url)"),
    await copySnippet(page, "curl: MessagePack"),
  ];
  await expect(runCrossOrigin(script)).rejects.toThrow("401");
  expect(await runCrossOrigin(script.replace("YOUR_TOKEN", "mine"))).toEqual({ mine: true });

  const cwd = mkdtempSync(join(tmpdir(), "wireshift-snippet-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  async function runInShell([shell, ...flags], variables) {
    const child = spawn(shell, flags, { cwd, env: { PATH: process.env.PATH, ...variables }, detached: true });
    child.stdin.end(`${curl}\nexit $?\n`);
    const [errors, [code]] = await Promise.all([readText(child.stderr), once(child, "close")]);
    return { errors, failed: code !== 0 };
  }
  expect(curl).not.toContain("#");
  for (const shell of SHELLS) {
    expect(await runInShell(shell, {})).toEqual({
      errors: expect.stringContaining("AUTHORIZATION: set it"),
      failed: true,
    });
    expect(await runInShell(shell, { AUTHORIZATION: "Bearer other" })).toEqual({
      errors: expect.stringContaining("401"),
      failed: true,
    });
    expect((await runInShell(shell, { AUTHORIZATION: "Bearer mine" })).failed).toBe(false);
    expect([unpack(readFileSync(join(cwd, "response.msgpack"))), fixture.origin.requests.at(-1).url]).toEqual([
      { mine: true },
      requestedUrl,
    ]);
    rmSync(join(cwd, "response.msgpack"));
  }
});

test("started with ORIGIN_URL, it offers nothing of the demo, and warns that other hosts need CORS", async () => {
  const { proxy } = await createFixture([], () => ({ body: [1] }), DEMO);
  const { page, measureUrl } = await openInspector(fixture.open, proxy);
  expect(await page.locator("#routes button").allInnerTexts()).toEqual([expect.stringMatching(/^\/\* /)]);
  expect(await page.getByLabel("Path").inputValue()).toBe("");
  await measureUrl("/mine");
  expect(await page.locator("#cors-note").isVisible()).toBe(true);
});
