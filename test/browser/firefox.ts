// Playwright drives only its own build of Firefox. Any other is simply started on a page, which reports by itself.

import { execFileSync, spawn } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { onTestFinished } from "vitest";

const directories = (process.env.PATH ?? "").split(delimiter);
export const firefoxPath =
  process.env.FIREFOX ??
  ["firefox", "firefox-esr"].flatMap((name) => directories.map((directory) => join(directory, name))).find(existsSync);
// Elsewhere the tests that need Firefox are skipped without it.
if (!firefoxPath && process.env.CI) throw new Error("CI is set, but Firefox is not on PATH and FIREFOX is not set");

/** Without these Firefox contacts Mozilla's servers. */
const OFFLINE_PREFERENCES = {
  "network.dns.disabled": true,
  "network.proxy.type": 0,
  "network.trr.mode": 5,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "browser.startup.homepage_override.mstone": "ignore",
  "browser.aboutwelcome.enabled": false,
};

/** `dcz` is on from Firefox 161, which the proxy recognizes by its User-Agent. These make a version from 145 act as that. */
const DCZ_PREFERENCES = {
  "network.http.dictionaries.enable": true,
  "general.useragent.override": "Mozilla/5.0 (X11; Linux x86_64; rv:161.0) Gecko/20100101 Firefox/161.0",
};

/** Firefox uses dictionaries only over TLS. Returns an https URL that leads to `url`, and its self-signed certificate. */
export async function startTlsRelay(url) {
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -days 1 -keyout -";
  const pem = execFileSync("openssl", request.split(" "), { stdio: "pipe" });
  const server = createServer({ key: pem, cert: pem }, (socket) =>
    pipeline(socket, connect(Number(new URL(url).port), "127.0.0.1"), socket, () => {}),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { url: `https://127.0.0.1:${server.address().port}`, certificate: new X509Certificate(pem) };
}

/** Opens a URL in a new profile, which ends with the current test. The profile accepts `certificate` for that host. */
export function openInFirefox(url, certificate = undefined) {
  const profile = mkdtempSync(join(tmpdir(), "wireshift-firefox-"));
  const lines = Object.entries({ ...OFFLINE_PREFERENCES, ...DCZ_PREFERENCES }).map(
    ([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});\n`,
  );
  writeFileSync(join(profile, "user.js"), lines.join(""));
  const override = `${new URL(url).host}:\tOID.2.16.840.1.101.3.4.2.1\t${certificate?.fingerprint256}\t\n`;
  if (certificate) writeFileSync(join(profile, "cert_override.txt"), override);
  const env = { ...process.env, HOME: profile };
  const browser = spawn(firefoxPath, ["--headless", "--no-remote", "--profile", profile, url], {
    env,
    stdio: "ignore",
  });
  const exited = once(browser, "exit");
  onTestFinished(async () => {
    browser.kill();
    await exited;
    rmSync(profile, { recursive: true, force: true, maxRetries: 10 });
  });
}
