import { join } from "node:path";
import { expect, test } from "vitest";
import { generateProto } from "../../src/cli/infer/infer.ts";
import { loadResponseSchema } from "../../src/cli/openapi/operation.ts";
import { readDescribedType } from "../../src/cli/openapi/reader.ts";
import { printJsonTypes } from "../../src/cli/types/types.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { createDirectory, expectRoundTrip, runCli, startServer, stringifyJson } from "./support.ts";
import { getTypeErrors, printTypeAssertion, printTypeRejection } from "./typescript.ts";

const PETS = `\uFEFFopenapi: 3.0.3
paths:
  /pets:
    $ref: paths/pets.yaml
  /broken:
    get:
      operationId: broken
      responses: { "200": { $ref: "#/nowhere" } }
components:
  schemas:
    Named:
      required: [id]
      properties:
        id: { type: integer, format: int64 }
        password: { type: string, writeOnly: true }
    Pet:
      description: "A pet. */ export const a = 1;\\n} message Evil {"
      example: { $ref: "#/not/a/reference" }
      allOf:
        - $ref: "#/components/schemas/Named"
        - properties:
            kind: { type: string, enum: [cat, "d\\"og"] }
            weight: { type: number, format: float, nullable: true, description: In kg. }
            mother: { nullable: true, allOf: [{ $ref: "#/components/schemas/Pet" }] }
            scores: { type: object, additionalProperties: { type: integer, format: int32 } }
`.replaceAll("\n", "\r\n");
const PETS_PATH = `get:
  operationId: listPets
  responses:
    404: { description: None }
    200:
      content:
        text/csv: { schema: { type: string } }
        application/json; charset=utf-8:
          schema: { type: array, items: { $ref: "../api.yaml#/components/schemas/Pet" } }
`;

test("a 3.0 description in YAML files gives a .proto and types, and its text stays in comments", async () => {
  const cwd = createDirectory({ "api.yaml": PETS, "paths/pets.yaml": PETS_PATH });
  const runCommand = (command) => runCli([command, "--openapi", "api.yaml", "--operation", "listPets"], { cwd });
  const [inferred, types] = await Promise.all([runCommand("infer"), runCommand("types")]);
  expect(inferred.stdout).toBe(`syntax = "proto3";

message Document {
  repeated Pet items = 1;
}

// A pet. */ export const a = 1;
// } message Evil {
message Pet {
  optional int64 id = 1;
  optional string kind = 2;
  // In kg.
  optional double weight = 3;
  Pet mother = 4;
  map<string, int32> scores = 5;
}
`);
  const pets = [
    {
      id: 9007199254740993n,
      kind: 'd"og',
      weight: 0.1,
      mother: { id: 1, weight: null, mother: null },
      scores: { a: 1 },
    },
  ];
  await expectRoundTrip({ proto: inferred.stdout, message: "Document" }, stringifyJson(pets), pets);
  const rejections = [{}, { id: 1, kind: "fox" }, { id: 1, password: "a" }].map((pet) =>
    printTypeRejection("Data", [pet]),
  );
  expect(
    getTypeErrors([`${types.stdout}${printTypeAssertion("Data", pets)}${rejections.join("")}export const a = 2;`]),
  ).toBe("");
});

const createRef = (name) => ({ $ref: `#/components/schemas/${name}` });
const createObjectSchema = (properties, keywords = {}) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  ...keywords,
});
const [STRING, INTEGER] = [{ type: "string" }, { type: "integer" }];

function writeDescription(schema, schemas = {}, openapi = "3.1.0") {
  const get = { responses: { default: { content: { "application/vnd.api+json": { schema } } } } };
  return join(
    createDirectory({
      "api.json": JSON.stringify({ openapi, paths: { "/a/{id}": { get } }, components: { schemas } }),
    }),
    "api.json",
  );
}

async function convertSchema(v, schemas?) {
  const described = await loadResponseSchema(writeDescription(createObjectSchema({ v }), schemas), "get /a/{id}");
  const [merged, exact] = [readDescribedType(described, false), readDescribedType(described, true)];
  const source = generateProto(merged.node, "Document");
  return { source, notes: [...merged.notes, ...source.warnings], types: printJsonTypes(exact.node, "a test") };
}

