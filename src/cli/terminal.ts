// Results go to standard output; everything else goes to standard error.

const { stderr } = process;
/** Without a TTY each update adds a line, so updates are less frequent. */
const PROGRESS_INTERVAL_MS = stderr.isTTY ? 200 : 5000;
const CLEAR_LINE = stderr.isTTY ? "\r\x1b[K" : "";

let lastProgressTime = performance.now();

/** Replaces control characters, so that an origin's text cannot inject terminal escape sequences. */
const stripControls = (text: string): string => text.replace(/(?!\n)\p{Cc}/gu, "?");

export function showProgress(text: string): void {
  if (performance.now() - lastProgressTime < PROGRESS_INTERVAL_MS) return;
  lastProgressTime = performance.now();
  const line = stripControls(text);
  stderr.write(stderr.isTTY ? CLEAR_LINE + line.slice(0, stderr.columns - 1) : `${line}\n`);
}

export function printDiagnostic(text: string): void {
  stderr.write(`${CLEAR_LINE}${stripControls(text)}\n`);
}

/** Writes exactly `text`, such as a schema. */
export function printOutput(text: string): void {
  stderr.write(CLEAR_LINE);
  process.stdout.write(text);
}

export function printResult(asJson: boolean | undefined, value: object, text: string): void {
  printOutput(`${asJson ? JSON.stringify(value, null, 2) : stripControls(text)}\n`);
}

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 999_950 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(2)} MB`;
}

/** The first `leftColumnCount` columns are left-aligned, and the rest right-aligned. */
export function formatTable(rows: string[][], leftColumnCount: number): string {
  const getWidth = (column: number): number => Math.max(...rows.map((row) => row[column].length));
  const padCell = (text: string, column: number): string =>
    column < leftColumnCount ? text.padEnd(getWidth(column)) : text.padStart(getWidth(column));
  return rows.map((row) => row.map(padCell).join("  ").trimEnd()).join("\n");
}
