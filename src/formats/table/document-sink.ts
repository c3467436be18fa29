import { mismatch, prependErrorPath, type Step } from "../../errors.ts";
import { createRepeatedKeyError, DistinctKeys } from "../../json/distinct-keys.ts";
import { printJson } from "../../json/print.ts";
import {
  type Batch,
  type Container,
  describeKind,
  isContainer,
  type JsonObject,
  type JsonSink,
  type JsonValue,
  setKey,
} from "../../json/value.ts";
import { MAX_RECORD_BYTES, MAX_RECORD_HEAP_BYTES } from "../../limits.ts";
import type { InferredTable } from "./from-document.ts";
import type { TableSink } from "./table.ts";

interface Frame {
  json: JsonValue[] | JsonObject;
  step: Step | undefined;
  /** Whether it is the main list or one of its ancestors. */
  isOnPath: boolean;
  /** Shared by all frames of one record, or of the envelope. */
  size: { textBytes: number; heapBytes: number };
}

/** Writes the main list of a document without a schema as rows, and buffers the rest as the envelope. */
export class DocumentSink implements JsonSink {
  readonly keepsFloats: boolean;
  readonly #table: InferredTable;
  readonly #sink: TableSink;
  readonly #frames: Frame[] = [{ json: [], step: undefined, isOnPath: true, size: { textBytes: 0, heapBytes: 0 } }];
  #keys: DistinctKeys | undefined;
  /** The main list's empty container in the envelope, if the list was too large for one batch. */
  #streamedList: JsonValue | undefined;

  constructor(table: InferredTable, sink: TableSink) {
    this.#table = table;
    this.#sink = sink;
    this.keepsFloats = table.keepsFloats;
  }

  get #currentFrame(): Frame {
    return this.#frames[this.#frames.length - 1];
  }

  get #isInMainList(): boolean {
    return this.#currentFrame.json === this.#streamedList;
  }

  open(container: Container, step: Step | undefined): void {
    const { path, isMap } = this.#table;
    const parent = this.#currentFrame;
    const depth = this.#frames.length - 1;
    const isOnPath = parent.isOnPath && step === path[depth - 1];
    const size = this.#isInMainList ? { textBytes: 0, heapBytes: 0 } : parent.size;
    const json = container === "list" ? [] : {};
    this.#frames.push({ json, step, isOnPath, size });
    if (!isOnPath || depth !== path.length || isMap !== (container === "object")) return;
    if (this.#streamedList) throw createRepeatedKeyError(String(step));
    this.#streamedList = json;
    if (isMap) this.#keys = new DistinctKeys(undefined);
  }

  batch({ members, offset, textBytes, heapBytes }: Batch): void {
    const { size } = this.#currentFrame;
    if (!this.#isInMainList) {
      size.textBytes += textBytes;
      size.heapBytes += heapBytes;
    }
    if (size.textBytes > MAX_RECORD_BYTES || size.heapBytes > MAX_RECORD_HEAP_BYTES) {
      const expected = `at most ${MAX_RECORD_BYTES} bytes (${MAX_RECORD_HEAP_BYTES} parsed) in a record or outside the main list`;
      throw mismatch(expected, "more (request a view, CBOR or JSON)");
    }
    this.#addMembers(members, offset);
  }

  close(): void {
    if (this.#isInMainList) this.#keys?.check();
    const { json, step } = this.#frames.pop() as Frame;
    if (typeof step === "string") this.#addMembers({ [step]: json }, 0);
    else this.#addMembers([json], step ?? 0);
  }

  end(): void {
    const { path, isMap } = this.#table;
    const [root] = this.#currentFrame.json as JsonValue[];
    const findValue = (steps: Step[]) =>
      steps.reduce((json, step) => (json as JsonObject | undefined)?.[step] as JsonValue, root);
    try {
      const list = findValue(path);
      if (this.#streamedList && list !== this.#streamedList) throw createRepeatedKeyError(String(path.at(-1)));
      if (!isContainer(list) || Array.isArray(list) === isMap) throw mismatch("the main list", describeKind(list));
      if (!this.#streamedList) this.#writeRows(list, 0);
    } catch (error) {
      throw prependErrorPath(error, ...path);
    }
    if (path.length > 0) setKey(findValue(path.slice(0, -1)) as JsonObject, String(path.at(-1)), isMap ? {} : []);
    this.#sink.end(path.length > 0 ? printJson(root) : undefined);
  }

  #addMembers(members: Batch["members"], offset: number): void {
    const { json } = this.#currentFrame;
    if (this.#isInMainList) this.#writeRows(members, offset);
    else if (Array.isArray(json)) for (const member of members as JsonValue[]) json.push(member);
    else for (const key in members) setKey(json, key, (members as JsonObject)[key]);
  }

  #writeRows(members: JsonValue, offset: number): void {
    this.#keys?.add(Object.keys(members as JsonObject));
    for (const row of this.#table.convertMembers(members, offset)) this.#sink.writeRow(row);
  }
}
