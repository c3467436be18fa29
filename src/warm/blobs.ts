import { createHash } from "node:crypto";
import { type Chunks, toBlocks } from "../runtime/chunks.ts";

/** Stored bytes. Rows are named by their content, so storing an unchanged body writes nothing. */
export interface Blob {
  rows: string[];
  length: number;
  /** SHA-256 of the whole, in base64url. */
  digest: string;
}

/** Until disposed, keeps blobs from being swept while they are written, read, or not yet in the manifest. */
export type Pins = Set<Blob> & Disposable;

export class Blobs {
  readonly #sql: SqlStorage;
  readonly #pins = new Set<Pins>();

  constructor(sql: SqlStorage) {
    this.#sql = sql;
    sql.exec("CREATE TABLE IF NOT EXISTS blocks (name TEXT PRIMARY KEY, bytes BLOB NOT NULL)");
  }

  pin(blobs: Blob[] = []): Pins {
    const pins: Pins = Object.assign(new Set(blobs), { [Symbol.dispose]: () => this.#pins.delete(pins) });
    this.#pins.add(pins);
    return pins;
  }

  async write(chunks: Chunks, pins: Pins): Promise<Blob> {
    const blob: Blob = { rows: [], length: 0, digest: "" };
    pins.add(blob);
    const blobHash = createHash("sha256");
    for await (const block of toBlocks(chunks)) {
      const name = createHash("sha256").update(block).digest("base64url").slice(0, 22);
      const isStored = this.#sql.exec("SELECT 1 FROM blocks WHERE name = ?", name).toArray().length > 0;
      if (!isStored) this.#sql.exec("INSERT INTO blocks VALUES (?, ?)", name, block);
      blobHash.update(block);
      blob.rows.push(name);
      blob.length += block.length;
    }
    blob.digest = blobHash.digest("base64url");
    return blob;
  }

  *read(blob: Blob): Generator<Uint8Array> {
    for (const name of blob.rows) {
      yield new Uint8Array(
        this.#sql.exec<{ bytes: ArrayBuffer }>("SELECT bytes FROM blocks WHERE name = ?", name).one().bytes,
      );
    }
  }

  /** Deletes what is neither in `live` nor pinned, such as the rows of a build that a restart cut off. */
  sweep(live: Blob[]): void {
    const kept = new Set([...live, ...[...this.#pins].flatMap((pins) => [...pins])].flatMap((blob) => blob.rows));
    for (const { name } of this.#sql.exec<{ name: string }>("SELECT name FROM blocks").toArray()) {
      if (!kept.has(name)) this.#sql.exec("DELETE FROM blocks WHERE name = ?", name);
    }
  }

  get storedBytes(): number {
    return this.#sql.databaseSize;
  }
}
