// The commands. docs/command-line.md describes them.

import { Command, CommanderError } from "commander";
import { getErrorMessage, hasCode } from "../errors.ts";
import { json } from "../formats/json.ts";
import { formats } from "../formats/registry.ts";
import { loadSchema } from "../schema/load.ts";
import { findBreakingChanges } from "./check/breaking.ts";
import { checkDeployed, type DeployedSettings } from "./check/deployed.ts";
import { checkDrift } from "./check/drift.ts";
import { type Finding, formatFindings } from "./check/finding.ts";
import { type CompareSettings, compareFormats, formatComparison } from "./compare/compare.ts";
import { deriveSchema, SCHEMA_LANGUAGES } from "./derive.ts";
import { runInfer, runTypes } from "./describe.ts";
import { createUsageError, withInputName } from "./errors.ts";
import {
  addOpenApiFlags,
  addProtoFlags,
  addRequestFlags,
  addSchemaFlags,
  createChoiceOption,
  createFormatOption,
  type Flags,
  parsePositiveNumber,
  parseSeconds,
} from "./flags.ts";
import { formatInitResult, type InitSettings, initProject } from "./init/init.ts";
import { manifest } from "./installation.ts";
import { readProto } from "./proto-file.ts";
import { isUrl, parseUrl } from "./request.ts";
import { openSample, openSamples } from "./sample.ts";
import { printDiagnostic, printOutput, printResult } from "./terminal.ts";

/** A check failed, or no schema fits the samples. */
const EXIT_CHECK_FAILED = 1;
const EXIT_ERROR = 2;
const INPUT_HELP = "JSON file, URL, or - for standard input";

async function runCompare(input: string, flags: Flags & CompareSettings): Promise<void> {
  const source = flags.schema ? readProto(flags.schema, flags) : undefined;
  const requestedFormats = [...new Set([json, ...(flags.format ?? formats)])];
  const comparison = await compareFormats(await openSample(input, flags), source, requestedFormats, flags);
  printResult(flags.json, comparison, formatComparison(comparison));
}

async function collectFindings(inputs: string[], flags: DeployedSettings): Promise<Finding[]> {
  const { against } = flags;
  if (flags.schema && (against || inputs.length > 0)) {
    const schema = loadSchema(readProto(flags.schema, flags));
    const oldSchema = against && (await withInputName(against, async () => loadSchema(readProto(against, flags))));
    const drift = inputs.length > 0 ? await checkDrift(await openSamples(inputs, flags), schema, flags.format) : [];
    return [...(oldSchema ? findBreakingChanges(oldSchema, schema, flags.format ?? formats) : []), ...drift];
  }
  if (against || inputs.length !== 1 || !isUrl(inputs[0]))
    throw createUsageError("give one deployed URL, or --schema with data to test, or --schema with --against");
  return checkDeployed(parseUrl(inputs[0]), flags);
}

async function runCheck(inputs: string[], flags: DeployedSettings): Promise<void> {
  const findings = await collectFindings(inputs, flags);
  const ok = findings.every(({ status }) => status !== "fail");
  printResult(flags.json, { ok, findings }, formatFindings(findings));
  if (!ok) process.exitCode = EXIT_CHECK_FAILED;
}

async function runInit(url: string, directory: string, flags: Flags & InitSettings): Promise<void> {
  const result = await initProject(url, directory, flags);
  printResult(flags.json, result, formatInitResult(result));
}

function createProgram(): Command {
  const program = new Command("wireshift")
    .description("Find out whether a binary format pays for a JSON API, and put a proxy in front of it.")
    .version(manifest.version)
    .addHelpText("after", "\nExit codes: 0 done; 1 a check failed, or no schema fits; 2 the command could not run.")
    .exitOverride();
  const addCommand = (name: string): Command => addRequestFlags(program.command(name));

  addOpenApiFlags(addSchemaFlags(addCommand("infer"), "extend this schema with the samples' fields"))
    .description("print a .proto that the samples or an API description fit")
    .argument("[input...]", INPUT_HELP)
    .addOption(createFormatOption("with --schema, the formats that have clients"))
    .option("-o, --output <file>", "the output file; it may be the same file as --schema")
    .action(runInfer);

  addOpenApiFlags(addProtoFlags(addCommand("types"), "the root type (default: Data), or --schema's root message"))
    .description("print TypeScript types for the client library's results")
    .argument("[input...]", INPUT_HELP)
    .option("-s, --schema <proto>", "types for protobuf() and arrow(), in place of those for load(url)")
    .option("-o, --output <file>", "the output file")
    .action(runTypes);

  addSchemaFlags(addCommand("compare"), "use this schema instead of inferring one")
    .description("measure every format beside compressed JSON, and recommend one")
    .argument("<input>", INPUT_HELP)
    .addOption(createFormatOption())
    .addOption(createChoiceOption("--effort <level>", "compress as warmed (dense) or on demand", ["dense", "fast"]))
    .option("--mbps <speed>", "the clients' connection, in Mbit/s", parsePositiveNumber, 50)
    .action(runCompare);

  addSchemaFlags(addCommand("check"), "test the inputs against this schema")
    .description("test a deployed URL; or with --schema, an origin's data or a change to the schema")
    .argument("[input...]", `a deployed URL; with --schema, a ${INPUT_HELP}`)
    .addOption(createFormatOption())
    .option("--against <proto>", "fail if --schema breaks clients that were built from this one")
    .option("--wait <seconds>", "the delay for the data to change before a delta is requested", parsePositiveNumber, 0)
    .action(runCheck);

  addProtoFlags(program.command("schema"))
    .description("print the schema that a format derives from a .proto")
    .argument("<proto>", "a .proto file")
    .requiredOption("-f, --format <name>", SCHEMA_LANGUAGES)
    .action((path, flags) => printOutput(deriveSchema(loadSchema(readProto(path, flags)), flags.format)));

  addCommand("init")
    .description("write a Worker project that is ready to run and deploy")
    .argument("<url>", "a URL of your API that returns JSON")
    .argument("[directory]", "the output directory", "wireshift-proxy")
    .option("-m, --message <name>", "the root message (default: Document)")
    .addOption(createChoiceOption("--unknown-fields <rule>", "for a field that the .proto lacks", ["mismatch", "drop"]))
    .addOption(createChoiceOption("--share <who>", "public if the data is the same for everyone", ["auto", "public"]))
    .option("--ttl <seconds>", "the freshness lifetime (default: the origin's, or no caching)", parseSeconds)
    .option("--keep-query", "the URL's query holds no secret, so write it down and warm it")
    .option("--from <source>", "the path, tarball or git URL of wireshift (default: this package's source)")
    .option("--force", "overwrite files that exist")
    .action(runInit);
  return program;
}

export async function runProgram(): Promise<void> {
  try {
    await createProgram().parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : EXIT_ERROR;
      return;
    }
    printDiagnostic(`error: ${getErrorMessage(error)}`);
    process.exitCode = hasCode(error, "unsupported") ? EXIT_CHECK_FAILED : EXIT_ERROR;
  }
}
