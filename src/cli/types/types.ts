// `wireshift types`: TypeScript types for the values that the client library returns.

import { getDistinctValues, getNameParts } from "../../formats/names.ts";
import { getMainListField } from "../../schema/entries.ts";
import { createNode, type Structure, type TypeNode } from "../../schema/infer/type-node.ts";
import type { Field, MessageType, ScalarKind, Schema, Type } from "../../schema/model.ts";
import { createUsageError } from "../errors.ts";
import { createTypeNamer } from "../infer/naming.ts";
import { printLiteral, printTypes } from "./print.ts";

const DEFAULT_TYPE = "Data";

/** Types for the result of `load(url)`. `source` names the input in the header comment. */
export function printJsonTypes(node: TypeNode, source: string, name: string = DEFAULT_TYPE): string {
  if (!/^[A-Z][A-Za-z0-9]*$/.test(name)) throw createUsageError("--message must be a name such as Data or Stations");
  const heading = [`Written by \`wireshift types\` from ${source}.`, `const { data } = await load<${name}>(url);`];
  return printTypes(heading, [[name, node]]);
}

const createLeaf = (typescript: string): TypeNode => createNode({ kind: "string", proto: undefined, typescript });

function printScalar(kind: ScalarKind): string {
  const other = { bool: "boolean", string: "string", bytes: "Uint8Array" }[kind as string];
  return other ?? (kind.endsWith("64") ? "bigint" : "number");
}

/** The reader maps a schema type to the type of its decoded value, as client/values.ts defines it. */
function createDecodedTypeReader(schema: Schema): (type: Type) => TypeNode {
  const records = new Map<MessageType, Structure>();
  function readField({ shape, type, presence }: Field): TypeNode {
    const item = readType(type);
    return shape === "single" ? { ...item, nullable: presence } : createNode({ kind: shape, item });
  }
  function readMessage(message: MessageType): Structure {
    const record: Structure = { kind: "record", name: getNameParts(schema, message).join("_"), members: [] };
    records.set(message, record);
    record.members = message.fields.map((field) => ({ key: field.name, node: readField(field), optional: false }));
    return record;
  }
  function readType(type: Type): TypeNode {
    if (type.kind === "enum") {
      const names = getDistinctValues(type).map(({ name }) => printLiteral(name));
      return createLeaf([...names, ...(type.open ? [`\`\${number}\``] : [])].join(" | "));
    }
    if (type.kind !== "message") return createLeaf(printScalar(type.kind));
    const { wellKnown, fields } = type;
    if (wellKnown === "Timestamp" || wellKnown === "Duration") return createLeaf("string");
    if (wellKnown === "Value") return createNode();
    if (wellKnown === "wrapper" || wellKnown === "Struct" || wellKnown === "ListValue") return readField(fields[0]);
    return createNode(records.get(type) ?? readMessage(type));
  }
  return readType;
}

/** Types for the results of `protobuf()` and `arrow()`. */
export function printSchemaTypes(schema: Schema): string {
  const readType = createDecodedTypeReader(schema);
  const nameType = createTypeNamer([]);
  const root = nameType(schema.root.fullName.replace(/.*\./, ""));
  const row = nameType(`${root}Row`);
  const heading = [
    "Written by `wireshift types` from a .proto.",
    `const { data } = await load(url, protobuf<${root}>());`,
    `const { data: table } = await load(url, arrow<${row}, ${root}>());`,
  ];
  return printTypes(heading, [
    [root, readType(schema.root)],
    [row, readType(getMainListField(schema)?.type ?? schema.root)],
  ]);
}
