// The `infer` and `types` commands. Their input is samples, an OpenAPI description or a .proto.

import { writeFileSync } from "node:fs";
import { formats } from "../formats/registry.ts";
import { loadSchema } from "../schema/load.ts";
import { createUsageError } from "./errors.ts";
import type { Flags } from "./flags.ts";
import { extendSchema } from "./infer/extend.ts";
import { generateProto, type InferredSchema, inferSchema, inferType, verifySchema } from "./infer/infer.ts";
import { loadResponseSchema } from "./openapi/operation.ts";
import { type DescribedType, readDescribedType } from "./openapi/reader.ts";
import { readProto } from "./proto-file.ts";
import { openSamples } from "./sample.ts";
import { printDiagnostic, printOutput, printResult } from "./terminal.ts";
import { printJsonTypes, printSchemaTypes } from "./types/types.ts";

async function readOpenApiType({ openapi, operation }: Flags, hasUnions: boolean): Promise<DescribedType> {
  if (!openapi || !operation) throw createUsageError("--openapi and --operation must be given together");
  return readDescribedType(await loadResponseSchema(openapi, operation), hasUnions);
}

function writeResult(text: string, result: { warnings: string[] }, settings: Flags): void {
  if (settings.output) writeFileSync(settings.output, text);
  if (settings.json) printResult(true, result, "");
  else if (!settings.output) printOutput(text);
  if (!settings.json) for (const warning of result.warnings) printDiagnostic(`note: ${warning}`);
}

async function inferFromInputs(inputs: string[], settings: Flags): Promise<InferredSchema> {
  const { schema, message } = settings;
  if (settings.openapi || settings.operation) {
    if (schema)
      throw createUsageError("--schema cannot be combined with --openapi; use `check --against` on a new file");
    const { node, notes } = await readOpenApiType(settings, false);
    const result = generateProto(node, message);
    return verifySchema({ ...result, warnings: [...notes, ...result.warnings] }, await openSamples(inputs, settings));
  }
  if (inputs.length === 0) throw createUsageError("give at least one sample, or --openapi");
  if (!schema) return inferSchema(await openSamples(inputs, settings), message);
  const source = readProto(schema, settings);
  return extendSchema(await openSamples(inputs, settings), source, settings.format ?? formats);
}

export async function runInfer(inputs: string[], settings: Flags): Promise<void> {
  const result = await inferFromInputs(inputs, settings);
  writeResult(result.proto, result, settings);
}

async function generateTypes(inputs: string[], settings: Flags): Promise<{ types: string; warnings: string[] }> {
  const { schema, message } = settings;
  const usesOpenApi = settings.openapi || settings.operation;
  if ([inputs.length > 0, schema, usesOpenApi].filter(Boolean).length !== 1)
    throw createUsageError("give one of: samples, --schema or --openapi");
  if (schema) return { types: printSchemaTypes(loadSchema(readProto(schema, settings))), warnings: [] };
  if (usesOpenApi) {
    const { node, notes } = await readOpenApiType(settings, true);
    return { types: printJsonTypes(node, "an API description", message), warnings: notes };
  }
  const { node } = await inferType(await openSamples(inputs, settings));
  return { types: printJsonTypes(node, "samples", message), warnings: [] };
}

export async function runTypes(inputs: string[], settings: Flags): Promise<void> {
  const result = await generateTypes(inputs, settings);
  writeResult(result.types, result, settings);
}
