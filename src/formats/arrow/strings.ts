// Dictionary encoding, and the heuristic that selects it.

import * as arrow from "@uwdata/flechette";
import { ByteBuffer, type MemoryUsage } from "./buffers.ts";
import { type Builder, createBatch, createVariableBuilder } from "./builders.ts";

/** Large enough to detect repetition among a few thousand distinct strings. */
const SAMPLE_SIZE = 8192;
/** For fewer values, a dictionary's own message costs more than it saves. */
const MIN_DICTIONARY_VALUES = 64;
/** The heap size of a Map entry. It counts toward the batch size, in case a column stops repeating. */
const ENTRY_HEAP_BYTES = 48;

/** Each record batch has its own dictionary, which replaces the last, so that none grows with the stream. */
export function createDictionaryBuilder(usage: MemoryUsage, placeholder: string): Builder<string> {
  const indices = new ByteBuffer(usage);
  const texts = createVariableBuilder(usage, arrow.utf8());
  const indexByValue = new Map<string, number>();
  return {
    push(value = placeholder) {
      let index = indexByValue.get(value);
      if (index === undefined) {
        index = indexByValue.size;
        indexByValue.set(value, index);
        usage.bytes += ENTRY_HEAP_BYTES;
        texts.push(value);
      }
      indices.writeInt32(index);
    },
    flush() {
      indexByValue.clear();
      const entries = texts.flush();
      const type = arrow.dictionary(entries.type, arrow.int32());
      const batch = createBatch({ type, length: indices.length / 4, values: indices.flush() });
      return Object.assign(batch, { dictionary: new arrow.Column([entries]) });
    },
  };
}

function isRepetitive(sample: (string | undefined)[]): boolean {
  const present = sample.filter((text) => text !== undefined);
  return present.length >= MIN_DICTIONARY_VALUES && new Set(present).size <= present.length / 2;
}

/** Buffers a sample from the first batch, and selects dictionary encoding if at least half of it is duplicates. */
export function createStringBuilder(usage: MemoryUsage): Builder<string> {
  const sample: (string | undefined)[] = [];
  let sampleBytes = 0;
  let builder: Builder<string> | undefined;

  function selectBuilder(): Builder<string> {
    builder = isRepetitive(sample) ? createDictionaryBuilder(usage, "") : createVariableBuilder(usage, arrow.utf8());
    usage.bytes -= sampleBytes;
    for (const text of sample.splice(0)) builder.push(text);
    return builder;
  }

  return {
    push(text) {
      if (builder) return builder.push(text);
      const bytes = Int32Array.BYTES_PER_ELEMENT + (text?.length ?? 0);
      sampleBytes += bytes;
      usage.bytes += bytes;
      if (sample.push(text) === SAMPLE_SIZE) selectBuilder();
    },
    flush: () => (builder ?? selectBuilder()).flush(),
  };
}
