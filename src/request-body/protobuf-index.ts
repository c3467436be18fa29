import { MAX_REQUEST_KEYS } from "../limits.ts";
import { type BodyReader, createTooLargeError } from "./input.ts";
import type { FieldPlan, MessagePlan } from "./protobuf-plan.ts";
import { LENGTH_DELIMITED, readUint32, START_GROUP, skipField } from "./protobuf-wire.ts";

/** A run is three words: the offset of its first tag, the end of its last value, and the field's next run or 0. */
const [START, END, NEXT, RUN_WORDS] = [0, 1, 2, 3];

/**
 * The offsets of the fields of the open messages. JSON cannot be written in wire order: fields come in any order, the
 * items of a repeated field may be interleaved with others, and occurrences of one message are merged.
 *
 * The index is a stack. A message's frame has two words per field, its first and last run, and is followed by the runs.
 * A run is a byte range of the body that contains only one field.
 */
export class FieldIndex {
  readonly #input: BodyReader;
  #words = new Int32Array(256);
  #top = 1;

  constructor(input: BodyReader) {
    this.#input = input;
  }

  /** Returns an empty frame. */
  openFrame(plan: MessagePlan): number {
    this.#input.countFields(plan.fields.length);
    const frame = this.#allocateWords(2 * plan.fields.length);
    for (let index = frame; index < this.#top; index += 2) this.#words[index] = 0;
    return frame;
  }

  closeFrame(frame: number): void {
    this.#top = frame;
  }

  /** Indexes the fields from the input's offset up to `end`. */
  addFields(plan: MessagePlan, frame: number, end: number, depth: number): void {
    const input = this.#input;
    input.end = end;
    while (input.offset < end) {
      const start = input.offset;
      const tag = readUint32(input);
      skipField(input, tag, depth + 1);
      const field = plan.byNumber[tag >>> 3];
      if (field === undefined)
        throw input.createRequestError(`has a field ${tag >>> 3}, which ${plan.type.fullName} lacks`);
      if ((tag & 7) !== field.wireType && !(field.isPackable && (tag & 7) === LENGTH_DELIMITED))
        throw input.createRequestError(
          `has the wrong type for ${plan.type.fullName}.${field.field.name}: wire type ${tag & 7}, not ${field.wireType}`,
        );
      this.#addRun(frame, field, start);
    }
    input.end = input.bytes.length;
  }

  /** Indexes the fields of the message whose `tag` has just been read, and skips past it. */
  addMessage(plan: MessagePlan, frame: number, tag: number, depth: number): void {
    const input = this.#input;
    const start = input.offset;
    if ((tag & 7) !== START_GROUP) {
      const length = readUint32(input);
      this.addFields(plan, frame, input.offset + length, depth);
      return;
    }
    const end = skipField(input, tag, depth);
    const next = input.offset;
    input.offset = start;
    this.addFields(plan, frame, end, depth);
    input.offset = next;
  }

  /** The field's first run, or 0 if it is absent. */
  getFirstRun(frame: number, field: FieldPlan): number {
    return this.#words[frame + 2 * field.index];
  }

  getNextRun(run: number): number {
    return this.#words[run + NEXT];
  }

  /** Moves the input to the first tag of `run`, and returns the run's end offset. */
  seekRun(run: number): number {
    this.#input.offset = this.#words[run + START];
    return this.#words[run + END];
  }

  /** Moves the input to the value of the singular scalar `field`. Returns false if it is absent. */
  seekScalar(frame: number, field: FieldPlan): boolean {
    const run = this.getFirstRun(frame, field);
    if (run === 0) return false;
    this.seekRun(run);
    readUint32(this.#input);
    return true;
  }

  /** For a singular scalar, and among the members of a oneof, the last occurrence wins. */
  #addRun(frame: number, field: FieldPlan, start: number): void {
    const slot = frame + 2 * field.index;
    for (const sibling of field.oneofSiblings) this.#words[frame + 2 * sibling] = 0;
    const last = this.#words[slot] === 0 ? 0 : this.#words[slot + 1];
    if (last !== 0 && field.writeScalar !== undefined && field.field.shape === "single") {
      this.#words[last + START] = start;
    } else if (last === 0 || this.#words[last + END] !== start) {
      const run = this.#allocateWords(RUN_WORDS);
      const words = this.#words;
      words[run + START] = start;
      words[run + NEXT] = 0;
      words[last === 0 ? slot : last + NEXT] = words[slot + 1] = run;
    }
    this.#words[this.#words[slot + 1] + END] = this.#input.offset;
  }

  #allocateWords(count: number): number {
    const start = this.#top;
    this.#top += count;
    if (this.#top <= this.#words.length) return start;
    if (this.#top > MAX_REQUEST_KEYS * RUN_WORDS)
      throw createTooLargeError(`has a message whose fields are in over ${MAX_REQUEST_KEYS} separate ranges`);
    const larger = new Int32Array(Math.min(this.#top * 2, MAX_REQUEST_KEYS * RUN_WORDS));
    larger.set(this.#words);
    this.#words = larger;
    return start;
  }
}
