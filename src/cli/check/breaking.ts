// Finds the schema changes that make a client built from the old schema fail or read a wrong value.

import { createRetiredOption } from "../../formats/capnp/layout.ts";
import type { Evolution } from "../../formats/evolution.ts";
import type { Format } from "../../formats/format.ts";
import { formatFieldType } from "../../formats/protobuf/declarations.ts";
import { protobuf } from "../../formats/protobuf/index.ts";
import {
  type EnumType,
  type Field,
  getJsonKeys,
  type MessageType,
  type Schema,
  type Type,
} from "../../schema/model.ts";
import { findFirstGap, formatRetiredOption, getReservedRanges } from "../../schema/retired.ts";
import { compileTranscoders } from "../../variant/transcode.ts";
import type { Finding } from "./finding.ts";

const STATUS_ORDER = ["fail", "warn", "ok"];

const describeField = (field: Field): string => `${formatFieldType(field)}${field.uuid ? " (wireshift.uuid)" : ""}`;
const isReserved = (message: MessageType, number: number): boolean =>
  !findFirstGap(getReservedRanges(message), number, number);

/** A well-known type such as Timestamp has its own JSON mapping. A wrapper maps like the scalar that it wraps. */
const getJsonMapping = (type: Type): string =>
  type.kind === "message" && type.wellKnown !== "wrapper" ? (type.wellKnown ?? "message") : "";

/** Maps a field of `before` to the field of `after` with the same JSON key. An equal number may be other data. */
function createSuccessorFinder(before: MessageType, after: MessageType): (field: Field) => Field | undefined {
  const isWrapper = ({ fields }: MessageType): boolean =>
    fields.length === 1 && (fields[0].inline || fields[0].shape === "list");
  if (isWrapper(before) && isWrapper(after)) return () => after.fields[0];
  const byKey = new Map(after.fields.flatMap((field) => getJsonKeys(field).map((key) => [key, field])));
  return (field) => byKey.get(field.name) ?? byKey.get(field.jsonName);
}

/** Compares the types of two schemas pairwise, under one format's `evolution` rules. */
class SchemaComparator {
  readonly findings: Finding[] = [];
  readonly #schemas: [before: Schema, after: Schema];
  readonly #evolution: Evolution;
  readonly #visited = new Map<Type, Set<Type>>();

  constructor(before: Schema, after: Schema, evolution: Evolution) {
    this.#schemas = [before, after];
    this.#evolution = evolution;
  }

  addFinding(status: "fail" | "warn", check: string, detail: string): void {
    this.findings.push({ check, status, detail });
  }

