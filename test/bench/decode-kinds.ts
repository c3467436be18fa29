// Decoding once warm, for the kinds of document that are hardest for the columns reader.

import assert from "node:assert/strict";
import { readColumns } from "../../src/client/columns/document.ts";
import { createRandom } from "../../src/demo/workloads.ts";
import { createColumnsEncoder } from "../formats/columns-tables.ts";
import { timeReads, withChromium } from "./chromium.ts";
import { loadDocuments } from "./columns-files.ts";
import { formatRatio, printTable, SEED } from "./rig.ts";

const rng = createRandom(SEED);
const createArray = (length, createItem) => Array.from({ length }, (_, index) => createItem(index));
const createObject = (size, createKey, createValue = () => rng.int(1000)) =>
  Object.fromEntries(createArray(size, (index) => [createKey(index), createValue()]));
const createUuid = () => [8, 4, 4, 4, 12].map(rng.hex).join("-");
const createText = (wordCount, words) => createArray(wordCount, () => rng.pick(words)).join(" ");
const createTree = (depth) => ({
  id: rng.int(1e6),
  children: createArray(depth && 1 + rng.int(3), () => createTree(depth - 1)),
});
const createChain = (depth) =>
  depth ? { [rng.pick(["left", "right"])]: createChain(depth - 1), id: rng.int(99) } : null;
const WORDS = createArray(3000, () => rng.hex(2 + rng.int(7)));
const NON_ASCII_WORDS = [...WORDS.slice(0, 20), "größe", "данные", "東京"];

export const KINDS = {
  "keys 0 to 11": () => createArray(10_000, () => createObject(12, (index) => index)),
  "keys 1 to 40": () => createArray(3000, () => createObject(40, (index) => index + 1)),
  "years as keys": () => createArray(4000, () => ({ ...createObject(25, (index) => 2000 + index), name: rng.hex(6) })),
  "status codes as keys": () => createArray(20_000, () => createObject(4, (index) => [200, 301, 404, 500][index])),
  "sparse numeric keys": () => createArray(15_000, () => createObject(6, () => rng.int(60))),
  "numeric ids as keys": () => createArray(10_000, () => createObject(6, () => rng.int(1e7))),
  "a key named constructor": () =>
    createArray(20_000, (id) => ({ id, constructor: rng.pick(WORDS), lap: rng.int(70) })),
  UUIDs: () => createArray(8000, () => ({ id: createUuid(), user: createUuid(), order: createUuid() })),
  hashes: () => createArray(15_000, () => rng.hex(64)),
  "many shapes": () => createArray(15_000, () => createObject(6, (index) => `field${3 * index + rng.int(3)}`)),
  "unique shapes": () => createArray(10_000, () => createObject(8, () => `field${rng.int(30)}`)),
  "wide sparse records": () => createArray(8000, () => createObject(10, (index) => `field${40 * index + rng.int(40)}`)),
  "records of 100 keys": () => createArray(800, () => createObject(100, (index) => `field${index}`)),
  "records of 300 keys": () => createArray(300, () => createObject(300, (index) => `field${index}`)),
  "deep tree": () => createArray(8, () => createTree(11)),
  "deep chains": () => createArray(2000, () => createChain(14)),
  "map keyed by id": () =>
    createObject(
      30_000,
      (index) => 1000 + 3 * index,
      () => ({ rank: rng.int(99), isOpen: true }),
    ),
  "map keyed by UUID": () => createObject(20_000, createUuid),
  "small maps": () => createArray(15_000, () => createObject(4, () => rng.pick(WORDS))),
  "long text": () => createArray(500, (id) => ({ id, text: createText(400, WORDS) })),
  "long non-ASCII text": () => createArray(500, (id) => ({ id, text: createText(300, NON_ASCII_WORDS) })),
  "text with newlines": () => createArray(500, () => createText(300, [...WORDS.slice(0, 9), "\n"])),
};

/** Runs in the page. The responses are already in memory. */
function createContenders(json, columns) {
  const headers = { "content-type": "application/vnd.wireshift.columns" };
  return [
    [() => new Response(json), (response) => response.json()],
    [() => new Response(columns, { headers }), (response) => window.decode(response)],
  ];
}

/** All documents share one page, so the reader's call sites are as polymorphic as in an app. */
export async function benchmarkDecodeKinds(long = false) {
  const documents = [
    ...Object.entries(KINDS).map(([name, create]) => ({ name, json: Buffer.from(JSON.stringify(create())) })),
    ...loadDocuments().filter(({ isWorkload, json }) => !isWorkload && json.length > 50_000),
  ];
  const source = 'import { decode } from "./src/client/index.ts"; window.decode = decode;';
  await withChromium(source, async (createPage, responses) => {
    const page = await createPage();
    const row = printTable("To objects once warm, in Chromium, by kind of document: the minimum of interleaved runs", [
      "Document",
      "`response.json()` ms",
      "`load` ms",
      "Times as fast",
    ]);
    for (const { name, json } of documents) {
      const columns = await createColumnsEncoder()(json.toString());
      assert(JSON.stringify(readColumns(columns)) === JSON.stringify(JSON.parse(json)), `${name} is decoded wrongly`);
      Object.assign(responses, { "/json": { body: json }, "/columns": { body: columns } });
      const times = await page.evaluate(`(async () => {
        const bodies = await Promise.all(["/json", "/columns"].map(async (path) => (await fetch(path)).bytes()));
        return (${timeReads})((${createContenders})(...bodies), ${long ? 60 : 15}, 5);
      })()`);
      const [jsonMs, loadMs] = times.map((samples) => Math.min(...samples));
      row(name, jsonMs.toFixed(2), loadMs.toFixed(2), formatRatio(jsonMs, loadMs));
    }
  });
}
