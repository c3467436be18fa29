// The intermediate type model. Samples, OpenAPI descriptions and .proto files are read into it, and
// .proto and TypeScript declarations are printed from it.

import { formatStep, type Step } from "../../errors.ts";
import type { ScalarKind } from "../model.ts";

export interface Scalar {
  kind: "bool" | "number" | "string";
  /** Undefined if no protobuf type represents all the numbers exactly. */
  proto: ScalarKind | undefined;
  typescript: string;
  /** Whether it has integers beyond 2^53, which a `google.protobuf.Value` cannot hold. */
  wide?: boolean;
  /** Whether some of the integers are strings in the JSON. */
  isSometimesQuoted?: boolean;
  /** A comment for the .proto. It never quotes the samples. */
  hint?: string;
}

export interface Collection {
  kind: "list" | "map";
  item: TypeNode;
  /** The number of values that it contained in the samples, nested ones included. */
  weight?: number;
}

export interface Member {
  /** In a row, the column's name. */
  key: string;
  node: TypeNode;
  optional: boolean;
  description?: string;
}

/** An object with fixed keys ("record") or a tuple ("row"). It may be recursive. */
export interface Structure {
  kind: "record" | "row";
  /** The base of its type's name. */
  name: string;
  members: Member[];
  description?: string;
}

export type Container = Collection | Structure;
export type Choice = Scalar | Container;

export interface TypeNode {
  /** The JSON path of its first occurrence, such as `$.rows[*].price`. */
  path: string;
  /** The base of names generated for this node. */
  name: string;
  nullable: boolean;
  /** The members of the union. If it is empty, any JSON value is allowed. */
  choices: Choice[];
}

export type NodeLocation = Pick<TypeNode, "path" | "name">;

export const ROOT_LOCATION: NodeLocation = { path: "$", name: "items" };

export const createNode = (...choices: Choice[]): TypeNode => ({ ...ROOT_LOCATION, nullable: false, choices });

export const isStructure = (choice: Choice): choice is Structure => choice.kind === "record" || choice.kind === "row";
export const isCollection = (choice: Choice): choice is Collection => choice.kind === "list" || choice.kind === "map";

export const isContainer = (choice: Choice): choice is Container => isStructure(choice) || isCollection(choice);

export function getMemberLocation({ path, name }: NodeLocation, step: Step): NodeLocation {
  if (typeof step === "string") return { path: path + formatStep(step), name: step };
  return { path: path + formatStep(step), name: path === "$" ? getColumnName(step) : `${name}_${getColumnName(step)}` };
}

export const getColumnName = (index: number): string => `column_${index + 1}`;

function toSingular(name: string): string {
  if (name.endsWith("_item")) return name;
  if (/[^aeiou]ies$/.test(name)) return name.replace(/ies$/, "y");
  if (/(ss|x|ch|sh)es$/.test(name)) return name.slice(0, -2);
  return /[^siu]s$/.test(name) ? name.slice(0, -1) : `${name}_item`;
}

export function getItemLocation({ path, name }: NodeLocation): NodeLocation {
  return { path: `${path}[*]`, name: toSingular(name) };
}

/** The unsanitized name for the type of `container`, which is a choice of `node`. */
export const getTypeName = (container: Container, node: TypeNode): string =>
  (isStructure(container) ? container : node).name;

export function getChildNodes(choice: Choice): TypeNode[] {
  if (isStructure(choice)) return choice.members.map(({ node }) => node);
  return isCollection(choice) ? [choice.item] : [];
}

/** Returns `root` and each of its descendants once. */
export function collectReachableNodes(root: TypeNode): TypeNode[] {
  const nodes = new Set([root]);
  for (const { choices } of nodes) for (const node of choices.flatMap(getChildNodes)) nodes.add(node);
  return [...nodes];
}
