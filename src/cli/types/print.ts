// Prints type nodes as TypeScript. Keys and descriptions are untrusted, so they appear only in literals and comments.

import { formatBlock } from "../../formats/names.ts";
import {
  type Choice,
  type Collection,
  type Container,
  getTypeName,
  isCollection,
  isContainer,
  isStructure,
  type Member,
  type Structure,
  type TypeNode,
} from "../../schema/infer/type-node.ts";
import { createTypeNamer } from "../infer/naming.ts";

/** Prints a string literal, escaping invisible characters and line separators. */
export function printLiteral(text: string): string {
  const escapeCharacter = (character: string): string => `\\u{${character.codePointAt(0)?.toString(16)}}`;
  return JSON.stringify(text).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, escapeCharacter);
}

function addDocComment(description: string | undefined, code: string): string {
  const text = description?.trim().replaceAll("*/", "*\\/").replaceAll("@ts-", "\\@ts-");
  if (!text) return code;
  const lines = text.split(/\r\n|[\r\n\u2028\u2029]/).map((line) => line.replace(/\p{Cc}/gu, " "));
  const comment =
    lines.length > 1 ? ["/**", ...lines.map((line) => ` * ${line}`.trimEnd()), " */"] : [`/** ${lines[0]} */`];
  return [...comment, code].join("\n");
}

class TypePrinter {
  /** The named types. Printing one declaration may add more. */
  readonly names = new Map<Container, string>();
  readonly #inProgress = new Set<Choice>();
  readonly #nameType: (baseName: string) => string;

  constructor(namesInUse: string[]) {
    this.#nameType = createTypeNamer(namesInUse);
  }

  printNode(printNode: TypeNode): string {
    if (printNode.choices.length === 0) return "unknown";
    const texts = printNode.choices.map((choice) => this.#printChoice(choice, printNode));
    return [...new Set([...texts, ...(printNode.nullable ? ["null"] : [])])].join(" | ");
  }

  printDeclaration(choice: Container, name: string): string {
    if (isCollection(choice)) return `export type ${name} = ${this.#printCollection(choice)};`;
    const { kind, members, description } = choice;
    const items = members.map((member) => (kind === "row" ? this.#printElement(member) : this.#printMember(member)));
    const code =
      kind === "row" ? `export type ${name} = [${items.join(", ")}];` : formatBlock(`export interface ${name}`, items);
    return addDocComment(description, code);
  }

  #printElement({ node, optional }: Member): string {
    return optional ? `${this.#printParenthesized(node)}?` : this.printNode(node);
  }

  #printChoice(choice: Choice, node: TypeNode): string {
    if (!isContainer(choice)) return choice.typescript;
    // A collection needs a name only if it is recursive.
    if (isCollection(choice) && !this.#inProgress.has(choice) && !this.names.has(choice))
      return this.#printCollection(choice);
    return this.names.getOrInsertComputed(choice, () => this.#nameType(getTypeName(choice, node)));
  }

  #printParenthesized(node: TypeNode): string {
    const text = this.printNode(node);
    return text.includes(" | ") ? `(${text})` : text;
  }

  #printCollection(choice: Collection): string {
    this.#inProgress.add(choice);
    const { kind, item } = choice;
    const text = kind === "list" ? `${this.#printParenthesized(item)}[]` : `{ [key: string]: ${this.printNode(item)} }`;
    this.#inProgress.delete(choice);
    return text;
  }

  #printMember({ key, node, optional, description }: Member): string {
    const name = /^[A-Za-z_$][\w$]*$/.test(key) ? key : printLiteral(key);
    // If a key such as `constructor` is absent, reading it returns the member of Object.prototype.
    const inherited = optional && key in Object.prototype ? " | object" : "";
    return addDocComment(description, `${name}${optional ? "?" : ""}: ${this.printNode(node)}${inherited};`);
  }
}

/** Prints a module with the `exported` types, of which the first is the root, and the types that they reference. */
export function printTypes(heading: string[], exported: [name: string, node: TypeNode][]): string {
  const printer = new TypePrinter(exported.map(([name]) => name));
  const [[rootName, { choices, nullable }]] = exported;
  const isRootStructure = choices.length === 1 && !nullable && isStructure(choices[0]);
  if (isRootStructure) printer.names.set(choices[0] as Structure, rootName);
  const parts = exported
    .slice(isRootStructure ? 1 : 0)
    .map(([name, node]) => `export type ${name} = ${printer.printNode(node)};`);
  for (const [choice, name] of printer.names) parts.push(printer.printDeclaration(choice, name));
  return `${[heading.map((line) => `// ${line}`).join("\n"), ...parts].join("\n\n")}\n`;
}
