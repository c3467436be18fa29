// Allocates a struct's fields exactly as the Cap'n Proto compiler does, since a schema states no offsets.
// A size is the base-2 logarithm of a width in bits, and an offset counts in units of that width.

const WORD_SIZE = 6;
const TAG_SIZE = 4;

interface DataLocation {
  size: number;
  offset: number;
}

export class StructAllocator {
  dataWords = 0;
  pointerCount = 0;
  /** The offset of the one hole that each size below a word can have. A hole's offset is odd, so 0 means none. */
  readonly #holes = [0, 0, 0, 0, 0, 0];

  allocateData(size: number): number {
    if (size === WORD_SIZE) return this.dataWords++;
    const hole = this.#holes[size];
    const offset = hole || this.allocateData(size + 1) * 2;
    this.#holes[size] = hole ? 0 : offset + 1;
    return offset;
  }

  allocatePointer(): number {
    return this.pointerCount++;
  }

  /** Expands `location` to `size` over the holes that follow it. Returns false if they are too small. */
  tryExpand(location: DataLocation, size: number): boolean {
    for (let step = location.size; step < size; step++) {
      if (this.#holes[step] !== (location.offset >> (step - location.size)) + 1) return false;
    }
    this.#holes.fill(0, location.size, size);
    location.offset >>= size - location.size;
    location.size = size;
    return true;
  }
}

/** A union whose first member is a Void and whose other members are one field each, all sharing storage. */
export class UnionAllocator {
  /** In 16-bit units. The compiler allocates the tag just before the second member. */
  readonly tagOffset: number;
  readonly #struct: StructAllocator;
  readonly #locations: DataLocation[] = [];
  #pointerIndex: number | undefined;

  constructor(struct: StructAllocator) {
    this.#struct = struct;
    this.tagOffset = struct.allocateData(TAG_SIZE);
  }

  allocateData(size: number): number {
    const [smallest] = this.#locations.filter((location) => location.size >= size).sort((a, b) => a.size - b.size);
    const shared = smallest ?? this.#locations.find((location) => this.#struct.tryExpand(location, size));
    if (shared) return shared.offset << (shared.size - size);
    const offset = this.#struct.allocateData(size);
    this.#locations.push({ size, offset });
    return offset;
  }

  allocatePointer(): number {
    this.#pointerIndex ??= this.#struct.allocatePointer();
    return this.#pointerIndex;
  }
}
