// Collects a document's batches into groups. docs/columns.md is the specification.

import type { Step } from "../../errors.ts";
import type { Batch, Container, JsonSink, JsonValue } from "../../json/value.ts";
import type { Emit, PlainFormat } from "../format.ts";
import { Group } from "./group.ts";
import { MEDIA_TYPE, VERSION } from "./layout.ts";
import { extendPath, WILDCARD } from "./path.ts";
import { writeValues } from "./values.ts";

/** Group sizes are the heap size of their parsed values. The first is small, to reduce the time to the first record. */
const FIRST_GROUP_BYTES = 384 * 1024;
const GROUP_BYTES = 1536 * 1024;
const LOW_MEMORY_GROUP_BYTES = 128 * 1024;

/** An open container, with its members that are not yet written. */
interface Frame {
  container: Container;
  step: Step | undefined;
  path: number;
  keys: string[];
  values: JsonValue[];
  /** Whether its "open" instruction was written. If it closes first, it becomes an ordinary member of its parent. */
  isOpened: boolean;
}

export class ColumnsEncoder implements JsonSink {
  readonly #emit: Emit;
  readonly #groupBytes: number;
  readonly #frames: Frame[] = [{ container: "list", step: undefined, path: 0, keys: [], values: [], isOpened: true }];
  #group = new Group();
  #remainingBytes: number;
  #textBytes = 0;

  /** Tests pass a small `groupBytes` to put group boundaries everywhere. */
  constructor(emit: Emit, groupBytes: number = GROUP_BYTES) {
    this.#emit = emit;
    this.#groupBytes = groupBytes;
    this.#remainingBytes = Math.min(groupBytes, FIRST_GROUP_BYTES);
  }

  get #currentFrame(): Frame {
    return this.#frames[this.#frames.length - 1];
  }

  open(container: Container, step: Step | undefined): void {
    const path = extendPath(this.#currentFrame.path, typeof step === "string" ? step : WILDCARD);
    this.#frames.push({ container, step, path, keys: [], values: [], isOpened: false });
  }

  batch({ members, heapBytes, textBytes }: Batch): void {
    if (this.#remainingBytes <= 0) this.#endGroup();
    const { keys, values } = this.#currentFrame;
    if (Array.isArray(members)) for (let index = 0; index < members.length; index++) values.push(members[index]);
    else {
      for (const key in members) {
        keys.push(key);
        values.push(members[key]);
      }
    }
    this.#remainingBytes -= heapBytes;
    this.#textBytes += textBytes;
  }

  close(): void {
    const frame = this.#frames.pop() as Frame;
    const { container, step, keys, values } = frame;
    if (frame.isOpened) {
      this.#writeMembers(frame);
      this.#group.instructions.push(["close"]);
      return;
    }
    if (typeof step === "string") this.#currentFrame.keys.push(step);
    this.#currentFrame.values.push(
      container === "list" ? values : Object.fromEntries(keys.map((key, index) => [key, values[index]])),
    );
  }

  end(): void {
    this.close();
    this.#endGroup();
  }

  #writeMembers(frame: Frame): void {
    const { container, path, keys, values } = frame;
    if (values.length === 0) return;
    const group = this.#group;
    if (container === "list") group.instructions.push(["add", writeValues(group, values, extendPath(path, WILDCARD))]);
    else {
      const keyColumn = writeValues(group, keys, extendPath(path, ""));
      group.instructions.push(["add", writeValues(group, values, path, keys), keyColumn]);
    }
    frame.keys = [];
    frame.values = [];
  }

  #endGroup(): void {
    const group = this.#group;
    for (const frame of this.#frames) {
      const { container, step, isOpened } = frame;
      const empty = container === "list" ? ([] as []) : {};
      if (!isOpened) group.instructions.push(typeof step === "string" ? ["open", empty, step] : ["open", empty]);
      frame.isOpened = true;
      this.#writeMembers(frame);
    }
    const { chunks, isMostlyText } = group.serialize();
    for (const chunk of chunks) this.#emit(chunk, isMostlyText ? this.#textBytes : undefined);
    this.#group = new Group(group);
    this.#remainingBytes = this.#groupBytes;
    group.dictionaries.trim(this.#groupBytes === LOW_MEMORY_GROUP_BYTES ? LOW_MEMORY_GROUP_BYTES : undefined);
  }
}

export const columns: PlainFormat = {
  kind: "plain",
  name: "columns",
  mediaTypes: [MEDIA_TYPE],
  version: VERSION,
  buffersOutput: false,
  negotiatesBySize: true,
  createEncoder: (emit, lowMemory) => new ColumnsEncoder(emit, lowMemory ? LOW_MEMORY_GROUP_BYTES : GROUP_BYTES),
};
