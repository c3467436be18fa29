import type { Mismatch } from "../../errors.ts";
import { formatTable } from "../terminal.ts";

export interface Finding {
  check: string;
  /** Only "fail" changes the exit code. */
  status: "ok" | "warn" | "fail" | "skip";
  detail: string;
  /** The formats affected by a failure. */
  formats?: string[];
  /** The first of `count` mismatches with the same path pattern and cause. */
  mismatch?: Mismatch;
  count?: number;
}

export function formatFindings(findings: Finding[]): string {
  const rows = findings.map(({ status, check, detail }) => [status === "fail" ? "FAIL" : status, check, detail]);
  return formatTable(rows, 3);
}
