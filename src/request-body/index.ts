// Turns a request's body in a binary format into JSON for the origin. It is converted whole before any of it is sent
// on, so the origin never sees the start of a body that is then refused.

import { Buffer } from "node:buffer";
import { WireshiftError } from "../errors.ts";
import { cbor } from "../formats/cbor.ts";
import type { Format } from "../formats/format.ts";
import { msgpack } from "../formats/msgpack.ts";
import { protobuf } from "../formats/protobuf/index.ts";
import { MAX_REQUEST_BYTES } from "../limits.ts";
import type { Chunks } from "../runtime/chunks.ts";
import { parseMediaType } from "../runtime/media-type.ts";
import type { Schema } from "../schema/model.ts";
import { readCbor } from "./cbor.ts";
import { BodyReader } from "./input.ts";
import { createKeyChecker, type KeyChecker } from "./keys.ts";
import { readMsgpack } from "./msgpack.ts";
import { JsonWriter } from "./output.ts";
import { createProtobufReader } from "./protobuf.ts";

/** Returns the JSON. Throws "bad-request" or "request-too-large". */
export type ConvertBody = (body: Chunks) => Promise<Uint8Array>;

/**
 * Undefined for a body that is not in one of these formats, which goes to the origin as it is. Throws
 * "unsupported-media-type" or "request-too-large" if the headers alone rule the body out.
 */
export type RequestBodies = (headers: Pick<Headers, "get">) => ConvertBody | undefined;

type ValueReader = (input: BodyReader, output: JsonWriter, keys: KeyChecker, depth: number) => void;

const createTooLargeError = (): Error =>
  new WireshiftError("request-too-large", `the request's body is over ${MAX_REQUEST_BYTES} bytes`);
const createUnsupportedError = (message: string): Error => new WireshiftError("unsupported-media-type", message);

async function readBody(body: Chunks): Promise<Buffer> {
  const blocks: Uint8Array[] = [];
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of body) {
    length += chunk.length;
    if (length > MAX_REQUEST_BYTES) throw createTooLargeError();
    // A body that is sent a byte at a time would take a hundred times its size as separate chunks.
    if (chunks.push(chunk) === 256) blocks.push(Buffer.concat(chunks.splice(0)));
  }
  return Buffer.concat([...blocks, ...chunks]);
}

async function convertBody(body: Chunks, name: string, read: ValueReader): Promise<Uint8Array> {
  const input = new BodyReader(name, await readBody(body));
  const output = new JsonWriter(input.end * 2);
  read(input, output, createKeyChecker(), 0);
  if (input.offset < input.bytes.length) throw input.createMalformedError("bytes follow the value");
  return output.finish();
}

/** With a schema, protobuf bodies of its root message are read too. No code is generated. */
export function compileRequestBodies(schema?: Schema): RequestBodies {
  const readers: [Format, string, ValueReader | undefined][] = [
    [msgpack, "MessagePack", readMsgpack],
    [cbor, "CBOR", readCbor],
    [protobuf, "protobuf", schema && createProtobufReader(schema)],
  ];
  return (headers) => {
    const mediaType = parseMediaType(headers.get("content-type"))?.essence ?? "";
    const [, name, read] = readers.find(([{ mediaTypes }]) => mediaTypes.includes(mediaType)) ?? [];
    if (!name) return undefined;
    if (!read)
      throw createUnsupportedError("this route names no message for protobuf bodies: send MessagePack, CBOR or JSON");
    if (!/^(identity)?$/i.test(headers.get("content-encoding") ?? ""))
      throw createUnsupportedError(`a ${name} body must be sent without a Content-Encoding`);
    if (Number(headers.get("content-length")) > MAX_REQUEST_BYTES) throw createTooLargeError();
    return (body) => convertBody(body, name, read);
  };
}
