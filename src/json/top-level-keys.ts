import { Buffer } from "node:buffer";
import { BACKSLASH, CLOSE_ARRAY, CLOSE_OBJECT, COLON, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from "./scan.ts";

/** A longer key is reported as its first bytes. */
const MAX_KEY_BYTES = 128;

/** Reports each key of the root object, or of the objects in a root array, repeated ones too. It validates nothing. */
export class TopLevelKeyScanner {
  maxDepth = 0;
  readonly #onKey: (key: string) => void;
  #depth = 0;
  #keyDepth = 1;
  #isInString = false;
  #isEscaped = false;
  /** The last string at `#keyDepth`. */
  #text: number[] = [];

  /** `onKey` gets the key with its `\u` escapes decoded. */
  constructor(onKey: (key: string) => void) {
    this.#onKey = onKey;
  }

  write(chunk: Uint8Array): void {
    for (let offset = 0; offset < chunk.length; offset++) {
      const byte = chunk[offset];
      const isAtKeyDepth = this.#depth === this.#keyDepth;
      if (this.#isInString) {
        this.#isInString = this.#isEscaped || byte !== QUOTE;
        this.#isEscaped = !this.#isEscaped && byte === BACKSLASH;
        if (isAtKeyDepth && this.#isInString && this.#text.length < MAX_KEY_BYTES) this.#text.push(byte);
      } else if (byte === QUOTE) {
        this.#isInString = true;
        if (isAtKeyDepth) this.#text = [];
      } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (this.#depth === 0 && byte === OPEN_ARRAY) this.#keyDepth = 2;
        this.maxDepth = Math.max(this.maxDepth, ++this.#depth);
      } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) this.#depth--;
      else if (byte === COLON && isAtKeyDepth)
        this.#onKey(
          Buffer.from(this.#text)
            .toString()
            .replace(/\\u([\da-fA-F]{4})/g, (_: string, hex: string) => String.fromCharCode(Number.parseInt(hex, 16))),
        );
    }
  }
}
