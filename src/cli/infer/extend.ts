// `infer --schema`: adds the fields and enum values that the samples have. A declared field is never changed, because
// clients that have shipped would read another type under its number as zero.

import { type Step, WireshiftError } from "../../errors.ts";
import type { Format } from "../../formats/format.ts";
import {
  type DeclaredType,
  formatDeclaration,
  formatEnumValue,
  formatField,
  formatImport,
  listImports,
  type PrintOptions,
} from "../../formats/protobuf/declarations.ts";
import type { ValueHandler } from "../../json/visitor.ts";
import { addToShape, withPruning } from "../../schema/infer/collect.ts";
import { isValidJsonName } from "../../schema/infer/heuristics.ts";
import { resolveType } from "../../schema/infer/resolve.ts";
import { MAX_KEYS, Shape } from "../../schema/infer/shape.ts";
import { createNode, getColumnName, type Member } from "../../schema/infer/type-node.ts";
import { loadSchema, type SchemaSource } from "../../schema/load.ts";
import { findMainList } from "../../schema/main-list.ts";
import type { EnumType, Field, MessageType, Schema } from "../../schema/model.ts";
import { findBreakingChanges } from "../check/breaking.ts";
import { createDriftFindings } from "../check/drift.ts";
import type { Finding } from "../check/finding.ts";
import { type SchemaExtender, SchemaValidator } from "../check/validator.ts";
import { parseSample, type Sample } from "../sample.ts";
import { type InferredSchema, verifySchema } from "./infer.ts";
import { getNextNumber, MessageBuilder } from "./message-builder.ts";
import { isFieldName } from "./naming.ts";
import { ProtoEditor } from "./proto-editor.ts";
import { unifyTypes } from "./unify.ts";

/** A field with more new values than this is treated as free text, not an enum. */
const MAX_NEW_ENUM_VALUES = 64;

/** The fields and enum values that the samples have and the .proto's own types lack. */
class Additions implements SchemaExtender {
  readonly members = new Map<MessageType, Map<Step, { shape: Shape; path: string }>>();
  readonly enumValues = new Map<EnumType, Set<string>>();
  readonly editor: ProtoEditor;

  constructor(editor: ProtoEditor) {
    this.editor = editor;
  }

  addMember(message: MessageType, step: Step, getPattern: () => string): ValueHandler | undefined {
    const known = this.members.get(message) ?? new Map();
    const isExtensible = !message.fields[0]?.inline && this.editor.hasDeclaration(message.fullName);
    const canAddField = isExtensible && known.size < MAX_KEYS && isValidJsonName(String(step));
    if (!known.has(step) && !canAddField) return undefined;
    const newMember = known.getOrInsertComputed(step, () => ({ shape: new Shape(), path: getPattern() }));
    this.members.set(message, known);
    return (json) => addToShape(() => newMember.shape, json);
  }

  addEnumValue(type: EnumType, name: string): boolean {
    const added = this.enumValues.get(type) ?? new Set();
    if (added.has(name)) return true;
    const isNew =
      isFieldName(name) && !type.reserved?.includes(name) && !type.values.some((value) => value.name === name);
    if (!isNew || added.size >= MAX_NEW_ENUM_VALUES || !this.editor.hasDeclaration(type.fullName)) return false;
    this.enumValues.set(type, added.add(name));
    return true;
  }

  /** Returns the new members of each message, in the order of `members`. Compatible new types are unified. */
  resolveMembers(): Member[][] {
    const memberGroups = [...this.members.values()].map((newMembers) =>
      [...newMembers].map(([step, { shape, path }]): Member => {
        const key = typeof step === "number" ? getColumnName(step) : step;
        return { key, node: resolveType(shape, { path, name: key }), optional: true };
      }),
    );
    const combined = createNode({ kind: "record", name: "", members: memberGroups.flat() });
    unifyTypes(combined, combined.choices);
    return memberGroups;
  }
}

function throwOnFailures(problem: string, findings: Finding[], remedy: string): void {
  const lines = findings.filter(({ status }) => status === "fail").map(({ check, detail }) => `  ${check}: ${detail}`);
  if (lines.length > 0)
    throw new WireshiftError("unsupported", [`nothing was written, as ${problem}`, ...lines, remedy].join("\n"));
}

/** Stops an `added` field from becoming the main list, which would change what Avro and Arrow clients receive. */
function preserveMainList({ root, mainList }: Schema, added: Field[]): void {
  if (mainList.at(-1)?.main) return;
  for (let main = findMainList(root).at(-1); main && added.includes(main); main = findMainList(root).at(-1))
    main.main = false;
}

function applyAdditions(schema: Schema, additions: Additions, namesInUse: string[]): Omit<InferredSchema, "message"> {
  const { editor } = additions;
  const builder = new MessageBuilder(editor.packageName, namesInUse);
  const messages = [...additions.members.keys()];
  const newFields = additions.resolveMembers().map((members, index) => builder.appendFields(messages[index], members));
  const added = [...newFields.flat(), ...builder.messages.flatMap(({ fields }) => fields)];
  preserveMainList(schema, added);

  const prefix = `${editor.packageName}.`;
  const getRelativeName = ({ fullName }: DeclaredType): string =>
    fullName.slice(fullName.startsWith(prefix) ? prefix.length : 0);
  const style: PrintOptions = { syntax: editor.syntax, getTypeName: getRelativeName, comments: builder.comments };
  for (const path of listImports(added, style)) if (!editor.imports.has(path)) editor.addImport(formatImport(path));
  for (const [index, fields] of newFields.entries()) {
    const lines = fields.map((field) => formatField(field, style));
    editor.addMembers(messages[index].fullName, lines);
  }
  for (const [type, enumValues] of additions.enumValues) {
    const first = getNextNumber(type, Math.max(...type.values.map(({ number }) => number)));
    const lines = [...enumValues].map((name, index) => formatEnumValue({ name, number: first + index }));
    editor.addMembers(type.fullName, lines);
  }
  for (const message of builder.messages)
    editor.addDeclaration(formatDeclaration(getRelativeName(message), message, [], style));
  return { proto: editor.toString(), warnings: builder.warnings };
}

/** `formats` are the formats whose deployed clients must not break. */
export async function extendSchema(
  samples: Sample[],
  source: SchemaSource,
  formats: readonly Format[],
): Promise<InferredSchema> {
  const schema = loadSchema(source);
  const additions = new Additions(new ProtoEditor(source.proto));
  const validator = new SchemaValidator(schema, [], additions);
  const getShapes = (): Shape[] =>
    [...additions.members.values()].flatMap((newMembers) => [...newMembers.values()].map(({ shape }) => shape));
  for (const sample of samples) await parseSample(sample, withPruning(validator.createSink(), getShapes));
  throwOnFailures(
    "adding fields would not make the samples fit:",
    createDriftFindings(validator.counter, []),
    "Change those by hand, and `wireshift check --against` will tell which clients that breaks. Or infer a new schema, for a new route.",
  );

  // A new type name avoids every identifier in the files, so that no nested or imported type shadows it.
  const allText = [source.proto, ...Object.values(source.imports ?? {})].join(" ");
  const words = allText.replace(/\/\/.*/g, "").match(/\w+/g) ?? [];
  const extended = { ...source, ...applyAdditions(schema, additions, words) };
  throwOnFailures(
    "the additions would break clients that have shipped:",
    findBreakingChanges(loadSchema(source), loadSchema(extended), formats),
    "If none uses those formats, name the others with --format.",
  );
  return verifySchema(extended, samples);
}
