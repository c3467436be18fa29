// Third-party decoders, configured as an application would. Bebop, FlatBuffers and Cap'n Proto need generated code.

import { once } from "node:events";
import { decode as decodeMsgpack } from "@msgpack/msgpack";
import { tableFromIPC } from "@uwdata/flechette";
import avsc from "avsc";
import { decode as decodeCbor } from "cbor-x/decode";
import { readColumns } from "../../client/columns/document.ts";
import type { FormatName } from "../../formats/registry.ts";
import type { SchemaSource } from "../../schema/load.ts";
import { parseProto, resolveTypes } from "../../schema/parse.ts";

export interface Decoder {
  library: string;
  /** Decodes to objects, so that all decoders do the same work. */
  decode(bytes: Buffer): unknown;
  /** Decodes to columns without building objects. */
  columns?(bytes: Buffer): unknown;
}

async function decodeAvro(bytes: Buffer): Promise<unknown[]> {
  const records: unknown[] = [];
  const decoder = new avsc.streams.BlockDecoder().on("data", (record) => records.push(record));
  await once(decoder.end(bytes), "end");
  return records;
}

function createProtobufDecoder({ proto, imports = {}, message }: SchemaSource): Decoder {
  const root = parseProto(proto, imports);
  resolveTypes(root);
  const type = root.lookupType(message);
  return { library: "protobufjs", decode: (bytes) => type.decode(bytes) };
}

export function createDecoders(source: SchemaSource | undefined): Partial<Record<string, Decoder>> {
  const readTable = (bytes: Buffer) => tableFromIPC(bytes, { useBigInt: true });
  return {
    json: { library: "JSON.parse", decode: (bytes) => JSON.parse(new TextDecoder().decode(bytes)) },
    msgpack: { library: "@msgpack/msgpack", decode: (bytes) => decodeMsgpack(bytes, { useBigInt64: true }) },
    cbor: { library: "cbor-x", decode: (bytes) => decodeCbor(bytes) },
    columns: { library: "wireshift/client", decode: readColumns },
    protobuf: source && createProtobufDecoder(source),
    avro: { library: "avsc", decode: decodeAvro },
    arrow: { library: "flechette", decode: (bytes) => readTable(bytes).toArray(), columns: readTable },
  } satisfies Partial<Record<FormatName, Decoder | undefined>>;
}
