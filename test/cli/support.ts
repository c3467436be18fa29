import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { inferSchema } from "../../src/cli/infer/infer.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { compileTranscoders, transcode } from "../../src/variant/transcode.ts";
import { decodeProtobuf, reflectRootType } from "../formats/decoders/protobuf.ts";
import { createTempDirectory } from "../interop/tools.ts";
import { root } from "../support/bundle.ts";
import { startOrigin } from "../support/http.ts";

/** Runs the command line in a child process. */
export function runCli(args, { cwd = root, input = "", node = [], env = {} } = {}) {
  return new Promise((resolve) => {
    const child = execFile(
      process.execPath,
      [...node, join(root, "src/cli/main.ts"), ...args],
      { cwd, env: { ...process.env, ADMIN_TOKEN: undefined, ...env } },
      (_, stdout, stderr) => resolve({ code: child.exitCode, stdout, stderr }),
    );
    child.stdin.on("error", () => {}).end(input);
  });
}

export function createDirectory(files) {
  const directory = createTempDirectory();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content);
  }
  return directory;
}

export async function startServer(handler) {
  const origin = await startOrigin(handler);
  onTestFinished(origin.close);
  return origin;
}

export const stringifyJson = (value) =>
  JSON.stringify(value, (_, item) => (typeof item === "bigint" ? JSON.rawJSON(String(item)) : item));

export const createSample = (text) => ({ name: "sample", bytes: text.length, read: () => [Buffer.from(text)] });

export const inferFromTexts = (texts, message?) => inferSchema(texts.map(createSample), message);

export async function encodeText(text, source, format) {
  const chunks = [];
  const transcoder = compileTranscoders(loadSchema(source)).available.get(format);
  for await (const chunk of transcode([Buffer.from(text)], transcoder)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

function unwrapValue(value) {
  const [[kind, content]] = Object.entries(value);
  if (kind.startsWith("null")) return null;
  if (kind.startsWith("list")) return content.values.map(unwrapValue);
  return kind.startsWith("struct") ? unwrapStruct(content) : content;
}
const unwrapStruct = ({ fields }) => Object.fromEntries([...fields].map(([key, item]) => [key, unwrapValue(item)]));

function compareItem(field, decoded, json) {
  const name = field.resolvedType?.fullName;
  if (name === ".google.protobuf.Value") expect(unwrapValue(decoded)).toEqual(json);
  else if (name === ".google.protobuf.Struct") expect(unwrapStruct(decoded)).toEqual(json);
  else if (name === ".google.protobuf.Timestamp")
    expect(Number(decoded.seconds) * 1000 + Math.floor(decoded.nanos / 1e6)).toBe(Date.parse(json));
  else if (name) compareMessage(field.resolvedType, decoded, json);
  else if (typeof decoded === "bigint") expect(decoded).toBe(BigInt(json));
  else expect(decoded).toBe(field.type === "double" ? Number(json) : json);
}

function compareField(field, decoded, json) {
  if (field.map) {
    expect([...decoded.keys()].sort()).toEqual(Object.keys(json ?? {}).sort());
    for (const [key, item] of decoded) compareItem(field, item, json[key]);
  } else if (field.repeated) {
    expect(decoded.length).toBe((json ?? []).length);
    for (const [index, item] of decoded.entries()) compareItem(field, item, json[index]);
  } else if (decoded === undefined) expect(json ?? null).toBeNull();
  else compareItem(field, decoded, json);
}

function compareMessage(type, decoded, json) {
  const fields = type.fieldsArray;
  const isWrapper = fields[0]?.options?.["(wireshift.inline)"] || (Array.isArray(json) && fields.length === 1);
  if (isWrapper) return compareField(fields[0], decoded[fields[0].name], json);
  const unread = new Set(Object.keys(json));
  for (const [index, field] of fields.entries()) {
    const keys = Array.isArray(json) ? [String(index)] : [field.name, field.jsonName];
    const key = keys.find((candidate) => unread.delete(candidate));
    compareField(field, decoded[field.name], key === undefined ? undefined : json[key]);
  }
  expect([...unread]).toEqual([]);
}

/** Decodes `bytes` with protobufjs, and expects exactly the values of `value`. */
export function expectDecodesTo(bytes, source, value) {
  compareMessage(reflectRootType(source), decodeProtobuf(bytes, source), value);
}

export async function expectRoundTrip(source, text, value = JSON.parse(text)) {
  expectDecodesTo(await encodeText(text, source, "protobuf"), source, value);
}
