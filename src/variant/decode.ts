// Decodes the origin's bytes to what the JSON reader accepts: one JSON value, in UTF-8.

import { Buffer } from "node:buffer";
import { mismatch } from "../errors.ts";
import type { Chunks } from "../runtime/chunks.ts";
import { parseMediaType } from "../runtime/media-type.ts";
import { createLineJoiner, isJsonLines } from "./json-lines.ts";

/** Takes a document's chunks in order, and is called once more with none at its end. */
type Decoder = (chunk?: Uint8Array) => Uint8Array;

const passThrough: Decoder = (chunk = new Uint8Array()) => chunk;

function createCharsetDecoder(contentType: string | undefined): TextDecoder | undefined {
  const label = parseMediaType(contentType)?.params.get("charset");
  try {
    return label ? new TextDecoder(label, { fatal: true, ignoreBOM: false }) : undefined;
  } catch {
    // An unknown label such as `utf8mb4` is ignored. The reader still rejects bytes that are not UTF-8.
    return undefined;
  }
}

/** Converts text in the charset that `contentType` declares to UTF-8. */
function createUtf8Converter(contentType: string | undefined): Decoder {
  const decoder = createCharsetDecoder(contentType);
  if (!decoder || decoder.encoding === "utf-8") return passThrough;
  return (chunk) => {
    try {
      return Buffer.from(decoder.decode(chunk, { stream: chunk !== undefined }));
    } catch {
      throw mismatch(`${decoder.encoding} text, as the origin declares`, "bytes that are not");
    }
  };
}

/** Whether the origin's bytes are one JSON value in UTF-8, which is all that `response.json()` decodes correctly. */
export const isPlainJson = (contentType: string | undefined): boolean => createJsonDecoder(contentType) === passThrough;

export function createJsonDecoder(contentType: string | undefined): Decoder {
  const convertToUtf8 = createUtf8Converter(contentType);
  if (!isJsonLines(contentType)) return convertToUtf8;
  const joinLines = createLineJoiner();
  return (chunk) =>
    chunk ? joinLines(convertToUtf8(chunk)) : Buffer.concat([joinLines(convertToUtf8()), joinLines()]);
}

export async function* decodeJson(bytes: Chunks, contentType: string | undefined): AsyncGenerator<Uint8Array> {
  const decode = createJsonDecoder(contentType);
  for await (const chunk of bytes) yield decode(chunk);
  yield decode();
}
