import { MIMEType } from "node:util";
import { parseHeaderList } from "./text.ts";

/** Parses a `Content-Type`, or returns undefined. Of a repeated header it takes the last, as browsers do. */
export function parseMediaType(contentType: string | null | undefined): MIMEType | undefined {
  try {
    return contentType ? new MIMEType(parseHeaderList(contentType).at(-1) ?? "") : undefined;
  } catch {
    return undefined;
  }
}
