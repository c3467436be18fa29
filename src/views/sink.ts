import type { Step } from "../errors.ts";
import { DistinctKeys } from "../json/distinct-keys.ts";
import { estimateHeapBytes, KeyMeter } from "../json/heap.ts";
import { openTextSink } from "../json/long-string.ts";
import {
  type Batch,
  type Container,
  type JsonObject,
  type JsonSink,
  type JsonValue,
  setKey,
  type TextSink,
} from "../json/value.ts";
import { WholeFloat } from "../json/whole-floats.ts";
import { roundToPlaces } from "./round.ts";
import { RuleNode } from "./rule-node.ts";
import type { Rule, View } from "./view.ts";

interface Frame {
  node: RuleNode;
  /** The number of members written so far, which is the next item's index in the view. */
  keptCount: number;
  step: Step | undefined;
  /**
   * For an object: its keys that are ancestors of a `keep` path. The value's type decides whether such a key is kept,
   * so a repeat in a later batch could remove a member that is already written, or change the key order.
   */
  ancestorKeys: DistinctKeys | undefined;
}

const DISCARDING_SINK: TextSink = { write() {}, end() {} };

/** Applies a view to each batch, and writes the result to another sink. */
export class ViewSink implements JsonSink {
  readonly keepsFloats: boolean | undefined;
  readonly #sink: JsonSink;
  readonly #unmatched: Set<Rule>;
  readonly #root: RuleNode;
  readonly #frames: Frame[] = [];
  readonly #keyMeter = new KeyMeter();
  #hasDropped = false;

  constructor(view: View, sink: JsonSink) {
    this.keepsFloats = sink.keepsFloats;
    this.#sink = sink;
    this.#unmatched = new Set(view.rules);
    this.#root = new RuleNode(view.rules, this.#unmatched);
  }

  /** After `end`: the view's paths that matched nothing in this document. */
  get unmatched(): string[] {
    return [...new Set([...this.#unmatched].map(({ path }) => path))];
  }

  open(container: Container, step: Step | undefined): void {
    const parent = this.#frames.at(-1);
    const node = parent ? parent.node.getChild(step as Step) : this.#root;
    if (typeof step === "string") this.#trackKeys([step]);
    const tracksKeys = container === "object" && node.disposition === "ancestor";
    const outerKeys = this.#frames.findLast((frame) => frame.ancestorKeys)?.ancestorKeys;
    this.#frames.push({ node, keptCount: 0, step, ancestorKeys: tracksKeys ? new DistinctKeys(outerKeys) : undefined });
    if (node.disposition === "drop") return;
    const index = parent && parent.keptCount++;
    this.#sink.open(container, typeof step === "number" ? index : step);
  }

  batch(batch: Batch): void {
    const frame = this.#frames.at(-1);
    this.#hasDropped = false;
    let { members, count, heapBytes, textBytes } = batch;
    if (frame?.ancestorKeys) this.#trackKeys(Object.keys(members));
    if (!frame) {
      const [document] = members as JsonValue[];
      members = [this.#applyRules(document, this.#root) ?? document];
    } else if (frame.node.hasRules) {
      members = this.#filterMembers(members, frame.node, batch.offset);
    }
    if (frame?.node.disposition === "drop") return;
    // Sinks apply limits and group by size, so dropped values must not count.
    if (this.#hasDropped) {
      count = Array.isArray(members) ? members.length : Object.keys(members).length;
      heapBytes = estimateHeapBytes(members, this.#keyMeter);
      textBytes = Math.ceil((textBytes * heapBytes) / batch.heapBytes);
    }
    if (count === 0) return;
    this.#sink.batch({
      members,
      count,
      heapBytes,
      textBytes,
      offset: frame?.keptCount ?? 0,
      needsValidation: batch.needsValidation,
    });
    if (frame) frame.keptCount += count;
  }

  text(key: string | undefined, offset: number): TextSink {
    const frame = this.#frames.at(-1);
    if (key !== undefined) this.#trackKeys([key]);
    if (frame && frame.node.getChild(key ?? offset).disposition !== "keep") return DISCARDING_SINK;
    return openTextSink(this.#sink, key, frame ? frame.keptCount++ : 0);
  }

  close(): void {
    const { node, step, ancestorKeys } = this.#frames.pop() as Frame;
    ancestorKeys?.check(step);
    if (node.disposition !== "drop") this.#sink.close();
  }

  end(): void {
    this.#sink.end();
  }

  #trackKeys(keys: string[]): void {
    const { node, ancestorKeys } = this.#frames.at(-1) as Frame;
    ancestorKeys?.add(keys.filter((key) => node.getChild(key).disposition === "ancestor"));
  }

  /** Returns undefined if `value` is not in the view. */
  #applyRules(value: JsonValue, node: RuleNode): JsonValue | undefined {
    const { disposition } = node;
    if (!node.hasRules || value === null) return disposition === "drop" ? undefined : value;
    if (typeof value === "object" && !(value instanceof WholeFloat)) {
      // A dropped container is traversed too, so that paths inside it are marked as matched.
      const members = this.#filterMembers(value, node, 0);
      return disposition === "drop" ? undefined : members;
    }
    if (disposition !== "keep") return undefined;
    return typeof value === "string" || typeof value === "boolean"
      ? value
      : this.#roundNumber(value, node.getDecimalPlaces());
  }

  /** A float that rounds to an integer stays a float, unless `places` is 0. */
  #roundNumber(value: number | bigint | WholeFloat, places: number | undefined): JsonValue {
    if (places === undefined || typeof value === "bigint") return value;
    if (typeof value === "object") return places === 0 ? value.value + 0 : value;
    if (Number.isInteger(value)) return places === 0 ? value + 0 : value;
    const rounded = roundToPlaces(value, places);
    return this.keepsFloats && places > 0 && Number.isInteger(rounded) ? new WholeFloat(rounded) : rounded;
  }

  #filterMembers(members: Batch["members"], node: RuleNode, offset: number): Batch["members"] {
    return Array.isArray(members) ? this.#filterArray(members, node, offset) : this.#filterObject(members, node);
  }

  #filterArray(array: JsonValue[], node: RuleNode, offset: number): JsonValue[] {
    let kept = 0;
    for (let index = 0; index < array.length; index++) {
      const item = this.#applyRules(array[index], node.getChild(offset + index));
      if (item !== undefined) array[kept++] = item;
    }
    this.#hasDropped ||= kept < array.length;
    while (array.length > kept) array.pop();
    return array;
  }

  /** Creates a new object, because deleting a key makes V8 convert an object to a slow hash table. */
  #filterObject(object: JsonObject, node: RuleNode): JsonObject {
    const kept: JsonObject = {};
    for (const key in object) {
      const value = this.#applyRules(object[key], node.getChild(key));
      if (value === undefined) this.#hasDropped = true;
      else setKey(kept, key, value);
    }
    return kept;
  }
}
