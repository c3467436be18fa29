import * as fc from "fast-check";

const keys = fc.constantFrom(
  ...[
    "a",
    "A",
    "id",
    "_id",
    "dock_id",
    "dockId",
    "DockId",
    "dock-id",
    "dock id",
    "",
    " ",
    "1",
    "2024-01-01",
    "é",
    "餐",
  ],
  ...["constructor", "toString", "message", "option", "optional", "google", "Value", "entries", "EntriesEntry", "a_"],
  ...['"', "\\", "a\nb", "*/", "[x]", "$ref", "@type", "field", "Document", "items", "😀", "a_2", "aEntry", "a\0"],
);

const leaves = [
  fc.boolean(),
  fc.integer(),
  fc.double({ min: -1e9, max: 1e9, noNaN: true }).map((value) => value + 0),
  fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map((value) => (Number.isSafeInteger(Number(value)) ? Number(value) : value)),
  fc.string(),
  fc.uuid(),
  fc
    .date({ min: new Date("0001-01-01"), max: new Date("9999-01-01"), noInvalidDate: true })
    .map((date) => date.toJSON()),
];

/** An arbitrary of arbitraries, each of which generates values of one structure, as an API does. */
const { structure } = fc.letrec((tie) => ({
  structure: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(...leaves),
    tie("structure").map((item) => fc.array(item, { maxLength: 4 })),
    fc.array(tie("structure"), { minLength: 2, maxLength: 4 }).map((columns) => fc.tuple(...columns)),
    tie("structure").map((item) => fc.dictionary(fc.nat().map(String), item, { maxKeys: 3, noNullPrototype: true })),
    fc.dictionary(keys, tie("structure"), { maxKeys: 7 }).map((fields) => {
      const nullable = Object.entries(fields).map(([key, item]) => [key, key.length % 2 ? item : fc.option(item)]);
      return fc.record(Object.fromEntries(nullable), { requiredKeys: [], noNullPrototype: true });
    }),
  ),
}));

/** Documents whose records share a structure, with keys that are invalid or colliding identifiers. */
export const apiDocuments = structure.chain((item) =>
  fc.array(item, { minLength: 1, maxLength: 10 }).map((records) => ({ records })),
);
