import { BATCH_BYTES } from "../limits.ts";
import { Batcher } from "./batcher.ts";
import { SyntaxChecker } from "./syntax.ts";
import type { JsonSink } from "./value.ts";

/** Reads a JSON document, in chunks of any size, into a sink. Without a sink it only checks the syntax. */
export class JsonReader {
  readonly #parser: Batcher | SyntaxChecker;

  constructor(sink?: JsonSink, batchBytes: number = BATCH_BYTES) {
    this.#parser = sink ? new Batcher(sink, batchBytes) : new SyntaxChecker();
  }

  /** After `end`: false only if the document has no integer beyond 2^53. Only a reader without a sink checks. */
  get hasWideIntegers(): boolean {
    return this.#parser instanceof Batcher || this.#parser.hasWideIntegers;
  }

  /** `chunk` is neither retained nor modified. Throws "malformed" or "mismatch". */
  write(chunk: Uint8Array): void {
    this.#parser.write(chunk);
  }

  end(): void {
    this.#parser.end();
  }
}
