import type { JsonValue } from "../json/value.ts";
import type { Decoder } from "./decoder.ts";
import { getMediaType } from "./failure.ts";
import { parseWideText } from "./wide-json.ts";

/** The number of digits in 2^53. */
const WIDE_DIGITS = 16;
const ZERO = 0x30;
const BYTE_ORDER_MARK_BYTES = 3;
/** The characters that can precede an integer's digits. */
const BEFORE_INTEGER = "\t\n\r ,:[-";

/**
 * Searches for `WIDE_DIGITS` consecutive digits. Such a run crosses every sixteenth byte, so most bytes are never read,
 * and this takes a third of the time of a regular expression or a traversal of the parsed data.
 */
function mayHaveWideInteger(bytes: Uint8Array): boolean {
  for (let offset = WIDE_DIGITS - 1; offset < bytes.length; offset += WIDE_DIGITS) {
    let before = offset;
    while (before >= 0 && (bytes[before] ^ ZERO) < 10) before--;
    if (offset - before < WIDE_DIGITS) offset = before;
    else if (before < BYTE_ORDER_MARK_BYTES || BEFORE_INTEGER.includes(String.fromCharCode(bytes[before]))) return true;
    else while (offset < bytes.length && (bytes[offset] ^ ZERO) < 10) offset++;
  }
  return false;
}

export const isJsonLines = (mediaType: string): boolean =>
  /^application\/((x-)?ndjson|jsonl|x-jsonlines)$/.test(mediaType);

/** A JSON response has the origin's own bytes. Where it replaces columns, it is decoded as the proxy decodes it. */
function createTextDecoder({ headers }: Response): InstanceType<typeof TextDecoder> {
  const isFromProxy = headers.has("wireshift-fallback") || headers.has("wireshift-version");
  const charset = isFromProxy && /;\s*charset\s*=\s*"?([^\s";]+)/i.exec(headers.get("content-type") ?? "")?.[1];
  try {
    return new TextDecoder(charset || "utf-8", { fatal: true });
  } catch {
    // An unknown label, such as `utf8mb4`, is ignored.
    return new TextDecoder("utf-8", { fatal: true });
  }
}

/** JSON Lines gives an array with one item for each line that is not blank. */
export function parseJsonBody(bytes: Uint8Array, response: Response): JsonValue {
  const decoder = createTextDecoder(response);
  const text = decoder.decode(bytes);
  const parse = decoder.encoding !== "utf-8" || mayHaveWideInteger(bytes) ? parseWideText : JSON.parse;
  if (!isJsonLines(getMediaType(response))) return parse(text);
  return text.split("\n").flatMap((line) => (/[^\t\r ]/.test(line) ? [parse(line)] : []));
}

/** Copies every array and object. Unlike `structuredClone`, it shares the strings, and is several times faster. */
export function cloneJson(value: unknown): unknown {
  if (typeof value !== "object" || !value) return value;
  if (Array.isArray(value)) return value.map(cloneJson);
  const copy: Record<string, unknown> = { ...value };
  for (const key in copy) if (typeof copy[key] === "object") copy[key] = cloneJson(copy[key]);
  return copy;
}

/** Like `response.json()`, but an integer beyond 2^53 is an exact bigint. */
export function json<Data = JsonValue>(): Decoder<Data> {
  return {
    name: "json",
    mediaTypes: ["application/json"],
    createJsonConverter: async () => (document) => document as Data,
  };
}
