// Statistics of the values at one path of the samples. Memory grows with distinct paths, not with the value count.

import type { JsonValue } from "../../json/value.ts";
import { WholeFloat } from "../../json/whole-floats.ts";
import { INTEGER, isExactAsDouble } from "../numbers.ts";

/** An array with more items is never a tuple, and an object with more keys is always a map. */
const MAX_POSITIONS = 100;
export const MAX_KEYS = 4000;

/** Each flag is set once any string fails that format. */
export const StringFlag = { notUuid: 1, notTime: 2, notInteger: 4 } as const;

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
/** Avro and Arrow hold whole microseconds, and a Timestamp has no offset. */
const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?(Z|\+00:00)$/;

/** The member shapes of the arrays or objects at one path, by index or key until there are too many. */
export class MemberShapes<Key extends string | number> {
  /** The number of arrays or objects. */
  count = 0;
  byKey = new Map<Key, Shape>();
  /** The shape of all members. Once it is set, `byKey` stays empty. */
  collapsed?: Shape;

  getShape(key: Key): Shape {
    const known = this.collapsed ?? this.byKey.get(key);
    if (known) return known;
    if (this.byKey.size >= (typeof key === "number" ? MAX_POSITIONS : MAX_KEYS)) return this.collapse();
    return this.byKey.getOrInsert(key, new Shape());
  }

  mergeAll(): Shape {
    return this.collapsed ?? [...this.byKey.values()].reduce((merged, shape) => merged.merge(shape), new Shape());
  }

  collapse(): Shape {
    this.collapsed = this.mergeAll();
    this.byKey.clear();
    return this.collapsed;
  }

  merge(other: MemberShapes<Key>): this {
    this.count += other.count;
    if (other.collapsed) this.collapse().merge(other.collapsed);
    for (const [key, shape] of other.byKey) this.getShape(key).merge(shape);
    return this;
  }

  get shapes(): Shape[] {
    return this.collapsed ? [this.collapsed] : [...this.byKey.values()];
  }
}

type Kind = "bool" | "number" | "string" | "array" | "object";

export class Shape {
  count = 0;
  nullCount = 0;
  hasBooleans = false;
  /** Whether a number was written with a fraction or an exponent. */
  hasFractions = false;
  /** The range of the integers. */
  range?: [min: number | bigint, max: number | bigint];
  /** Whether there is an integer that a double would round. */
  exceedsDouble = false;
  hasStrings = false;
  stringFlags = 0;
  arrays?: MemberShapes<number>;
  objects?: MemberShapes<string>;

  add(value: JsonValue): void {
    this.count++;
    if (Array.isArray(value)) {
      this.arrays ??= new MemberShapes();
      this.arrays.count++;
      for (let index = 0; index < value.length; index++) this.arrays.getShape(index).add(value[index]);
    } else if (typeof value === "object" && value !== null && !(value instanceof WholeFloat)) {
      this.objects ??= new MemberShapes();
      this.objects.count++;
      for (const key in value) this.objects.getShape(key).add(value[key]);
    } else if (value === null) this.nullCount++;
    else if (typeof value === "boolean") this.hasBooleans = true;
    else if (typeof value === "string") this.#addString(value);
    else if (typeof value === "bigint") {
      this.#extendRange(value);
      this.exceedsDouble ||= !isExactAsDouble(value);
    } else if (Number.isSafeInteger(value) && !Object.is(value, -0)) this.#extendRange(value as number);
    else this.hasFractions = true;
  }

  /** Adds the statistics of `other`, and keeps no reference to it. */
  merge(other: Shape): this {
    this.count += other.count;
    this.nullCount += other.nullCount;
    this.hasBooleans ||= other.hasBooleans;
    this.stringFlags |= other.stringFlags;
    this.hasFractions ||= other.hasFractions;
    this.exceedsDouble ||= other.exceedsDouble;
    this.hasStrings ||= other.hasStrings;
    for (const bound of other.range ?? []) this.#extendRange(bound);
    if (other.arrays) this.arrays = (this.arrays ?? new MemberShapes<number>()).merge(other.arrays);
    if (other.objects) this.objects = (this.objects ?? new MemberShapes<string>()).merge(other.objects);
    return this;
  }

  /** The kinds of value that occurred, excluding null. */
  get kinds(): Kind[] {
    const number = this.range || this.hasFractions;
    const seen = { bool: this.hasBooleans, number, string: this.hasStrings, array: this.arrays, object: this.objects };
    return (Object.keys(seen) as Kind[]).filter((kind) => seen[kind]);
  }

  /** Returns this shape and its descendants, breadth first. */
  flatten(): Shape[] {
    const queue: Shape[] = [this];
    for (const { arrays, objects } of queue) queue.push(...(arrays?.shapes ?? []), ...(objects?.shapes ?? []));
    return queue;
  }

  /** Whether there is an integer beyond 2^53. */
  get wide(): boolean {
    return this.range?.some((bound) => typeof bound === "bigint") ?? false;
  }

  #extendRange(integer: number | bigint): void {
    this.range ??= [integer, integer];
    if (integer < this.range[0]) this.range[0] = integer;
    else if (integer > this.range[1]) this.range[1] = integer;
  }

  #addString(text: string): void {
    this.hasStrings = true;
    if (!(this.stringFlags & StringFlag.notUuid) && !UUID.test(text)) this.stringFlags |= StringFlag.notUuid;
    if (!(this.stringFlags & StringFlag.notTime) && !TIME.test(text)) this.stringFlags |= StringFlag.notTime;
    if (!(this.stringFlags & StringFlag.notInteger) && !INTEGER.test(text)) this.stringFlags |= StringFlag.notInteger;
  }
}
