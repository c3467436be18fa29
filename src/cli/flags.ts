// Options shared by several commands, and their value parsers.

import { validateHeaderName, validateHeaderValue } from "node:http";
import { type Command, InvalidArgumentError, Option } from "commander";
import { DEFAULT_TIMEOUT_SECONDS } from "../config/route.ts";
import type { Format } from "../formats/format.ts";
import { formats } from "../formats/registry.ts";
import { createUsageError } from "./errors.ts";
import type { ProtoSettings } from "./proto-file.ts";
import type { RequestSettings } from "./request.ts";

export interface Flags extends RequestSettings, ProtoSettings {
  json?: boolean;
  schema?: string;
  format?: Format[];
  against?: string;
  openapi?: string;
  operation?: string;
  output?: string;
}

const MAX_NUMBER = 1_000_000;

export function parsePositiveNumber(text: string): number {
  if (Number(text) > 0 && Number(text) <= MAX_NUMBER) return Number(text);
  throw new InvalidArgumentError(`It must be a number above 0, up to ${MAX_NUMBER}.`);
}

export function parseSeconds(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number of seconds.");
}

/** Commander's own error would repeat the value, which may be a token. */
function addHeader(text: string, headers: Record<string, string> = {}): Record<string, string> {
  const [, name = "", value = ""] = /^([^:]*):(.*)$/s.exec(text) ?? [];
  try {
    validateHeaderName(name);
    validateHeaderValue(name, value.trim());
  } catch {
    throw createUsageError('--header must be one line such as "Authorization: Bearer abc"');
  }
  return { ...headers, [name.toLowerCase()]: value.trim() };
}

function addFormats(text: string, previous: Format[] = []): Format[] {
  const selected = text.split(",").map((name) => formats.find((format) => format.name === name.trim().toLowerCase()));
  if (selected.every((format) => format !== undefined)) return [...new Set([...previous, ...selected])];
  throw new InvalidArgumentError(`The formats are ${formats.map(({ name }) => name).join(", ")}.`);
}

export const createFormatOption = (description = "only these formats"): Option =>
  new Option("-f, --format <names>", `${description}, separated by commas`).argParser(addFormats);

/** The first of `choices` is the default. */
export const createChoiceOption = (flags: string, description: string, choices: string[]): Option =>
  new Option(flags, description).choices(choices).default(choices[0]);

export function addRequestFlags(command: Command): Command {
  return command
    .option("-H, --header <header>", 'send "Name: value" to every URL given (repeatable)', addHeader)
    .option("--timeout <seconds>", "the idle timeout of each request", parsePositiveNumber, DEFAULT_TIMEOUT_SECONDS)
    .option("--json", "print the result as JSON");
}

const appendValue = (value: string, values: string[] = []): string[] => [...values, value];
const ROOT_MESSAGE_HELP = "the root message (default: Document, or the one that no other references)";

export function addProtoFlags(command: Command, messageHelp: string = ROOT_MESSAGE_HELP): Command {
  return command
    .option("-m, --message <name>", messageHelp)
    .option("-I, --proto-path <directory>", "also search here for imports (repeatable)", appendValue);
}

/** The route's `schema` option, as flags. */
export function addSchemaFlags(command: Command, description: string): Command {
  return addProtoFlags(command.option("-s, --schema <proto>", description))
    .addOption(new Option("--unknown-fields <rule>", "as on the route").choices(["mismatch", "drop"]))
    .addOption(new Option("--nulls <rule>", "as on the route").choices(["mismatch", "default"]));
}

export function addOpenApiFlags(command: Command): Command {
  return command
    .option("--openapi <file>", "read an OpenAPI 3.0 or 3.1 description, in JSON or YAML")
    .option("--operation <id>", 'its operationId, or a method and path such as "GET /pets"');
}
