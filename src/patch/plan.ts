// Selects the edit for a column of changes, and collects the data columns that the edit needs.

import { mismatch } from "../errors.ts";
import { isContainer } from "../json/value.ts";
import { MAX_PATCH_COLUMNS } from "../limits.ts";
import { alignArrays, alignKeys, NO_SOURCE } from "./align.ts";
import { Changes } from "./changes.ts";
import { isEqual, type Members } from "./equal.ts";
import { groupChangesByField, isRecord, isRow } from "./fields.ts";
import { hashValue, mixHash } from "./hash.ts";
import { type Edit, type Field, GUARD_STRIDE } from "./layout.ts";
import { type EditMethod, selectNumberMethod, selectStringMethod } from "./scalars.ts";
import { BYTES_PER_VALUE, estimateRetainedBytes, getKeys, ROWS_PER_YIELD, type Work } from "./values.ts";

/** Each level compares its descendants again, so a change deeper than this replaces its container. */
const MAX_EDIT_DEPTH = 24;
const MAX_METHODS = 6;

const [OTHER, NUMBER, STRING, ROW, ARRAY, RECORD, OBJECT] = [0, 1, 2, 3, 4, 5, 6];

function classifyChange(old: unknown, next: unknown): number {
  if (typeof old !== typeof next) return OTHER;
  if (!isContainer(old) || !isContainer(next))
    return typeof old === "number" ? NUMBER : typeof old === "string" ? STRING : OTHER;
  if (Array.isArray(old) !== Array.isArray(next)) return OTHER;
  if (Array.isArray(old)) return isRow(old, next as unknown[]) ? ROW : ARRAY;
  return isRecord(old as Members, next as Members) ? RECORD : OBJECT;
}

type Planner<Value> = (changes: Changes<Value>) => Work<Edit>;
type MethodSelector<Value> = (olds: Value[], nexts: Value[]) => EditMethod<Value> | undefined;

export class PatchPlanner {
  /** In the order in which the reader consumes them. */
  readonly columns: unknown[][] = [];
  /** See `Head`. The reader hashes the same values in the same order. */
  guard = 0;

