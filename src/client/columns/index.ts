import { MEDIA_TYPE, VERSION } from "../../formats/columns/layout.ts";
import type { JsonValue } from "../../json/value.ts";
import type { ChunkReader, Decoder } from "../decoder.ts";
import { createDocumentReader } from "./document.ts";

/** A decoder of the columns format, which gives the same `Data` when the proxy or a plain server sends JSON. */
export function createColumnsDecoder<Data>(
  createReader: (maxBytes?: number) => ChunkReader<Data>,
  convertJson: (json: JsonValue) => Data,
): Decoder<Data> {
  return {
    name: "columns",
    mediaTypes: [MEDIA_TYPE],
    accept: `${MEDIA_TYPE};v=${VERSION}`,
    createReader,
    createJsonConverter: async () => convertJson,
  };
}

/** The default decoder of `load`. Gives the origin's document; an integer beyond 2^53 is a bigint. */
export function columns<Data = JsonValue>(): Decoder<Data> {
  return createColumnsDecoder(createDocumentReader, (json) => json) as Decoder<Data>;
}
