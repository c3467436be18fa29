// The form at the top of the page, and the routes under it.

import { json, load } from "../../client/index.ts";
import type { RouteListing } from "../listing.ts";
import { startAdmin } from "./admin.ts";
import { createButton, createElement, getById, onSubmit, readHeaderInput, setContent, showError } from "./dom.ts";
import { inspectUrl } from "./inspect.ts";
import { formatCount } from "./labels.ts";

const path = getById<HTMLInputElement>("path");
const stopButton = getById<HTMLButtonElement>("stop");
/** Matches a Hono pattern from its first wildcard or parameter. */
const PATTERN_PART = /[*:].*/;
let activeInspection = new AbortController();

function readUrlInput(): URL {
  const url = new URL(path.value.trim(), location.origin);
  // The Authorization header must reach no other host.
  if (url.origin !== location.origin) throw new Error("Give a path on this host, such as /items?page=1.");
  url.hash = "";
  return url;
}

function navigateTo({ pathname, search }: URL): void {
  path.value = pathname + search;
  path.focus();
  startInspection();
}

async function startInspection(): Promise<void> {
  activeInspection.abort();
  activeInspection = new AbortController();
  const displaySignal = activeInspection.signal;
  const stopController = new AbortController();
  for (const node of document.querySelectorAll<HTMLElement>(".result")) node.hidden = true;
  setContent("redirect", "");
  setContent("progress", "Starting…");
  stopButton.hidden = false;
  stopButton.onclick = () => stopController.abort();
  try {
    const signal = AbortSignal.any([displaySignal, stopController.signal]);
    const target = { url: readUrlInput(), authorization: readHeaderInput("authorization"), signal };
    setContent("progress", await inspectUrl({ ...target, displaySignal, navigateTo }));
  } catch (error) {
    if (stopController.signal.aborted && !displaySignal.aborted) setContent("progress", "Stopped.");
    else if (!displaySignal.aborted) showError("progress", error);
  }
  if (displaySignal.aborted) return;
  // Moves keyboard focus off the button before hiding it.
  if (document.activeElement === stopButton) getById("start").focus();
  stopButton.hidden = true;
}

function selectRoute(route: RouteListing): void {
  path.value = route.path.replace(PATTERN_PART, "") || "/";
  if (PATTERN_PART.test(route.path)) path.focus();
  else startInspection();
}

async function listRoutes(): Promise<void> {
  const { data: routes } = await load("routes", json<RouteListing[]>());
  const items = routes.map((route) => {
    const views = route.views.length > 0 ? `, ${formatCount(route.views.length, "view")}` : "";
    const summary = createElement("span.note", formatCount(route.formats.length, "format") + views);
    const routeButton = createButton(() => selectRoute(route), route.path, " ", summary);
    return createElement("li", routeButton);
  });
  setContent("routes", ...items);
  path.value ||= routes.find((route) => !PATTERN_PART.test(route.path))?.path ?? "";
}

onSubmit("request", startInspection);
startAdmin();
listRoutes().catch((error) => showError("progress", error));
