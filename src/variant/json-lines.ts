// Converts JSON Lines to one JSON array of its values.

import { Buffer } from "node:buffer";
import { hasCode, WireshiftError } from "../errors.ts";
import { CLOSE_ARRAY, COMMA, isSpace, OPEN_ARRAY } from "../json/scan.ts";
import { SyntaxChecker } from "../json/syntax.ts";
import { parseMediaType } from "../runtime/media-type.ts";

const LINE_FEED = 0x0a;
const BYTE_ORDER_MARK = [0xef, 0xbb, 0xbf];

export const isJsonLines = (contentType: string | null | undefined): boolean =>
  /^application\/(x-ndjson|ndjson|jsonl|x-jsonlines)$/.test(parseMediaType(contentType)?.essence ?? "");

/** Each line is checked by itself. Joined unchecked, the line `1,2` would be read as two elements. */
class LineJoiner {
  lineNumber = 1;
  readonly #syntaxCheck = new SyntaxChecker();
  #position = 0;
  #bomLength = 0;
  #isInValue = false;
  /** The byte that precedes the next value. */
  #separator = OPEN_ARRAY;

  write(bytes: Uint8Array): Uint8Array {
    const chunk = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    // A separator replaces a line feed, which may have been in the chunk before.
    const output = Buffer.allocUnsafe(chunk.length + 1);
    let length = 0;
    for (let start = 0, end = 0; start < chunk.length; start = end + 1) {
      end = chunk.indexOf(LINE_FEED, start);
      if (end < 0) end = chunk.length;
      this.#syntaxCheck.write(bytes, start, end, view);
      let offset = start;
      while (!this.#isInValue && offset < end && this.#isBlank(chunk[offset], this.#position + offset)) offset++;
      if (!this.#isInValue && offset < end) {
        output[length++] = this.#separator;
        this.#separator = COMMA;
        this.#isInValue = true;
      }
      output.set(new Uint8Array(bytes.buffer, bytes.byteOffset + offset, end - offset), length);
      length += end - offset;
      if (end < chunk.length) this.#endLine();
    }
    this.#position += chunk.length;
    return output.subarray(0, length);
  }

  end(): Uint8Array {
    this.#endLine();
    return this.#separator === COMMA ? Uint8Array.of(CLOSE_ARRAY) : Uint8Array.of(OPEN_ARRAY, CLOSE_ARRAY);
  }

  #isBlank(byte: number, position: number): boolean {
    if (position !== this.#bomLength || byte !== BYTE_ORDER_MARK[position]) return isSpace(byte);
    this.#bomLength++;
    return true;
  }

  #endLine(): void {
    if (this.#isInValue || this.#bomLength % BYTE_ORDER_MARK.length !== 0) this.#syntaxCheck.end();
    this.#syntaxCheck.nextLine();
    this.#isInValue = false;
    this.lineNumber++;
  }
}

/**
 * Takes UTF-8 chunks, and then none at the end. It keeps nothing between chunks, so a line may be of any length, and the
 * output does not depend on where chunks end. Throws "malformed", and the output so far then lacks its closing bracket.
 */
export function createLineJoiner(): (chunk?: Uint8Array) => Uint8Array {
  const joiner = new LineJoiner();
  return (chunk) => {
    try {
      return chunk ? joiner.write(chunk) : joiner.end();
    } catch (error) {
      if (!hasCode(error, "malformed")) throw error;
      const cause = error.message.slice(error.message.indexOf(":") + 2);
      throw new WireshiftError("malformed", `line ${joiner.lineNumber} is not one JSON value: ${cause}`);
    }
  };
}
