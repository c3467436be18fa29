import type { TypedFormat } from "../format.ts";
import { createContainerEncoder, encodeFileHeader } from "./container.ts";
import { evolution } from "./evolution.ts";
import { deriveAvroSchema } from "./schema.ts";
import { compileWriters, createValueCheck } from "./writers.ts";

export const avro: TypedFormat = {
  kind: "typed",
  name: "avro",
  mediaTypes: ["application/avro"],
  evolution,
  createValueCheck,
  compile(schema) {
    const header = encodeFileHeader(JSON.stringify(deriveAvroSchema(schema)));
    const writers = compileWriters(schema);
    return { buffersOutput: false, createEncoder: (emit) => createContainerEncoder(header, writers, emit) };
  },
  derived: { extension: "avsc", print: (schema) => `${JSON.stringify(deriveAvroSchema(schema), null, 2)}\n` },
};
