// What a GraphQL request does. Whatever two servers could parse differently is a write. No I/O.

import { Kind, Lexer, parse, Source, TokenKind } from "graphql/language";
import { TopLevelKeyScanner } from "../json/top-level-keys.ts";
import { isContainer } from "../json/value.ts";
import { MAX_DEPTH, MAX_GRAPHQL_TOKENS } from "../limits.ts";

/** In ascending order of precedence within a batch. "incremental" is a query that is answered in several parts. */
const OPERATION_KINDS = ["query", "incremental", "write", "subscription"] as const;
export type OperationKind = (typeof OPERATION_KINDS)[number];

const REQUEST_KEYS = ["query", "operationName", "variables", "extensions"];
/** The names under which some server takes a document, its id or an operation's name from a URL. */
const SELECTOR_PARAMETER = /^\W*(query|operation|extensions|doc|id\b|hash|persist)/i;
const INCREMENTAL_DIRECTIVES = ["defer", "stream", "live"];
const CONTENT_TYPE = /^application\/(json|graphql\+json|graphql)\s*(;\s*charset="?utf-8"?)?$/i;

/** `budget` is shared by the documents of a batch. Throws on a syntax error. */
function classifyDocument(
  query: string,
  operationName: unknown,
  budget = { tokens: MAX_GRAPHQL_TOKENS },
): OperationKind {
  // The parser is recursive and has no depth limit, so the tokens are checked first.
  const lexer = new Lexer(new Source(query));
  let isIncremental = false;
  for (let depth = 0; lexer.advance().kind !== TokenKind.EOF;) {
    const { kind, value } = lexer.token;
    if (kind === TokenKind.BRACE_L || kind === TokenKind.BRACKET_L) depth++;
    if (kind === TokenKind.BRACE_R || kind === TokenKind.BRACKET_R) depth--;
    if (depth > MAX_DEPTH || --budget.tokens < 0) return "write";
    isIncremental ||= lexer.lastToken.kind === TokenKind.AT && INCREMENTAL_DIRECTIVES.includes(value);
  }
  const selected = parse(query, { noLocation: true })
    .definitions.filter((definition) => definition.kind === Kind.OPERATION_DEFINITION)
    .filter(({ name }) => (operationName ?? "") === "" || name?.value === operationName);
  if (selected.length !== 1 || selected[0].operation === "mutation") return "write";
  return selected[0].operation === "subscription" ? "subscription" : isIncremental ? "incremental" : "query";
}

function classifyJson(body: Uint8Array, text: string, urlOperationName: string | undefined): OperationKind {
  const keys: string[] = [];
  const scanner = new TopLevelKeyScanner((key) => keys.push(key));
  scanner.write(body);
  if (scanner.maxDepth > MAX_DEPTH || !keys.every((key) => REQUEST_KEYS.includes(key))) return "write";
  const requests: Record<string, unknown>[] = [JSON.parse(text)].flat();
  // Of a repeated key some servers take the first, and `JSON.parse` takes the last.
  if (requests.length === 0 || requests.flatMap(Object.keys).length !== keys.length) return "write";
  const budget = { tokens: MAX_GRAPHQL_TOKENS };
  const kinds = requests.map(({ query, operationName, extensions }) => {
    // A server may run the persisted document and ignore `query`.
    const isPersisted =
      extensions && (!isContainer(extensions) || Object.keys(extensions).some((key) => SELECTOR_PARAMETER.test(key)));
    if (typeof query !== "string" || isPersisted || (urlOperationName ?? operationName) !== operationName)
      return "write";
    return classifyDocument(query, operationName, budget);
  });
  return OPERATION_KINDS.findLast((kind) => kinds.includes(kind)) as OperationKind;
}

/** `target` is a path and query. `content` is absent for a GET or a HEAD. */
export function classifyOperation(target: string, content?: { body: Uint8Array; type: string | null }): OperationKind {
  const search = /\?(.*)/.exec(target)?.[1] ?? "";
  // Some servers also split a query at a semicolon.
  const selectors = [...new URLSearchParams(search.replaceAll(";", "&"))].filter(([name]) =>
    SELECTOR_PARAMETER.test(name),
  );
  const { query, operationName } = Object.fromEntries(selectors);
  const countSelectors = (pattern: RegExp): number => selectors.filter(([name]) => pattern.test(name)).length;
  const isNameAmbiguous = countSelectors(/operation/i) !== (operationName === undefined ? 0 : 1);
  try {
    if (!content) {
      // Without a document it is a persisted query or a page, which a GET may not make unsafe.
      if (countSelectors(/query(?!_?(id|hash))/i) === 0) return "query";
      const isAmbiguous = isNameAmbiguous || search.includes(";") || countSelectors(/query/i) > 1;
      return isAmbiguous || query === undefined ? "write" : classifyDocument(query, operationName);
    }
    const subtype = CONTENT_TYPE.exec(content.type ?? "")?.[1].toLowerCase();
    if (!subtype || isNameAmbiguous || countSelectors(/^(?!operationName$)/) > 0) return "write";
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(content.body);
    return subtype === "graphql"
      ? classifyDocument(text, operationName)
      : classifyJson(content.body, text, operationName);
  } catch {
    return "write";
  }
}