  *planEdit(changes: Changes, depth = 0): Work<Edit> {
    yield (changes.count * estimateRetainedBytes(changes.nexts[0])) / BYTES_PER_VALUE;
    if (depth > MAX_EDIT_DEPTH) return yield* this.#planReplacement(changes);
    const kind = classifyChange(changes.olds[0], changes.nexts[0]);
    return yield* this.#planSplit(
      changes.partition((old, next) => classifyChange(old, next) === kind),
      (sameKind) => this.#planKind(sameKind, kind, depth),
      (others) => this.planEdit(others, depth),
    );
  }

  #addColumns(...columns: unknown[][]): void {
    if (this.columns.push(...columns) > MAX_PATCH_COLUMNS)
      throw mismatch(`changes in at most ${MAX_PATCH_COLUMNS} columns`, "more");
  }

  *#planSplit<Value>([passed, failed]: Changes<Value>[], first: Planner<Value>, second: Planner<Value>): Work<Edit> {
    if (failed.count === 0) return yield* first(passed);
    if (passed.count === 0) return yield* second(failed);
    if (passed.count > failed.count) return yield* this.#planSplit([failed, passed], second, first);
    this.#addColumns(passed.getRowGaps());
    return ["split", yield* first(passed), yield* second(failed)];
  }

  *#planKind(changes: Changes, kind: number, depth: number): Work<Edit> {
    if (kind === OTHER) return yield* this.#planReplacement(changes);
    if (kind === NUMBER) return yield* this.#planScalars(changes as Changes<number>, selectNumberMethod);
    if (kind === STRING) return yield* this.#planScalars(changes as Changes<string>, selectStringMethod);
    const fields = kind === ROW || kind === RECORD ? yield* groupChangesByField(changes) : undefined;
    if (!fields) return yield* this.#planMembers(changes, kind === ROW || kind === ARRAY, depth);
    const edits: Field[] = [];
    for (const [step, field] of fields) {
      const isSparse = field.count < changes.count;
      if (isSparse) this.#addColumns(field.getRowGaps());
      edits.push([step, isSparse ? 1 : 0, yield* this.planEdit(field, depth + 1)]);
    }
    return ["fields", ...edits];
  }

  /** Adds the `columns` of an edit that replaces values, and hashes the old values into `guard`. */
  *#planLeaf({ olds }: Changes, edit: Edit, columns: unknown[][]): Work<Edit> {
    for (const old of olds) this.guard = hashValue(old, this.guard);
    this.#addColumns(...columns);
    yield olds.length;
    return edit;
  }

  #planReplacement(changes: Changes): Work<Edit> {
    return this.#planLeaf(changes, ["set"], [changes.nexts]);
  }

  /** Selects a method, and repeats for the values that it cannot encode, at most `rounds` times. */
  #planScalars<Value>(changes: Changes<Value>, selectMethod: MethodSelector<Value>, rounds = MAX_METHODS): Work<Edit> {
    const method = rounds > 0 ? selectMethod(changes.olds, changes.nexts) : undefined;
    if (!method) return this.#planReplacement(changes);
    return this.#planSplit(
      changes.partition(method.canEncode),
      (fitting) => this.#planLeaf(fitting, method.edit, method.createColumns(fitting.olds, fitting.nexts)),
      (others) => this.#planScalars(others, selectMethod, others.count < changes.count ? rounds - 1 : 0),
    );
  }

  /** Encodes containers as runs of old members with inserted ones between, then the changes to the retained members. */
  *#planMembers({ olds, nexts }: Changes, areArrays: boolean, depth: number): Work<Edit> {
    const [runCounts, insertCounts, jumps, lengths]: number[][] = [[], [], [], []];
    const [values, keys]: unknown[][] = [[], []];
    const changed = new Changes();
    let isRearranged = false;
    for (let row = 0, rowOffset = 0; row < olds.length; row++) {
      const [oldKeys, nextKeys] = areArrays ? [] : [getKeys(olds[row] as Members), getKeys(nexts[row] as Members)];
      const old = (oldKeys?.map((key) => (olds[row] as Members)[key]) ?? olds[row]) as unknown[];
      const next = (nextKeys?.map((key) => (nexts[row] as Members)[key]) ?? nexts[row]) as unknown[];
      this.guard = mixHash(this.guard, old.length);
      if (areArrays)
        for (let index = 0; index < old.length; index += GUARD_STRIDE) this.guard = hashValue(old[index], this.guard);
      const sources = yield* oldKeys ? alignKeys(oldKeys, nextKeys as string[]) : alignArrays(old, next);
      const previousRunCount = lengths.length;
      for (let index = 0, end = 0; index < next.length;) {
        const first = index;
        for (; sources[index] === NO_SOURCE; index++) {
          values.push(next[index]);
          if (nextKeys) keys.push(nextKeys[index]);
        }
        insertCounts.push(index - first);
        const start = sources[index] ?? end;
        jumps.push(start - end);
        isRearranged ||= index > first || start !== end;
        for (end = start; sources[index] === end; index++, end++) {
          if (!isEqual(old[end], next[index], getKeys)) changed.add(rowOffset + index, old[end], next[index]);
          if (index % ROWS_PER_YIELD === ROWS_PER_YIELD - 1) yield ROWS_PER_YIELD / 16;
        }
        lengths.push(end - start);
      }
      runCounts.push(lengths.length - previousRunCount);
      isRearranged ||= old.length !== next.length;
      rowOffset += next.length;
      yield 16;
    }
    if (isRearranged) this.#addColumns(runCounts, insertCounts, jumps, lengths, values, ...(areArrays ? [] : [keys]));
    const head = [areArrays ? "lists" : "objects", isRearranged ? 1 : 0] as const;
    if (changed.count === 0) return [...head];
    this.#addColumns(changed.getRowGaps());
    return [...head, yield* this.planEdit(changed, depth + 1)];
  }
}
