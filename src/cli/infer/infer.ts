import { hasCode, WireshiftError } from "../../errors.ts";
import { printProto } from "../../formats/protobuf/print.ts";
import { createShapeSink } from "../../schema/infer/collect.ts";
import { findMainPath, resolveType } from "../../schema/infer/resolve.ts";
import { Shape } from "../../schema/infer/shape.ts";
import { type Choice, isCollection, ROOT_LOCATION, type TypeNode } from "../../schema/infer/type-node.ts";
import { loadSchema, type SchemaSource } from "../../schema/load.ts";
import { findCollectionPaths, findMainList } from "../../schema/main-list.ts";
import { compileTranscoders, type Transcoder } from "../../variant/transcode.ts";
import { findFirstMismatch } from "../check/dry-run.ts";
import { createUsageError } from "../errors.ts";
import { parseSample, type Sample } from "../sample.ts";
import { MessageBuilder } from "./message-builder.ts";
import { unifyTypes } from "./unify.ts";

export const DEFAULT_MESSAGE = "Document";

export interface InferredSchema extends SchemaSource {
  warnings: string[];
}

type OptionalSchema = { source?: SchemaSource; warnings: string[] };

export async function collectShape(samples: Sample[], batchBytes?: number): Promise<Shape> {
  const root = new Shape();
  for (const sample of samples) await parseSample(sample, createShapeSink(root), batchBytes);
  return root;
}

export function generateProto(node: TypeNode, fullName: string = DEFAULT_MESSAGE, mainPath?: Choice[]): InferredSchema {
  if (!/^[A-Za-z]\w*(\.[A-Za-z]\w*)*$/.test(fullName))
    throw createUsageError("--message must be a name such as Document or shop.Catalog");
  const names = fullName.split(".");
  const packageName = names.slice(0, -1).join(".");
  const builder = new MessageBuilder(packageName, names.slice(-1));
  const root = builder.buildRoot(fullName, node);
  const main = (mainPath ?? findMainPath(node)).findLast(isCollection);
  const field = main && builder.fields.get(main);
  if (field && field !== findMainList(root).at(-1) && findCollectionPaths(root).some((path) => path.at(-1) === field))
    field.main = true;
  const { messages, comments, warnings } = builder;
  const proto = printProto({ root, packageName, messages, packable: [], rules: {} }, comments);
  return { proto, message: fullName, warnings };
}

/** Transcodes `samples` to verify that they match, and warns of each format that cannot express the schema. */
export async function verifySchema(inferred: InferredSchema, samples: Sample[]): Promise<InferredSchema> {
  const { available, unavailable } = compileTranscoders(loadSchema(inferred), inferred);
  for (const sample of samples) {
    // All typed formats run the same value checks as protobuf.
    const failure = await findFirstMismatch(sample, available.get("protobuf") as Transcoder);
    if (failure)
      throw new WireshiftError("unsupported", `${sample.name}: no schema was found that fits: ${failure.message}`);
  }
  const missing = [...unavailable].map(([format, reason]) => `This schema rules out ${format}: ${reason}.`);
  return { ...inferred, warnings: [...new Set(inferred.warnings), ...missing] };
}

/** Types on `mainPath` are not unified, since other fields would then share the `main` option. */
export async function inferType(samples: Sample[]): Promise<{ node: TypeNode; mainPath: Choice[] }> {
  const node = resolveType(await collectShape(samples), ROOT_LOCATION);
  const path = findMainPath(node);
  return { node: unifyTypes(node, path), mainPath: path };
}

export async function inferSchema(samples: Sample[], message?: string): Promise<InferredSchema> {
  const { node, mainPath } = await inferType(samples);
  return verifySchema(generateProto(node, message, mainPath), samples);
}

/** Returns no `source` if no schema fits, since the schemaless formats still work. */
export async function tryInferSchema(sample: Sample, message?: string): Promise<OptionalSchema> {
  try {
    const { warnings, ...source } = await inferSchema([sample], message);
    return { source, warnings };
  } catch (error) {
    if (!hasCode(error, "unsupported")) throw error;
    return { warnings: [`No schema: ${error.message}`] };
  }
}
