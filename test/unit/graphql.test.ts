import { expect, test } from "vitest";
import { compileConfig } from "../../src/config/compile.ts";
import { TopLevelKeyScanner } from "../../src/json/top-level-keys.ts";
import { MAX_DEPTH, MAX_GRAPHQL_TOKENS } from "../../src/limits.ts";
import { classifyOperation } from "../../src/policy/graphql.ts";

const classifyPost = (body, search = "", type = "application/json") =>
  classifyOperation(`/graphql${search}`, {
    body: Buffer.from(typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body)),
    type,
  });
const BOTH = "query A { a } mutation B { b }";
const createNestedQuery = (depth) => `${"{a".repeat(depth)}${"}".repeat(depth)}`;

test.each([
  ["query", { query: "{ a }", operationName: null, variables: { query: "mutation { b }" } }],
  ["query", { query: '# mutation\nquery mutation { mutation(a: "} mutation {") ...F } fragment F on Q { a }' }],
  ["query", { query: BOTH, operationName: "A", extensions: { clientLibrary: { name: "@apollo/client" } } }],
  ["query", { query: BOTH, operationName: "A" }, "?operationName=A&locale=en"],
  ["query", [{ query: "{ a }" }, { query: "{ b }" }]],
  ["query", "{ a }", "", "application/graphql; charset=UTF-8"],
  ["query", { query: createNestedQuery(MAX_DEPTH) }],
  ["incremental", { query: "{ ...F } fragment F on Q { ... @ # comment\n defer { a } }" }],
  ["subscription", { query: "subscription { a }" }],
  ["write", { query: "# query { a }\rmutation { b }" }],
  ["write", { query: "fragment F on M { b } ,\ufeff mutation query { ...F }" }],
  ["write", { query: BOTH, operationName: "B" }],
  ["write", { query: BOTH }],
  ["write", { query: BOTH, operationName: ["A"] }],
  ["write", { query: "query A { a } mutation A { b }", operationName: "A" }],
  ["write", [{ query: "{ a }" }, { query: "mutation { b }" }]],
  ["write", [{ query: "{ a @defer }" }, { query: "mutation { b }" }]],
  ["write", [[{ query: "{ a }" }]]],
  ["write", []],
  ["write", "null"],
  ["write", '{"query":"mutation { b }","query":"{ a }"}'],
  ["write", '[{"qu\\u0065ry":"mutation { b }","query":"{ a }"}]'],
  ["write", `{"query":"${BOTH}","operationName":"B","operationName":"A"}`],
  ["write", { query: "{ a }", Query: "mutation { b }" }],
  ["write", { query: "{ a }", documentId: "1" }],
  ["write", { extensions: { persistedQuery: { sha256Hash: "1" } } }],
  ["write", { query: "{ a }", extensions: { persistedQuery: { sha256Hash: "1" } } }],
  ["write", { query: "{ a }", extensions: '{"persistedQuery":{}}' }],
  ["write", { query: "{ a }" }, "?query=mutation{b}"],
  ["write", { query: "{ a }" }, "?x=1;%71uery=mutation{b}"],
  ["write", { query: "{ a }" }, "?id=1"],
  ["write", { query: BOTH, operationName: "A" }, "?operationName=B"],
  ["write", { query: BOTH, operationName: "A" }, "?operationName=B&operationName=A"],
  ["write", { query: '{ a(x: "&query=mutation{b}&") }' }, "", "application/x-www-form-urlencoded"],
  ["write", { query: "{ a }" }, "", "application/x-www-form-urlencoded, application/json"],
  ["write", { query: "{ a }" }, "", "application/json; charset=utf-7"],
  ["write", { query: "{ a }" }, "", null],
  ["write", Buffer.from('{"query":"{ a } #\xff"}', "latin1")],
  ["write", { query: "{ a" }],
  ["write", { query: createNestedQuery(MAX_DEPTH + 1) }],
  ["write", `{"query":"{ a }","variables":${"[".repeat(MAX_DEPTH)}${"]".repeat(MAX_DEPTH)}}`],
  ["write", Array(2).fill({ query: `{${"a ".repeat(MAX_GRAPHQL_TOKENS / 2)}}` })],
])("POST %#: %s", (expected, ...request) => {
  expect(classifyPost(...request)).toBe(expected);
});

test.each([
  ["query", ""],
  ["query", '?extensions={"persistedQuery":{}}&operationName=A'],
  ["query", `?query=${BOTH}&operationName=A`],
  ["write", `?query=${BOTH}&operationName=B`],
  ["write", `?query=${BOTH}&operationName=B&operationName=A`],
  ["write", "?query=mutation{b}"],
  ["write", "?query=mutation{b}&query={a}"],
  ["write", "?query[]=mutation{b}"],
  ["write", "?query={a}&Query=mutation{b}"],
  ["write", "?x=1;query=mutation{b}"],
])("a GET is a %s with %s", (expected, search) => {
  expect(classifyOperation(`/graphql${search}`)).toBe(expected);
});

test("the scanner reports only top-level keys, wherever the chunks end", () => {
  const bytes = Buffer.from('[{"a\\\\":"\\":{","b":{"errors":["]"]}},{"\\u0065rrors" :1}]');
  for (let offset = 0; offset < bytes.length; offset++) {
    const keys = [];
    const scanner = new TopLevelKeyScanner((key) => keys.push(key));
    for (const chunk of [bytes.subarray(0, offset), bytes.subarray(offset)]) scanner.write(chunk);
    expect([keys, scanner.maxDepth]).toEqual([["a\\\\", "b", "errors"], 4]);
  }
});

test("a GraphQL route has a fingerprint of its own, and cannot be warmed", () => {
  const getFingerprint = (options) => compileConfig({ routes: [{ path: "/*", ...options }] }).routes[0].fingerprint;
  expect(getFingerprint({ graphql: false, safeMethods: ["POST"] })).toBe(getFingerprint({}));
  expect(getFingerprint({ graphql: true })).not.toBe(getFingerprint({}));
  expect(() => getFingerprint({ graphql: true, warm: ["/a"] })).toThrow(/routes\[0\]\.warm.*graphql/);
});
