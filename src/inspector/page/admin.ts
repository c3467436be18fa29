// The admin panel: status, warm and purge. The token is read from its input for each call and never stored.

import { createReplyError, getMediaType } from "../../client/failure.ts";
import { createButton, createElement, getById, onSubmit, readHeaderInput, setContent, showError } from "./dom.ts";
import { formatBytes, formatCount, getTitle } from "./labels.ts";

/** The displayed fields of a `/status` entry. If the WarmStore did not respond, only the first three are present. */
interface WarmStatus {
  url: string;
  healthy: boolean;
  lastError: { at: string; message: string } | null;
  ageSeconds?: number | null;
  variants?: Record<string, Record<string, number>>;
  mismatches?: Record<string, string>;
  storedBytes?: number;
}

async function callAdminApi<Body>(method: string, path: string): Promise<Body> {
  const headers = { authorization: `Bearer ${readHeaderInput("token").replace(/^Bearer +/i, "")}` };
  const response = await fetch(path, { method, headers });
  if (response.status === 404 && path === "status") throw new Error("Admin calls are off: set the secret ADMIN_TOKEN.");
  if (response.status === 401) throw new Error("Wrong token. It is the proxy's ADMIN_TOKEN, which `npm start` prints.");
  // A warm or purge that partly failed is a 502 with the usual report.
  if (getMediaType(response) !== "application/json") throw await createReplyError(response);
  return response.json();
}

async function warmUrl(query: string): Promise<string> {
  const [{ url, lastError }] = (await callAdminApi<{ urls: WarmStatus[] }>("POST", `warm?${query}`)).urls;
  return lastError ? `Could not warm ${url}: ${lastError.message}` : `Warmed ${url}.`;
}

async function purgeUrl(query: string): Promise<string> {
  const { url, withinSeconds, ...results } = await callAdminApi<Record<string, string>>("POST", `purge?${query}`);
  const details = Object.entries(results).map(
    ([tier, result]) => `${tier.replace(/[A-Z]/g, " $&").toLowerCase()}: ${result}`,
  );
  const isComplete = Object.values(results).every((result) => !/^(failed|not reached)/.test(result));
  return `${isComplete ? "Purged" : "Could not fully purge"} ${url}. In ${details.join("; ")}${withinSeconds ? `, within ${withinSeconds} s` : ""}.`;
}

function createActionButton(label: string, url: string, action: (query: string) => Promise<string>): HTMLElement {
  const node = createButton(() => refreshStatus(() => action(new URLSearchParams({ url }).toString())), label);
  node.ariaLabel = `${label} ${url}`;
  return node;
}

function renderWarmStatus(status: WarmStatus): Node {
  const { url, healthy, lastError, ageSeconds, variants = {}, mismatches = {}, storedBytes = 0 } = status;
  const isEmpty = typeof ageSeconds !== "number";
  const [state, className] = isEmpty && !lastError ? ["not warmed", "note"] : ["unhealthy", "failed"];
  const badge =
    healthy && !isEmpty ? createElement("span.badge.best", "healthy") : createElement(`span.badge.${className}`, state);
  const sizes = Object.entries(variants).map(
    ([format, codings]) => `${getTitle(format)} ${formatBytes(Math.min(...Object.values(codings)))}`,
  );
  const details = isEmpty
    ? ["Nothing is stored"]
    : [`${ageSeconds} s old`, `${formatBytes(storedBytes)} stored`, ...sizes];
  const problems = [
    ...(lastError ? [`${lastError.at}: ${lastError.message}`] : []),
    ...Object.entries(mismatches).map(([format, reason]) => `${getTitle(format)}: ${reason}`),
  ];
  const buttons = [createActionButton("Warm", url, warmUrl), createActionButton("Purge", url, purgeUrl)];
  const actions = createElement("div.actions", ...buttons);
  const heading = createElement("div.heading", createElement("code", url), badge, actions);
  const problemNotes = problems.map((problem) => createElement("p.note.failed", problem));
  return createElement("li", heading, createElement("p.note", details.join(" · ")), ...problemNotes);
}

async function refreshStatus(action?: () => Promise<string>): Promise<void> {
  const list = getById("warm-urls");
  const getButtons = (): Element[] => [...list.querySelectorAll("button")];
  setContent("admin-status", "Working…");
  try {
    const outcome = await action?.();
    const { urls } = await callAdminApi<{ urls: WarmStatus[] }>("GET", "status");
    // Restores keyboard focus after the list is replaced.
    const focusedIndex = getButtons().indexOf(document.activeElement as Element);
    list.replaceChildren(...urls.map(renderWarmStatus));
    (getButtons()[focusedIndex] as HTMLElement | undefined)?.focus();
    const summary =
      urls.length > 0 ? `${formatCount(urls.length, "URL")} to keep warm.` : "No route has a `warm` list.";
    setContent("admin-status", outcome ?? summary);
  } catch (error) {
    // The displayed status may be out of date.
    list.replaceChildren();
    showError("admin-status", error);
  }
}

export function startAdmin(): void {
  onSubmit("admin", () => refreshStatus());
}
