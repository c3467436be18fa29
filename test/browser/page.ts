import { afterAll, beforeAll, onTestFinished } from "vitest";
import { launchBrowser } from "../support/browser.ts";

/** One Chromium for the file. The function opens a URL in a new profile, which ends with the current test. */
export function useChromium() {
  const shared = {};
  beforeAll(async () => {
    shared.browser = await launchBrowser();
  });
  afterAll(() => shared.browser?.close());

  return async (url, options = {}) => {
    const context = await shared.browser.newContext(options);
    onTestFinished(() => context.close());
    const page = await context.newPage();
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    await page.goto(url);
    return { page, errors };
  };
}

export const createHtmlResponse = (body, headers = {}) => ({
  headers: { "content-type": "text/html", ...headers },
  body: `<!doctype html><link rel="icon" href="data:,">${body}`,
});
