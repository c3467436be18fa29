import { mismatch, prependErrorPath, type Step } from "../errors.ts";
import { DistinctKeys } from "../json/distinct-keys.ts";
import { type Batch, type Container, type JsonObject, type JsonSink, type JsonValue, setKey } from "../json/value.ts";
import { MAX_RECORD_BYTES, MAX_RECORD_HEAP_BYTES } from "../limits.ts";
import { conformList, conformMap } from "./collections.ts";
import type { Conformer } from "./conform.ts";
import { locateEncodingError } from "./encoding-error.ts";
import { findMainArray } from "./entries.ts";
import { type Field, isListWrapper, type MessageType, type Row, type Schema, type Value } from "./model.ts";
import { createKeyConformer } from "./scalars.ts";

/** Receives one conformed document. Both methods may throw a mismatch, such as one from `createEncodingError`. */
export interface RowSink {
  /** Receives the next items of the main list, or entries of the main map. `values` is never empty. */
  writeItems(values: Value[]): void;
  /** Receives the root with its main list emptied. If `writeItems` was called, the main list's ancestors are present. */
  end(root: Row): void;
}

interface Frame {
  json: JsonValue[] | JsonObject;
  step: Step | undefined;
  /** For an ancestor of the main list: its depth, which is the index in `schema.mainList` of the next field. */
  depth?: number;
  isMainList: boolean;
  /** Shared by all frames of one record, or of the envelope. */
  size: { textBytes: number; heapBytes: number };
}

/** Conforms the main list batch by batch, and buffers the rest of the document to conform it at the end. */
export class RowAssembler implements JsonSink {
  readonly #schema: Schema;
  readonly #conformer: Conformer;
  readonly #sink: RowSink;
  readonly #frames: Frame[] = [{ json: [], step: undefined, isMainList: false, size: { textBytes: 0, heapBytes: 0 } }];
  /** The keys of a streamed main map, where a duplicate key would become a second entry. */
  #keys: DistinctKeys | undefined;

  constructor(schema: Schema, conformer: Conformer, sink: RowSink) {
    this.#schema = schema;
    this.#conformer = conformer;
    this.#sink = sink;
  }

  get #currentFrame(): Frame {
    return this.#frames[this.#frames.length - 1];
  }

  open(container: Container, step: Step | undefined): void {
    const parent = this.#currentFrame;
    const path = this.#schema.mainList;
    const depth = step === undefined ? 0 : this.#getChildDepth(parent, step);
    const isMainList = depth !== undefined && this.#isMainList(container, depth);
    if (isMainList && container === "object") this.#keys = new DistinctKeys(undefined);
    this.#frames.push({
      json: container === "list" ? [] : {},
      step,
      depth: isMainList || depth === path.length ? undefined : depth,
      isMainList,
      size: parent.isMainList ? { textBytes: 0, heapBytes: 0 } : parent.size,
    });
  }

  batch({ members, offset, textBytes, heapBytes, needsValidation }: Batch): void {
    const { json, isMainList, size } = this.#currentFrame;
    if (isMainList) {
      this.#streamMembers(members, !needsValidation, offset);
      return;
    }
    size.textBytes += textBytes;
    size.heapBytes += heapBytes;
    if (size.textBytes > MAX_RECORD_BYTES || size.heapBytes > MAX_RECORD_HEAP_BYTES) {
      const expected = `at most ${MAX_RECORD_BYTES} bytes (${MAX_RECORD_HEAP_BYTES} parsed) in a record or outside the main list`;
      const isInRecord = this.#frames.some((frame) => frame.isMainList);
      const remedy = `${isInRecord ? "" : "mark the one large list or map with (wireshift.main), or "}request CBOR or JSON`;
      throw mismatch(expected, `more (${remedy})`);
    }
    if (Array.isArray(json)) for (const member of members as JsonValue[]) json.push(member);
    else for (const key in members) setKey(json, key, (members as JsonObject)[key]);
  }

  close(): void {
    const { json, step, isMainList } = this.#frames.pop() as Frame;
    if (isMainList) this.#keys?.check();
    const parent = this.#currentFrame;
    if (parent.isMainList) {
      if (typeof step === "string") this.#streamMembers({ [step]: json }, false, 0);
      else this.#streamMembers([json], false, step as number);
    } else if (Array.isArray(parent.json)) parent.json.push(json);
    else setKey(parent.json, step as string, json);
  }

  end(): void {
    const root = this.#conformer.conformDocument((this.#currentFrame.json as JsonValue[]).pop() as JsonValue);
    // A main list that arrived in one batch was not streamed, and is still inside the root.
    const unstreamed = findMainArray(this.#schema, root)?.splice(0) ?? [];
    try {
      if (unstreamed.length > 0) this.#emitItems(unstreamed, 0);
    } catch (error) {
      throw prependErrorPath(error, ...this.#schema.mainList.map((field) => field.name));
    }
    try {
      this.#sink.end(root);
    } catch (error) {
      throw locateEncodingError(error, { shape: "single", type: this.#schema.root }, root);
    }
  }

  #getMessageAtDepth(depth: number): MessageType {
    return depth === 0 ? this.#schema.root : (this.#schema.mainList[depth - 1].type as MessageType);
  }

  /** A message that is only its list or its inline map has no container of its own in the JSON. */
  #isMainList(container: Container, depth: number): boolean {
    const path = this.#schema.mainList;
    const field = path.at(-1);
    if (!field || container !== (field.key ? "object" : "list")) return false;
    if (depth === path.length) return true;
    return depth === path.length - 1 && (field.inline || isListWrapper(this.#getMessageAtDepth(depth)));
  }

  #streamMembers(members: Batch["members"], isWellFormed: boolean, offset: number): void {
    const { key } = this.#schema.mainList.at(-1) as Field;
    const { conformItem } = this.#conformer;
    this.#keys?.add(Object.keys(members));
    if (key) this.#emitItems(conformMap(members, createKeyConformer(key), conformItem, isWellFormed), offset);
    else this.#emitItems(conformList(members, conformItem, isWellFormed, offset), offset);
  }

  #getChildDepth({ depth }: Frame, step: Step): number | undefined {
    if (depth === undefined) return undefined;
    const field = this.#schema.mainList[depth];
    const isNamed = step === field.name || step === field.jsonName;
    return isNamed || step === this.#getMessageAtDepth(depth).fields.indexOf(field) ? depth + 1 : undefined;
  }

  #emitItems(values: Value[], offset: number): void {
    try {
      this.#sink.writeItems(values);
    } catch (error) {
      throw locateEncodingError(error, this.#schema.mainList.at(-1) as Field, values, offset);
    }
  }
}
