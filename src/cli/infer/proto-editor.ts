// Inserts lines into the text of a .proto, preserving its comments, options, services and formatting.

import type { Syntax } from "../../formats/protobuf/declarations.ts";

const TOKEN = /\/\/.*|\/\*[\s\S]*?\*\/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[\w.]+|[{};]/g;

export class ProtoEditor {
  readonly syntax: Syntax = "proto2";
  readonly packageName: string = "";
  readonly imports = new Set<string>();
  /** The offset of the closing brace of each message and enum, by full name. */
  readonly #closingOffsets = new Map<string, number>();
  /** The offset after the last syntax, edition, package or import statement. */
  readonly #importOffset: number = 0;
  readonly #text: string;
  readonly #insertions: [at: number, text: string][] = [];

  constructor(text: string) {
    this.#text = text;
    const openBlocks: (string | undefined)[] = [];
    const closingOffsets: [name: string, at: number][] = [];
    let statement: string[] = [];
    for (const { 0: token, index } of text.matchAll(TOKEN)) {
      if (token.startsWith("/")) continue;
      const [keyword, name] = statement;
      if (!"{};".includes(token)) {
        statement.push(token);
        continue;
      }
      if (token === "{") openBlocks.push(keyword === "message" || keyword === "enum" ? name : undefined);
      else if (token === "}" && openBlocks.at(-1)) closingOffsets.push([openBlocks.join("."), index]);
      if (token === "}") openBlocks.pop();
      else if (openBlocks.length === 0 && /^(syntax|edition|package|import)$/.test(keyword)) {
        this.#importOffset = index + (/^;[ \t]*(\/\/.*)?/.exec(text.slice(index, index + 1000))?.[0].length ?? 1);
        if (keyword === "package") this.packageName = name;
        else if (keyword === "import") this.imports.add(statement[statement.length - 1].slice(1, -1));
        else this.syntax = keyword === "edition" ? "editions" : (name.slice(1, -1) as Syntax);
      }
      statement = [];
    }
    for (const [name, offset] of closingOffsets)
      this.#closingOffsets.set(this.packageName ? `${this.packageName}.${name}` : name, offset);
  }

  hasDeclaration(fullName: string): boolean {
    return this.#closingOffsets.has(fullName);
  }

  addImport(line: string): void {
    this.#insertions.push([this.#importOffset, this.#importOffset > 0 ? `\n${line}` : `${line}\n`]);
  }

  /** Appends `members` to a message or enum, indented one level deeper than its closing line. */
  addMembers(fullName: string, members: string[]): void {
    const end = this.#closingOffsets.get(fullName) as number;
    const line = this.#text.slice(this.#text.lastIndexOf("\n", end) + 1, end);
    const indent = /^[ \t]*/.exec(line)?.[0] ?? "";
    const indented = members.flatMap((member) => member.split("\n")).map((text) => `${indent}  ${text}\n`);
    const lines = indented.join("");
    this.#insertions.push(line === indent ? [end - indent.length, lines] : [end, `\n${lines}${indent}`]);
  }

  addDeclaration(declaration: string): void {
    this.#insertions.push([this.#text.length, `\n${declaration}\n`]);
  }

  toString(): string {
    const newline = this.#text.includes("\r\n") ? "\r\n" : "\n";
    const insertions = this.#insertions.toSorted(([a], [b]) => a - b);
    const pieces = insertions.map(
      ([offset, text], index) =>
        this.#text.slice(insertions[index - 1]?.[0] ?? 0, offset) + text.replaceAll("\n", newline),
    );
    return pieces.join("") + this.#text.slice(insertions.at(-1)?.[0] ?? 0);
  }
}
