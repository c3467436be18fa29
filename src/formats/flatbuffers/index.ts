import { checkFieldNumbers } from "../fixed-width.ts";
import type { TypedFormat } from "../format.ts";
import { createEncoder } from "./encoder.ts";
import { evolution } from "./evolution.ts";
import { printFbs } from "./print.ts";
import { compileWriters } from "./writers.ts";

/** The format's own limit is near 16,000, but the Builder iterates over every slot of every table that it writes. */
const MAX_FIELD_NUMBER = 2047;

export const flatbuffers: TypedFormat = {
  kind: "typed",
  name: "flatbuffers",
  mediaTypes: ["application/x-flatbuffers"],
  evolution,
  compile(schema) {
    checkFieldNumbers(schema, MAX_FIELD_NUMBER, "FlatBuffers keeps a slot for every lower number");
    const writers = compileWriters(schema);
    return { buffersOutput: true, createEncoder: (emit) => createEncoder(schema, writers, emit) };
  },
  derived: { extension: "fbs", print: printFbs },
};
