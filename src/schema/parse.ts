import protobuf from "protobufjs";
import { getErrorMessage, WireshiftError } from "../errors.ts";
import { revealOptions } from "./published.ts";

/** Imports that declare only options, and no type that a document can contain. */
const OPTION_FILES = /^(wireshift\/options|google\/protobuf\/(descriptor|\w+_features))\.proto$/;

export function createSchemaError(problem: string): WireshiftError {
  return new WireshiftError("config", `bad schema: ${problem}`);
}

/** Parses a .proto and its transitive imports. protobufjs loads imports only from disk, so they are resolved here. */
export function parseProto(proto: string, imports: Record<string, string>): protobuf.Root {
  const root = new protobuf.Root();
  const importedPaths = new Set<string>();

  function parseFile(fileName: string, source: string): void {
    let parsed: protobuf.IParserResult;
    try {
      parsed = protobuf.parse(revealOptions(source.replace(/^\uFEFF/, "")), root, { keepCase: true });
    } catch (error) {
      throw createSchemaError(`${fileName}: ${getErrorMessage(error)}`);
    }
    for (const path of [...(parsed.imports ?? []), ...(parsed.weakImports ?? [])]) {
      if (importedPaths.has(path) || OPTION_FILES.test(path)) continue;
      importedPaths.add(path);
      const builtIn = protobuf.common.get(path);
      if (builtIn) root.addJSON(builtIn.nested ?? {});
      else if (Object.hasOwn(imports, path)) parseFile(path, imports[path]);
      else throw createSchemaError(`${fileName} imports "${path}", which is not in \`imports\``);
    }
  }

  parseFile("proto", proto);
  return root;
}

/** Returns every message declared under `namespace`, nested ones included. */
export function listDeclaredTypes(namespace: protobuf.NamespaceBase): protobuf.Type[] {
  return namespace.nestedArray.flatMap((nested) => [
    ...(nested instanceof protobuf.Type ? [nested] : []),
    ...(nested instanceof protobuf.Namespace ? listDeclaredTypes(nested) : []),
  ]);
}

/** Drops `extend` blocks: ProtoJSON has no plain key for their fields, and they may name files that are not loaded. */
export function resolveTypes(root: protobuf.Root): void {
  root.deferred.length = 0;
  try {
    root.resolveAll();
  } catch (error) {
    throw createSchemaError(getErrorMessage(error));
  }
}