  compareTypes(before: Type, after: Type): void {
    const visited = this.#visited.getOrInsert(before, new Set());
    if (visited.has(after) || !("fullName" in before && "fullName" in after)) return;
    visited.add(after);
    const { getTypeName: typeName } = this.#evolution;
    const [oldName, newName] = [before, after].map((type, index) => typeName?.(this.#schemas[index], type));
    if (oldName && newName && oldName !== newName)
      this.addFinding("fail", before.fullName, `it was renamed to ${after.fullName}`);
    if (before.kind === "enum" && after.kind === "enum") this.#compareEnums(before, after);
    else if (before.kind === "message" && after.kind === "message") this.#compareMessages(before, after);
  }

  #compareEnums(before: EnumType, after: EnumType): void {
    // Among aliases of one number, encoders write the first name.
    const getValueName = ({ values }: EnumType, number: number) =>
      values.find((value) => value.number === number)?.name;
    for (const { name, number } of before.values) {
      const successor = after.values.find((value) => value.name === name);
      const writtenName = getValueName(after, successor?.number ?? number);
      let change: string | false | undefined;
      if (!successor) change = writtenName && `its number ${number} went to ${writtenName}`;
      else if (this.#evolution.identifiesBy === "name")
        change = writtenName !== getValueName(before, number) && `it is written as ${writtenName}`;
      else change = successor.number !== number && `its number changed from ${number} to ${successor.number}`;
      if (change) this.addFinding("fail", `${before.fullName}.${name}`, change);
    }
  }

  #compareMessages(before: MessageType, after: MessageType): void {
    const { identifiesBy: findsBy, detectsAbsence: seesAbsence, findMessageChanges: message } = this.#evolution;
    const getFieldPath = ({ name }: Field): string => `${before.fullName}.${name}`;
    const findSuccessor = createSuccessorFinder(before, after);
    const fieldsByIdentifier = new Map(after.fields.map((field) => [field[findsBy], field]));
    const broken = new Set<Field>();
    for (const field of before.fields) {
      const successor = findSuccessor(field);
      const replacement = fieldsByIdentifier.get(field[findsBy]);
      let change: string | undefined;
      if (successor && successor !== replacement)
        change = `its ${findsBy} changed from ${field[findsBy]} to ${successor[findsBy]}`;
      else if (successor) change = this.#compareFields(field, successor);
      else if (replacement)
        change = `its ${findsBy} ${field[findsBy]} went to ${replacement.name}, which has another JSON key`;
      else if (!seesAbsence(field, true)) change = "it was removed";
      if (change) this.addFinding("fail", getFieldPath(field), change);
      if (change) broken.add(field);
      const isReusable =
        !isReserved(after, field.number) && !after.fields.some(({ number }) => number === field.number);
      if (!successor && isReusable) {
        const lines = `reserved ${field.number}; ${formatRetiredOption(createRetiredOption(field))}`;
        this.addFinding("warn", getFieldPath(field), `it was removed, so keep its number from reuse: ${lines}`);
      }
    }
    for (const [field, change] of message?.(before, after) ?? [])
      if (!broken.has(field)) this.addFinding("fail", getFieldPath(field), change);
    for (const field of after.fields.filter(({ number }) => isReserved(before, number)))
      this.addFinding("warn", getFieldPath(field), `number ${field.number} was reserved; old clients may misread it`);
  }

  #compareFields(before: Field, after: Field): string | undefined {
    const { canRead: reads, detectsAbsence: seesAbsence } = this.#evolution;
    const hasSameShape = before.shape === after.shape && getJsonMapping(before.type) === getJsonMapping(after.type);
    const hidesNull = after.presence && !before.presence && !seesAbsence(before, false);
    if (!hasSameShape || hidesNull || !reads(before, after))
      return `it changed from ${describeField(before)} to ${describeField(after)}`;
    this.compareTypes(before.type, after.type);
    return undefined;
  }
}

function compareSchemas(before: Schema, after: Schema, evolution: Evolution): Finding[] {
  const document = new SchemaComparator(before, after, evolution);
  const change = evolution.findDocumentChange?.(before, after);
  if (change) document.addFinding("fail", before.root.fullName, change);
  document.compareTypes(before.root, after.root);
  // The content of an Any is protobuf in every format.
  const packed = new SchemaComparator(before, after, protobuf.evolution);
  for (const message of before.packable)
    packed.compareTypes(message, after.packable.find(({ fullName }) => fullName === message.fullName) ?? message);
  return [...document.findings, ...packed.findings];
}

/** Skips formats that cannot express `before`, since they have no clients. */
export function findBreakingChanges(before: Schema, after: Schema, requestedFormats: readonly Format[]): Finding[] {
  const { available } = compileTranscoders(before, {}, requestedFormats);
  const deployedFormats = [...available.values()].flatMap(({ format }) => (format.kind === "typed" ? format : []));
  const { unavailable } = compileTranscoders(after, {}, requestedFormats);
  const changes = deployedFormats.flatMap(({ name, evolution }) => {
    const findings: Finding[] = unavailable.has(name)
      ? [{ check: after.root.fullName, status: "fail", detail: `no longer offered: ${unavailable.get(name)}` }]
      : compareSchemas(before, after, evolution);
    return findings.map((finding) => ({ ...finding, name }));
  });
  const findings = [...Map.groupBy(changes, ({ check, detail }) => `${check} ${detail}`).values()].map(
    (group): Finding => {
      const [{ check, status, detail }] = group;
      if (status === "warn") return { check, status, detail };
      const formats = [...new Set(group.map(({ name }) => name))];
      return { check, status, detail: `breaks ${formats.join(", ")}: ${detail}`, formats };
    },
  );
  for (const { name } of deployedFormats)
    if (!findings.some(({ formats }) => formats?.includes(name)))
      findings.push({ check: name, status: "ok", detail: "older clients read it" });
  return findings.sort((a, b) => STATUS_ORDER.indexOf(a.status) - STATUS_ORDER.indexOf(b.status));
}
