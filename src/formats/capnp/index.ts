import type { TypedFormat } from "../format.ts";
import { createEncoder } from "./encoder.ts";
import { evolution } from "./evolution.ts";
import { checkSkippedNumbers } from "./layout.ts";
import { printCapnp } from "./print.ts";
import { compileWriters, createValueCheck } from "./writers.ts";

export const capnp: TypedFormat = {
  kind: "typed",
  name: "capnp",
  mediaTypes: ["application/x-capnp"],
  evolution,
  createValueCheck,
  compile(schema) {
    for (const message of schema.messages) checkSkippedNumbers(message);
    const writers = compileWriters(schema);
    return { buffersOutput: true, createEncoder: (emit) => createEncoder(schema, writers, emit) };
  },
  derived: { extension: "capnp", print: printCapnp },
};
