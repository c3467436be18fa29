import type { Decoder } from "./decoder.ts";
import { createJsonShaper } from "./from-json.ts";
import { decodeProtobuf } from "./from-protobuf.ts";
import { resolveModel, type SchemaOptions } from "./schema.ts";
import type { Message } from "./values.ts";

export type { SchemaOptions } from "./schema.ts";

/** Gives the root message as plain objects, under the .proto's field names. */
export function protobuf<Data = Message>(schema: SchemaOptions = {}): Decoder<Data> {
  return {
    name: "protobuf",
    mediaTypes: ["application/protobuf", "application/x-protobuf"],
    async createBytesDecoder(context) {
      const { root } = await resolveModel(schema, context);
      return (bytes) => decodeProtobuf(root, bytes) as Data;
    },
    async createJsonConverter(context) {
      const { root, rules } = await resolveModel(schema, context);
      return (json) => createJsonShaper(root, rules)(json) as Data;
    },
  };
}
