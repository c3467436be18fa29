// Transcodes a sample and discards the output.

import type { WireshiftError } from "../../errors.ts";
import type { TypedFormat } from "../../formats/format.ts";
import { drainChunks } from "../../runtime/chunks.ts";
import type { Schema } from "../../schema/model.ts";
import type { RowSink } from "../../schema/rows.ts";
import { compileTranscoders, type Transcoder, transcode } from "../../variant/transcode.ts";
import { catchMismatch, withInputName } from "../errors.ts";
import type { Sample } from "../sample.ts";

export function findFirstMismatch(sample: Sample, transcoder: Transcoder): Promise<WireshiftError | undefined> {
  const chunks = sample.read(`checking ${transcoder.format.name} on`);
  return withInputName(sample.name, () =>
    drainChunks(transcode(chunks, transcoder)).then(() => undefined, catchMismatch),
  );
}

/** Returns the formats that encode all of `sample`. Parsing and conforming, most of the work, run once for all. */
export async function findCompatibleFormats(sample: Sample, schema: Schema, formats: TypedFormat[]): Promise<string[]> {
  const sinks = new Map(formats.map((format) => [format.name, format.compile(schema).createEncoder(() => {})]));
  function writeToAll(write: (sink: RowSink) => void): void {
    for (const [name, sink] of sinks) {
      try {
        write(sink);
      } catch (error) {
        catchMismatch(error);
        sinks.delete(name);
      }
    }
  }
  const fanOutSink: RowSink = {
    writeItems: (items) => writeToAll((sink) => sink.writeItems(items)),
    // An encoder may mutate `root`.
    end: (root) => writeToAll((sink) => sink.end(structuredClone(root))),
  };
  const compile = () => ({ buffersOutput: true, createEncoder: () => fanOutSink });
  const combinedFormat: TypedFormat = { ...formats[0], name: "formats", compile };
  const [transcoder] = compileTranscoders(schema, schema.rules, [combinedFormat]).available.values();
  return (await findFirstMismatch(sample, transcoder)) ? [] : [...sinks.keys()];
}
