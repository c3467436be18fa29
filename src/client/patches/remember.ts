// `remember`: the part that the request waits for. An entry is used only after the proxy has confirmed or patched its
// version, and any storage failure only means that the whole document is loaded.

import type { Base } from "../decode.ts";
import { VERSION_ID } from "./base.ts";
import type { Store, StoredEntry } from "./store.ts";
import { importPatchCode } from "./update.ts";

const READ_TIMEOUT_MS = 3000;

/** Writes are serialized, and a read waits for them. */
let writeQueue: Promise<unknown> | undefined;

const openStore = (): Promise<Store> => caches.open("wireshift-1") as unknown as Promise<Store>;

async function readEntry(url: string): Promise<StoredEntry | undefined> {
  await writeQueue;
  const response = await (await openStore()).match(url);
  const text = (await response?.text()) ?? "";
  // The version follows the document, which is parsed only if the response is an update.
  const version = text.slice(text.lastIndexOf('"version":')).split('"')[3] ?? "";
  return response && VERSION_ID.test(version) ? { response, text, version } : undefined;
}

export function readStoredEntry(url: string): Promise<StoredEntry | undefined> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, READ_TIMEOUT_MS, undefined);
    readEntry(url)
      .then(resolve, () => resolve(undefined))
      .finally(() => clearTimeout(timer));
  });
}

/** Writes in the background. */
export function storeBase(url: string, base: Base | undefined): void {
  writeQueue = Promise.all([writeQueue, importPatchCode()])
    .then(async ([, code]) => code?.writeEntry(await openStore(), url, base))
    .catch(() => {});
}
