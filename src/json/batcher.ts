import { Buffer, isUtf8 } from "node:buffer";
import { mismatch, prependErrorPath, type Step, type WireshiftError } from "../errors.ts";
import { BATCH_BYTES, MAX_DEPTH, MAX_RECORD_BYTES } from "../limits.ts";
import { BatchParser, createDepthError } from "./batch.ts";
import { createMalformedError, diagnoseSyntaxError } from "./diagnose.ts";
import { createRepeatedKeyError } from "./distinct-keys.ts";
import { InputBuffer } from "./input.ts";
import { endsWithHighSurrogate, findChunkEnd, findValueStart, MAX_CHUNK_OVERRUN, openTextSink } from "./long-string.ts";
import { BRACKETS, COMMA, extractSeparator, isSpace, OPEN_ARRAY, OPEN_OBJECT, QUOTE, scanMembers } from "./scan.ts";
import type { Container, JsonSink, TextSink } from "./value.ts";

interface Frame {
  container: Container;
  step: Step | undefined;
  memberCount: number;
  /** Keys of members that the sink received through `open`, which a repeated key can no longer replace. */
  openedKeys: Set<string>;
  /** See `#tryPredictedSplit`. Null after a wrong prediction. */
  separator?: Uint8Array | null;
}

interface LongString {
  sink: TextSink;
  step: Step | undefined;
  byteCount: number;
  /** A trailing high surrogate, buffered until the next chunk. */
  highSurrogate: string;
}

const BYTE_ORDER_MARK = Buffer.from([0xef, 0xbb, 0xbf]);

const createLengthError = (): Error => mismatch(`a string of at most ${MAX_RECORD_BYTES} bytes`, "a longer one");

function decodeUtf8(bytes: Buffer): string {
  if (!isUtf8(bytes)) throw mismatch("UTF-8 text", "bytes that are not UTF-8");
  return bytes.toString();
}

/** Splits JSON into batches of whole members for a sink. The splits depend on the text, never on the chunk sizes. */
export class Batcher {
  readonly #sink: JsonSink;
  readonly #batchBytes: number;
  readonly #parser = new BatchParser();
  readonly #input = new InputBuffer();
  readonly #frames: Frame[] = [];
  #longString: LongString | undefined;
  /** Exceeds `#batchBytes` only while a long key or number is being read. */
  #windowBytes: number;
  #expected: "member" | "member or close" | "comma or close" = "member";
  #hasEnded = false;

  constructor(sink: JsonSink, batchBytes: number) {
    this.#sink = sink;
    this.#batchBytes = batchBytes;
    this.#windowBytes = batchBytes;
  }

  write(chunk: Uint8Array): void {
    this.#input.append(chunk);
    this.#readAvailable();
  }

  end(): void {
    this.#hasEnded = true;
    this.#readAvailable();
    if (this.#frames.length > 0 || this.#expected !== "comma or close") {
      throw this.#createMalformedError(this.#input.position === 0 ? "it is empty" : "it ends early");
    }
    this.#sink.end();
  }

