// Reads a .proto file and its imports into the value of a route's `schema` option.

import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import protobuf from "protobufjs";
import type { SchemaSource } from "../schema/load.ts";
import type { Rules } from "../schema/model.ts";
import { createSchemaError, listDeclaredTypes, parseProto, resolveTypes } from "../schema/parse.ts";
import { DEFAULT_MESSAGE } from "./infer/infer.ts";

export interface ProtoSettings extends Rules {
  message?: string;
  /** Directories to search for imports, after the file's own directory. */
  protoPath?: string[];
}

/** Adds each import's text to `imports`. A missing import is skipped, and `parseProto` reports it. */
function readImports(proto: string, directories: string[], imports: Record<string, string>): Record<string, string> {
  for (const [, path] of proto.matchAll(/\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)["']/g)) {
    const file = directories.map((directory) => join(directory, path)).find((candidate) => existsSync(candidate));
    if (!file || Object.hasOwn(imports, path) || /^(wireshift|google\/protobuf)\//.test(path)) continue;
    imports[path] = readFileSync(file, "utf8");
    readImports(imports[path], directories, imports);
  }
  return imports;
}

/** Returns `Document` if declared, and otherwise the one top-level message that no other references. */
function findRootMessage(proto: string, imports: Record<string, string>): string {
  const parsed = parseProto(proto, imports);
  resolveTypes(parsed);
  const types = listDeclaredTypes(parsed).filter((type) => !type.fullName.startsWith(".google."));
  const topLevel = types.filter((type) => !(type.parent instanceof protobuf.Type));
  const isReferenced = (type: protobuf.Type): boolean =>
    types.some((other) => other !== type && other.fieldsArray.some((field) => field.resolvedType === type));
  const defaults = topLevel.filter((type) => type.name === DEFAULT_MESSAGE);
  const roots = defaults.length === 1 ? defaults : topLevel.filter((type) => !isReferenced(type));
  if (roots.length === 1) return roots[0].fullName;
  const choices = topLevel.map((type) => type.fullName.slice(1)).join(", ") || "none";
  throw createSchemaError(`the root message is ambiguous; set --message to one of: ${choices}`);
}

export function readProto(path: string, settings: ProtoSettings): SchemaSource {
  const { message, protoPath = [], nulls, unknownFields } = settings;
  const proto = readFileSync(path, "utf8");
  const imports = readImports(proto, [dirname(path), ...protoPath], {});
  return { proto, imports, message: message ?? findRootMessage(proto, imports), nulls, unknownFields };
}
