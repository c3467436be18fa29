// The contract between `load` and a format's entry point.

import type { Step } from "../errors.ts";
import type { JsonValue } from "../json/value.ts";

export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

/** A response, and the function that fetches the schema that it links to. */
export interface ResponseContext {
  response: Response;
  fetch: Fetch;
}

/** The containers that are still arriving, from the array that wraps the document inwards, and the key or index of each. */
export interface ReadPosition {
  open: object[];
  steps: Step[];
}

/** Decodes a body as it arrives. */
export interface ChunkReader<Data> {
  /** Yields the position after each group that `chunk` completes. */
  write(chunk: Uint8Array): Generator<ReadPosition | undefined>;
  /** Throws if the body is incomplete. */
  end(): Data;
}

/** The asynchronous methods may fetch a schema, and resolve to a synchronous function. */
export interface Decoder<Data> {
  /** As in `?_format=`. */
  name: string;
  /** The first is the one requested. */
  mediaTypes: readonly string[];
  /** For a format that has versions, the `Accept` range with the supported version. The proxy then chooses it or JSON by size. */
  accept?: string;
  /** A binary format implements this if it can be decoded as it arrives, and otherwise the next method. */
  createReader?(maxBytes?: number): ChunkReader<Data>;
  createBytesDecoder?(context: ResponseContext): Promise<(bytes: Uint8Array) => Data>;
  /** For a JSON response: converts the origin's document to the same shape. */
  createJsonConverter(context: ResponseContext): Promise<(json: JsonValue) => Data>;
}

/** For formats with JSON's data model, whose fallback needs no conversion. */
export function createSchemalessDecoder<Data>(
  name: string,
  mediaTypes: string[],
  decodeBytes: (bytes: Uint8Array) => unknown,
): Decoder<Data> {
  return {
    name,
    mediaTypes,
    createBytesDecoder: async () => (bytes) => decodeBytes(bytes) as Data,
    createJsonConverter: async () => (json) => json as Data,
  };
}
