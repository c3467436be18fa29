/** Pairs of old and new values that differ. `rows` has the index of each pair among all compared values. */
export class Changes<Value = unknown> {
  readonly rows: number[] = [];
  readonly olds: Value[] = [];
  readonly nexts: Value[] = [];

  get count(): number {
    return this.rows.length;
  }

  add(row: number, old: Value, next: Value): void {
    this.rows.push(row);
    this.olds.push(old);
    this.nexts.push(next);
  }

  /** Returns `rows` as they are encoded: the number of rows skipped before each. */
  getRowGaps(): number[] {
    return this.rows.map((row, index, rows) => (index === 0 ? row : row - rows[index - 1] - 1));
  }

  /** Returns the changes that satisfy `predicate`, and the others. */
  partition(predicate: (old: Value, next: Value) => boolean): [Changes<Value>, Changes<Value>] {
    const parts: [Changes<Value>, Changes<Value>] = [new Changes(), new Changes()];
    const { olds, nexts } = this;
    for (let row = 0; row < olds.length; row++)
      parts[predicate(olds[row], nexts[row]) ? 0 : 1].add(row, olds[row], nexts[row]);
    return parts;
  }
}
