// Selects the arrays whose items `onRecords` gets. The rule depends only on the document, so all formats agree.

import type { ReadPosition } from "./decoder.ts";

export type OnRecords = (records: never[], path: string[]) => void;

/** For each array, how many of its items have been emitted, and its path. */
export type EmittedArrays = Map<unknown[], [count: number, path: string[]]>;

export interface RecordEmitter {
  emitted: EmittedArrays;
  advance(position?: ReadPosition): void;
  end(data: unknown): void;
}

/** A shorter array beside a longer one counts as part of the envelope: tags, links, a bounding box. */
const MIN_RECORD_COUNT = 100;

/** An array that is still arriving. Its first `completeCount` items will not change. */
interface OpenArray {
  array: unknown[];
  path: string[];
  completeCount: number;
}

/** Finds the outermost one. Its last item is incomplete while that is open too. */
function findOpenArray({ open, steps }: ReadPosition): OpenArray | undefined {
  const depth = open.findIndex((container, index) => index > 0 && Array.isArray(container));
  const array = open[depth] as unknown[] | undefined;
  const path = steps.slice(1, depth) as string[];
  return array && { array, path, completeCount: array.length - (depth < open.length - 1 ? 1 : 0) };
}

/** Visits the arrays that are not inside another array. */
function visitArrays(value: unknown, path: string[], visit: (array: unknown[], path: string[]) => void): void {
  if (Array.isArray(value)) visit(value, path);
  else if (value && typeof value === "object" && !ArrayBuffer.isView(value))
    for (const [key, member] of Object.entries(value))
      if (typeof member === "object") visitArrays(member, [...path, key], visit);
}

/** Emits each item of each large array once, in order. If no array is large, the longest counts as large. */
export function createRecordEmitter(onRecords: OnRecords): RecordEmitter {
  const emitted: EmittedArrays = new Map();
  let previous: OpenArray | undefined;

  function emitRecords(array: unknown[], path: string[], end = array.length): void {
    const start = emitted.get(array)?.[0] ?? 0;
    if (end <= start) return;
    emitted.set(array, [end, path]);
    onRecords(array.slice(start, end) as never[], path);
  }

  return {
    emitted,
    advance(position) {
      const open = position && findOpenArray(position);
      if (previous && previous.array !== open?.array && emitted.has(previous.array))
        emitRecords(previous.array, previous.path);
      if (open && open.completeCount >= MIN_RECORD_COUNT) emitRecords(open.array, open.path, open.completeCount);
      previous = open;
    },
    end(data) {
      let longest: [unknown[], string[]] = [[], []];
      visitArrays(data, [], (array, path) => {
        if (array.length >= MIN_RECORD_COUNT) emitRecords(array, path);
        if (array.length > longest[0].length) longest = [array, path];
      });
      emitRecords(...longest);
    },
  };
}
