// Reads the old and new documents in step, and releases the members that they have in common as those arrive.

import { mismatch, type Step } from "../errors.ts";
import { createRepeatedKeyError } from "../json/distinct-keys.ts";
import { createValidatingSink } from "../json/exact.ts";
import { KeyMeter } from "../json/heap.ts";
import { JsonReader } from "../json/reader.ts";
import type { Batch, Container, JsonSink } from "../json/value.ts";
import { BATCH_BYTES, MAX_PATCH_HEAP_BYTES } from "../limits.ts";
import { isEqual, type Members } from "./equal.ts";
import { RunTrimmer } from "./runs.ts";
import { BYTES_PER_VALUE, estimateRetainedBytes, UNCHANGED } from "./values.ts";

export type OpenDocument = () => AsyncIterable<Uint8Array>;

/** Envelopes are shallow, so containers deeper than this are retained whole. */
const MAX_PAIRED_DEPTH = 8;
/** Measuring the retained values is slow, so at least this many heap bytes are read between measurements. */
const MEASURE_INTERVAL_BYTES = MAX_PATCH_HEAP_BYTES / 4;

/** The containers at one path in the old (0) and the new document (1). */
interface ContainerPair {
  add(side: number, members: object): void;
  /** Returns how many members of `side` await comparison with the other side. */
  getBacklog(side: number): number;
  values: object[];
  children?: Map<string, ContainerPair>;
}

/** Without a prototype, `__proto__` is a key like any other. */
const createObject = (): Members => Object.create(null);

function createArrayPair(): ContainerPair {
  const values: unknown[][] = [[], []];
  const trimmer = new RunTrimmer(values[0], values[1]);
  return {
    values,
    add(side, members) {
      for (const member of members as unknown[]) values[side].push(member);
      trimmer.advance();
    },
    getBacklog: (side) => trimmer.getBacklog(side),
  };
}

function createObjectPair(): ContainerPair {
  const values: Members[] = [createObject(), createObject()];
  const counts = [0, 0];
  return {
    values,
    children: new Map(),
    add(side, members) {
      const [own, other] = [values[side], values[1 - side]];
      for (const key in members) {
        const member = (members as Members)[key];
        const isSame = isEqual(other[key], member);
        setMember(own, key, isSame ? UNCHANGED : member);
        if (isSame) other[key] = UNCHANGED;
        counts[side]++;
      }
    },
    getBacklog: (side) => Math.max(0, counts[side] - counts[1 - side]),
  };
}

function setMember(object: Members, key: string, value: unknown): void {
  // The other document's value was released because it equalled the value that this one would replace.
  if (object[key] === UNCHANGED) throw createRepeatedKeyError(key);
  object[key] = value;
}

class DocumentSink implements JsonSink {
  /** The document is the only item. */
  readonly rootArray: unknown[] = [];
  unmeasuredBytes = 0;
  readonly #side: number;
  readonly #roots: Map<string, ContainerPair>;
  /** Only containers reached through objects have a pair, since an array's item may match any old index. */
  readonly #frames: { value: object; pair?: ContainerPair; step?: Step }[] = [{ value: this.rootArray }];

  constructor(side: number, roots: Map<string, ContainerPair>) {
    this.#side = side;
    this.#roots = roots;
  }

  get backlog(): number {
    return this.#frames.findLast(({ pair }) => pair)?.pair?.getBacklog(this.#side) ?? 0;
  }

  open(container: Container, step: Step | undefined): void {
    const depth = this.#frames.length;
    const parent = this.#frames[depth - 1];
    const siblings = depth === 1 ? this.#roots : depth > MAX_PAIRED_DEPTH ? undefined : parent.pair?.children;
    const createPair = container === "list" ? createArrayPair : createObjectPair;
    const pair = siblings?.getOrInsertComputed(`${container} ${step}`, createPair);
    this.#frames.push({ value: pair?.values[this.#side] ?? (container === "list" ? [] : createObject()), pair, step });
  }

  batch({ members, heapBytes }: Batch): void {
    this.unmeasuredBytes += heapBytes;
    this.#addMembers(members);
  }

  close(): void {
    const { value, pair, step } = this.#frames[this.#frames.length - 1];
    this.#frames.pop();
    const parent = this.#frames[this.#frames.length - 1].value;
    // A paired container must stay in its parent, because the other side may still add to the pair.
    if (pair && typeof step === "string") setMember(parent as Members, step, value);
    else this.#addMembers(typeof step === "string" ? { [step]: value } : [value]);
  }

  end(): void {}

  measureHeapBytes(): number {
    return this.#frames.reduce((bytes, { value }) => bytes + estimateRetainedBytes(value, new KeyMeter()), 0);
  }

  #addMembers(members: object): void {
    const { value, pair } = this.#frames[this.#frames.length - 1];
    if (pair) pair.add(this.#side, members);
    else if (Array.isArray(value)) for (const member of members as unknown[]) value.push(member);
    else Object.assign(value, members);
  }
}

/** Writes a document to `sink` in slices of `batchBytes`, and yields the length of each. */
async function* readDocument(open: OpenDocument, sink: JsonSink, batchBytes: number): AsyncGenerator<number> {
  const reader = new JsonReader(sink, batchBytes);
  for await (const chunk of open()) {
    for (let offset = 0; offset < chunk.length; offset += batchBytes) {
      const slice = chunk.subarray(offset, offset + batchBytes);
      reader.write(slice);
      yield slice.length;
    }
  }
  reader.end();
}

/** Throws "mismatch" if the differences take too much memory, or if columns cannot represent a new value. */
export async function readDocumentPair(
  base: OpenDocument,
  next: OpenDocument,
  yieldIfDue: (work: number) => Promise<void> | undefined,
  batchBytes: number = BATCH_BYTES,
): Promise<[old: unknown, next: unknown]> {
  const roots = new Map<string, ContainerPair>();
  const documents = [new DocumentSink(0, roots), new DocumentSink(1, roots)];
  const readers = [
    readDocument(base, documents[0], batchBytes),
    readDocument(next, createValidatingSink(documents[1]), batchBytes),
  ];
  const hasEnded = [false, false];
  let retainedBytes = 0;
  try {
    for (let side = 0; !hasEnded[0] || !hasEnded[1];) {
      const backlogDifference = documents[0].backlog - documents[1].backlog;
      side = hasEnded[0] ? 1 : hasEnded[1] ? 0 : backlogDifference === 0 ? 1 - side : backlogDifference > 0 ? 1 : 0;
      const { done, value } = await readers[side].next();
      if (done) hasEnded[side] = true;
      else await yieldIfDue(value / BYTES_PER_VALUE);
      const unmeasuredBytes = documents[0].unmeasuredBytes + documents[1].unmeasuredBytes;
      if (unmeasuredBytes < MEASURE_INTERVAL_BYTES || retainedBytes + unmeasuredBytes < MAX_PATCH_HEAP_BYTES) continue;
      retainedBytes = documents[0].measureHeapBytes() + documents[1].measureHeapBytes();
      if (retainedBytes > MAX_PATCH_HEAP_BYTES)
        throw mismatch(`differences of at most ${MAX_PATCH_HEAP_BYTES} bytes in memory`, "more");
      for (const document of documents) document.unmeasuredBytes = 0;
    }
  } finally {
    await Promise.all(readers.map((reader) => reader.return(undefined)));
  }
  return [documents[0].rootArray[0], documents[1].rootArray[0]];
}