test("3.1's schemas map to types that accept exactly the allowed values", async () => {
  const Cat = { allOf: [createRef("Animal"), createObjectSchema({ kind: { const: "cat" }, lives: INTEGER })] };
  const Dog = createObjectSchema({ kind: { const: "dog" }, lives: { type: "number" }, name: STRING });
  const schemas = {
    Cat,
    Dog,
    Animal: { ...createObjectSchema({ kind: STRING }), oneOf: [createRef("Cat"), createRef("Dog")] },
    Nest: { type: "array", items: createRef("Nest") },
    Node: {
      properties: {
        left: { ...createRef("Node"), description: "Left." },
        right: { ...createRef("Node"), description: "Right." },
      },
    },
  };
  const cases = [
    [{ type: ["string", "null"] }, ["a", null], 1, "optional string v"],
    [{ anyOf: [INTEGER, { type: "number" }, { type: "null" }] }, [1, 0.5, null], "a", "optional double v"],
    [{ type: "integer", minimum: 0, maximum: 9 }, [1], 1n, "optional int32 v"],
    [{ type: "integer", format: "uint64" }, [2n ** 64n - 1n], "a", "optional uint64 v"],
    [{ enum: [1, 2, null] }, [1, null], 3, "optional int64 v"],
    [
      { type: "array", prefixItems: [STRING, INTEGER], items: false, minItems: 1 },
      [["a", 1], ["a"]],
      [1],
      "int64 column_2",
    ],
    [{ patternProperties: { "^a": INTEGER } }, [{ a: 1 }], { a: "a" }, "map<string, int64> v"],
    [
      createRef("Animal"),
      [
        { kind: "cat", lives: 9 },
        { kind: "dog", lives: 1.5, name: "a" },
      ],
      { kind: "dog", lives: 1 },
      "Animal v",
    ],
    [createRef("Nest"), [[[], [[]]]], [1], "repeated VItem v"],
    [createRef("Node"), [{ left: { right: {} } }], { left: 1 }, "Node right"],
  ];
  const modules = [];
  for (const [schema, allowed, rejected, line] of cases) {
    const { source, notes, types } = await convertSchema(schema, schemas);
    expect([source.proto, notes]).toEqual([expect.stringContaining(line), []]);
    for (const v of allowed) await expectRoundTrip(source, stringifyJson({ v }), { v });
    modules.push(
      types +
        allowed.map((v) => printTypeAssertion("Data", { v })).join("") +
        printTypeRejection("Data", { v: rejected }),
    );
  }
  expect(getTypeErrors(modules)).toBe("");
});

test.each([
  [{ oneOf: [STRING, INTEGER] }, "$.v: Mixes number, string"],
  [{ type: "array", items: { type: ["string", "null"] } }, "$.v[*]: Mixes string, null"],
  [createObjectSchema({ a: { ...STRING, not: { const: "a" } } }), "$.v.a: `not` has no mapping"],
  [createObjectSchema({ a: STRING }, { additionalProperties: true }), "$.v: It may have keys beyond its properties"],
  [{ type: "array", prefixItems: [STRING, INTEGER] }, "$.v: `prefixItems`"],
  [createObjectSchema({ "[a]": STRING }), "$.v: One of its keys cannot name"],
  [{ allOf: Array(40).fill({ oneOf: [STRING, INTEGER] }) }, "$.v: It has over 1000 alternatives"],
  [{}, "$.v: No type is known"],
])("a schema with no exact mapping is reported with its path: %#", async (schema, note) => {
  const { source, notes } = await convertSchema(schema);
  expect(notes[0]).toContain(note);
  expect(loadSchema(source).root.fields).toHaveLength(1);
});

test("a reference to a URL is reported, and not fetched", async () => {
  const origin = await startServer(() => ({ body: STRING }));
  expect((await convertSchema({ $ref: `${origin.url}/types.json#/string` })).notes[0]).toBe(
    "$.v: Its $ref is to a URL, which is not fetched.",
  );
  expect(origin.requests).toEqual([]);
});

test.each([
  [[STRING], "nothing", 'there is no operation "nothing"; there are: GET /a/{id}'],
  [[undefined], "GET /a/{id}", "has no successful response with a schema for JSON"],
  [[createRef("Lost")], "GET /a/{id}", "Lost"],
  [[STRING, {}, "2.0"], "GET /a/{id}", "expected OpenAPI 3.0 or 3.1"],
])("a description that cannot be used is rejected with the cause: %#", async (parts, operation, cause) => {
  await expect(loadResponseSchema(writeDescription(...parts), operation)).rejects.toMatchObject({
    code: "config",
    message: expect.stringContaining(cause),
  });
});