  #readAvailable(): void {
    try {
      while (this.#longString ? this.#readStringChunk(this.#longString) : this.#advance());
    } catch (error) {
      if (error instanceof SyntaxError) throw this.#createSyntaxError();
      // A sink's error path is relative to the innermost open container or string, so prepend the path to that.
      throw prependErrorPath(error, ...[...this.#frames, this.#longString].flatMap((open) => open?.step ?? []));
    }
  }

  /** Reads one batch, bracket or comma. Returns false if that needs more input. */
  #advance(): boolean {
    const input = this.#input;
    if (input.position === 0) {
      if (input.length < BYTE_ORDER_MARK.length && !this.#hasEnded) return false;
      if (input.peek(BYTE_ORDER_MARK.length).equals(BYTE_ORDER_MARK)) input.consume(BYTE_ORDER_MARK.length);
    }
    while (input.length > 0 && isSpace(input.firstByte)) input.consume(1);
    if (input.length === 0) return false;
    const frame = this.#frames.at(-1);
    if (this.#expected === "comma or close") this.#readPunctuation(frame);
    else if (input.length <= this.#windowBytes && !this.#hasEnded) return false;
    else if (frame) this.#readMembers(frame, input.peek(this.#windowBytes));
    else this.#readDocument(input.peek(this.#windowBytes));
    return true;
  }

  #readDocument(window: Buffer): void {
    if (this.#input.length <= this.#windowBytes) {
      if (!this.#tryEmitBatch(undefined, window.length)) throw this.#createSyntaxError();
    } else {
      this.#openLargeMember(undefined, window, window[0] === OPEN_ARRAY || window[0] === OPEN_OBJECT ? 0 : -1);
    }
  }

  #readMembers(frame: Frame, window: Buffer): void {
    if (this.#tryPredictedSplit(frame, window)) return;
    const { splitOffset, nestedOffset } = scanMembers(window, this.#batchBytes);
    if (splitOffset < 0) {
      this.#openLargeMember(frame, window, nestedOffset);
    } else if (splitOffset === 0 && window[0] !== COMMA) {
      if (this.#expected !== "member or close") throw this.#createMalformedError("a trailing comma");
      this.#expected = "comma or close";
    } else if (splitOffset === 0 || !this.#tryEmitBatch(frame, splitOffset)) {
      throw this.#createSyntaxError();
    } else if (frame.container === "list" && frame.separator !== null) {
      frame.separator = extractSeparator(window, splitOffset);
    }
  }

  /**
   * Splits at the last occurrence of `frame.separator`, which avoids a scan that costs half as much as parsing. If that
   * comma is inside a string or a nested value, the text before it does not parse, and this returns false.
   */
  #tryPredictedSplit(frame: Frame, window: Buffer): boolean {
    if (!frame.separator || window.length > this.#batchBytes) return false;
    const splitOffset = window.lastIndexOf(frame.separator);
    if (splitOffset <= 0) return false;
    if (this.#tryEmitBatch(frame, splitOffset)) return true;
    frame.separator = null;
    return false;
  }

  /** For a member larger than `window`: opens it if it is a container or a string, else doubles the window. */
  #openLargeMember(parent: Frame | undefined, window: Buffer, bracketOffset: number): void {
    const hasKey = parent?.container === "object";
    const start = bracketOffset < 0 ? findValueStart(window, hasKey) : bracketOffset;
    if (bracketOffset < 0 && window.length < this.#windowBytes) throw this.#createMalformedError("it ends early");
    if (bracketOffset < 0 && window[start] !== QUOTE) {
      if (window.length >= MAX_RECORD_BYTES) throw createLengthError();
      this.#windowBytes = Math.min(this.#windowBytes * 2, MAX_RECORD_BYTES);
      return;
    }
    if (!hasKey && start > 0) throw this.#createSyntaxError();
    const key = hasKey ? Object.keys(JSON.parse(`{${decodeUtf8(window.subarray(0, start))}[]}`))[0] : undefined;
    if (key !== undefined && parent?.openedKeys.has(key)) throw createRepeatedKeyError(key);
    const offset = parent ? parent.memberCount++ : 0;
    const step = parent && (key ?? offset);
    this.#input.consume(start + 1);
    this.#windowBytes = this.#batchBytes;
    if (bracketOffset < 0) {
      this.#longString = { sink: openTextSink(this.#sink, key, offset), step, byteCount: 0, highSurrogate: "" };
      return;
    }
    if (this.#frames.length >= MAX_DEPTH) throw createDepthError();
    if (key !== undefined) parent?.openedKeys.add(key);
    const container = window[bracketOffset] === OPEN_ARRAY ? "list" : "object";
    this.#frames.push({ container, step, memberCount: 0, openedKeys: new Set() });
    this.#expected = "member or close";
    this.#sink.open(container, step);
  }

  /** Writes the next chunk of a long string to its sink. Returns false if that needs more input. */
  #readStringChunk(string: LongString): boolean {
    const requiredBytes = this.#batchBytes + MAX_CHUNK_OVERRUN;
    const window = this.#input.peek(requiredBytes);
    if (window.length < (this.#hasEnded ? 1 : requiredBytes)) return false;
    const length = findChunkEnd(window, 0, Math.min(this.#batchBytes, window.length));
    string.byteCount += length;
    if (string.byteCount >= MAX_RECORD_BYTES) throw createLengthError();
    const text = string.highSurrogate + JSON.parse(this.#input.readEnclosed(QUOTE, length, QUOTE, decodeUtf8));
    const isLast = window[length] === QUOTE;
    string.highSurrogate = !isLast && endsWithHighSurrogate(text) ? text.slice(-1) : "";
    string.sink.write(string.highSurrogate ? text.slice(0, -1) : text);
    this.#input.consume(length);
    if (!isLast) return true;
    this.#input.consume(1);
    this.#expected = "comma or close";
    this.#longString = undefined;
    string.sink.end(string.byteCount);
    return true;
  }

  #readPunctuation(frame: Frame | undefined): void {
    if (!frame) throw this.#createMalformedError("text after the document");
    if (this.#input.firstByte === COMMA) {
      this.#expected = "member";
    } else if (this.#input.firstByte === BRACKETS[frame.container][1]) {
      this.#frames.pop();
      this.#sink.close();
    } else {
      throw this.#createSyntaxError();
    }
    this.#input.consume(1);
  }

  /** Parses the next `length` bytes as whole members and passes them to the sink. Returns false on a syntax error. */
  #tryEmitBatch(frame: Frame | undefined, length: number): boolean {
    const [open, close] = BRACKETS[frame?.container ?? "list"];
    try {
      const parsed = this.#input.readEnclosed(open, length, close, (bytes) =>
        this.#parser.parse(decodeUtf8(bytes), this.#frames.length, this.#sink.keepsFloats ? bytes : undefined),
      );
      if (!frame && parsed.count !== 1) return false;
      for (const key of frame?.openedKeys ?? [])
        if (Object.hasOwn(parsed.members, key)) throw createRepeatedKeyError(key);
      this.#sink.batch({ ...parsed, offset: frame?.memberCount ?? 0, textBytes: length });
      if (frame) frame.memberCount += parsed.count;
    } catch (error) {
      if (error instanceof SyntaxError) return false;
      throw error;
    }
    this.#input.consume(length);
    this.#expected = "comma or close";
    this.#windowBytes = this.#batchBytes;
    return true;
  }

  #createSyntaxError(): WireshiftError {
    if (this.#longString) return this.#createMalformedError("a control character or a broken escape in a string");
    return diagnoseSyntaxError(this.#input.peek(BATCH_BYTES).toString("latin1"), this.#input.position);
  }

  #createMalformedError(cause: string): WireshiftError {
    return createMalformedError(cause, this.#input.position);
  }
}
