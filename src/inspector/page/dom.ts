// DOM helpers. Strings always become text nodes, and the page's Trusted Types policy forbids parsing them as HTML.

import { getErrorMessage } from "../../errors.ts";

type Children = (Node | string)[];

export const getById = <T extends HTMLElement = HTMLElement>(id: string): T => document.getElementById(id) as T;

/** `selector` is a tag name followed by any class names, such as "p.note.failed". */
export function createElement(selector: string, ...children: Children): HTMLElement {
  const [tag, ...classNames] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classNames);
  node.append(...children);
  return node;
}

export function createButton(onClick: () => void, ...children: Children): HTMLElement {
  return Object.assign(createElement("button", ...children), { type: "button", onclick: onClick });
}

export function onSubmit(id: string, submit: () => void): void {
  getById(id).addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
}

/** Strips a pasted `Authorization:` prefix, and rejects characters for which `fetch` gives an unclear error. */
export function readHeaderInput(id: string): string {
  const value = getById<HTMLInputElement>(id).value.trim();
  if (/[^\t -~]/.test(value)) throw new Error("That value has a character that a header cannot hold, such as … or “.");
  return value.replace(/^authorization:\s*/i, "");
}

export function setContent(id: string, ...children: Children): void {
  getById(id).replaceChildren(...children);
}

export function showError(id: string, error: unknown): void {
  setContent(id, createElement("span.failed", getErrorMessage(error)));
}

/** `ratio` is the fraction of the full width, from 0 to 1. */
export function createBar(ratio: number, className?: string): HTMLElement {
  const node = createElement(className ? `div.bar.${className}` : "div.bar");
  node.style.width = `${100 * ratio}%`;
  return node;
}

export function createBarCell(text: string, ratio: number): HTMLElement {
  return createElement("td", createElement("div.metric", createElement("span", text), createBar(ratio)));
}

export function createErrorCell(cause: string, columnCount: number): HTMLElement {
  return Object.assign(createElement("td.note.failed", cause), { colSpan: columnCount });
}

export function createRow(name: Children, ...cells: HTMLElement[]): HTMLElement {
  return createElement("tr", Object.assign(createElement("th", ...name), { scope: "row" }), ...cells);
}

/** Waits for the next paint, so that rendering is not timed as decoding. A hidden tab never paints. */
export function waitForPaint(): Promise<unknown> {
  return new Promise((resolve) => {
    requestAnimationFrame(() => setTimeout(resolve));
    setTimeout(resolve, 100);
  });
}
