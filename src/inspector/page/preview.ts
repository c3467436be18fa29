// Renders the document's members, followed by its main list as a table.

import { isMessage } from "../../client/values.ts";
import { formatStep } from "../../errors.ts";
import { createElement, createRow, setContent } from "./dom.ts";
import { formatCount, getTitle, truncateText } from "./labels.ts";

const MAX_ROWS = 50;
const MAX_COLUMNS = 24;
/** A longer value is collapsed in a <details> element. */
const MAX_COLLAPSED_LENGTH = 40;
const MAX_EXPANDED_LENGTH = 20_000;

interface MainList {
  keys: string[];
  items: unknown[];
}

/** Finds the longest array of records reachable through objects only. A short nested array of scalars does not count. */
export function findMainList(data: unknown, keys: string[] = []): MainList | undefined {
  if (Array.isArray(data)) {
    const hasRecords = data.length > MAX_ROWS || data.some((item) => typeof item === "object" && item !== null);
    return hasRecords || (keys.length === 0 && data.length > 0) ? { keys, items: data } : undefined;
  }
  const lists = isMessage(data) ? Object.entries(data).map(([key, value]) => findMainList(value, [...keys, key])) : [];
  return lists.reduce((best, list) => (list && list.items.length > (best?.items.length ?? 0) ? list : best), undefined);
}

function formatValue(value: unknown): string {
  const replaceValue = (_: string, item: unknown): unknown =>
    typeof item === "bigint" ? String(item) : item instanceof Uint8Array ? formatCount(item.length, "byte") : item;
  return typeof value === "object" ? JSON.stringify(value, replaceValue) : String(value ?? "");
}

function renderCell(value: unknown): HTMLElement {
  const text = formatValue(value);
  if (text.length <= MAX_COLLAPSED_LENGTH) return createElement("td", text);
  const summary = createElement("summary", truncateText(text, MAX_COLLAPSED_LENGTH));
  const content = createElement("div", truncateText(text, MAX_EXPANDED_LENGTH));
  return createElement("td", createElement("details", summary, content));
}

/** Lists members by path. Objects on the path to the main list are expanded, and the list itself is omitted. */
function listMembers(data: unknown, [next, ...rest]: string[], path = "$"): [string, unknown][] {
  const entries = isMessage(data) ? Object.entries(data) : [];
  if (entries.length === 0) return [[path, data]];
  return entries.flatMap(([key, value]): [string, unknown][] => {
    if (key !== next) return [[path + formatStep(key), value]];
    return rest.length > 0 ? listMembers(value, rest, path + formatStep(key)) : [];
  });
}

const formatRowCount = (count: number, noun: string): string =>
  `${count > MAX_ROWS ? `first ${MAX_ROWS} of ` : ""}${formatCount(count, noun)}`;

function renderMembers(members: [string, unknown][]): HTMLElement {
  const rows = members.slice(0, MAX_ROWS).map(([path, value]) => createRow([path], renderCell(value)));
  const caption = members.length > MAX_ROWS ? [createElement("caption", formatRowCount(members.length, "member"))] : [];
  return createElement("table.members", ...caption, createElement("tbody", ...rows));
}

function renderRecords({ keys, items }: MainList): HTMLElement {
  const rows = items
    .slice(0, MAX_ROWS)
    .map((item) => new Map(Object.entries(typeof item === "object" && item ? item : { value: item })));
  const names = [...new Set(rows.flatMap((row) => [...row.keys()]))];
  const visibleNames = names.slice(0, MAX_COLUMNS);
  const columns = visibleNames.length < names.length ? `, ${visibleNames.length} of ${names.length} fields` : "";
  const title = `$${keys.map(formatStep).join("")}: ${formatRowCount(items.length, "record")}${columns}`;
  const caption = createElement("caption", title);
  const headings = visibleNames.map((name) => createElement("th", truncateText(name, MAX_EXPANDED_LENGTH)));
  const head = createElement("tr", ...headings);
  const body = rows.map((row) => createElement("tr", ...visibleNames.map((name) => renderCell(row.get(name)))));
  return createElement("table.records", caption, createElement("thead", head), createElement("tbody", ...body));
}

/** `typedFormat` is the format that `data` was decoded from, if it has a schema. */
export function showPreview(data: unknown, list: MainList | undefined, typedFormat?: string): void {
  const members = list?.items === data ? [] : listMembers(data, list?.keys ?? []);
  const memberTables = members.length > 0 ? [renderMembers(members)] : [];
  setContent("preview", ...memberTables, ...(list ? [renderRecords(list)] : []));
  setContent("preview-note", typedFormat ? `with the schema's names, from ${getTitle(typedFormat)}` : "");
}
