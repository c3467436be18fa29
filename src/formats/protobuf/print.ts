// Prints one self-contained .proto with the same wire and JSON forms as a schema.

import type { EnumType, Field, Schema, Type } from "../../schema/model.ts";
import { formatPublishedHeader } from "../../schema/published.ts";
import { NameScope } from "../names.ts";
import {
  type DeclaredType,
  findWellKnownFile,
  formatDeclaration,
  formatImport,
  isImplicit,
  listImports,
  type PrintOptions,
  type Syntax,
} from "./declarations.ts";

/** A declaration. One without `type` is only a namespace: an unused parent message, or a package. */
interface TreeNode {
  type?: DeclaredType;
  children: Map<string, TreeNode>;
}

/** Prefers proto3 and proto2, which older tools read, unless the types mix features that need editions. */
function selectSyntax(fields: Field[], enums: EnumType[]): Syntax {
  if (fields.some((field) => field.delimited)) return "editions";
  if (!fields.some((field) => field.required) && enums.every((type) => type.open)) return "proto3";
  return fields.some(isImplicit) || enums.some((type) => type.open) ? "editions" : "proto2";
}

/** A file has one package, so types from outside it move into a message, under their full names. */
function assignPaths(types: DeclaredType[], prefix: string): Map<Type, string[]> {
  const getLocalPath = ({ fullName }: DeclaredType): string[] => fullName.slice(prefix.length).split(".");
  const isLocal = ({ fullName }: DeclaredType): boolean => fullName.startsWith(prefix);
  const usedNames = types
    .filter(isLocal)
    .flatMap((type) => [getLocalPath(type)[0], ...(type.kind === "enum" ? type.values.map(({ name }) => name) : [])]);
  const imported = new NameScope(usedNames).allocate("Imported");
  const getImportedPath = ({ fullName }: DeclaredType): string[] => [imported, ...fullName.split(".")];
  return new Map(types.map((type) => [type, isLocal(type) ? getLocalPath(type) : getImportedPath(type)]));
}

function buildTree(paths: Map<Type, string[]>): TreeNode {
  const createNode = (): TreeNode => ({ children: new Map() });
  const root = createNode();
  for (const [type, path] of paths) {
    path.reduce((node, name) => node.children.getOrInsertComputed(name, createNode), root).type = type as DeclaredType;
  }
  return root;
}

type Printable = Pick<Schema, "root" | "packageName" | "messages" | "packable" | "rules">;

/** With `comments` the result is an editable source file. Without, it is the file that a route publishes. */
export function printProto(schema: Printable, comments?: PrintOptions["comments"]): string {
  // The types that an Any may contain are included, so that a reader can unpack it.
  const messages = [...new Set([...schema.messages, ...schema.packable])].filter((type) => !findWellKnownFile(type));
  const fields = messages.flatMap((message) => message.fields);
  const used = new Set([...messages, ...fields.flatMap(({ type }) => ("fullName" in type ? type : []))]);
  const declaredTypes = [...used].filter((type) => !findWellKnownFile(type));
  const enums = declaredTypes.filter((type) => type.kind === "enum");
  const syntax = selectSyntax(fields, enums);
  const prefix = schema.packageName && `${schema.packageName}.`;
  const paths = assignPaths(declaredTypes, prefix);
  const isPublished = comments === undefined;
  const hasShortNames = !isPublished && [...paths.values()].every((path) => path.length === 1);

  /** A leading dot prevents a nested name from shadowing the type. */
  function getTypeName(type: DeclaredType): string {
    const path = paths.get(type)?.join(".");
    return hasShortNames ? (path ?? type.fullName) : `.${path ? prefix + path : type.fullName}`;
  }

  const options: PrintOptions = { syntax, getTypeName, isPublished, comments };
  const formatChildren = ({ children }: TreeNode): string[] =>
    [...children].map(([name, node]) => formatDeclaration(name, node.type, formatChildren(node), options));
  const header = [
    ...(isPublished ? formatPublishedHeader(schema.root.fullName, schema.rules) : []),
    syntax === "editions" ? 'edition = "2023";' : `syntax = "${syntax}";`,
    ...(prefix ? [`package ${schema.packageName};`] : []),
  ];
  const imports = new Set([findWellKnownFile(schema.root) ?? [], listImports(fields, options)].flat());
  const sections = [header.join("\n"), [...imports].map(formatImport).join("\n"), ...formatChildren(buildTree(paths))];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}
